"""A `Comparison` in words, with each shader's variants and targets grouped. `formats.py` prints it."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import chain

from msgspec import Struct

from shader_assets.base.grouping import grouped
from shader_assets.gpu.model import describe_changes
from shader_assets.layout.verdict import MEANINGS
from shader_assets.since.model import CodeChange, Comparison, Feature, GpuChange, Place, Problem

_NAMES_SHOWN = 3


class Name(str):
    """Text from the project, a compiler or a driver, which no format may take for markup."""


Line = list[str]


class Row(Struct, frozen=True):
    cells: list[Line]
    below: list[Line] = []


class Section(Struct, frozen=True):
    title: str
    rows: list[Row]
    columns: tuple[str, ...] = ()
    """A table's. Without them it is a list, and each row has one cell."""


class Outline(Struct, frozen=True):
    title: Line
    verdict: str
    counts: str
    sections: list[Section]


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _few(names: Iterable[str]) -> Line:
    distinct = list(dict.fromkeys(names))
    shown = [part for name in distinct[:_NAMES_SHOWN] for part in (", ", Name(name))][1:]
    return [*shown, f" and {len(distinct) - _NAMES_SHOWN:,} more"] if distinct[_NAMES_SHOWN:] else shown


def _from_to(old: int, new: int) -> str:
    return f"{old:,} to {new:,}" if old != new else f"{new:,}"


class _Writer:
    def __init__(self, found: Comparison) -> None:
        self._found = found
        self._with_set, self._with_target = len(found.sets) > 1, len(found.targets) > 1

    def _shader(self, place: Place) -> str:
        return f"{place.set}/{place.source}" if self._with_set else place.source

    def _module(self, place: Place) -> str:
        """What tells it from its shader's others."""
        return " ".join(filter(None, (place.label, place.target * self._with_target)))

    def _which(self, places: Sequence[Place]) -> Line:
        """Of one shader."""
        names = list(filter(None, map(self._module, places)))
        return [" (", *_few(names), ")"] if names else []

    def _largest(self, places: Sequence[Place]) -> Line:
        among = f", the largest of {len(places):,} changes" * (len(places) > 1)
        return [Name(self._shader(places[0])), *self._which(places[:1]), among]

    def problems(self, problems: Iterable[Problem]) -> Iterator[Row]:
        for error, same in grouped(problems, lambda each: each.error).items():
            yield Row([[*_few(self._shader(each.place) for each in same), ": ", Name(error)]])

    def layouts(self) -> Iterator[Row]:
        """Shaders with the same changes, as from one header, share a row."""
        shaders = grouped(self._found.layouts, lambda each: self._shader(each.module))
        details_of = {
            name: tuple(dict.fromkeys(chain(*(each.details for each in changes))))
            for name, changes in shaders.items()
        }
        alike = grouped(shaders, lambda name: (shaders[name][0].change, details_of[name]))
        for (change, details), names in alike.items():
            modules = [each for name in names for each in shaders[name]]
            givers = grouped(((d, each.module) for each in modules for d in each.details), lambda p: p[0])
            below: list[Line] = []
            for detail in details:
                places = [place for _, place in givers[detail]]
                below.append([Name(detail), *(self._which(places) if len(places) < len(modules) else [])])
            if len(names) > 1:
                which = [f" ({_count(len(modules), 'module')})"] * (len(modules) > len(names))
            else:
                which = self._which([each.module for each in modules])
            yield Row([[f"{change}: ", *_few(names), *which]], below)

    def code(self) -> Iterator[Row]:
        for same in grouped(self._found.code, lambda each: self._shader(each.module)).values():
            yield Row([self._largest([each.module for each in same]), *_code_cells(same[0])])

    def gpus(self) -> Iterator[Row]:
        def kind(each: GpuChange) -> Hashable:
            return self._shader(each.module), each.gpu, bool(each.old_reason), bool(each.new_reason)

        for same in grouped(self._found.gpus, kind).values():
            places = [each.module for each in same]
            yield Row([self._largest(places), [Name(same[0].gpu)], _gpu_cell(same[0])])

    def places(self, modules: Iterable[Place], pipelines: Iterable[Place]) -> Iterator[Row]:
        for start, places in (("", modules), ("pipeline ", pipelines)):
            for name, same in grouped(places, self._shader).items():
                yield Row([[start, Name(name), *self._which(same)]])

    def features(self, features: Iterable[Feature], words: str) -> Iterator[Row]:
        for name, same in grouped(features, lambda each: each.name).items():
            targets = [" on ", *_few(each.modules[0].target for each in same)] * self._with_target
            shaders = _few(self._shader(place) for each in same for place in each.modules)
            yield Row([[Name(name), f" {words} ", *shaders, *targets]])


