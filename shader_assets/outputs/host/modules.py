"""Builds the namespace `layout`, which has the host's declarations for each module's own interface."""

from collections.abc import Iterator, Sequence
from functools import cache

from msgspec.structs import replace

from shader_assets.base.grouping import grouped
from shader_assets.layout.fingerprint import displaced
from shader_assets.layout.model import Descriptor, EntryPoint, Layout, Member, PushBlock, Variable
from shader_assets.layout.slots import Slot, SlotMap
from shader_assets.outputs.host import bindings, specialization, vertex_input
from shader_assets.outputs.host.layout_names import LayoutNames
from shader_assets.outputs.host.model import Reflected
from shader_assets.outputs.host.names import Naming, Sanitize, Scope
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


def declare(modules: Sequence[Reflected], naming: Naming, bound_as: str | None = None) -> Namespace:
    """Returns the namespace `layout`, which has a namespace for each module.

    A variant whose declarations equal an earlier variant's is an alias of that one. A shader whose variants
    all agree is also declared under its own name, unless that identifier is taken. If `bound_as` names a
    language, the host binds by its slot maps, and gets no number that differs from theirs.
    """
    items: list[Item] = []
    names: dict[ModuleName, str] = {}
    shaders: dict[ModuleName, dict[tuple[Item, ...], Reflected]] = {}
    declare_once = cache(_declare_module)  # Most variants share their layout.
    for module in sorted(modules, key=lambda module: module.name.path):
        body = declare_once(module.layout, module.slots, _source_of(module), naming.of_name, bound_as)
        distinct = shaders.setdefault(module.name.without_variant, {})
        first = distinct.setdefault(body, module)
        name = names[module.name] = naming.of_path(module.name.path)
        items.append(Namespace(name, body) if first is module else NamespaceAlias(name, names[first.name]))
    taken = set(names.values())
    for shader, distinct in shaders.items():
        name = naming.of_path(shader.path)
        if name not in taken and (
            common := _for_all_variants(name, list(distinct.values()), naming, bound_as)
        ):
            taken.add(name)
            items.append(common)
    return Namespace("layout", tuple(items))


def _for_all_variants(
    name: str, variants: Sequence[Reflected], naming: Naming, bound_as: str | None
) -> Item | None:
    """Returns the namespace `name` with the layout that all of a shader's variants share, or None.

    With it, host code need not pick a variant. `variants` has one module for each distinct layout. They may
    differ in the structs that their bodies cast an address to; those are left out.
    """
    if len(variants) == 1:
        return NamespaceAlias(name, naming.of_path(variants[0].name.path))
    referenced = [variant.layout.referenced for variant in variants]
    common = tuple(block for block in referenced[0] if all(block in blocks for blocks in referenced))
    if all(blocks == common for blocks in referenced):
        return None
    bodies = {
        _declare_module(
            replace(v.layout, referenced=common), v.slots, _source_of(v), naming.of_name, bound_as
        )
        for v in variants
    }
    return Namespace(name, bodies.pop()) if len(bodies) == 1 else None


def _source_of(module: Reflected) -> tuple[str | None, bool]:
    """Returns what a module's declarations take from its source: `language` and `is_from_slang`."""
    return module.language, module.is_from_slang


