"""Builds the constants and tables that a Direct3D 12 host gets in place of Vulkan's.

All numbers are those of d3d12.h, d3d12shader.h and dxgiformat.h. docs/reference/direct3d.md lists the names.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations
from string import digits
from typing import NamedTuple

from msgspec.structs import replace

from shader_assets.base.grouping import grouped
from shader_assets.layout import device
from shader_assets.layout.direct3d.root_signatures import Bound, serving, shared_root_signature, visibility_of
from shader_assets.layout.dxil.entry_points import SHADER_KINDS
from shader_assets.layout.dxil.resources import REGISTERS, UNBOUNDED
from shader_assets.layout.dxil.root_signature import VISIBILITIES
from shader_assets.layout.model import (
    NO_REGISTER,
    Descriptor,
    Layout,
    Member,
    Pipeline,
    RootSignature,
    Variable,
)
from shader_assets.layout.stages import Stage, as_part_of, stages_of
from shader_assets.outputs.host.names import Sanitize
from shader_assets.outputs.host.rows import INPUT_ELEMENT, REGISTER_BINDING
from shader_assets.outputs.host.tree import BOOL, Constant, Item, Namespace, StringArray, Table, Value
from shader_assets.outputs.host.vertex_input import as_member, with_struct
from shader_assets.spirv.target import RAY_TRACING
from shader_assets.spirv.type_names import array_suffix, parse_type, round_up

_RANGE_TYPES = {"t": "SRV", "u": "UAV", "b": "CBV", "s": "SAMPLER"}
_DXGI_FORMATS = {
    "float32": {1: 41, 2: 16, 3: 6, 4: 2},
    "uint32": {1: 42, 2: 17, 3: 7, 4: 3},
    "int32": {1: 43, 2: 18, 3: 8, 4: 4},
    "float16": {1: 54, 2: 34, 4: 10},
    "uint16": {1: 57, 2: 36, 4: 12},
    "int16": {1: 59, 2: 38, 4: 14},
}
"""For each scalar type, the `DXGI_FORMAT` by the number of components."""

_Use = tuple[str, Descriptor]
"""The name of a stage, and a resource that it uses."""


class _Span(NamedTuple):
    """A run of registers of one class."""

    register: str
    space: int
    first: int
    length: int

    def overlaps(self, other: "_Span") -> bool:
        """Returns whether the two have a register in common."""
        return self[:2] == other[:2] and -self.length < self.first - other.first < other.length


def stage_number(stage: str) -> int:
    """Returns the `D3D12_SHADER_VERSION_TYPE` for the name of a stage."""
    return SHADER_KINDS.index(stage)


def _visibility(stages: Iterable[str]) -> int:
    """Returns the narrowest `D3D12_SHADER_VISIBILITY` that serves all these stages."""
    names = set(map(visibility_of, stages))
    return VISIBILITIES.index(names.pop() if len(names) == 1 else "ALL")


def _place(found: Bound | None, descriptor: Descriptor) -> tuple[int, int]:
    """Returns the root parameter and the table offset of a resource in the range `found`. -1 means none."""
    if found is None or found.parameter is None:
        return -1, -1
    within = descriptor.binding - found.registers.binding
    return found.parameter, -1 if found.offset is None else found.offset + within


def descriptors(layout: Layout) -> Iterator[tuple[str, tuple[Item, ...]]]:
    """Yields the name and the constants of each resource of a module that has a register."""
    stages = stages_of("", layout)
    signature = shared_root_signature(stages)
    for d in layout.descriptors:
        if d.register is None or d.binding == NO_REGISTER:
            continue
        users = [stage.entry.stage for stage in stages if stage.uses(d)] or [""]
        visibility = _visibility(users)
        items = [
            Constant("range_type", REGISTERS.index(d.register), note=_RANGE_TYPES[d.register]),
            Constant("shader_register", d.binding, note=f"{d.register}{d.binding}"),
            Constant("register_space", d.set),
            Constant("unbounded", True, BOOL) if d.count is None else Constant("count", d.count),
            Constant("visibility", visibility, note=VISIBILITIES[visibility]),
        ]
        if d.register == "b":
            items.append(Constant("size", round_up(d.size or 0, 4), note="in bytes, without padding"))
        if signature and (found := serving(signature, users[0], d)):
            parameter, offset = _place(found, d)
            if parameter < 0:
                items.append(Constant("static_sampler", True, BOOL))
            else:
                items.append(Constant("root_parameter", parameter, note=found.type))
            if offset >= 0:
                items.append(Constant("table_offset", offset))
        if d.counter:
            items.append(Constant("counter", True, BOOL))
        yield d.name, tuple(items)


def of_module(table_name: str, layout: Layout) -> Table:
    """Returns the table of a module's resources, with those that only a library's exported functions use."""
    stages = stages_of("", layout)
    uses = (("", d) for d in layout.descriptors if not d.used)
    return _table(table_name, [*_uses(stages), *uses], shared_root_signature(stages))


def of_pipeline(table_name: str, pipeline: Pipeline, layouts: Iterable[Layout]) -> Table:
    """Returns the table of the resources that a pipeline uses. `layouts` are those of its modules."""
    stages = (stage for layout in layouts for stage in stages_of("", as_part_of(pipeline, layout)))
    return _table(table_name, _uses(stages), pipeline.root_signature)


def share_a_table(variants: Sequence[Pipeline]) -> bool:
    """Returns whether one table serves all the variants of a pipeline.

    They need one root signature, and no stage may have different resources in one register. A ray tracing
    stage may, since each shader can have a local root signature.
    """
    spans = {
        (stage, b.names, _Span(b.register or "", own.set, b.binding, b.count or UNBOUNDED))
        for pipeline in variants
        for own in pipeline.sets
        for b in own.bindings
        for stage in b.stages
        if stage not in RAY_TRACING
    }
    clashes = (
        a.overlaps(b) and (names, a.first) != (other_names, b.first)
        for (stage, names, a), (other_stage, other_names, b) in combinations(spans, 2)
        if stage == other_stage
    )
    return len({pipeline.root_signature for pipeline in variants}) == 1 and not any(clashes)


def _uses(stages: Iterable[Stage]) -> Iterator[_Use]:
    """Yields each resource that one of `stages` uses."""
    return ((stage.entry.stage, d) for stage in stages for d in stage.layout.descriptors if stage.uses(d))


def _table(name: str, uses: Iterable[_Use], signature: RootSignature | None) -> Table:
    """Returns the sorted table of resources that `find_binding` searches.

    Stages share a resource's row if `signature` binds it for them in one place. Where that does not bind it,
    they must declare it alike and have nothing else in its registers, so that it may be visible to all.
    Otherwise each stage has a row.
    """

    def identity(use: _Use) -> tuple[str, int, int, int, int, int]:
        """Returns the columns of a resource's row, but for its count and its visibility."""
        stage, d = use
        place = _place(serving(signature, stage, d) if signature else None, d)
        return d.name, REGISTERS.index(d.register or "b"), d.binding, d.set, *place

    resources = grouped((use for use in uses if use[1].binding != NO_REGISTER), identity)
    spans = {key: _span(own) for key, own in resources.items()}
    rows: list[tuple[Value, ...]] = []
    for key, own in sorted(resources.items()):
        groups = list(grouped(own, lambda use: visibility_of(use[0])).values())
        if len(groups) > 1 and (
            (signature and all(serving(signature, *use) for use in own))
            or (_are_alike(groups) and sum(map(spans[key].overlaps, spans.values())) == 1)
        ):
            groups = [own]
        by_visibility = sorted((_visibility(stage for stage, _ in g), _span(g).length) for g in groups)
        rows += ((*key[:4], count, visibility, *key[4:]) for visibility, count in by_visibility)
    return Table(name, REGISTER_BINDING, tuple(rows))


