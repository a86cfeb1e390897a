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
        if self.named:
            yield from self.named
            return
        longest = (
            sum(len(name) + max(len(shown(each)) for each in values) + 2 for name, values in self.axes) - 1
        )
        widest = sum(max(len(shown(each)) for each in values) + 1 for _, values in self.axes)
        for defines in product(*([(name, value) for value in values] for name, values in self.axes)):
            chosen = dict(defines)
            if not any(all(chosen.get(name) in values for name, values in rule) for rule in self.excluded):
                name = full_name(defines)
                if name and longest > self.room:
                    values, check = "-".join(shown(v) for _, v in defines), sha256(name.encode()).hexdigest()
                    name = f"{values}-{check[:8]}" if widest + 8 <= self.room else check[:16]
                yield Variant(name or None, defines)


def full_name(axes: Pairs) -> str:
    return ".".join(f"{name}-{shown(value)}" for name, value in axes)
