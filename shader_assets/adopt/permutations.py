"""The shortest settings that give exactly the wanted permutations of a shader."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import count

from msgspec import Struct

from shader_assets.outputs.cpp.arrays import array_name
from shader_assets.project.variants import UNDEFINED, shown

_NOT_IN_A_NAME = re.compile(r"[^\w.+-]+", re.ASCII)


class Permutation(Struct, frozen=True):
    defines: dict[str, str]
    label: str = ""
    """What its name is to start with."""


def define_table(defines: Iterable[tuple[str, str]]) -> dict[str, object]:
    return {name: _plain(value) for name, value in defines}


def settings(by_entry: Mapping[str, Sequence[Permutation]]) -> dict[str, object]:
    """`defines` for what all have in common, and `variants` or `entry_variants` for the rest."""
    first, *others = (each.defines for group in by_entry.values() for each in group)
    shared = {name: value for name, value in first.items() if all(o.get(name) == value for o in others)}
    found: dict[str, object] = {"defines": define_table(shared.items())}
    variants = {
        entry: _variants(
            [Permutation({n: v for n, v in p.defines.items() if n not in shared}, p.label) for p in group]
        )
        for entry, group in by_entry.items()
    }
    common = next(iter(variants.values()))
    if all(each == common for each in variants.values()):
        found["variants"] = common
    else:
        found["entry_variants"] = {entry: each for entry, each in variants.items() if each}
    return {name: value for name, value in found.items() if value}


def _plain(value: str) -> str | int:
    """A number only where it is spelled as TOML would: 010 and 1.0 stay text."""
    return int(value) if re.fullmatch(r"0|-?[1-9][0-9]{0,17}", value) else value


def _identity(name: str) -> str:
    """Equal for names that a file system or C++ could not tell apart."""
    return array_name(f"shader.{name}").lower()


def _variants(group: Sequence[Permutation]) -> object:
    macros = dict.fromkeys(name for each in group for name in each.defines)
    axes = {name: list(dict.fromkeys(each.defines.get(name, UNDEFINED) for each in group)) for name in macros}
    is_product = math.prod(map(len, axes.values())) == len(group) and not any(each.label for each in group)
    if is_product and all(map(_can_be_axis, axes.values())):
        return {
            name: [{"defined": False} if value == UNDEFINED else _plain(value) for value in values]
            for name, values in axes.items()
        }
    named, taken = [], set()
    for each in group:
        parts = [each.label.strip("._-"), *(f"{n}-{value}" for n, value in sorted(each.defines.items()))]
        start = _NOT_IN_A_NAME.sub("_", ".".join(filter(None, parts))) or "default"
        names = (start if n == 1 else f"{start}.{n}" for n in count(1))
        taken.add(_identity(name := next(name for name in names if _identity(name) not in taken)))
        named.append({"name": name, "defines": define_table(each.defines.items())})
    return named


def _can_be_axis(values: Sequence[str]) -> bool:
    """An axis's values become part of file names."""
    spelled = list(map(shown, values))
    fit = all(value and not _NOT_IN_A_NAME.search(value) for value in spelled)
    return fit and len({_identity(f"axis-{value}") for value in spelled}) == len(values)
