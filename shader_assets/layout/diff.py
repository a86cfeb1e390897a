"""Compares two manifests or layouts, and says what each difference means for host code.

Each `_compare_...` function takes the old and the new items of one kind, and yields a `Diff` for each
difference.
"""

from collections.abc import Callable, Generator, Hashable, Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import Literal, Protocol, TypeVar, get_args

from msgspec import Struct

from shader_assets.base.grouping import grouped
from shader_assets.layout.device import device_needs
from shader_assets.layout.fingerprint import (
    contested,
    declared_interface,
    fingerprint,
    input_primitive,
    with_guessed_auto_bind,
)
from shader_assets.layout.first_release import as_in_earlier_releases, pointer_targets
from shader_assets.layout.manifest import Manifest
from shader_assets.layout.model import (
    Descriptor,
    EntryPoint,
    Image,
    Layout,
    Member,
    PushBlock,
    Range,
    Variable,
    slot_text,
)
from shader_assets.layout.slots import Slot, SlotMap
from shader_assets.spirv.target import TARGETS

Change = Literal["none", "code", "compatible", "breaking"]
CHANGES: tuple[Change, ...] = get_args(Change)
"""The kinds of change, from harmless to worst."""
CODE_CHANGED = "the code changed"


class Diff(Struct, frozen=True):
    """A verdict on a change: how much it matters to host code, and a sentence for each difference."""

    change: Change = "none"
    details: tuple[str, ...] = ()


def worst(diffs: Iterable[Diff]) -> Diff:
    """Returns one verdict for several: the worst change, and all details without repeats, the worst first."""
    ordered = sorted(diffs, key=lambda diff: -CHANGES.index(diff.change))
    details = dict.fromkeys(detail for diff in ordered for detail in diff.details)
    return Diff(ordered[0].change, tuple(details)) if ordered else Diff()


def compare(old: Manifest, new: Manifest) -> Diff:
    """Returns the verdict on the change from one manifest of a module to another.

    It compares the layouts, and gives `code` if only the module's bytes differ. Pipelines are not considered:
    `verdict.judge` adds those.
    """
    if bool(old.shader_model) != bool(new.shader_model):
        was, now = ("DXIL" if side.shader_model else "SPIR-V" for side in (old, new))
        return _breaking(f"the module was {was} and is now {now}, so their layouts are not compared")
    same_code = old.sha256 == new.sha256
    if same_code and (old.source is None) != (new.source is None):
        # A module against its own manifest, which knows what optimising and stripping took out.
        return Diff()
    same_fingerprint = old.layout_fingerprint == new.layout_fingerprint
    if same_code and _only_adds_fields(old.layout, new.layout):
        return _diff("compatible", "the manifest says more about the same module")
    before, after = (with_guessed_auto_bind(side.layout, side.source) for side in (old, new))
    found = worst([compare_layouts(before, after, new.target or old.target), *_compare_targets(old, new)])
    if found.change in ("none", "code") and not same_fingerprint:
        return worst([found, _breaking("the layout fingerprint changed")])
    if found.change == "none" and not same_code:
        return _diff("code", CODE_CHANGED)
    return found


def _compare_targets(old: Manifest, new: Manifest) -> Iterator[Diff]:
    """Yields a breaking `Diff` if the new module is for a later version of Vulkan than the old one."""
    if (
        old.target in TARGETS
        and new.target in TARGETS
        and TARGETS[old.target].vulkan < TARGETS[new.target].vulkan
    ):
        yield from _changed("the module", "changed target", old.target, new.target)


def compare_slots(old: SlotMap, new: SlotMap, declared: Sequence[Descriptor]) -> Iterator[Diff]:
    """Yields a breaking `Diff` for each resource that a translation wants where the host does not bind it.

    `declared` has the old module's descriptors. The slots of a new one are left to the verdict on the layout.
    """
    places = {(d.set, d.binding) for d in declared}
    before = grouped(old.slots, lambda slot: (slot.name, slot.role, slot.kind, slot.sampler))
    for slot in new.slots:
        name = f"{slot.name} in {new.language.upper()}"
        if earlier := before.get((slot.name, slot.role, slot.kind, slot.sampler)):
            yield from _changed(name, "moved", _slot(earlier.pop(0)), _slot(slot))
        elif (slot.set, slot.binding) in places or slot.role not in ("descriptor", "push_constants"):
            yield _breaking(f"{name} now takes {_slot(slot)}, and the host has to bind it")


