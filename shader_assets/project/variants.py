"""The permutations of a shader: a product of axes, or a list of named variants."""

from collections.abc import Iterator
from itertools import product

from msgspec import Struct

Pairs = tuple[tuple[str, str], ...]
Axes = tuple[tuple[str, tuple[str, ...]], ...]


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
        for defines in product(*([(name, value) for value in values] for name, values in self.axes)):
            chosen = dict(defines)
            if not any(all(chosen.get(name) in values for name, values in rule) for rule in self.excluded):
                yield Variant(".".join(f"{name}-{value}" for name, value in defines) or None, defines)
