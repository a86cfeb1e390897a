"""Names some items of a collection by what they share, so that a message need not list them all."""

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from operator import and_

Traits = tuple[str, ...]
"""The words that tell an item from the others, such as `("CSMain", "FOG-1")` for a module."""
UNNAMED = "unnamed"
"""The word for the variant whose name is empty, in messages, pipelines' names and enums."""


class Subsets:
    """Describes any subset of a list of items, each of which is given by its traits.

    >>> variants = Subsets([("FOG-0", "RIM-0"), ("FOG-0", "RIM-1"), ("FOG-1", "RIM-0"), ("FOG-1", "RIM-1")])
    >>> variants.names([2, 3])
    ['FOG-1']
    >>> variants.names([1, 2, 3])
    ['RIM-1', 'FOG-1']
    """

    def __init__(self, items: Sequence[Traits]) -> None:
        # A subset is an integer here, with one bit for each item.
        self._items, self._all = items, (1 << len(items)) - 1
        self._having: dict[str, int] = {}
        for index, traits in enumerate(items):
            for trait in traits:
                self._having[trait] = self._having.get(trait, 0) | 1 << index

    def shared(self, indexes: Iterable[int]) -> Iterator[Traits]:
        """Yields groups of traits, such that just the items at `indexes` have all the traits of some group.

        No group has a trait that it could do without. So if the indexes are all there are, the one group is
        empty.
        """
        chosen = left = sum(1 << index for index in set(indexes))
        while left:
            first = left & -left
            group = self._items[first.bit_length() - 1]
            for trait in reversed(group):
                fewer = tuple(other for other in group if other != trait)
                if not self._matching(fewer) & ~chosen:
                    group = fewer
            left &= ~self._matching(group)
            yield group

    def names(self, indexes: Iterable[int]) -> list[str]:
        """Returns each group of `shared` as one word, such as `FOG-1.RIM-0`. For all items there is none."""
        return [".".join(group) for group in self.shared(indexes) if group]

    def _matching(self, traits: Traits) -> int:
        """Returns the items that have all of these traits."""
        return reduce(and_, map(self._having.__getitem__, traits), self._all)