def _slot(slot: Slot) -> str:
    """Returns where a translation has a resource, for a message: `texture 2`, or `cbv 0 of space 1`."""
    space = "" if slot.space is None else f" of space {slot.space}"
    return f"{slot.kind} {slot.slot}{space}" + (f" as {slot.symbol}" if slot.symbol else "")


def _only_adds_fields(old: Layout, new: Layout) -> bool:
    """Returns whether `new` differs from `old` only by what an earlier release did not record."""
    before = declared_interface(old)
    if before == declared_interface(new):
        return bool(new.features) and not old.features
    return before in map(declared_interface, as_in_earlier_releases(new))


def compare_layouts(old: Layout, new: Layout, target: str | None = None) -> Diff:
    """Returns the verdict on the change from one layout to another.

    `code` here means that the declarations are the same, and their use or the module's capabilities are not.
    `target` gives the Vulkan version for which the device's needs are compared.
    """
    if old == new:
        return Diff()
    is_dxil = bool(new.shader_model)
    found = worst(
        [
            *(_compare_dxil(old, new) if is_dxil else _compare_descriptors(old.descriptors, new.descriptors)),
            *_compare_push_blocks(old, new),
            *_compare_entry_points(old.entry_points, new.entry_points, is_dxil),
            *_compare_referenced(old, new),
            *_compare_raw_types(old, new),
            *_compare_shader_records(old, new),
            *_compare_spec_constants(old, new),
            *_compare_exports(old, new),
            *_compare_device_needs(old, new, target),
        ]
    )
    if found.change in ("none", "code") and fingerprint(old) != fingerprint(new):
        return worst([found, _breaking("the declared layout changed")])
    return found


def _diff(change: Change, text: str) -> Diff:
    """Returns a `Diff` of the kind `change` whose only detail is `text`."""
    return Diff(change, (text,))


def _breaking(text: str) -> Diff:
    """Returns a breaking `Diff` whose only detail is `text`."""
    return _diff("breaking", text)


def _changed(name: str, verb: str, old: object, new: object, change: Change = "breaking") -> Iterator[Diff]:
    """Yields one `Diff` such as `scene.fog moved from 64 to 80` if the values differ, and else nothing."""
    if old != new:
        yield _diff(change, f"{name} {verb} from {_text(old)} to {_text(new)}")


def _changed_fields(name: str, old: Struct, new: Struct, *fields: str) -> Iterator[Diff]:
    """Yields a breaking `Diff` for each of `fields` in which two versions of the item `name` differ."""
    for field in fields:
        yield from _changed(name, f"changed {field}", getattr(old, field), getattr(new, field))


def _text(value: object) -> str:
    """Returns a field's value as a message spells it, such as `(8, 8, 1)`, `2D arrayed Rgba8` or `none`."""
    if isinstance(value, tuple):
        return f"({', '.join(map(_text, value))})" if value else "none"
    if isinstance(value, Image):
        flags = [flag for flag in ("arrayed", "multisampled", "depth") if getattr(value, flag)]
        flags += filter(None, [f"{value.samples}x" if value.samples else "", value.normalized])
        return " ".join([value.dim, *flags, value.format or value.sampled_type])
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


class _Named(Protocol):
    """Any part of a layout that has a name."""

    @property
    def name(self) -> str:
        """The name that the part has in the layout."""


_Item = TypeVar("_Item", bound=_Named)


def _pair_up(
    old: Sequence[_Item], new: Sequence[_Item], label: str, place: Callable[[_Item], Hashable]
) -> Generator[Diff, None, tuple[list[tuple[_Item, _Item]], Sequence[_Item]]]:
    """Matches old items to new ones, and yields a breaking `Diff` for each that was renamed or removed.

    `yield from` then gives the (old, new) pairs, and the new items that are left over. Items match by name
    and place, then by name, and then by place alone, which is a renaming. `place` gives an item's offset,
    binding or the like, and `label` goes before an item's name in messages.
    """
    keys: list[Callable[[_Item], Hashable]] = [lambda i: (i.name, place(i)), lambda i: i.name, place]
    pairs = []
    for key in keys:
        unmatched, unpaired = grouped(new, key), []
        for item in old:
            if candidates := unmatched.get(key(item)):
                pairs.append((item, candidates.pop(0)))
            else:
                unpaired.append(item)
        old, new = unpaired, [item for items in unmatched.values() for item in items]
    yield from (_breaking(f"{label}{a.name} was renamed to {b.name}") for a, b in pairs if a.name != b.name)
    yield from (_breaking(f"{label}{item.name} was removed") for item in old)
    return pairs, new


