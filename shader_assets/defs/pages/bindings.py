"""Flattens a shader's layouts into rows for its page: one for each binding, and one for each member."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import chain
from typing import TypeVar

from msgspec import Struct

from shader_assets.base.grouping import grouped
from shader_assets.defs.pages import variants
from shader_assets.layout.model import Descriptor, DescriptorRange, Layout, Member, RootSignature, slot_text
from shader_assets.project.module_name import ModuleName
from shader_assets.spirv.type_names import parse_type

T = TypeVar("T")


class _Declaration(Struct, frozen=True):
    """A descriptor, a block, a specialization constant or a block's member, as one layout has it."""

    name: str
    type: str
    facts: str
    """Such as `offset 0, size 12`."""
    where: str = ""
    """Such as `set 0, binding 1`, `t3, space1` or `push constants`. Empty for a member."""


class Row(Struct, frozen=True):
    """What all variants of a shader declare under one name.

    Each list has one pair for each distinct value: the value, and a label for the variants that have it,
    which is empty if all do.
    """

    name: str
    forms: list[tuple[tuple[str, str], str]]
    """Its type with its facts, such as `("float32x3", "offset 0, size 12")`."""
    places: list[tuple[str, str]]
    """Where it is bound, such as `set 0, binding 1`. A member has none."""


def rows(modules: Sequence[tuple[ModuleName, Layout]]) -> list[Row]:
    """Returns the rows for the layouts of some modules, each block before its members.

    No two have one name: the UI tells rows apart by it, and would keep outdated ones on an open page.
    If the modules are of several shaders, each row's name starts with its shader's path.
    """
    shaders = grouped(modules, lambda module: module[0].source)
    return [
        row
        for source, layouts in shaders.items()
        for row in _of_shader(layouts, f"{source}: " if len(shaders) > 1 else "")
    ]


def _of_shader(modules: Sequence[tuple[ModuleName, Layout]], prefix: str) -> Iterator[Row]:
    """Yields the rows of one shader's modules, with `prefix` before each name."""
    sharing = list(grouped(modules, lambda module: id(module[1])).values())  # Most variants share a layout.
    every = [name for name, _ in modules]
    declared = [_by_name(group[0][1]) for group in sharing]

    @cache
    def label(layouts: tuple[int, ...]) -> str:
        """Returns the label of the variants that have one of the layouts with these indexes."""
        return variants.which([name for index in layouts for name, _ in sharing[index]], every)

    def distinct(name: str, value: Callable[[_Declaration], T]) -> list[tuple[T, str]]:
        """Returns each value that the layouts give for the declaration `name`, with its variants' label."""
        having = (index for index, layout in enumerate(declared) if name in layout)
        by_value = grouped(having, lambda index: value(declared[index][name]))
        return [(found, label(tuple(layouts))) for found, layouts in by_value.items()]

    for name in _merged_order(declared):
        forms = distinct(name, lambda found: (found.type, _listed(found.where, found.facts)))
        places = [place for place in distinct(name, lambda found: found.where) if place[0]]
        yield Row(prefix + name, forms, places)


def _merged_order(layouts: Sequence[dict[str, _Declaration]]) -> Iterable[str]:
    """Returns every name of some layouts once. One that only some have follows what precedes it there."""
    order: list[str] = []
    block_of: dict[str, str] = {}
    for layout in layouts:
        block = previous = ""
        for name, declaration in layout.items():
            block = name if declaration.where else block
            if name not in block_of:
                is_last = not previous or previous == order[-1]
                order.insert(len(order) if is_last else order.index(previous) + 1, name)
                block_of[name] = block
            previous = name
    return chain.from_iterable(grouped(order, block_of.__getitem__).values())


def _by_name(layout: Layout) -> dict[str, _Declaration]:
    """Returns a layout's declarations by name. A name that recurs gets a number: `Light`, `Light (2)`."""
    found, seen = {}, Counter[str]()
    for declaration in _declarations(layout):
        seen[name := declaration.name] += 1
        found[name if seen[name] == 1 else f"{name} ({seen[name]})"] = declaration
    return found


