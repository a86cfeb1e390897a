"""Gives the layout of Slang's DXIL the names and the shape that the same source has for Vulkan.

In its HLSL, Slang numbers every name, so `light` is `light_0`, and `material.albedo` is `material_albedo_0`.
It also puts structs around some matrices. The container stays as it is, and Slang's reflection has the names.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from shader_assets.compilers.slang import reflection_json
from shader_assets.compilers.slang.reflection_json import Reflection, Type, Variable
from shader_assets.layout.facts import ENTRY_PARAMETERS, SourceFacts
from shader_assets.layout.model import Descriptor, EntryPoint, Layout, Member
from shader_assets.layout.reflection.blocks import with_declared_bit_fields
from shader_assets.layout.reflection.declarations import unique_names
from shader_assets.source import declarations

_GLOBALS, _ONLY_MEMBER = "globalParams", "__member0"
_KINDS = {"b": "constantBuffer", "t": "shaderResource", "u": "unorderedAccess", "s": "samplerState"}
_SPACE = "subElementRegisterSpace"
_MATRIX = re.compile(r"_MatrixStorage_\w*?([2-4])x([2-4])(_ColMajor)?")
"""Matches the struct around a matrix. One with a single row or column stays an array of vectors."""
_ADDED_TO_STRUCT = re.compile(r"^SLANG_ParameterGroup_|_(?:natural|std140|std430|scalar|c|default)$")


def without_number(name: str) -> str:
    """Returns a name in Slang's HLSL without the number that Slang has added: `x_0_1` gives `x_0`."""
    return re.sub(r"_\d+$", "", name)


def spelling(name: str) -> str:
    """Returns what Slang makes of a name in HLSL, before it adds the number: `a.b__c_` gives `a_b_c`."""
    text = re.sub(r"_+", "_", "U" * name.startswith("_S") + name.replace(".", "_")).removesuffix("_")
    return re.sub(
        r"[^\w]", lambda other: f"x{ord(other[0]):X}", text.encode().decode("latin-1"), flags=re.ASCII
    )


def _positions(in_hlsl: Iterable[str], names: Sequence[str]) -> Iterator[int | None]:
    """Yields the place among a struct's member `names` of each that it has in HLSL, or None.

    Slang keeps their order. It takes resources out, and puts in the members that hold bit fields.
    """
    start = 0
    for name in in_hlsl:
        left = range(start, len(names))
        fitting = [at for at in left if spelling(names[at]) == without_number(name)]
        fitting += [at for at in left if names[at] == name]  # It may have no number.
        if (found := fitting[0] if fitting else None) is not None:
            start = found + 1
        yield found


def source_names(hlsl: str, code: str) -> dict[str, str]:
    """Returns the source's name of each struct and member in Slang's HLSL. `code` is that source."""
    declared, found = {spelling(s[0]): s for s in declarations.members(code).structs}, {}
    for struct, members in declarations.members(hlsl).structs:
        if same := declared.get(without_number(struct)):
            found[struct] = same[0].rpartition(".")[2]
            # The first of each is the list of bases.
            ours, theirs = ([member.name for member in each[1:]] for each in (members, same[1]))
            pairs = zip(ours, _positions(ours, theirs), strict=True)
            found |= {name: theirs[at] for name, at in pairs if at is not None}
    return found


def as_in_source(text: str, names: Mapping[str, str]) -> str:
    """Returns a path or a type of Slang's HLSL, such as `hit_0.y_1`, with the `source_names` in it."""
    return re.sub(r"\w+", lambda word: names.get(word[0]) or without_number(word[0]), text)


class _Parameter(Struct, frozen=True):
    """A shader parameter or a part of one, which Slang may have made a resource of."""

    name: str
    """As for Vulkan, such as `material.albedo`."""
    in_hlsl: str
    """The name from which Slang makes the one in HLSL."""
    type: Type
    starts: Mapping[str, int]
    """Its first register of each kind, and under `space` their space."""


_Named = TypeVar("_Named", _Parameter, Member)