def _compare_entry_points(
    old: Sequence[EntryPoint], new: Sequence[EntryPoint], is_dxil: bool
) -> Iterator[Diff]:
    """Yields the differences in entry points: stages, workgroup sizes, inputs, outputs and resource use."""
    pairs, added = yield from _pair_up(old, new, "entry point ", lambda entry: entry.stage)
    yield from (_diff("compatible", f"entry point {entry.name} was added") for entry in added)
    for a, b in pairs:
        yield from _changed_fields(b.name, a, b, "stage")
        yield from _changed(b.name, "changed workgroup size", a.workgroup_size, b.workgroup_size)
        yield from _changed_fields(b.name, a, b, "workgroup_size_ids")
        yield from _changed(b.name, "changed input primitive", input_primitive(a), input_primitive(b))
        owner = f"{b.name}'s " if len(new) > 1 else ""
        # Something has to feed a new input. Nothing has to read a new output, but in Direct3D the pipeline
        # state must list each render target, and a domain shader must take all that its hull shader gives.
        is_awaited = is_dxil and b.stage in ("fragment", "tessellation_control")
        adding: Change = "breaking" if is_awaited else "compatible"
        yield from _compare_variables(f"{owner}input ", a.inputs, b.inputs, "breaking")
        yield from _compare_variables(f"{owner}output ", a.outputs, b.outputs, adding)
        for verb, gained, had in (("now uses", b, a), ("no longer uses", a, b)):
            for number, binding in sorted({*gained.uses} - {*had.uses}):
                yield _diff("code", f"{b.name} {verb} (set {number}, binding {binding})")
        yield from _compare_push_use(b.name, a.push_constant_range, b.push_constant_range)
        if is_dxil and any(payload.kind != "task" for payload in {*b.payloads} - {*a.payloads}):
            yield _breaking(f"{b.name} has a new or changed payload, which the state object has to allow for")
        elif a.payloads and a.payloads != b.payloads:
            yield _diff("code", f"{b.name} changed its payloads, so reload its pipeline's stages together")


def _compare_push_use(entry: str, old: Range | None, new: Range | None) -> Iterator[Diff]:
    """Yields the change in the push constant range that the entry point named `entry` uses, if it matters.

    A first use is breaking, as is a use outside the old range. A pipeline has ranges only for what its stages
    use, since each vkCmdPushConstants has to name all the stages of its range.
    """
    uses = f"{entry} now uses push constants"
    if old and not new:
        yield _diff("code", f"{entry} no longer uses push constants")
    elif new and not old:
        yield _breaking(f"{uses}, and the host's pipeline layout has no range for it")
    elif old and new and not old.offset <= new.offset <= old.offset + old.size - new.size:
        yield _breaking(f"{uses} outside {_bytes(old)}")


def _bytes(span: Range | PushBlock) -> str:
    """Returns a range of push constants for a message, such as `bytes 16..48`."""
    return f"bytes {span.offset}..{span.offset + span.size}"


def _compare_variables(
    label: str, old: Sequence[Variable], new: Sequence[Variable], adding: Change
) -> Iterator[Diff]:
    """Yields the differences in an entry point's inputs, or in its outputs.

    `label` goes before each name in messages, and `adding` is the kind of change that a new variable is.
    """
    pairs, added = yield from _pair_up(old, new, label, lambda v: (v.location, v.component, v.index))
    yield from (_diff(adding, f"{label}{v.name} was added at location {v.location}") for v in added)
    for a, b in pairs:
        name = label + b.name
        yield from _changed(name, "moved", f"location {a.location}", f"location {b.location}")
        fields = ("type", "component", "index", "arrayed", "patch", "per_primitive", "spec_ids", "stream")
        yield from _changed_fields(name, a, b, *fields, "min_precision")
        yield from _changed(name, "changed interpolation", a.interpolation, b.interpolation, "compatible")
        if a.semantic and b.semantic:
            yield from _changed_fields(name, a, b, "semantic")