def _declare_module(
    layout: Layout,
    slots: Sequence[SlotMap],
    source: tuple[str | None, bool],
    sanitize: Sanitize,
    bound_as: str | None,
) -> tuple[Item, ...]:
    """Returns the declarations in one module's namespace: its structs, constants and tables.

    `slots` has a slot map for each of the module's translations, and `source` is from `_source_of`.
    """
    language, is_from_slang = source
    names = LayoutNames() if is_from_slang or layout.shader_model else None
    scope, structs = _declare_blocks(layout, language, sanitize, names)
    if names and names.with_several_layouts:
        scope, structs = _declare_blocks(layout, language, sanitize, LayoutNames(names.with_several_layouts))
    if layout.shader_model:
        return *structs.items, *_for_direct3d(layout, scope, sanitize)
    constants = specialization.declare(layout.spec_constants, structs, sanitize)
    unbound = displaced(layout.descriptors)
    shown = (d for d in layout.descriptors if not bound_as or _keeps_its_binding(d, slots, bound_as))
    descriptors = [(d.name, _descriptor(d, d in unbound)) for d in shown]
    pushed = [(block.name, _push_range(block)) for block in layout.push_constants]
    # These two are claimed last, so that a shader's own struct keeps such a name.
    named = ((d.name, d.set, d) for d in layout.descriptors if not bound_as and d not in unbound)
    by_name = bindings.by_name(scope.claim("named_bindings"), named)
    vertices = scope.claim("vertex_input")
    entries = []
    for entry in layout.entry_points:
        items = _entry_point(entry, STAGES[entry.stage].flag if entry.stage in STAGES else None, sanitize)
        if entry.stage == "vertex":
            items += vertex_input.declare(vertices, entry.inputs, language, sanitize)
        entries.append((entry.name, items))
    slot_maps = [(slot_map.language, _slot_map(slot_map.slots, sanitize)) for slot_map in slots]
    return (
        *structs.items,
        *constants,
        *_group("descriptors", descriptors, sanitize),
        *([by_name] if by_name.rows else []),
        *_group("push_constants", pushed, sanitize),
        *_entry_points(entries, sanitize),
        *_group("slot_maps", slot_maps, sanitize),
    )


def _for_direct3d(layout: Layout, scope: Scope, sanitize: Sanitize) -> tuple[Item, ...]:
    """Returns the constants and tables in the namespace of a DXIL module, whose names `scope` has."""
    from shader_assets.outputs.host import direct3d

    by_name = direct3d.of_module(scope.claim("named_bindings"), layout)
    vertices, entries = scope.claim("vertex_input"), []
    for entry in layout.entry_points:
        # A host knows the other inputs and outputs only by their semantics.
        render_targets = entry.outputs if entry.stage == "fragment" else ()
        shown = replace(entry, inputs=(), outputs=render_targets)
        items = _entry_point(shown, direct3d.stage_number(entry.stage), sanitize)
        if entry.stage == "vertex":
            items += direct3d.vertex_input(vertices, entry.inputs, sanitize)
        entries.append((entry.name, items))
    return (
        *_group("descriptors", list(direct3d.descriptors(layout)), sanitize),
        *([by_name] if by_name.rows else []),
        *_entry_points(entries, sanitize),
    )


def _entry_points(entries: Sequence[tuple[str, tuple[Item, ...]]], sanitize: Sanitize) -> Sequence[Item]:
    """Returns the declarations of a module's only entry point, or a namespace with those of each."""
    return entries[0][1] if len(entries) == 1 else _group("entry_points", entries, sanitize)


def _declare_blocks(
    layout: Layout, language: str | None, sanitize: Sanitize, names: LayoutNames | None
) -> tuple[Scope, Structs]:
    """Returns a new scope for a module's names, and a builder that has the structs of all its blocks."""
    scope, blocks = Scope(sanitize, _MODULE_NAMES), list(_blocks(layout))
    members = (block[2] for block in blocks)
    structs = Structs(scope, sanitize, members, language, names, bool(layout.shader_model))
    for block in blocks:
        structs.block(*block)
    return scope, structs


def _keeps_its_binding(descriptor: Descriptor, slots: Sequence[SlotMap], language: str) -> bool:
    """Returns whether a descriptor has one slot in `language`, with the number that it has in Vulkan."""
    key = descriptor.name, descriptor.set, descriptor.binding
    every = (slot for found in slots if found.language == language for slot in found.slots)
    own = [slot for slot in every if (slot.name, slot.set, slot.binding) == key and slot.kind != "uniform"]
    return [slot.slot for slot in own] == [descriptor.binding]


def _push_range(block: PushBlock) -> tuple[Item, ...]:
    """Returns the constants `offset` and `size` of a push constant block, widened to whole words."""
    start, end = block.offset // 4 * 4, round_up(block.offset + block.size, 4)
    return Constant("offset", start), Constant("size", end - start)


def _blocks(layout: Layout) -> Iterator[tuple[str | None, str, Sequence[Member], int | None, int]]:
    """Yields the arguments of `Structs.block` for each block that needs a host struct."""
    for descriptor in layout.descriptors:
        if descriptor.members:
            # Direct3D reads root constants as whole words.
            least = round_up(descriptor.size or 0, 4) if descriptor.register == "b" else 0
            yield descriptor.type_name, descriptor.name, descriptor.members, None, least
    for push in layout.push_constants:
        # Vulkan pushes whole words, and refuses any past the end of the range.
        yield push.type_name, push.name, push.members, round_up(push.offset + push.size, 4), 0
    for block in layout.referenced:
        yield block.name, "Block", block.members, block.stride, 0
    for block in layout.shader_records:
        yield None, block.name, block.members, block.stride, 0