def _parameters(
    variable: Variable, name: str, in_hlsl: str, outer: Mapping[str, int]
) -> Iterator[_Parameter]:
    """Yields a variable and its parts. `outer` has the first registers of whatever holds it."""
    starts, kind = dict(outer), variable.type
    for binding in (variable.binding, *variable.bindings):
        starts[binding.kind] = starts.get(binding.kind, 0) + binding.index
    starts["space"] = starts.get("space", 0) + max(b.space for b in (variable.binding, *variable.bindings))
    if kind.kind == "parameterBlock":
        starts = dict.fromkeys(("space", _SPACE), starts.get(_SPACE, 0))
    yield _Parameter(name, in_hlsl, kind, starts)
    while kind.element_type and not kind.fields:
        kind = kind.element_type
    if kind.combined:
        for part in ("texture", "sampler"):
            yield _Parameter(f"{name}.{part}", f"{in_hlsl}.{part}", kind, starts)
    for field in kind.fields:
        yield from _parameters(field, f"{name}.{field.name}", f"{in_hlsl}.{field.name}", starts)


def _all_parameters(report: Reflection) -> Iterator[_Parameter]:
    """Yields the global parameters and the entry points', and the blocks in which Slang gathers them."""

    def block(name: str, in_hlsl: str, fields: Sequence[Variable]) -> Iterator[_Parameter]:
        """Yields the block of these loose parameters, and its parts."""
        return _parameters(Variable(type=Type("struct", fields=tuple(fields))), name, in_hlsl, {})

    for variable in report.parameters:
        yield from _parameters(variable, variable.name, variable.name, {})
    yield from block(_GLOBALS, _GLOBALS, report.parameters)
    for entry in report.entry_points:
        prefix = f"{entry.name}." * (len(report.entry_points) > 1)
        yield from block(prefix + ENTRY_PARAMETERS, ENTRY_PARAMETERS, entry.parameters)


def with_source_names(layout: Layout, reflection: bytes, facts: SourceFacts) -> Layout:
    """Returns the layout of Slang's DXIL with its source's names and bit fields. Raises ShaderError.

    `reflection` is Slang's JSON for the same compile.
    """
    report, by_spelling = reflection_json.decode(reflection), dict[str, list[_Parameter]]()
    for parameter in _with_unique_names(list(_all_parameters(report))):
        by_spelling.setdefault(spelling(parameter.in_hlsl), []).append(parameter)
    descriptors = []
    for descriptor in layout.descriptors:
        found = by_spelling.get(without_number(descriptor.name), [])
        descriptors.append(_descriptor(descriptor, _likeliest(descriptor, found, layout), facts))
    entries = tuple(_entry_point(entry, report, facts.source_names) for entry in layout.entry_points)
    return replace(layout, descriptors=tuple(descriptors), entry_points=entries)


def _with_unique_names(items: Sequence[_Named]) -> tuple[_Named, ...]:
    """Returns parameters or members with `_2` on a name that is taken, as one of another namespace is."""
    names = unique_names(item.name for item in items)
    return tuple(replace(item, name=name) for item, name in zip(items, names, strict=True))


def _likeliest(descriptor: Descriptor, found: Sequence[_Parameter], layout: Layout) -> _Parameter:
    """Returns the parameter that a descriptor is, among those that Slang spells as it does that."""
    owners = tuple(f"{layout.entry_points[index].name}." for index in descriptor.used_by or ())
    return max(
        found,
        key=lambda parameter: (
            parameter.name != parameter.in_hlsl and parameter.name.startswith(owners),
            parameter.starts.get("space") == descriptor.set,
            parameter.starts.get(_KINDS[descriptor.register or "b"], 0) == descriptor.binding,
        ),
        default=_Parameter(without_number(descriptor.name), "", Type(), {}),
    )


def _descriptor(descriptor: Descriptor, parameter: _Parameter, facts: SourceFacts) -> Descriptor:
    """Returns a descriptor under its parameter's name, and with the members that the source has."""
    descriptor = replace(descriptor, name=parameter.name, unused_members=())
    if not (members := descriptor.members):
        return descriptor
    if members[0].name == "member0":  # The elements of a structured or raw buffer.
        element = replace(_member(members[0], parameter.type, facts), name=_ONLY_MEMBER)
        kind = "StructuredBuffer" if descriptor.access else "RWStructuredBuffer"
        return replace(descriptor, type_name=kind, members=(element,))
    # The reader has taken a constant buffer's one struct for the buffer itself. Anything else is a member.
    name = (descriptor.type_name or "").rpartition(".")[2]
    is_struct = descriptor.hlsl_type in ("ConstantBuffer", "TextureBuffer")
    whole = Member(name="", offset=0, size=0, type="struct", type_name=name, members=members)
    whole = _member(whole if is_struct else members[0], parameter.type, facts)
    if whole.type == "struct":
        return replace(descriptor, type_name=whole.type_name, members=whole.members)
    return replace(descriptor, type_name=None, members=(replace(whole, name=_ONLY_MEMBER),))


