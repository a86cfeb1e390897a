"""Puts a `Comparison` into words and sections, with each shader's variants and targets grouped.

The outline has no markup. `formats.py` renders it as text or Markdown.
"""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import chain

from msgspec import Struct

from shader_assets.base.grouping import grouped
from shader_assets.base.subsets import Subsets
from shader_assets.gpu.baseline import NEW_AND_WORSE
from shader_assets.gpu.model import describe_changes
from shader_assets.layout.verdict import MEANINGS
from shader_assets.since.model import CodeChange, Comparison, Feature, GpuChange, Place, Problem
from shader_assets.spirv.target import TARGETS

_NAMES_SHOWN = 3


class Name(str):
    """Text from the project, a compiler or a driver, which no format may take for markup."""


Line = list[str]
"""A line of text in parts, some of which are `Name`s."""


class Row(Struct, frozen=True):
    """An entry of a section: its cells, and for a list, the lines of detail below it."""

    cells: list[Line]
    below: list[Line] = []


class Section(Struct, frozen=True):
    """A titled part of the outline, which is a table or a list."""

    title: str
    rows: list[Row]
    columns: tuple[str, ...] = ()
    """A table's headings. Without them the section is a list, and each row has one cell."""


class Outline(Struct, frozen=True):
    """A comparison in words: its title, its verdict, a line that counts the changes, and the sections."""

    title: Line
    verdict: str
    counts: str
    sections: list[Section]


def _count(number: int, noun: str) -> str:
    """Returns a count with its noun, as in `1 module` or `1,200 modules`."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _few(names: Iterable[str]) -> Line:
    """Returns the first three different names as parts of a line, as in `a, b, c and 2 more`."""
    distinct = list(dict.fromkeys(names))
    shown = [part for name in distinct[:_NAMES_SHOWN] for part in (", ", Name(name))][1:]
    return [*shown, f" and {len(distinct) - _NAMES_SHOWN:,} more"] if distinct[_NAMES_SHOWN:] else shown


def _from_to(old: int, new: int) -> str:
    """Returns a figure's change as in `572 to 1,180`, or only the number if it has not changed."""
    return f"{old:,} to {new:,}" if old != new else f"{new:,}"


class _Writer:
    """Makes the rows of each section for one comparison.

    It names sets and targets only if the comparison has more than one of them.
    """

    def __init__(self, found: Comparison) -> None:
        self._found = found
        self._with_set, self._with_target = len(found.sets) > 1, len(found.targets) > 1
        self._modules = grouped(found.traits, self._shader)

    def _shader(self, place: Place) -> str:
        """Returns the name to show for a place's shader: its source, after its set if there are several."""
        return f"{place.set}/{place.source}" if self._with_set and place.set else place.source

    def _module(self, place: Place) -> str:
        """Returns a module's label within its shader: its entry point, its variant and maybe its target."""
        return " ".join(filter(None, (place.label, place.target * self._with_target)))

    def _which(self, places: Sequence[Place]) -> Line:
        """Returns a parenthesis that names some modules by what they share, as in ` (FOG-1)`.

        For all the modules of their shaders it counts them, and it is empty if there is only one.
        """
        chosen, shaders = set(places), dict.fromkeys(map(self._shader, places))
        every = [place for name in shaders for place in self._modules.get(name, ())]
        if not chosen.issubset(every):  # They are pipelines or settings.
            names = [place.target for place in places if self._with_target]
        else:
            traits = [(self._shader(place), *self._found.traits[place], place.target) for place in every]
            groups = Subsets(traits).shared(index for index, place in enumerate(every) if place in chosen)
            names = [" ".join(group) for group in groups if group]
        if names:
            return [" (", *_few(names), ")"]
        return [f" ({_count(len(chosen), 'module')})"] * (len(chosen) > len(shaders))

    def _largest(self, places: Sequence[Place]) -> Line:
        """Returns the table cell for one shader's changed modules, given with the largest change first.

        It names the shader and that first module, and says how many changes there are.
        """
        among = f", the largest of {len(places):,} changes" * (len(places) > 1)
        label = [" (", Name(name), ")"] if (name := self._module(places[0])) else []
        return [Name(self._shader(places[0])), *label, among]

    def problems(self, problems: Iterable[Problem]) -> Iterator[Row]:
        """Yields a row for each different error message, after the names of the shaders that have it."""
        for error, same in grouped(problems, lambda problem: problem.error).items():
            yield Row([[*_few(self._shader(problem.place) for problem in same), ": ", Name(error)]])

    def layouts(self) -> Iterator[Row]:
        """Yields a row for each shader whose layout changed, with its verdict, and the details below it.

        Shaders with the same changes, as from one header, share a row.
        """
        shaders = grouped(self._found.layouts, lambda layout: self._shader(layout.module))
        details_of = {
            name: tuple(dict.fromkeys(chain(*(layout.details for layout in changes))))
            for name, changes in shaders.items()
        }
        alike = grouped(shaders, lambda name: (shaders[name][0].change, details_of[name]))
        for (change, details), names in alike.items():
            changes = [layout for name in names for layout in shaders[name]]
            modules = list(dict.fromkeys(layout.module for layout in changes))
            pairs = ((detail, layout.module) for layout in changes for detail in layout.details)
            by_detail = grouped(pairs, lambda pair: pair[0])
            below: list[Line] = []
            for detail in details:
                places = [place for _, place in by_detail[detail]]
                below.append([Name(detail), *(self._which(places) if len(places) < len(modules) else [])])
            yield Row([[f"{change}: ", *_few(names), *self._which(modules)]], below)

    def code(self) -> Iterator[Row]:
        """Yields a table row for each shader whose code changed, with the figures of its largest change.

        SPIR-V and DXIL get a row each, since their figures cannot be compared.
        """
        code = self._found.code
        for same in grouped(
            code, lambda c: (self._shader(c.module), TARGETS[c.module.target].is_dxil)
        ).values():
            yield Row([self._largest([change.module for change in same]), *_code_cells(same[0])])

    def gpus(self) -> Iterator[Row]:
        """Yields a table row for each shader and GPU whose figures changed, with the largest change.

        Modules that are worse, or gained or lost their figures, get rows apart from the others.
        """

        def kind(change: GpuChange) -> Hashable:
            """Returns what groups changes into a row: shader, GPU, verdict, and which sides have gaps."""
            gaps = bool(change.old_reason), bool(change.new_reason)
            return self._shader(change.module), change.gpu, change.worse, change.is_new, gaps

        for same in grouped(self._found.gpus, kind).values():
            places = [change.module for change in same]
            yield Row([self._largest(places), [Name(same[0].gpu)], _gpu_cell(same[0])])

    def places(self, modules: Iterable[Place], pipelines: Iterable[Place]) -> Iterator[Row]:
        """Yields a row that names each of these modules' shaders, and then one for each pipeline."""
        for start, places in (("", modules), ("pipeline ", pipelines)):
            for name, same in grouped(places, self._shader).items():
                yield Row([[start, Name(name), *self._which(same)]])

    def features(self, features: Iterable[Feature], words: str) -> Iterator[Row]:
        """Yields a row for each device feature: its name, `words` like `is now needed, by`, and shaders."""
        for name, same in grouped(features, lambda feature: feature.name).items():
            targets = [" on ", *_few(feature.modules[0].target for feature in same)] * self._with_target
            shaders = _few(self._shader(place) for feature in same for place in feature.modules)
            yield Row([[Name(name), f" {words} ", *shaders, *targets]])


