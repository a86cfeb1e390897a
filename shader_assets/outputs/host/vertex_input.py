"""Describes a vertex shader's inputs as one interleaved buffer: its struct, its stride and its attributes."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from shader_assets.base.grouping import grouped
from shader_assets.layout.model import Member, Variable
from shader_assets.outputs.host.names import Sanitize, Scope
from shader_assets.outputs.host.rows import ATTRIBUTE
from shader_assets.outputs.host.structs import Structs
from shader_assets.outputs.host.tree import Constant, Item, Namespace, Table, Value
from shader_assets.spirv.type_names import parse_type, round_up

_VK_FORMATS = {
    "uint16": (74, 81, 88, 95),
    "int16": (75, 82, 89, 96),
    "float16": (76, 83, 90, 97),
    "uint32": (98, 101, 104, 107),
    "int32": (99, 102, 105, 108),
    "float32": (100, 103, 106, 109),
    "uint64": (110, 113, 116, 119),
    "int64": (111, 114, 117, 120),
    "float64": (112, 115, 118, 121),
}
"""For each scalar type, the `VkFormat` of one, two, three and four components."""


class _Part(Struct, frozen=True):
    """One scalar or vector of a vertex input: the whole input, an array's element, or a matrix's column."""

    variable: Variable
    index: int
    """The part's position among those of its variable."""
    location: int
    first: int
    """How many scalars come before the part within its location."""


class Attribute(Struct, frozen=True):
    """One attribute in an interleaved vertex buffer, in the bytes from `offset` to `end` of a vertex."""

    location: int
    format: int
    """A VkFormat."""
    offset: int
    end: int
    parts: tuple[_Part, ...]
    """The scalars and vectors that share its location."""


def interleaved(inputs: tuple[Variable, ...]) -> list[Attribute] | None:
    """Returns the attributes of one tightly packed vertex buffer for a vertex shader's inputs, by location.

    Returns None if no attributes can describe the inputs: no format fits one of them, or their locations
    overlap.
    """
    if any(parse_type(variable.type).scalar not in _VK_FORMATS for variable in inputs):
        return None
    locations = grouped(
        (part for variable in inputs for part in _parts(variable)), lambda part: part.location
    )
    attributes, end, free = [], 0, 0
    for location, parts in sorted(locations.items()):
        type = parse_type(_leading(parts).type)
        count, step = max(part.first + parse_type(part.variable.type).rows for part in parts), type.bits // 8
        if count > 4 or location < free:
            return None
        free = location + (2 if count * step > 16 else 1)
        offset = round_up(end, step)
        end = offset + count * step
        attributes.append(Attribute(location, _VK_FORMATS[type.scalar][count - 1], offset, end, tuple(parts)))
    return attributes


def _leading(parts: Iterable[_Part]) -> Variable:
    """Returns the input that has the lowest component among parts that share a location."""
    return min(parts, key=lambda part: part.first).variable


@lru_cache(maxsize=256)  # A set has many vertex shaders, and few kinds of vertex.
def declare(
    name: str, inputs: tuple[Variable, ...], language: str | None, sanitize: Sanitize
) -> tuple[Item, ...]:
    """Returns the namespace `name` with a vertex shader's `Vertex` struct, `stride` and `attributes`.

    The namespace is the tuple's only item. The tuple is empty if no attributes can describe the inputs.
    `language` is that of the shader's source.
    """
    if (attributes := interleaved(inputs)) is None:
        return ()
    # Inputs that share locations are interleaved, and so cannot be arrays on the host.
    split = {
        part.variable
        for attribute in attributes
        for part in attribute.parts
        if part.first or len(attribute.parts) > 1
    }
    rows: list[tuple[Value, ...]] = []
    members = []
    for attribute in attributes:
        leading = _leading(attribute.parts)
        rows.append((leading.name, attribute.location, attribute.format, attribute.offset))
        for part in attribute.parts:
            if part.variable in split:
                offset = attribute.offset + part.first * parse_type(leading.type).bits // 8
                members.append(as_member(_as_variable(part), offset))
            elif part.index == 0:
                members.append(as_member(part.variable, attribute.offset))
    return (
        with_struct(name, members, None, Table("attributes", ATTRIBUTE, tuple(rows)), language, sanitize),
    )


def with_struct(
    name: str,
    members: Sequence[Member],
    size: int | None,
    attributes: Table,
    language: str | None,
    sanitize: Sanitize,
) -> Namespace:
    """Returns the namespace `name` with `attributes`, the struct `Vertex` of `members`, and its `stride`.

    The struct has exactly `size` bytes if that is given.
    """
    structs = Structs(Scope(sanitize), sanitize, [], language)
    vertex = structs.block(None, "Vertex", members, size)
    stride = Constant("stride", vertex.size if vertex else 0)
    return Namespace(name, (*structs.items, stride, attributes))


def _parts(variable: Variable) -> Iterator[_Part]:
    """Yields each scalar or vector of a vertex input, with the location that it takes."""
    type = parse_type(variable.type)
    # A location holds 128 bits, and `component` counts 32 of them even for a wider scalar.
    step = 2 if type.bits * type.rows > 128 else 1
    first = variable.component // 2 if type.bits == 64 else variable.component
    for index in range(type.columns * math.prod(length or 1 for length in type.lengths)):
        yield _Part(variable, index, variable.location + index * step, first)


def as_member(variable: Variable, offset: int) -> Member:
    """Returns a vertex input as a block member at `offset`, with no gaps in its arrays or matrices."""
    type = parse_type(variable.type)
    vector = type.rows * type.bits // 8
    sizes = [vector * type.columns]
    for length in reversed(type.lengths):
        sizes.insert(0, sizes[0] * (length or 1))
    return Member(
        name=variable.name,
        offset=offset,
        size=sizes[0],
        type=variable.type,
        array_stride=sizes[1] if type.lengths else None,
        inner_strides=tuple(sizes[2:]),
        matrix_stride=vector if type.columns > 1 else None,
        matrix_layout="column-major" if type.columns > 1 else None,
    )


def _as_variable(part: _Part) -> Variable:
    """Returns one scalar or vector of an input as an input of its own: element 1 of `a` is named `a_1`."""
    type, name = parse_type(part.variable.type), part.variable.name
    if not type.lengths and type.columns == 1:
        return part.variable
    vector = type.scalar if type.rows == 1 else f"{type.scalar}x{type.rows}"
    return replace(part.variable, name=f"{name}_{part.index}", type=vector)
