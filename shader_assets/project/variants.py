"""The variants of a shader, which is compiled once for each of them, with different macros.

They are either a list of named variants, or every combination of some axes. An axis is a macro with a list of
values, such as `FOG = [0, 1]`.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from hashlib import sha256
from itertools import product
from operator import getitem

from msgspec import Struct

from shader_assets import limits

Pairs = tuple[tuple[str, str], ...]
"""The name and value of each of some macros."""
Axes = tuple[tuple[str, tuple[str, ...]], ...]
"""The name of each of some macros, with the values that it takes."""

UNDEFINED = "\0"
"""The value of a macro that is left undefined. No text of a user's can be this."""
NAME = "name"
"""The one axis that named variants have in `only_variants`."""
_STAND_INS = {"true": ("1",), "false": ("0", "undefined"), "0": ("undefined",)}
"""What a program's value stands for if its axis does not have it: the first of these that the axis has."""


def spelled_value(value: str) -> str:
    """Returns a macro's value as file names, manifests and host code spell it: `UNDEFINED` is "undefined"."""
    return "undefined" if value == UNDEFINED else value


def value_numbers(values: Sequence[str]) -> dict[str, int]:
    """Returns each text by which a program may give one of an axis's spelled values, with its index."""
    own = {value: number for number, value in enumerate(values)}
    found = {
        text[:-2]: n for text, n in own.items() if text.endswith(".0") and text[:-2].lstrip("-").isdigit()
    }
    for text, meanings in _STAND_INS.items():
        if meant := [own[meaning] for meaning in meanings if meaning in own]:
            found.setdefault(text, meant[0])
    return found | own


def effective_defines(defines: Pairs) -> Pairs:
    """Returns the macros to give a compiler, sorted: each one's last value, unless that is `UNDEFINED`."""
    return tuple(pair for pair in sorted(dict(defines).items()) if pair[1] != UNDEFINED)


class Variant(Struct, frozen=True, gc=False):
    """One set of macros with which a shader is compiled."""

    name: str | None = None
    """Its part of the module's file name. None for the only variant of a shader that has no others."""
    defines: Pairs = ()
    named: bool = False
    """Whether it comes from a list of named variants, and not from axes."""
    targets: tuple[str, ...] | None = None
    """A named variant's own `targets`, if it sets any."""
    optimize: tuple[str, ...] | None = None
    """A named variant's own `optimize`, as spirv-opt's flags, if it sets that."""


class Variants(Struct, frozen=True):
    """All the variants of a shader or an entry point, as axes or as a list. Iterating yields each one."""

    axes: Axes = ()
    """Sorted by name."""
    excluded: tuple[Axes, ...] = ()
    """A variant is left out if, for one of these, each of its axes has one of the listed values."""
    named: tuple[Variant, ...] = ()
    room: int = 2**16
    """The longest name that a variant may have. If the axes make a longer one, all variants get short
    names."""
    only: tuple[tuple[int, ...], ...] | None = None
    """The variants that `only_variants` keeps, sorted, as indexes into `choices`. None keeps all."""

    @property
    def choices(self) -> Axes:
        """The axes with their values spelled. Named variants are the values of the one axis `NAME`."""
        if self.named:
            return ((NAME, tuple(variant.name or "" for variant in self.named)),)
        return tuple((axis, tuple(map(spelled_value, values))) for axis, values in self.axes)

    @property
    def count(self) -> int:
        """How many variants there are, counting the excluded ones but not those that `only` leaves out."""
        if self.only is not None:
            return len(self.only)
        return len(self.named) or math.prod(len(values) for _, values in self.axes)

    def to_preprocess(self, target: str, inherited: tuple[str, ...]) -> list[Variant]:
        """Returns the variants in which to look for entry points for `target`.

        If none is in use, or they are too many to build, the first declared one stands for all.
        """
        if found := list(self.for_target(target, inherited)) if self.count <= limits.VARIANTS else []:
            return found
        return [self.named[0] if self.named else Variant(None, tuple((a, v[0]) for a, v in self.axes))]

    def targets(self, inherited: tuple[str, ...]) -> tuple[str, ...]:
        """Returns every target that some variant is built for. `inherited` has the shader's own targets."""
        if not self.named:
            return inherited
        return tuple(dict.fromkeys(target for named in self.named for target in named.targets or inherited))

    def has_macro(self, macro: str) -> bool:
        """Returns whether these variants set a macro: it is an axis, or in a named variant's `defines`."""
        return macro in dict(self.axes) or any(macro in dict(variant.defines) for variant in self.named)

    def for_target(self, target: str, inherited: tuple[str, ...]) -> "Variants":
        """Returns the variants that are built for `target`. `inherited` has the shader's own targets."""
        if not self.named:
            return self
        named = tuple(named for named in self if target in (named.targets or inherited))
        return Variants(named=named, only=None if named else ())

    def __iter__(self) -> Iterator[Variant]:
        """Yields each variant that is built. A shader without variants has one, with no name."""
        if not self.axes:
            yield from (
                (self.named or [Variant()]) if self.only is None else (self.named[n] for (n,) in self.only)
            )
            return
        pairs = [[(name, value) for value in values] for name, values in self.axes]
        listed = (tuple(map(getitem, pairs, numbers)) for numbers in self.only or ())
        name_of, is_excluded = self._naming(), self._exclusion()
        for defines in product(*pairs) if self.only is None else listed:
            if not (self.excluded and is_excluded(defines)):
                yield Variant(name_of(defines), defines)

    def _naming(self) -> Callable[[Pairs], str]:
        """Returns the function that names a combination of the axes, as in `FOG-1.LIGHTS-4`.

        If any such name is longer than `room`, all become the values and a hash, as in `1-4-5d41402a`, or if
        need be the hash alone. Every declared variant counts, so that leaving one out renames no other.
        """
        longest = tuple((axis, max(values, key=len)) for axis, values in self.choices)
        return next((name for name in (full_name, _short_name) if len(name(longest)) <= self.room), _hash)

    def _exclusion(self) -> Callable[[Pairs], bool]:
        """Returns the function that tells whether a combination of the axes is excluded."""
        positions = {name: at for at, (name, _) in enumerate(self.axes)}
        known = {(name, value) for name, values in self.axes for value in values}
        listed: dict[tuple[int, ...], set[Pairs]] = {}
        wide = []  # Rules that cover too many combinations to list.
        for rule in self.excluded:
            choices = [known.intersection((name, value) for value in values) for name, values in rule]
            if math.prod(map(len, choices)) > limits.VARIANTS:
                wide.append(choices)
            elif all(choices):
                listed.setdefault(tuple(positions[name] for name, _ in rule), set()).update(product(*choices))
        return lambda defines: (
            any(tuple(defines[at] for at in axes) in listed[axes] for axes in listed)
            or any(not any(choice.isdisjoint(defines) for choice in choices) for choices in wide)
        )


def _hash(axes: Pairs) -> str:
    """Returns a variant's shortest name, which is a hash of its full one."""
    return sha256(full_name(axes).encode()).hexdigest()[:16]


def _short_name(axes: Pairs) -> str:
    """Returns a variant's values and a hash, such as `1-4-5d41402a`."""
    return "-".join([*(spelled_value(value) for _, value in axes), _hash(axes)[:8]])


def full_name(axes: Pairs) -> str:
    """Returns the unshortened name of the variant with these macros and values, such as `FOG-1.LIGHTS-4`."""
    return ".".join(f"{name}-{spelled_value(value)}" for name, value in axes)
