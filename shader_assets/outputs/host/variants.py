"""Builds the table that finds a shader's module from its variant, for any host language."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import product

from msgspec import Struct

from shader_assets.base.grouping import grouped
from shader_assets.outputs.host.names import Sanitize, Scope
from shader_assets.project.model import Shader
from shader_assets.project.module_name import ModuleName
from shader_assets.project.variants import Axes, spelled_value

_NAMED = "Variant"
"""The one axis of a shader whose variants have names."""
DeclaredAxes = tuple[tuple[str, Axes], ...]
"""Each shader entry point that has variants, as `ModuleName.shader` names it, with its axes."""


class Axis(Struct, frozen=True):
    """One way in which a shader's variants differ, as the identifiers of an enum and its enumerators."""

    name: str
    values: tuple[str, ...]


class Lookup(Struct, frozen=True):
    """The enums and the table behind one shader's generated `find`, which takes a value for each axis."""

    axes: tuple[Axis, ...]
    table: tuple[int, ...]
    """For each combination of values, last axis fastest, an index into the set's modules.

    A combination that is not built has the index one past the last module.
    """

    def rows(self) -> Iterator[str]:
        """Yields `table` as the lines of an array literal."""
        for start in range(0, len(self.table), 16):
            yield ", ".join(map(str, self.table[start : start + 16])) + ","

    def index(self, arguments: Sequence[str]) -> str:
        """Returns the C++ or Rust expression that indexes `table`, from each axis's integer expression."""
        terms, step = [], len(self.table)
        for axis, argument in zip(self.axes, arguments, strict=True):
            step //= len(axis.values)
            terms.append(argument if step == 1 else f"{argument} * {step}")
        return " + ".join(terms)


def declared_axes(shaders: Iterable[Shader]) -> DeclaredAxes:
    """Returns the axes that the settings give these shaders, with all values, built or not."""
    found: dict[str, Axes] = {}
    for shader in shaders:
        for entry, _ in shader.entries:
            variants = shader.variants_of(entry)
            axes = tuple((axis, tuple(map(spelled_value, values))) for axis, values in variants.axes)
            if variants.named:
                axes = ((_NAMED, tuple(variant.name or "" for variant in variants.named)),)
            if axes:
                found[ModuleName(shader.path, entry).shader] = axes
    return tuple(found.items())


def by_shader(names: Sequence[ModuleName]) -> dict[ModuleName, list[int]]:
    """Returns, for each shader entry point that has variants, the indexes of those variants in `names`."""
    indexes = (index for index, name in enumerate(names) if name.variant)
    return grouped(indexes, lambda index: ModuleName(names[index].source, names[index].entry))


def lookup(names: Sequence[ModuleName], indexes: Sequence[int], declared: Axes, sanitize: Sanitize) -> Lookup:
    """Returns the variant lookup for one shader, whose modules stand at `indexes` in the set's `names`.

    The enums have every value in `declared`, so that leaving a variant out renumbers nothing. A shader with
    named variants gets the single axis `Variant`.
    """
    variants = [names[index] for index in indexes]
    if any(variant.named or not variant.axes for variant in variants):
        points = [{_NAMED: variant.variant or ""} for variant in variants]
    else:
        points = [dict(variant.axes) for variant in variants]
    axes = sorted({axis for point in points for axis in point})
    values = [
        sorted(
            {*dict(declared).get(axis, ()), *(point.get(axis, "") for point in points)}, key=_numbers_first
        )
        for axis in axes
    ]
    at = {tuple(p.get(axis, "") for axis in axes): index for p, index in zip(points, indexes, strict=True)}
    types = Scope(sanitize, ["find", "Module", "modules", "table", "Option"]).claim_all(axes)
    return Lookup(
        tuple(
            Axis(name, tuple(Scope(sanitize).claim_all([_readable(value) for value in choices])))
            for name, choices in zip(types, values, strict=True)
        ),
        tuple(at.get(point, len(names)) for point in product(*values)),
    )


def _numbers_first(value: str) -> tuple[int, float, str]:
    """Returns a sort key that puts an axis's numeric values first, in rising order, and then the others."""
    return (0, float(value), value) if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", value) else (1, 0, value)


def _readable(value: str) -> str:
    """Returns the text to name an enumerator after: `-1` gives `minus_1`, and an empty value `empty`."""
    return f"minus_{value[1:]}" if value.startswith("-") else value or "empty"