def _span(uses: Sequence[_Use]) -> _Span:
    """Returns the registers of one resource, as many as the longest of its declarations has."""
    first = uses[0][1]
    return _Span(first.register or "", first.set, first.binding, max(d.count or UNBOUNDED for _, d in uses))


def _are_alike(stages: Iterable[Sequence[_Use]]) -> bool:
    """Returns whether all stages have one declaration of a resource. Each may have several, by variant."""
    return bool(set.intersection(*({(d.hlsl_type, d.image, d.members) for _, d in uses} for uses in stages)))


def vertex_input(name: str, inputs: Sequence[Variable], sanitize: Sanitize) -> tuple[Item, ...]:
    """Returns the namespace `name` with a vertex shader's `Vertex` struct, `stride` and `attributes`.

    The namespace is the tuple's only item. The tuple is empty if no format fits an input.
    """
    members: list[Member] = []
    rows: list[tuple[Value, ...]] = []
    end = 0
    for variable in inputs:
        type, semantic = parse_type(variable.type.replace("bool", "uint32")), variable.semantic or ""
        if not (formats := _DXGI_FORMATS.get(type.scalar)):
            return ()
        count = type.rows if type.rows in formats else 4
        size, text = count * type.bits // 8, type.scalar + f"x{count}" * (count > 1)
        # Direct3D wants each element at a multiple of 4 bytes, or of its own size if that is less.
        member = as_member(
            replace(variable, type=text + array_suffix(type.lengths)), round_up(end, min(size, 4))
        )
        members.append(member)
        word, end = semantic.rstrip(digits), member.offset + member.size
        for index, offset in enumerate(range(member.offset, end, size), int(semantic[len(word) :])):
            rows.append((word, index, formats[count], offset))
    attributes = Table("attributes", INPUT_ELEMENT, tuple(rows))
    return (with_struct(name, members, round_up(end, 4), attributes, None, sanitize),)


def device_needs(layouts: Iterable[Layout]) -> Namespace:
    """Returns the namespace `device_needs`: the shader model and the features that the modules need."""
    needs = device.combined_needs(device.device_needs(layout, None) for layout in layouts)
    major, minor = needs.shader_model or (6, 0)
    model = Constant("shader_model", major << 4 | minor, note=f"D3D_SHADER_MODEL_{major}_{minor}")
    return Namespace("device_needs", (model, StringArray("features", tuple(sorted(needs.features)))))
