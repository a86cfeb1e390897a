"""Reads `only_variants`, the list of variants that a program uses, and narrows shaders' variants to it.

One list may serve many shaders, each of which takes from an item only the axes that it has. So whether an
axis or a value is unknown can be told only after all shaders are found, by `Usage.check`.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import Any

from msgspec import structs

from shader_assets import limits
from shader_assets.base import suggestions
from shader_assets.errors import Diagnostic, first_few
from shader_assets.project.globs import GlobIndex
from shader_assets.project.model import Settings, Shader
from shader_assets.project.node import Node
from shader_assets.project.tables import GLOBS
from shader_assets.project.variant_settings import MACRO_VALUE, in_place_or_file
from shader_assets.project.variants import NAME, Axes, Variants, spelled_value, value_numbers

_Values = tuple[str, ...]
_Item = frozenset[tuple[str, _Values]]
"""Some axes, each with the values that are in use."""


class _List:
    """A list of variants in use. With an `entry`, it is only for the entry points of that name."""

    def __init__(self, node: Node, entry: str | None = None) -> None:
        self.node, self.entry = node, entry
        self.declared: set[Axes] = set()
        """The axes of each shader that the list is for."""
        self._first: dict[tuple[str, _Values], Node] = {}
        """Where each axis first stands with these values."""
        self._read: dict[object, tuple[str, _Values]] = {}
        self.items = list(dict.fromkeys(map(self._item, node.items())))

    def _item(self, node: Node) -> _Item:
        """Returns the axes and values of one item: a table, or the name of a named variant."""
        if isinstance(node.value, str):
            return frozenset([self._pair(NAME, node)])
        if not isinstance(node.value, dict):
            node.expected("a table of axes and values, or a variant's name")
        # A long list repeats a few values, and reading each anew would take most of the load's time.
        keys = [(axis, repr(value)) for axis, value in node.value.items()]
        if not all(map(self._read.__contains__, keys)):
            pairs = (self._pair(axis, value) for axis, value in node.by_identifier("an axis"))
            self._read.update(zip(keys, pairs, strict=True))
        return frozenset(map(self._read.__getitem__, keys))

    def _pair(self, axis: str, node: Node) -> tuple[str, _Values]:
        """Returns an axis with the one or more values at `node`, and remembers the place."""
        values = tuple(spelled_value(MACRO_VALUE.read(item)) for item in node.items())
        self._first.setdefault((axis, values or node.refuse("an axis needs at least one value")), node)
        return axis, values

    def refuse_unknown(self) -> None:
        """Raises ConfigError at the first axis or value that none of the list's shaders has."""
        known: dict[str, set[str]] = {}
        for axis, values in {axis for axes in self.declared for axis in axes}:
            known.setdefault(axis, set()).update(values)
        taken = {axis: _numbers(list(values)) for axis, values in known.items()}
        for (axis, values), node in self._first.items():
            if axis not in known:
                advice = f"the axes are {', '.join(sorted(known))}" if known else "none has variants"
                what = "named variants" if axis == NAME else f"the axis {axis}"
                node.refuse(f"no shader that this is for has {what}{suggestions.hint(axis, known, advice)}")
            for value in (value for value in values if value not in taken[axis]):
                given, *others = (text or '""' for text in (value, *sorted(known[axis])))
                node.refuse(f"no variant has {axis} = {given}; the values are {first_few(others)}")