def _code_cells(change: CodeChange) -> list[Line]:
    """Returns the table cells for a change in a module's code: its growth, its bytes and its instructions."""
    share = f" ({change.growth / change.old['size']:+.1%})" * bool(change.growth)
    figures = ([_from_to(change.old[name], change.new[name])] for name in ("size", "instructions"))
    return [[f"{change.growth:+,}{share}"], *figures]


def _gpu_cell(change: GpuChange) -> Line:
    """Returns the table cell that says how a module's GPU figures changed, or why it gained or lost them."""
    if change.is_new:
        return [NEW_AND_WORSE + describe_changes(change.old, change.new)]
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
    return ["worse: "] * change.worse + [piece for part in parts for piece in ("; ", *part)][1:]


def _verdict(found: Comparison) -> str:
    """Returns the comparison's overall verdict in words, as in `breaking: host code has to change`."""
    known = [f"{found.change}: {MEANINGS[found.change]}"] if found.change in MEANINGS else []
    if found.change == "none":
        known = ["none: no module changed" + ", but GPU figures did" * bool(found.gpus)]
    failed = ["failed: the working tree has errors"] * bool(found.failed)
    unknown = ["unknown: not everything could be compared"] * bool(found.not_comparable)
    return "; ".join(failed + known + unknown)


def _counts(found: Comparison) -> str:
    """Returns the line that counts the changes, as in `3 of 5 modules changed, by +756 bytes in all`."""
    growth = sum(change.growth for change in found.code)
    worse = {change.module for change in found.gpus if change.worse}
    parts = [
        f"{found.changed:,} of {_count(found.compared, 'module')} changed",
        f", by {growth:+,} bytes in all" * bool(growth),
        f"; {len(found.added):,} new" * bool(found.added),
        f"; {len(found.removed):,} removed" * bool(found.removed),
        f"; {len(worse):,} worse on a GPU" * bool(worse),
        "; no GPU figure changed" * bool(found.drivers and not found.gpus),
    ]
    return "".join(parts)


def outline(found: Comparison) -> Outline:
    """Returns a comparison as words and sections, ready to be rendered. Empty sections are left out."""
    writer = _Writer(found)
    features = [
        *writer.features(found.added_features, "is now needed, by"),
        *writer.features(found.removed_features, "is no longer needed, by"),
    ]
    notes = [[note.text, ": " if note.names else "", *_few(note.names)] for note in found.notes]
    notes += [[Name(gpu), " is ", Name(driver)] for gpu, driver in found.drivers.items() if found.gpus]
    sections = [
        Section("Errors in the working tree", [*writer.problems(found.failed)]),
        Section("Not compared", [*writer.problems(found.not_comparable)]),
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
    filled = [section for section in sections if section.rows]
    return Outline([*title, Name(short)], _verdict(found), _counts(found), filled)
