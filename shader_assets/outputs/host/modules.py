"""The namespace `layout`: what host code declares for each module's own interface."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from shader_assets.layout.model import Descriptor, EntryPoint, Layout, Member, PushBlock, Variable
from shader_assets.layout.slots import Slot
from shader_assets.outputs.host import bindings, specialization, vertex_input
from shader_assets.outputs.host.model import Reflected
from shader_assets.outputs.host.names import Names, Scope, Spell, of_extras, share_out
from shader_assets.outputs.host.rows import SLOT
from shader_assets.outputs.host.structs import Structs
from shader_assets.outputs.host.tree import (
    BOOL,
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
from shader_assets.project.module_name import ModuleName
from shader_assets.spirv.target import STAGES
from shader_assets.spirv.type_names import round_up

_MODULE_NAMES = (
    *("descriptors", "push_constants", "spec_ids", "specialization_entries", "slot_maps", "entry_points"),
    *("entry_point", "stage", "inputs", "outputs", "workgroup_size"),
    *(f"workgroup_size_{axis}_id" for axis in "xyz"),
)


def declare(modules: Sequence[Reflected], name: Spell, spell: Spell) -> Namespace:
    items: list[Item] = []
    built: dict[object, tuple[Item, ...]] = {}
    shaders: dict[ModuleName, dict[tuple[Item, ...], Reflected]] = {}
    paths = [module.name.path for module in modules]
    names = dict(zip(paths, share_out(paths, name)[0], strict=True))
    for module in sorted(modules, key=lambda module: module.name.path):
        key = module.layout, module.slots, module.language
        body = built.get(key)
        if body is None:
            body = built[key] = _module(module, spell)
        bodies = shaders.setdefault(ModuleName(module.name.source, module.name.entry), {})
        (own, *aliases), first = names[module.name.path], bodies.setdefault(body, module)
        home = names[first.name.path][0]
        items.append(Namespace(own, body) if first is module else NamespaceAlias(own, home))
        items += (NamespaceAlias(alias, home) for alias in aliases)
    taken = {each for own in names.values() for each in own}
    for bodies, wanted in zip(shaders.values(), of_extras([s.path for s in shaders], name), strict=True):
        free = [each for each in wanted if each not in taken]
        if free and (common := _for_all_variants(free[0], list(bodies.values()), names, spell)):
            taken.update(free)
            items += common, *(NamespaceAlias(alias, free[0]) for alias in free[1:])
    return Namespace("layout", tuple(items))


def _for_all_variants(
    own: str, variants: Sequence[Reflected], names: Mapping[str, Names], spell: Spell
) -> Item | None:
    """Host code need not pick a variant to name a layout that all of them have."""
    if len(variants) == 1:
        return NamespaceAlias(own, names[variants[0].name.path][0])
    # A struct that only one variant's body casts an address to does not cost the shader its name.
    blocks = variants[0].layout.referenced
    common = tuple(block for block in blocks if all(block in each.layout.referenced for each in variants))
    if all(each.layout.referenced == common for each in variants):
        return None
    bodies = {
        _module(replace(each, layout=replace(each.layout, referenced=common)), spell) for each in variants
    }
    return Namespace(own, bodies.pop()) if len(bodies) == 1 else None


def _module(module: Reflected, spell: Spell) -> tuple[Item, ...]:
    layout, scope = module.layout, Scope(spell, _MODULE_NAMES)
    blocks = list(_blocks(layout))
    structs = Structs(scope, spell, (members for _, members, _ in blocks), module.language)
    for block in blocks:
        structs.block(*block)
    constants = specialization.declare(layout.spec_constants, structs, spell)
    descriptors = [(descriptor.name, _descriptor(descriptor)) for descriptor in layout.descriptors]
    pushed = [(block.name, _push_range(block)) for block in layout.push_constants]
    # These two are claimed last, so that a shader's own struct keeps such a name.
    by_name = bindings.of_module(scope.claim("named_bindings"), layout.descriptors)
    vertices = scope.claim("vertex_input")
    entries = []
    for entry in layout.entry_points:
        items = _entry_point(entry, spell)
        if entry.stage == "vertex":
            items += vertex_input.declare(vertices, entry.inputs, module.language, spell)
        entries.append((entry.name, items))
    slot_maps = [(each.language, _slot_map(each.slots, spell)) for each in module.slots]
    return (
        *structs.items,
        *constants,
        *_group("descriptors", descriptors, spell),
        *([by_name] if by_name.rows else []),
        *_group("push_constants", pushed, spell),
        *(entries[0][1] if len(entries) == 1 else _group("entry_points", entries, spell)),
        *_group("slot_maps", slot_maps, spell),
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
        yield block.name, block.members, block.stride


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
        Constant("descriptor_type", bindings.descriptor_type(descriptor.type), note=descriptor.type),
        Constant("unbounded", True, BOOL)
        if descriptor.count is None
        else Constant("count", descriptor.count, note=ids and f"set by specialization id {ids}"),
    )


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