def _declarations(layout: Layout) -> Iterator[_Declaration]:
    """Yields what one module declares: descriptors and blocks with members, constants, root signatures."""
    for descriptor in layout.descriptors:
        members = descriptor.members or ()
        size = "" if descriptor.size is None else _size(descriptor.size, members)
        facts = _listed(size + " each" * bool(size and descriptor.count != 1), _defaults(descriptor.spec_ids))
        facts = _listed(facts, "with a counter" * descriptor.counter)
        yield _Declaration(descriptor.name, _type(descriptor), facts, descriptor.where.strip("()"))
        yield from _members(members, descriptor.name, 0)
    for push in layout.push_constants:
        end = f"ends at {push.offset + push.size}" if push.offset else ""
        facts = _listed(f"offset {push.offset}", _size(push.size, push.members), end)
        yield _Declaration(push.name, "struct", facts, "push constants")
        yield from _members(push.members, push.name, 0)
    for where, blocks in ("by address", layout.referenced), ("shader record", layout.shader_records):
        for block in blocks:
            stride = f"pointer stride {block.stride}" if block.stride else ""
            yield _Declaration(block.name, "struct", _listed(_size(block.size, block.members), stride), where)
            yield from _members(block.members, block.name, 0)
    for constant in layout.spec_constants:
        if constant.id is not None:
            yield _Declaration(
                constant.name, constant.type, f"size {constant.size}", f"constant {constant.id}"
            )
    if layout.root_signature:
        yield from _root_signature("root signature", layout.root_signature)
    for subobject in layout.subobjects:
        if subobject.root_signature:
            yield from _root_signature(subobject.name, subobject.root_signature)


def _type(descriptor: Descriptor) -> str:
    """Returns a descriptor's type in its API's words, such as `sampled_image[4]` or `Texture2D[4]`."""
    element = descriptor.hlsl_type or descriptor.type
    return element if descriptor.count == 1 else f"{element}[{descriptor.count or ''}]"


def _root_signature(name: str, signature: RootSignature) -> Iterator[_Declaration]:
    """Yields a root signature, each of its parameters by the index that the host sets, and its samplers."""
    yield _Declaration(name, "root signature", _listed(*signature.flags), f"version {signature.version}")
    for index, parameter in enumerate(signature.parameters):
        size = "" if parameter.size is None else f"size {parameter.size}"
        facts = _listed("; ".join(map(_range, parameter.ranges)), size, f"visibility {parameter.visibility}")
        yield _Declaration(f"{name}[{index}]", parameter.type, facts)
    for index, sampler in enumerate(signature.static_samplers):
        where = slot_text((sampler.set, "s", sampler.binding)).strip("()")
        facts = _listed(where, sampler.filter, f"visibility {sampler.visibility}")
        yield _Declaration(f"{name}.samplers[{index}]", "static sampler", facts)


def _range(found: DescriptorRange) -> str:
    """Returns the registers of a root parameter's range: `b0, space0`, `t0 to t3, space1` or `t4 on, ...`."""
    last = " on" if found.count is None else f" to {found.register}{found.binding + found.count - 1}"
    offset = "" if found.offset is None else f"offset {found.offset}"
    return _listed(f"{found.register}{found.binding}{last * (found.count != 1)}", f"space{found.set}", offset)


def _members(members: Iterable[Member], parent: str, start: int) -> Iterator[_Declaration]:
    """Yields each member and bit field of a struct, at any depth, such as `scene.lights[0].radius`.

    `parent` is the struct's own path, and `start` its offset, so that all offsets count from the block's
    start.
    """
    for member in members:
        name, offset = f"{parent}.{member.name}", start + member.offset
        facts = _listed(
            f"offset {offset}",
            "runtime array" if _is_runtime_array(member) else _size(member.size, member.members or ()),
            _defaults(member.spec_ids),
            "array stride " + " and ".join(map(str, member.strides)) if member.strides else "",
            f"matrix stride {member.matrix_stride}" if member.matrix_stride else "",
            "row-major" if member.matrix_layout == "row-major" else "",
        )
        yield _Declaration(name, member.type, facts)
        for field in member.bit_fields:
            yield _Declaration(f"{parent}.{field.name}", field.bits, f"offset {offset}")
        if member.members:
            yield from _members(member.members, name + "[0]" * len(parse_type(member.type).lengths), offset)


def _is_runtime_array(member: Member) -> bool:
    """Returns whether a member is an array whose length the bound buffer decides."""
    return bool(member.strides) and parse_type(member.type).lengths[0] is None


def _size(size: int, members: Sequence[Member]) -> str:
    """Returns a struct's size as text: `size 16`, or `size 16 + 4 per element` with a runtime array."""
    while members and not _is_runtime_array(members[-1]):
        members = members[-1].members or ()
    return f"size {size} + {members[-1].array_stride} per element" if members else f"size {size}"


def _defaults(spec_ids: Sequence[int]) -> str:
    """Returns the remark that an array's length holds only for the defaults of these constants, if any."""
    return _listed(*(f"with the default of constant {number}" for number in spec_ids))


def _listed(*facts: str) -> str:
    """Returns the facts that are not empty, with commas between."""
    return ", ".join(filter(None, facts))