def _compare_dxil(old: Layout, new: Layout) -> Iterator[Diff]:
    """Yields the differences in two DXIL modules' resources, root signatures and other `statements`.

    DXC drops a resource that the code does not use. So one that goes is harmless, and one that comes is
    breaking, unless the root signature holds it as a static sampler.
    """
    from shader_assets.layout.direct3d.root_signatures import is_static_sampler
    from shader_assets.layout.direct3d.statements import statements

    was, now = statements(old), statements(new)
    for subject in was | now:
        if subject in was and subject in now:
            yield from _changed(subject, "changed", was[subject], now[subject])
        else:
            yield _breaking(f"{subject} was {f'added as {now[subject]}' if subject in now else 'removed'}")
    before, after = ([d for d in side.descriptors if not is_static_sampler(side, d)] for side in (old, new))
    if {*old.descriptors} - {*before} != {*new.descriptors} - {*after}:
        yield _diff("compatible", "the code uses other static samplers of its root signature")
    old_names, names = {d.name for d in before}, {d.name for d in after}
    renamed = {d.slot for d in after if d.name not in old_names}
    gone = [d for d in before if d.name not in names and d.slot not in renamed]
    yield from (_diff("compatible", f"{d.name} at {d.where} is no longer used") for d in gone)
    yield from _compare_descriptors([d for d in before if d not in gone], after)
    # In a library, each entry point may have a local root signature of its own.
    had, kept = (
        {e.name: e.slots for e in old.entry_points},
        {d.slot for d in before} & {d.slot for d in after},
    )
    for entry in new.entry_points:
        for slot in sorted(kept.intersection(entry.slots).difference(had.get(entry.name, entry.slots))):
            yield _breaking(f"{entry.name} now uses {slot_text(slot)}, and the host has to bind it there")


def _compare_descriptors(old: Sequence[Descriptor], new: Sequence[Descriptor]) -> Iterator[Diff]:
    """Yields the differences in descriptors, and in the members of their blocks.

    A new descriptor is breaking only if it is used, and is no mere alias of what the host binds already.
    """
    pairs, added = yield from _pair_up(old, new, "", lambda descriptor: descriptor.where)
    bound = {(d.where, d.type, d.count, d.image) for d in old if not (d.assigned or d.register)}
    for d in added:
        text = f"{d.name} was added at {d.where}"
        # A block that is read says what the host's buffer has to hold.
        if (d.where, d.type, d.count, d.image) in bound and not (d.assigned or (d.used and d.members)):
            yield _diff("compatible", f"{text}, as another view of what is bound there")
        elif d.used:
            yield _breaking(f"{text}, and the host has to bind it")
        else:
            yield _diff("compatible", f"{text}, and is not used")
    yield from _newly_used_aliases(old, new)
    for a, b in pairs:
        yield from _changed(b.name, "moved", a.where, b.where)
        old_count, new_count = ("unbounded" if d.count is None else d.count for d in (a, b))
        yield from _changed(b.name, "changed count", old_count, new_count)
        fields = ("type", "spec_ids", "image", "input_attachment_index", "type_name")
        yield from _changed_fields(b.name, a, b, *fields, "hlsl_type", "feedback")
        if a.counter != b.counter:
            needs = "now needs" if b.counter else "no longer needs"
            yield _diff("breaking" if b.counter else "compatible", f"{b.name} {needs} a counter")
        if not (a.members or b.members):  # Of stripped DXIL, only the size is known.
            yield from _changed_fields(b.name, a, b, "size")
        # Barriers that were right for more access are right for less.
        change: Change = "compatible" if a.access is None or b.access == "none" else "breaking"
        old_access, new_access = (d.access or "read_write" for d in (a, b))
        yield from _changed(b.name, "changed access", old_access, new_access, change)
        yield from _compare_members(b.name, a.members or (), b.members or (), _used_members(b, b.used))