def _named(bodies: Sequence[tuple[str, tuple[Item, ...]]], scope: Scope) -> tuple[Item, ...]:
    """Returns a namespace for each (name, declarations) pair, with a distinct identifier from `scope`."""
    names = scope.claim_all([text for text, _ in bodies])
    return tuple(Namespace(name, body) for name, (_, body) in zip(names, bodies, strict=True))


def _group(name: str, bodies: Sequence[tuple[str, tuple[Item, ...]]], sanitize: Sanitize) -> list[Item]:
    """Returns a list with one namespace, `name`, that has an inner namespace for each of `bodies`.

    A body is a name from the shader and its declarations. With no bodies, the list is empty.
    """
    return [Namespace(name, _named(bodies, Scope(sanitize)))] if bodies else []


def _descriptor(descriptor: Descriptor, is_displaced: bool) -> tuple[Item, ...]:
    """Returns a descriptor's constants: `set`, `binding`, `descriptor_type`, and `count` or `unbounded`."""
    ids = " and ".join(map(str, descriptor.spec_ids))
    return (
        Constant("set", descriptor.set),
        Constant(
            "binding", descriptor.binding, note="another resource's: do not bind" if is_displaced else ""
        ),
        Constant("descriptor_type", bindings.descriptor_type(descriptor.type), note=descriptor.type),
        Constant("unbounded", True, BOOL)
        if descriptor.count is None
        else Constant("count", descriptor.count, note=ids and f"set by specialization id {ids}"),
    )


def _entry_point(entry: EntryPoint, stage: int | None, sanitize: Sanitize) -> tuple[Item, ...]:
    """Returns an entry point's declarations: its name, `stage` number, workgroup size and locations."""
    items: list[Item] = [Constant("entry_point", entry.name, TEXT)]
    if stage is not None:
        items.append(Constant("stage", stage, note=entry.stage))
    if entry.workgroup_size:
        items.append(Constant("workgroup_size", entry.workgroup_size, Array(U32, 3)))
    for axis, id in zip("xyz", entry.workgroup_size_ids or (), strict=False):
        if id is not None:
            items.append(Constant(f"workgroup_size_{axis}_id", id))
    for name, variables in ("inputs", entry.inputs), ("outputs", entry.outputs):
        if variables:
            items.append(Namespace(name, _locations(variables, sanitize)))
    return tuple(items)


def _locations(variables: Sequence[Variable], sanitize: Sanitize) -> tuple[Item, ...]:
    """Returns a constant for each input or output variable, with its name and its location."""
    names = Scope(sanitize).claim_all([variable.name for variable in variables])
    return tuple(Constant(name, v.location, note=v.type) for name, v in zip(names, variables, strict=True))


def _slot_map(slots: Sequence[Slot], sanitize: Sanitize) -> tuple[Item, ...]:
    """Returns the declarations that say where a translation, such as HLSL or MSL, binds each resource.

    They are a table of all slots, and a namespace for each resource with a constant for each kind of slot.
    """
    bodies: list[tuple[str, tuple[Item, ...]]] = []
    for group in grouped(slots, lambda slot: (slot.name, slot.set, slot.binding, slot.sampler)).values():
        numbers: dict[str, int] = {slot.kind: slot.slot for slot in group}
        if group[0].space is not None:
            numbers["space"] = group[0].space
        bodies.append((group[0].name, tuple(Constant(*pair) for pair in numbers.items())))
    return (Table("table", SLOT, tuple(map(_slot_row, slots))), *_named(bodies, Scope(sanitize, ["table"])))


def _slot_row(slot: Slot) -> tuple[Value, ...]:
    """Returns a slot as a row of the generated type `Slot`, with -1 for a number that does not apply."""
    numbers = [slot.set, slot.binding, slot.slot, slot.count, slot.space, *(slot.sampler or (None, None))]
    texts: list[Value] = [slot.name, slot.role, slot.kind, slot.symbol or ""]
    return (*texts, *(-1 if number is None else number for number in numbers))