def _code_cells(change: CodeChange) -> list[Line]:
    share = f" ({change.growth / change.old['size']:+.1%})" * bool(change.growth)
    figures = ([_from_to(change.old[name], change.new[name])] for name in ("size", "instructions"))
    return [[f"{change.growth:+,}{share}"], *figures]


def _gpu_cell(change: GpuChange) -> Line:
    if not change.new:
        return ["no longer measured: ", Name(change.new_reason or "")]
    if not change.old:
        figures = ", ".join(f"{name.replace('_', ' ')} {value}" for name, value in change.new.items())
        return [f"{figures}; not measured before: ", Name(change.old_reason or "")]
    parts: list[Line] = [[text] for text in [describe_changes(change.old, change.new)] if text]
    for words, one, other in (("no longer", change.old, change.new), ("now", change.new, change.old)):
        parts += [[f"{name.replace('_', ' ')} {words} given"] for name in one if name not in other]
    for words, reason in (("was", change.old_reason), ("is", change.new_reason)):
        if reason and change.old_reason != change.new_reason:
            parts.append([f"a part {words} not measured: ", Name(reason)])
    return [each for part in parts for each in ("; ", *part)][1:]


def _verdict(found: Comparison) -> str:
    known = [f"{found.change}: {MEANINGS[found.change]}"] if found.change in MEANINGS else []
    if found.change == "none":
        known = ["none: no module changed" + ", but GPU figures did" * bool(found.gpus)]
    failed = ["failed: the working tree has errors"] * bool(found.failed)
    unknown = ["unknown: not everything could be compared"] * bool(found.not_comparable)
    return "; ".join(failed + known + unknown)


def _counts(found: Comparison) -> str:
    growth = sum(each.growth for each in found.code)
    parts = [
        f"{found.changed:,} of {_count(found.compared, 'module')} changed",
        f", by {growth:+,} bytes in all" * bool(growth),
        f"; {len(found.added):,} new" * bool(found.added),
        f"; {len(found.removed):,} removed" * bool(found.removed),
        "; no GPU figure changed" * bool(found.drivers and not found.gpus),
    ]
    return "".join(parts)


def outline(found: Comparison) -> Outline:
    writer = _Writer(found)
    features = [
        *writer.features(found.added_features, "is now needed, by"),
        *writer.features(found.removed_features, "is no longer needed, by"),
    ]
    notes = [[each.text, ": " if each.names else "", *_few(each.names)] for each in found.notes]
    notes += [[Name(gpu), " is ", Name(driver)] for gpu, driver in found.drivers.items() if found.gpus]
    sections = [
        Section("Errors in the working tree", [*writer.problems(found.failed)]),
        Section("Not comparable: errors at the revision", [*writer.problems(found.not_comparable)]),
        Section("Layouts", [*writer.layouts()]),
        Section("Sizes", [*writer.code()], ("Shader", "Change", "Bytes", "Instructions")),
        Section("GPU figures", [*writer.gpus()], ("Shader", "GPU", "Change")),
        Section("New", [*writer.places(found.added, found.added_pipelines)]),
        Section("Removed, which breaks host code", [*writer.places(found.removed, found.removed_pipelines)]),
        Section("Device features", features),
        Section("Notes", [Row([line]) for line in notes]),
    ]
    short = found.commit[:10]
    title = ["Shaders since ", *([] if found.commit.startswith(found.since) else [Name(found.since), " at "])]
    return Outline([*title, Name(short)], _verdict(found), _counts(found), [s for s in sections if s.rows])