def _newly_used_aliases(old: Sequence[Descriptor], new: Sequence[Descriptor]) -> Iterator[Diff]:
    """Yields a breaking `Diff` for each descriptor that starts to be used at a binding that others share.

    Where several resources are declared at one binding, those in use decide what the host binds there.
    """
    sharing = grouped(contested(old), lambda descriptor: descriptor.where)
    for d in new:
        rivals = sharing.get(d.where, [])
        if not d.used or not any(rival.name == d.name and not rival.used for rival in rivals):
            continue
        if any(rival.assigned for rival in rivals):
            others = [r.name for r in rivals if r.used] or [r.name for r in rivals if r.name != d.name]
            yield _breaking(
                f"{d.name} is now used at {d.where}, where the host may have {' or '.join(others)}"
            )
        elif not any(rival.used and rival.type == d.type for rival in rivals):
            yield _breaking(f"{d.name} is now used, and the host may have another type at {d.where}")


def _used_members(block: Descriptor | PushBlock, is_used: bool) -> set[str]:
    """Returns the names of a block's members that the code accesses: none unless the block `is_used`."""
    return {member.name for member in block.members or ()} - {*block.unused_members} if is_used else set()


def _compare_push_blocks(old: Layout, new: Layout) -> Iterator[Diff]:
    """Yields the differences in push blocks. A new block or another range is breaking only if it is used."""
    entries = range(len(new.entry_points))
    used = {block.name for block in new.push_constants if any(new.uses(i, block) for i in entries)}
    pairs, added = yield from _pair_up(old.push_constants, new.push_constants, "push block ", lambda _: None)
    for block in added:
        yield _diff("breaking" if block.name in used else "compatible", f"push block {block.name} was added")
    for a, b in pairs:
        yield from _changed_fields(b.name, a, b, "type_name")
        yield from _compare_members(b.name, a.members, b.members, _used_members(b, b.name in used))
        # The pipeline layout's range has to hold the whole block, read or not.
        change: Change = "breaking" if b.name in used else "compatible"
        yield from _changed(b.name, "changed range", _bytes(a), _bytes(b), change)


def _compare_referenced(old: Layout, new: Layout) -> Iterator[Diff]:
    """Yields the differences in the blocks that buffer references, or casts of an address, lead to.

    A first cast to a struct is breaking, and the end of the last one is compatible.
    """
    before, after = pointer_targets(old), pointer_targets(new)
    names = {block.name for block in new.referenced}
    dropped = [block for block in old.referenced if block.name not in before | names]
    yield from (_diff("compatible", f"no address is cast to {block.name} any more") for block in dropped)
    kept = [block for block in old.referenced if block not in dropped]
    pairs, added = yield from _pair_up(kept, new.referenced, "buffer reference ", lambda block: block.size)
    for block in added:
        if block.name in after:  # The new pointer to it is judged as a member.
            yield _diff("compatible", f"buffer reference {block.name} was added")
        else:
            yield _breaking(f"an address is now cast to {block.name}, and the host has to provide it")
    for a, b in pairs:
        yield from _compare_members(b.name, a.members, b.members, None)
        yield from _changed(b.name, "changed its pointers' stride", a.stride or a.size, b.stride or b.size)


def _compare_raw_types(old: Layout, new: Layout) -> Iterator[Diff]:
    """Yields the differences in the types that are loaded from raw buffers or stored in them.

    A new struct is breaking. So is a new built-in type, such as `half4`, if it may have replaced another.
    """
    before, after = ({kind.name: kind.parts for kind in layout.raw_types} for layout in (old, new))
    dropped = sorted(before.keys() - after.keys())
    yield from (_diff("compatible", f"no raw buffer holds {name} any more") for name in dropped)
    for name, parts in after.items():
        if name not in before:
            yield _diff("breaking" if parts or dropped else "compatible", f"a raw buffer now holds {name}")
            continue
        texts = (
            [f"`{kind} {member}`".replace(" `", "`") for member, kind in side]
            for side in (before[name], parts)
        )
        if changed := [pair for pair in zip_longest(*texts, fillvalue="nothing") if pair[0] != pair[1]]:
            yield _breaking(f"{name}, in a raw buffer, has {changed[0][1]} where it had {changed[0][0]}")


