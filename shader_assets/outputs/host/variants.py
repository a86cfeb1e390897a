"""Builds the table that finds a shader's module from its variant, for any host language."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct

from shader_assets.base.grouping import grouped
from shader_assets.base.subsets import UNNAMED
from shader_assets.outputs.host.names import Sanitize, Scope
from shader_assets.project.model import Shader
from shader_assets.project.module_name import ModuleName
from shader_assets.project.variants import Axes, value_numbers

_NAMED = "Variant"
"""The one axis of a shader whose variants have names."""
_OWN_NAMES = ("find", "find_by_values", "Module", "modules", "table", "table_data", "Option")
DeclaredAxes = tuple[tuple[ModuleName, Axes], ...]
"""Each shader entry point that has variants, with its axes."""


class Axis(Struct, frozen=True):
    """One way in which a shader's variants differ, as the identifiers of an enum and its enumerators."""

    name: str
    values: tuple[str, ...]


class Lookup(Struct, frozen=True):
    """The enums and the tables behind one shader's generated `find`, which takes a value for each axis.

    A combination's key is the number whose digits are its enumerators, with the last axis the lowest.
    """

    axes: tuple[Axis, ...]
    spellings: tuple[tuple[int, str, int], ...]
    """An axis's number, the text of a run-time value, and the number of its enumerator. They are sorted."""
    keys: tuple[int, ...]
    """If few combinations are built, their keys in rising order. Otherwise empty."""
    indexes: tuple[int, ...]
    """An index into the set's modules for each of `keys`, or without those for every combination."""
    none: int
    """The index of a combination that is not built, which is one past the last module."""

    @staticmethod
    def rows(items: Sequence[object], indent: str) -> Iterator[str]:
        """Yields the lines of an array literal."""
        for start in range(0, len(items), 16):
            yield f"{indent}{', '.join(map(str, items[start : start + 16]))},"


def declared_axes(shaders: Iterable[Shader]) -> DeclaredAxes:
    """Returns the axes that the settings give these shaders, with all values, built or not."""
    found: dict[ModuleName, Axes] = {}
    for shader in shaders:
        for entry, _ in shader.entries:
            variants = shader.variants_of(entry)
            if axes := variants.choices:
                name = ModuleName(shader.path, entry, alias=shader.alias)
                found[name] = ((_NAMED, axes[0][1]),) if variants.named else axes
    return tuple(found.items())


def by_shader(names: Sequence[ModuleName]) -> dict[ModuleName, list[int]]:
    """Returns, for each shader entry point that has variants, the indexes of those variants in `names`."""
    indexes = (index for index, name in enumerate(names) if name.variant is not None)
    return grouped(indexes, lambda index: names[index].without_variant)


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
    every = dict(declared)
    axes = sorted({axis for point in points for axis in point} or every)
    values = [
        sorted({*every.get(axis, ()), *(point.get(axis, "") for point in points)}, key=_numbers_first)
        for axis in axes
    ]
    positions = [{value: number for number, value in enumerate(choices)} for choices in values]
    keys = [0] * len(points)
    for axis, numbers in zip(axes, positions, strict=True):
        keys = [key * len(numbers) + numbers[p.get(axis, "")] for key, p in zip(keys, points, strict=True)]
    # C++ has no empty arrays, so a shader with nothing built lists one combination as missing.
    built = dict(zip(keys, indexes, strict=True)) or {0: len(names)}
    count = math.prod(map(len, values))
    listed = tuple(sorted(built)) if count > 3 * len(built) else ()  # Whichever table is smaller.
    return Lookup(
        tuple(
            Axis(name, tuple(Scope(sanitize).claim_all([_readable(value) for value in choices])))
            for name, choices in zip(Scope(sanitize, _OWN_NAMES).claim_all(axes), values, strict=True)
        ),
        tuple(
            (axis, *pair) for axis, own in enumerate(values) for pair in sorted(value_numbers(own).items())
        ),
        listed,
        tuple(built.get(key, len(names)) for key in listed or range(count)),
        len(names),
    )


def _numbers_first(value: str) -> tuple[int, float, str]:
    """Returns a sort key that puts an axis's numeric values first, in rising order, and then the others."""
    return (0, float(value), value) if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", value) else (1, 0, value)


def _readable(value: str) -> str:
    """Returns the text to name an enumerator after: `-1` gives `minus_1`, and an empty name `unnamed`."""
    return f"minus_{value[1:]}" if value.startswith("-") else value or UNNAMED