def _member(member: Member, kind: Type, facts: SourceFacts) -> Member:
    """Returns a member with the source's names inside it. `kind` is its type, or one that holds that."""
    while not kind.fields and (inner := kind.element_type or kind.result_type):
        kind = inner
    if member.members is None:
        is_bool = kind.scalar_type == "bool"  # Slang stores one as a signed integer for Vulkan.
        return replace(member, type=member.type.removeprefix("u")) if is_bool else member
    name = member.type_name or ""
    if len(member.members) == 1 and re.match(r"_S\d+$|_MatrixStorage_|_Array_", name) and not kind.fields:
        return _unwrapped(member, _member(member.members[0], kind, facts))
    name = _struct_name(name, kind.name)
    members = with_declared_bit_fields(tuple(_members(member.members, kind.fields, facts)), name, facts)
    return replace(member, type_name=name, members=_with_unique_names(members))


def _members(members: Sequence[Member], fields: Sequence[Variable], facts: SourceFacts) -> Iterator[Member]:
    """Yields a struct's members with their source's names. `fields` also has those that are resources."""
    places = _positions((member.name for member in members), [field.name for field in fields])
    for member, at in zip(members, places, strict=True):
        added = Variable(without_number(member.name).replace("x24bit_field", "$bit_field"))
        field = added if at is None else fields[at]
        yield replace(_member(member, field.type, facts), name=field.name)


def _struct_name(in_hlsl: str, reflected: str) -> str:
    """Returns a struct's name with its namespaces: `fx.Spot` for `fx_Spot_natural_0`, reflected as `Spot`."""
    name = without_number(in_hlsl)
    for plain in (name, _ADDED_TO_STRUCT.sub("", name)):
        if reflected and f"_{plain}".endswith(f"_{spelling(reflected)}"):
            outer = plain.removesuffix(spelling(reflected)).removesuffix("_")
            return f"{outer}.{reflected}" if outer else reflected
    return _ADDED_TO_STRUCT.sub("", name)


def _unwrapped(wrapper: Member, inner: Member) -> Member:
    """Returns the matrix or array `inner` in the place of the struct, or structs, that Slang keeps it in."""
    if matrix := _MATRIX.match(wrapper.type_name or ""):
        rows, columns, by_columns = matrix.groups()
        inner = replace(
            inner,
            type=f"{inner.type.partition('[')[0].partition('x')[0]}x{rows}x{columns}",
            array_stride=None,
            matrix_stride=inner.array_stride,
            matrix_layout="row-major"
            if by_columns
            else "column-major",  # A row of HLSL is a column of SPIR-V.
        )
    element, bracket, lengths = inner.type.partition("[")
    strides = wrapper.strides + inner.strides
    return replace(
        inner,
        name=wrapper.name,
        offset=wrapper.offset,
        size=wrapper.size if wrapper.strides else inner.size,
        type=element + wrapper.type.removeprefix("struct") + bracket + lengths,
        array_stride=strides[0] if strides else None,
        inner_strides=strides[1:],
    )


def _entry_point(entry: EntryPoint, report: Reflection, in_source: Mapping[str, str]) -> EntryPoint:
    """Returns an entry point whose inputs, outputs and payloads have their source's names."""
    names = {(v.direction, v.semantic.upper()): v.name for v in reflection_json.varyings(report)}
    inputs, outputs = (
        tuple(replace(v, name=names.get((direction, v.semantic or ""), v.name)) for v in variables)
        for direction, variables in (("input", entry.inputs), ("output", entry.outputs))
    )
    payloads = (
        replace(
            payload,
            type_name=as_in_source(payload.type_name, in_source),
            parts=tuple((as_in_source(path, in_source), kind) for path, kind in payload.parts),
        )
        for payload in entry.payloads
    )
    return replace(entry, inputs=inputs, outputs=outputs, payloads=tuple(sorted(payloads)))