class Usage:
    """The value of one `only_variants`: a list for all shaders, or a table of lists by shader."""

    def __init__(self, setting: Node) -> None:
        self._setting, node = setting, in_place_or_file(setting)
        self._for_all: list[_List] = []
        by_shader = []
        if isinstance(node.value, dict) and not all(map(str.isidentifier, node.value)):
            for key, items in node.table().items():
                path, _, entry = key.rpartition(":")
                path, entry = (path, entry) if path and entry.isidentifier() else (key, "")
                [(glob, _)] = GLOBS.read(structs.replace(items, value=path))
                by_shader.append((glob, _List(items, entry or None)))
        elif node.value == []:
            node.refuse("the list is empty, so no variant would be built; `only_variants = false` builds all")
        elif node.value is not False:
            self._for_all.append(_List(node))
        self._lists = [*self._for_all, *(found for _, found in by_shader)]
        self._by_shader = GlobIndex(by_shader)
        self._narrowed: dict[tuple[Variants, tuple[_List, ...]], Variants] = {}

    def _lists_for(self, path: str) -> list[_List]:
        """Returns the lists for the file at `path`, or for any of its entry points."""
        return self._for_all or [found for _, found in self._by_shader.matching(path)]

    def narrow(self, settings: Settings, path: str) -> Settings:
        """Returns a file's settings with only the variants in use. Raises ConfigError for too many."""
        lists = self._lists_for(path)

        def narrowed(variants: Variants, entry: str | None) -> Variants:
            """Returns those of an entry point's variants that are in use, or with None the file's."""
            own = tuple(found for found in lists if found.entry in (None, entry))
            if not (own and variants.choices):
                return variants
            if (variants, own) not in self._narrowed:
                items = [item for found in own for item in found.items]
                only = _chosen(
                    variants.choices, items, lambda problem: self._setting.refuse(f"{path}: {problem}")
                )
                self._narrowed[variants, own] = structs.replace(variants, only=only)
            return self._narrowed[variants, own]

        by_entry = {found.entry: settings.variants for found in lists if found.entry}
        by_entry |= dict(settings.entry_variants)
        return structs.replace(
            settings,
            variants=narrowed(settings.variants, None),
            entry_variants=tuple((entry, narrowed(found, entry)) for entry, found in by_entry.items()),
        )

    def note(self, shader: Shader) -> None:
        """Notes, for `check`, the axes of a shader that has this setting, even if a nearer one wins."""
        for found in self._lists_for(shader.path):
            if found.entry is None:
                found.declared.update(variants.choices for variants in shader.settings.all_variants)
            elif found.entry in dict(shader.entries):
                found.declared.add(shader.variants_of(found.entry).choices)

    def note_unbuilt(self, path: str, settings: Settings) -> None:
        """Notes, for `check`, the axes of a file that only other profiles build."""
        for found in self._lists_for(path):
            found.declared.update(variants.choices for variants in settings.all_variants)

    def check(self) -> Iterator[Diagnostic]:
        """Yields a warning for each key that names no shader. Raises ConfigError for an unknown value."""
        for found in self._lists:
            if found.declared:
                found.refuse_unknown()
            elif not self._for_all:
                yield found.node.diagnostic("no shader matches", "warning")


def _numbers(values: Sequence[str]) -> dict[str, int]:
    """Returns each text by which a list may give one of these values, with its index.

    Some exporters write every number with a point, so `4.0` is 4.
    """
    whole = {f"{value}.0": number for number, value in enumerate(values) if value.lstrip("-").isdigit()}
    return whole | value_numbers(values)


def _chosen(
    axes: Axes, items: Sequence[_Item], refuse: Callable[[str], object]
) -> tuple[tuple[int, ...], ...] | None:
    """Returns the combinations that match an item, as `Variants.only` has them.

    An item that names only other shaders' axes says nothing about these. If all are such, the result is None.
    """
    every = [range(len(values)) for _, values in axes]
    positions = {name: (at, _numbers(values)) for at, (name, values) in enumerate(axes)}
    numbered = {
        (name, values): (positions[name][0], tuple({*map(positions[name][1].get, values)} - {None}))
        for name, values in frozenset().union(*items)
        if name in positions
    }
    known = frozenset(numbered)
    own = {shared for item in items if (shared := item & known) or not item}
    if items and not own:
        return None
    if math.prod(map(len, every)) > limits.DECLARED_VARIANTS:
        refuse("its axes have more than 2^63 combinations, which host code cannot number")
    found: set[tuple[int, ...]] = set()
    for item in own:
        choices: list[Any] = list(every)
        for at, numbers in map(numbered.__getitem__, item):
            choices[at] = numbers
        if (count := math.prod(map(len, choices))) <= limits.VARIANTS:
            found.update(product(*choices))
        if max(count, len(found)) > limits.VARIANTS:
            refuse(
                f"the list matches more variants than the limit of {limits.VARIANTS}; name more of the axes"
            )
    return tuple(sorted(found))
