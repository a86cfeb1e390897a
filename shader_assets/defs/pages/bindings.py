"""Flattens a shader's layouts into rows for its page: one for each binding, and one for each member."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from msgspec import Struct, structs

from shader_assets.base.grouping import grouped
from shader_assets.defs.pages import variants
from shader_assets.layout.model import Layout, Member
from shader_assets.project.module_name import ModuleName
from shader_assets.spirv.type_names import parse_type


class Row(Struct, frozen=True):
    """One line about a layout: a descriptor, a block, a specialization constant, or a member of a block."""

    where: str
    """Such as `set 0, binding 1` or `push constants`."""
    name: str
    type: str
    offset: int | None = None
    """Only a member has one."""
    size: int | None = None
    stride: str = ""
    only_in: str = ""
    """The variants that have it, unless all do."""

    @property
    def description(self) -> str:
        """The row's figures as text, such as `offset 0, size 12`. All but members start with `where`."""
        facts = {"offset": self.offset, "size": self.size, "stride": self.stride, "only in": self.only_in}
        parts = [f"{name} {value}" for name, value in facts.items() if value not in (None, "")]
        return ", ".join([self.where, *parts] if self.offset is None else parts)


def rows(modules: Sequence[tuple[ModuleName, Layout]]) -> list[Row]:
    """Returns the rows for the layouts of some modules. A row that several variants have stands once.

    If the modules are of several shaders, each row's name starts with its shader's path.
    """
    shaders = grouped(modules, lambda module: module[0].source)
    return [
        structs.replace(row, name=f"{source}: {row.name}") if len(shaders) > 1 else row
        for source, layouts in shaders.items()
        for row in _of_shader(layouts)
    ]


def _of_shader(modules: Sequence[tuple[ModuleName, Layout]]) -> list[Row]:
    """Returns the rows of one shader's modules, merged and grouped by binding, with `only_in` filled in."""
    having: dict[Row, list[ModuleName]] = {}
    listed: dict[int, list[Row]] = {}  # Most variants share their layout.
    for name, layout in modules:
        if id(layout) not in listed:
            listed[id(layout)] = list(dict.fromkeys(_of_layout(layout)))
        for row in listed[id(layout)]:
            having.setdefault(row, []).append(name)
    every = [name for name, _ in modules]
    ordered = chain.from_iterable(grouped(having, lambda row: row.where).values())
    return [structs.replace(row, only_in=variants.which(having[row], every)) for row in ordered]


def _of_layout(layout: Layout) -> Iterator[Row]:
    """Yields the rows of one module's layout: descriptors, blocks with their members, and constants."""
    for descriptor in layout.descriptors:
        where = f"set {descriptor.set}, binding {descriptor.binding}"
        kind = descriptor.type if descriptor.count == 1 else f"{descriptor.type}[{descriptor.count or ''}]"
        yield Row(where, descriptor.name, kind, size=descriptor.size)
        yield from _members(where, descriptor.members or (), descriptor.name, 0)
    for push in layout.push_constants:
        yield Row("push constants", push.name, "struct", size=push.offset + push.size)
        yield from _members("push constants", push.members, push.name, 0)
    for where, blocks in ("by address", layout.referenced), ("shader record", layout.shader_records):
        for block in blocks:
            yield Row(where, block.name, "struct", size=block.size, stride=str(block.stride or ""))
            yield from _members(where, block.members, block.name, 0)
    for constant in layout.spec_constants:
        if constant.id is not None:
            yield Row(f"constant {constant.id}", constant.name, constant.type, size=constant.size)


def _members(where: str, members: Iterable[Member], parent: str, start: int) -> Iterator[Row]:
    """Yields a row for each member and bit field of a struct, at any depth, such as `scene.lights[0].radius`.

    `parent` is the struct's own path, and `start` its offset, so that all offsets count from the block's
    start.
    """
    for member in members:
        name, offset = f"{parent}.{member.name}", start + member.offset
        strides = " and ".join(map(str, filter(None, [*member.strides, member.matrix_stride])))
        yield Row(where, name, member.type, offset, member.size, strides)
        for field in member.bit_fields:
            yield Row(where, f"{parent}.{field.name}", field.bits, offset)
        if member.members:
            element = name + "[0]" * len(parse_type(member.type).lengths)
            yield from _members(where, member.members, element, offset)
