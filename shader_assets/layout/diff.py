"""What changed between two layouts, and what that means for host code."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Literal, Protocol, TypeVar, get_args

from msgspec import Struct

from shader_assets.layout.fingerprint import fingerprint
from shader_assets.layout.manifest import Manifest
from shader_assets.layout.model import (
    Block,
    Descriptor,
    EntryPoint,
    Image,
    Layout,
    Member,
    PushBlock,
    SpecConstant,
    Variable,
)

Change = Literal["none", "code", "compatible", "breaking"]
CHANGES: tuple[Change, ...] = get_args(Change)
"""From harmless to worst."""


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
    found = compare_layouts(old.layout, new.layout)
    if found.change in ("none", "code") and old.layout_fingerprint != new.layout_fingerprint:
        return worst([found, _breaking("the layout fingerprint changed")])
    if found.change == "none" and not same_code:
        return _note("code", "the code changed")
    return found


def compare_layouts(old: Layout, new: Layout) -> Diff:
    """`code` here means that the declared interface is the same, and its use or requirements are not."""
    if old == new:
        return Diff()
    found = worst(
        [
            *_entry_points(old.entry_points, new.entry_points),
            *_descriptors(old.descriptors, new.descriptors),
            *_push_blocks(old, new),
            *_blocks("buffer reference", old.referenced, new.referenced),
            *_blocks("shader record", old.shader_records, new.shader_records),
            *_constants(old.spec_constants, new.spec_constants),
            *_requirements(old, new),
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
        owner = f"{b.name}'s " if len(new) > 1 else ""
        # Something has to feed a new input. Nothing has to read a new output.
        yield from _variables(f"{owner}input ", a.inputs, b.inputs, "breaking")
        yield from _variables(f"{owner}output ", a.outputs, b.outputs, "compatible")
        for verb, gained, had in (("now uses", b, a), ("no longer uses", a, b)):
            for number, binding in sorted({*gained.uses} - {*had.uses}):
                yield _note("code", f"{b.name} {verb} (set {number}, binding {binding})")
            if gained.push_constant_range and not had.push_constant_range:
                yield _note("code", f"{b.name} {verb} push constants")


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


def _descriptors(old: Sequence[Descriptor], new: Sequence[Descriptor]) -> Iterator[Diff]:
    pairs, added, lost = _paired(old, new, "", lambda descriptor: descriptor.where)
    yield from lost
    bound = {(d.where, d.type, d.count, d.image) for d in old}
    for d in added:
        text = f"{d.name} was added at {d.where}"
        if (d.where, d.type, d.count, d.image) in bound:
            yield _note("compatible", f"{text}, as another view of what is bound there")
        elif d.used:
            yield _breaking(f"{text}, and the host has to bind it")
        else:
            yield _note("compatible", f"{text}, and is not used")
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


def _blocks(kind: str, old: Sequence[Block], new: Sequence[Block]) -> Iterator[Diff]:
    pairs, added, lost = _paired(old, new, f"{kind} ", lambda block: block.size)
    yield from lost
    # A new target comes with a new pointer, which is judged as a member. A record has to be filled in.
    adding: Change = "breaking" if kind == "shader record" else "compatible"
    yield from (_note(adding, f"{kind} {block.name} was added") for block in added)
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
        if a.members is not None and b.members is not None:
            yield from _members(name, a.members, b.members, None if used is None or b.name in used else set())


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


def _requirements(old: Layout, new: Layout) -> Iterator[Diff]:
    pairs, added, lost = _paired(old.exports, new.exports, "export ", lambda export: export.name)
    yield from lost
    yield from (_note("compatible", f"export {export.name} was added") for export in added)
    for a, b in pairs:
        yield from _changed(f"export {b.name}", "moved", f"word {a.offset}", f"word {b.offset}", "code")
    for verb, gained, had in (("now needs", new, old), ("no longer needs", old, new)):
        for name in sorted({*gained.capabilities, *gained.extensions} - {*had.capabilities, *had.extensions}):
            yield _note("code", f"the module {verb} {name}")
