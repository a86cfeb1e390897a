"""The permutations of a shader: a product of axes, or a list of named variants."""

from collections.abc import Iterator
from hashlib import sha256
from itertools import product

from msgspec import Struct

Pairs = tuple[tuple[str, str], ...]
Axes = tuple[tuple[str, tuple[str, ...]], ...]

UNDEFINED = "\0"
"""The value of a macro that is left undefined. No text of a user's can be this."""


def shown(value: str) -> str:
    """A value as names, manifests and host code have it."""
    return "undefined" if value == UNDEFINED else value


def defined(defines: Pairs) -> Pairs:
    """Each macro's last value, sorted by name, and without those that end up undefined."""
    return tuple(pair for pair in sorted(dict(defines).items()) if pair[1] != UNDEFINED)


class Variant(Struct, frozen=True, gc=False):
    name: str | None = None
    defines: Pairs = ()
    named: bool = False
    targets: tuple[str, ...] | None = None
    optimize: tuple[str, ...] | None = None


class Variants(Struct, frozen=True):
    axes: Axes = ()
    """Sorted by name."""
    excluded: tuple[Axes, ...] = ()
    """A variant is left out if, for one of these, each of its axes has one of the listed values."""
    named: tuple[Variant, ...] = ()
    room: int = 2**16
    """If the axes can make a longer name than this, every variant gets a short one."""

    def targets(self, inherited: tuple[str, ...]) -> tuple[str, ...]:
        if not self.named:
            return inherited
        return tuple(dict.fromkeys(target for each in self.named for target in each.targets or inherited))

    def for_target(self, target: str, inherited: tuple[str, ...]) -> "Variants":
        if not self.named:
            return self
        return Variants(named=tuple(each for each in self.named if target in (each.targets or inherited)))

    def __iter__(self) -> Iterator[Variant]:
        """A shader without variants has one, with no name."""
        if not self.axes:
            yield from self.named or [Variant()]
            return
        kept = [
            defines
            for defines in product(*([(name, value) for value in values] for name, values in self.axes))
            if not self._is_excluded(dict(defines))
        ]
        names = list(map(full_name, kept))
        if max(map(len, names), default=0) > self.room:
            checks = [sha256(name.encode()).hexdigest() for name in names]
            values = ("-".join(shown(value) for _, value in defines) for defines in kept)
            names = [f"{each}-{check[:8]}" for each, check in zip(values, checks, strict=True)]
            names = names if max(map(len, names)) <= self.room else [check[:16] for check in checks]
        yield from (Variant(name, defines) for name, defines in zip(names, kept, strict=True))

    def _is_excluded(self, chosen: dict[str, str]) -> bool:
        return any(all(chosen.get(name) in values for name, values in rule) for rule in self.excluded)


def full_name(axes: Pairs) -> str:
    return ".".join(f"{name}-{shown(value)}" for name, value in axes)
