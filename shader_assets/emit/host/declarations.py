"""The namespaces of a set's layouts and pipelines. docs/host-code.md lists what is in them."""

from collections.abc import Callable, Iterator, Sequence

from shader_assets.emit.host import specialization
from shader_assets.emit.host.structs import Structs
from shader_assets.emit.host.tree import (
    BINDING,
    BOOL,
    PUSH_RANGE,
    SLOT,
    TEXT,
    U32,
    Array,
    Constant,
    Item,
    Namespace,
    NamespaceAlias,
    Table,
    Value,
)
from shader_assets.emit.model import ModuleName, Reflected
from shader_assets.emit.names import Scope, refuse_clashes
from shader_assets.errors import ShaderError
from shader_assets.layout.model import Descriptor, EntryPoint, Layout, Member, Pipeline, PushBlock, Variable
from shader_assets.layout.slots import Slot, SlotMap
from shader_assets.spirv.target import STAGES
from shader_assets.spirv.type_names import round_up

Spell = Callable[[str], str]
Pipelines = Sequence[tuple[str, Pipeline]]

_VK_DESCRIPTOR_TYPES = {
    "sampler": 0,
    "combined_image_sampler": 1,
    "sampled_image": 2,
    "storage_image": 3,
    "uniform_texel_buffer": 4,
    "storage_texel_buffer": 5,
    "uniform_buffer": 6,
    "storage_buffer": 7,
    "input_attachment": 10,
    "acceleration_structure": 1000150000,
    "tensor": 1000460000,
}
_VK_DESCRIPTOR_TYPE_MAX_ENUM = 0x7FFFFFFF

_MODULE_NAMES = (
    *("descriptors", "push_constants", "spec_ids", "specialization_entries", "slot_maps", "entry_points"),
    *("entry_point", "stage", "inputs", "outputs", "workgroup_size"),
    *(f"workgroup_size_{axis}_id" for axis in "xyz"),
)


def check(modules: Sequence[Reflected], pipelines: Pipelines, name: Spell, language: str) -> None:
    """Refuses two modules, or two pipelines, with one identifier. After it `of_set` cannot fail."""
    refuse_clashes(((name(module.name.path), module.name) for module in modules), language)
    owners: dict[str, str] = {}
    for pipeline, _ in pipelines:
        symbol = name(pipeline)
        if symbol in owners:
            raise ShaderError(
                f"pipelines {owners[symbol]} and {pipeline} are both `{symbol}` in {language}; "
                "rename one of them"
            )
        owners[symbol] = pipeline


def of_set(modules: Sequence[Reflected], pipelines: Pipelines, name: Spell, spell: Spell) -> list[Namespace]:
    """`name` gives the identifier of a module or pipeline, and `spell` that of a name in a shader."""
    merged = (Namespace(name(key), _pipeline(value)) for key, value in sorted(pipelines, key=lambda p: p[0]))
    return [Namespace("layout", _layouts(modules, name, spell)), Namespace("pipelines", tuple(merged))]


def _layouts(modules: Sequence[Reflected], name: Spell, spell: Spell) -> tuple[Item, ...]:
    items: list[Item] = []
    built: dict[tuple[Layout, tuple[SlotMap, ...]], tuple[Item, ...]] = {}
    shaders: dict[ModuleName, dict[tuple[Item, ...], str]] = {}
    taken = {name(module.name.path) for module in modules}
    for module in sorted(modules, key=lambda module: module.name.path):
        key = module.layout, module.slots
        body = built.get(key)
        if body is None:
            body = built[key] = _module(module.layout, module.slots, spell)
        own = name(module.name.path)
        first = shaders.setdefault(ModuleName(module.name.source, module.name.entry), {}).setdefault(
            body, own
        )
        items.append(Namespace(own, body) if first == own else NamespaceAlias(own, first))
    # Host code need not pick a variant to name a layout that all of them have.
    for shader, bodies in shaders.items():
        if len(bodies) == 1 and name(shader.path) not in taken:
            taken.add(name(shader.path))
            items.append(NamespaceAlias(name(shader.path), *bodies.values()))
    return tuple(items)


def _module(layout: Layout, slot_maps: Sequence[SlotMap], spell: Spell) -> tuple[Item, ...]:
    blocks = list(_blocks(layout))
    structs = Structs(Scope(spell, _MODULE_NAMES), spell, (members for _, members, _ in blocks))
    for block in blocks:
        structs.block(*block)
    constants = specialization.declare(layout.spec_constants, structs, spell)
    descriptors = [(descriptor.name, _descriptor(descriptor)) for descriptor in layout.descriptors]
    pushed = [(block.name, _push_range(block)) for block in layout.push_constants]
    entries = [(entry.name, _entry_point(entry, spell)) for entry in layout.entry_points]
    return (
        *structs.items,
        *constants,
        *_group("descriptors", descriptors, spell),
        *_group("push_constants", pushed, spell),
        *(entries[0][1] if len(entries) == 1 else _group("entry_points", entries, spell)),
        *_group("slot_maps", [(each.language, _slot_map(each.slots, spell)) for each in slot_maps], spell),
    )


