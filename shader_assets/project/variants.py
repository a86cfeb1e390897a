"""The variants of a shader, which is compiled once for each of them, with different macros.

They are either a list of named variants, or every combination of some axes. An axis is a macro with a list of
values, such as `FOG = [0, 1]`.
"""

from collections.abc import Iterator
from hashlib import sha256
from itertools import product

from msgspec import Struct

Pairs = tuple[tuple[str, str], ...]
"""The name and value of each of some macros."""
Axes = tuple[tuple[str, tuple[str, ...]], ...]
"""The name of each of some macros, with the values that it takes."""

UNDEFINED = "\0"
"""The value of a macro that is left undefined. No text of a user's can be this."""


def spelled_value(value: str) -> str:
    """Returns a macro's value as file names, manifests and host code spell it: `UNDEFINED` is "undefined"."""
    return "undefined" if value == UNDEFINED else value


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
        return Variants(named=tuple(named for named in self.named if target in (named.targets or inherited)))

    def __iter__(self) -> Iterator[Variant]:
        """Yields each variant that is not excluded. A shader without variants has one, with no name.

        Axes give names such as `FOG-1.LIGHTS-4`. If any is longer than `room`, all become the values and a
        hash, as in `1-4-5d41402a`, or if need be the hash alone. Excluded variants count for that too, so
        that leaving one out renames no other.
        """
        if not self.axes:
            yield from self.named or [Variant()]
            return
        every = list(product(*([(name, value) for value in values] for name, values in self.axes)))
        names = list(map(full_name, every))
        if max(map(len, names), default=0) > self.room:
            digests = [sha256(name.encode()).hexdigest() for name in names]
            values = ("-".join(spelled_value(value) for _, value in defines) for defines in every)
            names = [f"{joined}-{digest[:8]}" for joined, digest in zip(values, digests, strict=True)]
            names = names if max(map(len, names)) <= self.room else [digest[:16] for digest in digests]
        excluded = self._excluded_choices()
        for name, defines in zip(names, every, strict=True):
            if not (
                excluded and any(tuple(defines[at] for at in axes) in excluded[axes] for axes in excluded)
            ):
                yield Variant(name, defines)

    def _excluded_choices(self) -> dict[tuple[int, ...], set[Pairs]]:
        """Returns the combinations of values that are left out, by the positions of their axes in `axes`."""
        positions = {name: at for at, (name, _) in enumerate(self.axes)}
        known = {(name, value) for name, values in self.axes for value in values}
        found: dict[tuple[int, ...], set[Pairs]] = {}
        for rule in self.excluded:
            choices = [known.intersection((name, value) for value in values) for name, values in rule]
            if all(choices):
                found.setdefault(tuple(positions[name] for name, _ in rule), set()).update(product(*choices))
        return found


def full_name(axes: Pairs) -> str:
    """Returns the unshortened name of the variant with these macros and values, such as `FOG-1.LIGHTS-4`."""
    return ".".join(f"{name}-{spelled_value(value)}" for name, value in axes)