def _compare_shader_records(old: Layout, new: Layout) -> Iterator[Diff]:
    """Yields the differences in ray tracing's shader record blocks, all of which are breaking."""
    before, after = old.shader_records, new.shader_records
    pairs, added = yield from _pair_up(before, after, "shader record ", lambda block: block.size)
    yield from (_breaking(f"shader record {block.name} was added") for block in added)
    for a, b in pairs:
        yield from _compare_members(b.name, a.members, b.members, None)


def _compare_members(
    path: str, old: Sequence[Member], new: Sequence[Member], used: set[str] | None
) -> Iterator[Diff]:
    """Yields the differences in the members of the block or struct named `path`, nested structs included.

    `used` names the members of `new` that the shader reads or writes, and None means all. A new member is
    breaking only if it is used.
    """
    pairs, added = yield from _pair_up(old, new, f"{path}.", lambda member: (member.offset, member.type))
    for member in added:
        text = f"{path}.{member.name} was added at {member.offset}"
        if used is None or member.name in used:
            yield _breaking(f"{text}, and the host has to provide it")
        else:
            yield _diff("compatible", f"{text}, and is not used")
    for a, b in pairs:
        name = f"{path}.{b.name}"
        yield from _changed(name, "moved", a.offset, b.offset)
        # Another type brings other strides, which would only repeat the news.
        storage = ("array_stride", "inner_strides", "matrix_stride", "matrix_layout", "type_name")
        yield from _changed_fields(name, a, b, *(storage if a.type == b.type else ["type"]), "spec_ids")
        yield from _compare_bit_fields(path, a, b)
        if a.members is not None and b.members is not None:
            is_used = used is None or b.name in used
            yield from _compare_members(name, a.members, b.members, None if is_used else set())


def _compare_bit_fields(path: str, old: Member, new: Member) -> Iterator[Diff]:
    """Yields the differences, all breaking, in the bit fields of one integer member of the struct `path`."""
    pairs, added = yield from _pair_up(old.bit_fields, new.bit_fields, f"{path}.", lambda field: field.shift)
    yield from (_breaking(f"{path}.{field.name} was added at {field.bits}") for field in added)
    for a, b in pairs:
        yield from _changed(f"{path}.{b.name}", "moved", a.bits, b.bits)
        yield from _changed_fields(f"{path}.{b.name}", a, b, "signed")


def _compare_spec_constants(old: Layout, new: Layout) -> Iterator[Diff]:
    """Yields the differences in the specialization constants that have an id, which the host can set."""
    before, after = ([c for c in layout.spec_constants if c.id is not None] for layout in (old, new))
    pairs, added = yield from _pair_up(before, after, "constant ", lambda constant: constant.id)
    yield from (_diff("compatible", f"constant {c.name} was added with id {c.id}") for c in added)
    for a, b in pairs:
        name = f"constant {b.name}"
        yield from _changed_fields(name, a, b, "id", "type")
        # As text, since 0.0 equals -0.0.
        yield from _changed(name, "changed default", _text(a.default), _text(b.default), "compatible")


def _compare_exports(old: Layout, new: Layout) -> Iterator[Diff]:
    """Yields the differences in a library's exports. One that only moved is a change of code."""
    pairs, added = yield from _pair_up(old.exports, new.exports, "export ", lambda export: export.name)
    yield from (_diff("compatible", f"export {export.name} was added") for export in added)
    for a, b in pairs:
        yield from _changed(f"export {b.name}", "moved", f"word {a.offset}", f"word {b.offset}", "code")


def _compare_device_needs(old: Layout, new: Layout, target: str | None) -> Iterator[Diff]:
    """Yields a breaking `Diff` for each feature, extension or shader model that only the new module needs.

    Each SPIR-V capability or extension that came or went follows, as a change of code.
    """
    before, after = device_needs(old, target), device_needs(new, target)
    for name in sorted((after.features - before.features) | (after.extensions - before.extensions)):
        yield _breaking(
            f"the host now has to {'check for' if new.shader_model else 'enable'} {name} on its device"
        )
    change: Change = "breaking" if after.shader_model > before.shader_model else "code"
    yield from _changed("the module", "changed shader model", old.shader_model, new.shader_model, change)
    for verb, gained, had in (("now needs", new, old), ("no longer needs", old, new)):
        for name in sorted({*gained.capabilities, *gained.extensions} - {*had.capabilities, *had.extensions}):
            yield _diff("code", f"the module {verb} {name}")