def _push_range(block: PushBlock) -> tuple[Item, ...]:
    start, end = block.offset // 4 * 4, round_up(block.offset + block.size, 4)
    return Constant("offset", start), Constant("size", end - start)


def _blocks(layout: Layout) -> Iterator[tuple[str, Sequence[Member], int | None]]:
    for descriptor in layout.descriptors:
        if descriptor.members:
            yield descriptor.type_name or descriptor.name, descriptor.members, None
    for push in layout.push_constants:
        # Vulkan pushes whole words, and refuses any past the end of the range.
        yield push.type_name or push.name, push.members, round_up(push.offset + push.size, 4)
    for block in (*layout.referenced, *layout.shader_records):
        yield block.name, block.members, None


def _named(bodies: Sequence[tuple[str, tuple[Item, ...]]], scope: Scope) -> tuple[Item, ...]:
    names = scope.claim_all([text for text, _ in bodies])
    return tuple(Namespace(name, body) for name, (_, body) in zip(names, bodies, strict=True))


def _group(name: str, bodies: Sequence[tuple[str, tuple[Item, ...]]], spell: Spell) -> list[Item]:
    return [Namespace(name, _named(bodies, Scope(spell)))] if bodies else []


def _descriptor(descriptor: Descriptor) -> tuple[Item, ...]:
    ids = " and ".join(map(str, descriptor.spec_ids))
    return (
        Constant("set", descriptor.set),
        Constant("binding", descriptor.binding),
        Constant("descriptor_type", _descriptor_type(descriptor.type), note=descriptor.type),
        Constant("unbounded", True, BOOL)
        if descriptor.count is None
        else Constant("count", descriptor.count, note=ids and f"set by specialization id {ids}"),
    )


def _descriptor_type(name: str) -> int:
    return _VK_DESCRIPTOR_TYPES.get(name, _VK_DESCRIPTOR_TYPE_MAX_ENUM)


def _entry_point(entry: EntryPoint, spell: Spell) -> tuple[Item, ...]:
    items: list[Item] = [Constant("entry_point", entry.name, TEXT)]
    if entry.stage in STAGES:
        items.append(Constant("stage", STAGES[entry.stage].flag, note=entry.stage))
    if entry.workgroup_size:
        items.append(Constant("workgroup_size", entry.workgroup_size, Array(U32, 3)))
    for axis, id in zip("xyz", entry.workgroup_size_ids or (), strict=False):
        if id is not None:
            items.append(Constant(f"workgroup_size_{axis}_id", id))
    for name, variables in ("inputs", entry.inputs), ("outputs", entry.outputs):
        if variables:
            items.append(Namespace(name, _locations(variables, spell)))
    return tuple(items)


def _locations(variables: Sequence[Variable], spell: Spell) -> tuple[Item, ...]:
    names = Scope(spell).claim_all([variable.name for variable in variables])
    return tuple(Constant(name, v.location, note=v.type) for name, v in zip(names, variables, strict=True))


def _slot_map(slots: Sequence[Slot], spell: Spell) -> tuple[Item, ...]:
    resources: dict[tuple[object, ...], list[Slot]] = {}
    for slot in slots:
        resources.setdefault((slot.name, slot.set, slot.binding, slot.sampler), []).append(slot)
    bodies: list[tuple[str, tuple[Item, ...]]] = []
    for group in resources.values():
        numbers: dict[str, int] = {slot.kind: slot.slot for slot in group}
        if group[0].space is not None:
            numbers["space"] = group[0].space
        bodies.append((group[0].name, tuple(Constant(*pair) for pair in numbers.items())))
    return (Table("table", SLOT, tuple(map(_slot_row, slots))), *_named(bodies, Scope(spell, ["table"])))


def _slot_row(slot: Slot) -> tuple[Value, ...]:
    numbers = [slot.set, slot.binding, slot.slot, slot.count, slot.space, *(slot.sampler or (None, None))]
    texts: list[Value] = [slot.name, slot.role, slot.kind, slot.symbol or ""]
    return (*texts, *(-1 if number is None else number for number in numbers))


def _pipeline(pipeline: Pipeline) -> tuple[Item, ...]:
    items: list[Item] = [Constant("set_count", max((each.set + 1 for each in pipeline.sets), default=0))]
    for layout in pipeline.sets:
        rows = tuple(
            (b.binding, _descriptor_type(b.type), b.count or 0, b.stage_flags, b.count is None)
            for b in layout.bindings
        )
        items.append(Table(f"set_{layout.set}", BINDING, rows))
    ranges = tuple((each.stage_flags, each.offset, each.size) for each in pipeline.push_ranges)
    return (*items, Table("push_ranges", PUSH_RANGE, ranges))
