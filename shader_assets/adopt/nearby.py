"""Finds files by parts of their paths, so that `init` never compares each file with all of its namesakes."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, product


def starts(path: str) -> list[str]:
    """Returns the leading parts of a path, shortest first: `a/b` gives "", `a/` and `a/b/`."""
    return list(accumulate((f"{name}/" for name in path.split("/")), initial=""))


def ends(path: str) -> list[str]:
    """Returns the trailing parts of a path, shortest first: `a/b` gives "", `/b` and `/a/b`."""
    return list(accumulate(reversed(path.split("/")), lambda end, name: f"/{name}{end}", initial=""))


def nearest(folders: Sequence[str], others: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Yields pairs of indexes that give each of `folders` a few of `others`, among them its two nearest.

    The nearest is the same folder, and then come those that share the most names at the start and at the end
    together. Of equally near ones it may take any. Each folder also gets the first of `others`.
    """
    if len(others) <= 2:
        yield from product(range(len(folders)), range(len(others)))
        return
    first_two: dict[object, list[int]] = {}
    for index, other in enumerate(others):
        for key in _shared_parts(other):
            if len(held := first_two.setdefault(key, [])) < 2:
                held.append(index)
    for index, folder in enumerate(folders):
        yield from product([index], {at for key in _shared_parts(folder) for at in first_two.get(key, ())})


def _shared_parts(folder: str) -> Iterable[object]:
    """Returns all that a folder may have in common with another: its whole path, or a start and an end."""
    return [folder, *product(starts(folder), ends(folder))]
