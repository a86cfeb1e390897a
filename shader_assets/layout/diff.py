"""What changed between two layouts, and what that means for host code."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Literal, Protocol, TypeVar, get_args

from msgspec import Struct

from shader_assets.layout.device import device_needs
from shader_assets.layout.fingerprint import declared_interface, fingerprint, input_primitive
from shader_assets.layout.later_facts import pointed_to, without_later_facts
from shader_assets.layout.manifest import Manifest
from shader_assets.layout.model import (
    BitField,
    Block,
    Descriptor,
    EntryPoint,
    Image,
    Layout,
    Member,
    PushBlock,
    Range,
    SpecConstant,
    Variable,
)

Change = Literal["none", "code", "compatible", "breaking"]
CHANGES: tuple[Change, ...] = get_args(Change)
"""From harmless to worst."""
CODE_CHANGED = "the code changed"


class Diff(Struct, frozen=True):
    change: Change = "none"
    details: tuple[str, ...] = ()

    def within(self, place: str) -> "Diff":
        """With each sentence marked as being about `place`."""
        return Diff(self.change, tuple(f"{place}: {detail}" for detail in self.details))


def worst(diffs: Iterable[Diff]) -> Diff:
    """The worst change of several, with all their details, the worst first."""
    ordered = sorted(diffs, key=lambda diff: -CHANGES.index(diff.change))
    details = dict.fromkeys(detail for diff in ordered for detail in diff.details)
    return Diff(ordered[0].change, tuple(details)) if ordered else Diff()


def compare(old: Manifest, new: Manifest) -> Diff:
    same_code = old.spirv_sha256 == new.spirv_sha256
    if same_code and (old.source is None) != (new.source is None):
        # A module against its own manifest, which knows what optimising and stripping took out.
        return Diff()
    if (
        same_code
        and old.layout_fingerprint != new.layout_fingerprint
        and _only_says_more(old.layout, new.layout)
    ):
        return _note("compatible", "the manifest says more about the same module")
    found = compare_layouts(old.layout, new.layout, new.target or old.target)
    if found.change in ("none", "code") and old.layout_fingerprint != new.layout_fingerprint:
        return worst([found, _breaking("the layout fingerprint changed")])
    if found.change == "none" and not same_code:
        return _note("code", CODE_CHANGED)
    return found


def _only_says_more(old: Layout, new: Layout) -> bool:
    """As a manifest does beside one from the first release."""
    before, after = declared_interface(old), declared_interface(new)
    return before != after and before == without_later_facts(after)


def compare_layouts(old: Layout, new: Layout, target: str | None = None) -> Diff:
    """`code` here means that the declared interface is the same, and its use or requirements are not."""
    if old == new:
        return Diff()
    found = worst(
        [
            *_descriptors(old.descriptors, new.descriptors),
            *_push_blocks(old, new),
            *_entry_points(old.entry_points, new.entry_points),
            *_referenced(old, new),
            *_shader_records(old.shader_records, new.shader_records),
            *_constants(old.spec_constants, new.spec_constants),
            *_requirements(old, new, target),
        ]
    )
    if found.change in ("none", "code") and fingerprint(old) != fingerprint(new):
        return worst([found, _breaking("the declared layout changed")])
    return found


def _note(change: Change, text: str) -> Diff:
    return Diff(change, (text,))


def _breaking(text: str) -> Diff:
    return _note("breaking", text)


def _changed(name: str, what: str, old: object, new: object, change: Change = "breaking") -> Iterator[Diff]:
    if old != new:
        yield _note(change, f"{name} {what} from {_text(old)} to {_text(new)}")


def _text(value: object) -> str:
    if isinstance(value, tuple):
        return f"({', '.join(map(_text, value))})" if value else "none"
    if isinstance(value, Image):
        marks = [mark for mark in ("arrayed", "multisampled", "depth") if getattr(value, mark)]
        return " ".join([value.dim, *marks, value.format or value.sampled_type])
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


class _Named(Protocol):
    @property
    def name(self) -> str: ...


_Item = TypeVar("_Item", bound=_Named)


def _paired(
    old: Sequence[_Item], new: Sequence[_Item], label: str, place: Callable[[_Item], Hashable]
) -> tuple[list[tuple[_Item, _Item]], list[_Item], list[Diff]]:
    """Pairs items by name, and the rest by place. Gives the pairs, what is new, and what was lost."""
    keys: list[Callable[[_Item], Hashable]] = [lambda i: (i.name, place(i)), lambda i: i.name, place]
    pairs = []
    for key in keys:
        waiting: dict[Hashable, list[_Item]] = {}
        for item in new:
            waiting.setdefault(key(item), []).append(item)
        unpaired = []
        for item in old:
            if candidates := waiting.get(key(item)):
                pairs.append((item, candidates.pop(0)))
            else:
                unpaired.append(item)
        old, new = unpaired, [item for items in waiting.values() for item in items]
    lost = [_breaking(f"{label}{a.name} was renamed to {b.name}") for a, b in pairs if a.name != b.name]
    return pairs, list(new), lost + [_breaking(f"{label}{item.name} was removed") for item in old]


def _entry_points(old: Sequence[EntryPoint], new: Sequence[EntryPoint]) -> Iterator[Diff]:
    pairs, added, lost = _paired(old, new, "entry point ", lambda entry: entry.stage)
    yield from lost
    yield from (_note("compatible", f"entry point {entry.name} was added") for entry in added)
    for a, b in pairs:
        yield from _changed(b.name, "changed stage", a.stage, b.stage)
        yield from _changed(b.name, "changed workgroup size", a.workgroup_size, b.workgroup_size)
        yield from _changed(b.name, "changed workgroup_size_ids", a.workgroup_size_ids, b.workgroup_size_ids)
        yield from _changed(b.name, "changed input primitive", input_primitive(a), input_primitive(b))
        owner = f"{b.name}'s " if len(new) > 1 else ""
        # Something has to feed a new input. Nothing has to read a new output.
        yield from _variables(f"{owner}input ", a.inputs, b.inputs, "breaking")
        yield from _variables(f"{owner}output ", a.outputs, b.outputs, "compatible")
        for verb, gained, had in (("now uses", b, a), ("no longer uses", a, b)):
            for number, binding in sorted({*gained.uses} - {*had.uses}):
                yield _note("code", f"{b.name} {verb} (set {number}, binding {binding})")
        yield from _push_use(b.name, a.push_constant_range, b.push_constant_range)
        if a.payloads and a.payloads != b.payloads:
            yield _note("code", f"{b.name} changed its payloads, so reload its pipeline's stages together")


def _push_use(entry: str, old: Range | None, new: Range | None) -> Iterator[Diff]:
    """A pipeline has ranges only for what its stages use, since each push has to name all their stages."""
    if old and not new:
        yield _note("code", f"{entry} no longer uses push constants")
    elif new and not old:
        yield _breaking(
            f"{entry} now uses push constants, and the host's pipeline layout has no range for it"
        )
    elif old and new and not old.offset <= new.offset <= old.offset + old.size - new.size:
        yield _breaking(
            f"{entry} now uses push constants outside bytes {old.offset}..{old.offset + old.size}"
        )


def _variables(
    label: str, old: Sequence[Variable], new: Sequence[Variable], adding: Change
) -> Iterator[Diff]:
    pairs, added, lost = _paired(old, new, label, lambda v: (v.location, v.component, v.index))
    yield from lost
    yield from (_note(adding, f"{label}{v.name} was added at location {v.location}") for v in added)
    for a, b in pairs:
        name = label + b.name
        yield from _changed(name, "moved", f"location {a.location}", f"location {b.location}")
        for field in ("type", "component", "index", "arrayed", "patch", "per_primitive", "spec_ids"):
            yield from _changed(name, f"changed {field}", getattr(a, field), getattr(b, field))
        yield from _changed(name, "changed interpolation", a.interpolation, b.interpolation, "compatible")
        if a.semantic and b.semantic:
            yield from _changed(name, "changed semantic", a.semantic, b.semantic)


def _descriptors(old: Sequence[Descriptor], new: Sequence[Descriptor]) -> Iterator[Diff]:
    pairs, added, lost = _paired(old, new, "", lambda descriptor: descriptor.where)
    yield from lost
    bound = {(d.where, d.type, d.count, d.image) for d in old}
    for d in added:
        text = f"{d.name} was added at {d.where}"
        # A block that is read says what the host's buffer has to hold.
        if (d.where, d.type, d.count, d.image) in bound and not (d.used and d.members):
            yield _note("compatible", f"{text}, as another view of what is bound there")
        elif d.used:
            yield _breaking(f"{text}, and the host has to bind it")
        else:
            yield _note("compatible", f"{text}, and is not used")
    yield from _other_types_in_use(old, new)
    for a, b in pairs:
        yield from _changed(b.name, "moved", a.where, b.where)
        counts = ["unbounded" if d.count is None else d.count for d in (a, b)]
        yield from _changed(b.name, "changed count", counts[0], counts[1])
        for field in ("type", "spec_ids", "image", "input_attachment_index", "type_name"):
            yield from _changed(b.name, f"changed {field}", getattr(a, field), getattr(b, field))
        # Barriers that were right for more access are right for less.
        narrower: Change = "compatible" if a.access is None or b.access == "none" else "breaking"
        yield from _changed(
            b.name, "changed access", a.access or "read_write", b.access or "read_write", narrower
        )
        yield from _members(b.name, a.members or (), b.members or (), _used_members(b, b.used))


def _other_types_in_use(old: Sequence[Descriptor], new: Sequence[Descriptor]) -> Iterator[Diff]:
    """Where variables of several types share a binding, those in use decide which type the host gives it."""
    declared, used = ({(d.where, d.type) for d in each} for each in (old, [d for d in old if d.used]))
    types_at = Counter(where for where, _ in declared)
    for d in new:
        if d.used and types_at[d.where] > 1 and (d.where, d.type) in declared - used:
            yield _breaking(f"{d.name} is now used, and the host may have another type at {d.where}")


def _used_members(block: Descriptor | PushBlock, is_used: bool) -> set[str]:
    return {member.name for member in block.members or ()} - {*block.unused_members} if is_used else set()


def _push_blocks(old: Layout, new: Layout) -> Iterator[Diff]:
    def is_used(block: PushBlock) -> bool:
        if block.used_by is not None:
            return bool(block.used_by)
        return any(entry.push_constant_range for entry in new.entry_points)

    pairs, added, lost = _paired(old.push_constants, new.push_constants, "push block ", lambda _: None)
    yield from lost
    for block in added:
        yield _note("breaking" if is_used(block) else "compatible", f"push block {block.name} was added")
    for a, b in pairs:
        yield from _changed(b.name, "changed type_name", a.type_name, b.type_name)
        yield from _members(b.name, a.members, b.members, _used_members(b, is_used(b)))
        # The pipeline layout's range has to hold the whole block, read or not.
        before, after = (f"bytes {block.offset}..{block.offset + block.size}" for block in (a, b))
        yield from _changed(
            b.name, "changed range", before, after, "breaking" if is_used(b) else "compatible"
        )


def _referenced(old: Layout, new: Layout) -> Iterator[Diff]:
    before, after = pointed_to(old), pointed_to(new)
    names = {block.name for block in new.referenced}
    idle = [block for block in old.referenced if block.name not in before | names]
    yield from (_note("compatible", f"no address is cast to {block.name} any more") for block in idle)
    kept = [block for block in old.referenced if block not in idle]
    pairs, added, lost = _paired(kept, new.referenced, "buffer reference ", lambda block: block.size)
    yield from lost
    for block in added:
        if block.name in after:  # The new pointer to it is judged as a member.
            yield _note("compatible", f"buffer reference {block.name} was added")
        else:
            yield _breaking(f"an address is now cast to {block.name}, and the host has to provide it")
    for a, b in pairs:
        yield from _members(b.name, a.members, b.members, None)
        yield from _changed(b.name, "changed its pointers' stride", a.stride or a.size, b.stride or b.size)


def _shader_records(old: Sequence[Block], new: Sequence[Block]) -> Iterator[Diff]:
    pairs, added, lost = _paired(old, new, "shader record ", lambda block: block.size)
    yield from lost
    yield from (_breaking(f"shader record {block.name} was added") for block in added)
    for a, b in pairs:
        yield from _members(b.name, a.members, b.members, None)


def _members(
    path: str, old: Sequence[Member], new: Sequence[Member], used: set[str] | None
) -> Iterator[Diff]:
    """`used` names the new members that the shader reaches. None stands for all."""
    pairs, added, lost = _paired(old, new, f"{path}.", lambda member: (member.offset, member.type))
    yield from lost
    for member in added:
        text = f"{path}.{member.name} was added at {member.offset}"
        if used is None or member.name in used:
            yield _breaking(f"{text}, and the host has to provide it")
        else:
            yield _note("compatible", f"{text}, and is not used")
    for a, b in pairs:
        name = f"{path}.{b.name}"
        yield from _changed(name, "moved", a.offset, b.offset)
        yield from _changed(name, "changed type", a.type, b.type)
        if a.type == b.type:
            for field in ("array_stride", "inner_strides", "matrix_stride", "matrix_layout", "type_name"):
                yield from _changed(name, f"changed {field}", getattr(a, field), getattr(b, field))
        yield from _changed(name, "changed spec_ids", a.spec_ids, b.spec_ids)
        yield from _bit_fields(path, a, b)
        if a.members is not None and b.members is not None:
            yield from _members(name, a.members, b.members, None if used is None or b.name in used else set())


def _bit_fields(path: str, old: Member, new: Member) -> Iterator[Diff]:
    pairs, added, lost = _paired(old.bit_fields, new.bit_fields, f"{path}.", lambda field: field.shift)
    yield from lost
    yield from (_breaking(f"{path}.{field.name} was added at {_bits(field)}") for field in added)
    for a, b in pairs:
        yield from _changed(f"{path}.{b.name}", "moved", _bits(a), _bits(b))
        yield from _changed(f"{path}.{b.name}", "changed signed", a.signed, b.signed)


def _bits(field: BitField) -> str:
    return f"bits {field.shift}..{field.shift + field.width}"


def _constants(old: Sequence[SpecConstant], new: Sequence[SpecConstant]) -> Iterator[Diff]:
    old, new = ([constant for constant in side if constant.id is not None] for side in (old, new))
    pairs, added, lost = _paired(old, new, "constant ", lambda constant: constant.id)
    yield from lost
    yield from (_note("compatible", f"constant {c.name} was added with id {c.id}") for c in added)
    for a, b in pairs:
        name = f"constant {b.name}"
        yield from _changed(name, "changed id", a.id, b.id)
        yield from _changed(name, "changed type", a.type, b.type)
        # As text, since 0.0 equals -0.0.
        yield from _changed(name, "changed default", _text(a.default), _text(b.default), "compatible")


def _requirements(old: Layout, new: Layout, target: str | None) -> Iterator[Diff]:
    pairs, added, lost = _paired(old.exports, new.exports, "export ", lambda export: export.name)
    yield from lost
    yield from (_note("compatible", f"export {export.name} was added") for export in added)
    for a, b in pairs:
        yield from _changed(f"export {b.name}", "moved", f"word {a.offset}", f"word {b.offset}", "code")
    before, after = device_needs(old, target), device_needs(new, target)
    for name in sorted((after.features - before.features) | (after.extensions - before.extensions)):
        yield _breaking(f"the host now has to enable {name} on its device")
    for verb, gained, had in (("now needs", new, old), ("no longer needs", old, new)):
        for name in sorted({*gained.capabilities, *gained.extensions} - {*had.capabilities, *had.extensions}):
            yield _note("code", f"the module {verb} {name}")
