"""Finds the shortest `defines` and `variants` settings that give exactly a shader's wanted permutations."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count

from msgspec import Struct

from shader_assets.outputs.cpp.arrays import array_name
from shader_assets.project.variants import UNDEFINED, spelled_value

_NOT_IN_A_NAME = re.compile(r"[^\w.+-]+", re.ASCII)


class Permutation(Struct, frozen=True):
    """One wanted compile of an entry point: its macros, and a label for its name."""

    defines: dict[str, str]
    label: str = ""
    """What the variant's name is to start with: ShaderMake's output suffix, if any."""


def define_table(defines: Iterable[tuple[str, str]]) -> dict[str, object]:
    """Returns macros as the table for a `defines` setting, with whole numbers as numbers and not as text."""
    return {name: _toml_value(value) for name, value in defines}


def settings(by_entry: Mapping[str, Sequence[Permutation]]) -> dict[str, object]:
    """Returns the settings, as shaders.toml spells them, that give each entry point its permutations.

    `defines` has the macros that all share. The rest go to `variants`, or to `entry_variants` if the entry
    points differ. An empty setting is left out.
    """
    first, *others = (permutation.defines for group in by_entry.values() for permutation in group)
    shared = {name: value for name, value in first.items() if all(o.get(name) == value for o in others)}
    found: dict[str, object] = {"defines": define_table(shared.items())}
    variants = {
        entry: _variants(
            [Permutation({n: v for n, v in p.defines.items() if n not in shared}, p.label) for p in group]
        )
        for entry, group in by_entry.items()
    }
    common = next(iter(variants.values()))
    if all(own == common for own in variants.values()):
        found["variants"] = common
    else:
        found["entry_variants"] = {entry: own for entry, own in variants.items() if own}
    return {name: value for name, value in found.items() if value}


def _toml_value(value: str) -> str | int:
    """Returns a macro's value as a number if TOML spells that number alike, else as text: 010 stays text."""
    return int(value) if re.fullmatch(r"0|-?[1-9][0-9]{0,17}", value) else value


def _folded_name(name: str) -> str:
    """Returns a form of a variant's name that is equal for names that a file system or C++ would confuse."""
    return array_name(f"shader.{name}").lower()


def _variants(group: Sequence[Permutation]) -> object:
    """Returns the value of a `variants` setting that gives exactly these permutations.

    It is a table of axes if they are every combination of some values, have no labels, and the values can
    stand in file names. Otherwise it is a list of named variants, with distinct names.
    """
    tables = [member.defines for member in group]
    macros = dict.fromkeys(name for table in tables for name in table)
    # A macro with one value is in every table, and each of the others at least doubles the combinations.
    may_be_product = len(macros) < min(map(len, tables)) + len(group).bit_length()
    axes = {
        name: list(dict.fromkeys(table.get(name, UNDEFINED) for table in tables))
        for name in macros
        if may_be_product
    }
    is_product = may_be_product and math.prod(map(len, axes.values())) == len(group)
    if is_product and not any(member.label for member in group) and all(map(_can_be_axis, axes.values())):
        return {
            name: [{"defined": False} if value == UNDEFINED else _toml_value(value) for value in values]
            for name, values in axes.items()
        }
    named, taken = [], set()
    numbers = defaultdict[str, Iterator[int]](lambda: count(1))
    for member in group:
        parts = [member.label.strip("._-"), *(f"{n}-{value}" for n, value in sorted(member.defines.items()))]
        start = _NOT_IN_A_NAME.sub("_", ".".join(filter(None, parts))) or "default"
        names = (start if n == 1 else f"{start}.{n}" for n in numbers[start])
        taken.add(_folded_name(name := next(name for name in names if _folded_name(name) not in taken)))
        named.append({"name": name, "defines": define_table(member.defines.items())})
    return named


def _can_be_axis(values: Sequence[str]) -> bool:
    """Returns whether a macro's values can form an axis: each must be distinct, and fit for a file name."""
    spelled = list(map(spelled_value, values))
    fit = all(value and not _NOT_IN_A_NAME.search(value) for value in spelled)
    return fit and len({_folded_name(f"axis-{value}") for value in spelled}) == len(values)
