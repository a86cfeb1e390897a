"""Builds the constants and tables that a Direct3D 12 host gets in place of Vulkan's.

All numbers are those of d3d12.h, d3d12shader.h and dxgiformat.h. docs/reference/direct3d.md lists the names.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from string import digits

from msgspec.structs import replace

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
    Variable,
)
from shader_assets.layout.stages import Stage, stages_of
from shader_assets.outputs.host.names import Sanitize
from shader_assets.outputs.host.rows import INPUT_ELEMENT, REGISTER_BINDING
from shader_assets.outputs.host.tree import BOOL, Constant, Item, Namespace, StringArray, Table, Value
from shader_assets.outputs.host.vertex_input import as_member, with_struct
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
            items.append(Constant("size", d.size or 0, note="in bytes, to the end of its last member"))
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


def by_name(table_name: str, stages: Sequence[Stage], others: Iterable[Descriptor] = ()) -> Table:
    """Returns the sorted table of the resources that some stages use, which `find_binding` searches.

    A resource has one row, unless the stages have it in different registers or root parameters. `others` are
    those that only a library's exported functions use.
    """
    shared = shared_root_signature(stages)
    used = [
        (s.layout.root_signature or shared, s.entry.stage, d)
        for s in stages
        for d in s.layout.descriptors
        if s.uses(d)
    ]
    users: defaultdict[tuple[str, int, int, int, int, int], list[tuple[str, int]]] = defaultdict(list)
    for signature, stage, d in (*used, *((shared, "", d) for d in others)):
        if d.register and d.binding != NO_REGISTER:
            place = _place(serving(signature, stage, d) if signature else None, d)
            key = d.name, REGISTERS.index(d.register), d.binding, d.set, *place
            users[key].append((stage, d.count or UNBOUNDED))
    rows: list[tuple[Value, ...]] = []
    for key, uses in sorted(users.items()):
        names, counts = zip(*uses, strict=True)
        rows.append((*key[:4], max(counts), _visibility(names), *key[4:]))
    return Table(table_name, REGISTER_BINDING, tuple(rows))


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
