"""Finds few and readable globs that match a given choice of files."""

import re
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from heapq import heappop, heappush

from shader_assets.adopt.clues import PROFILES
from shader_assets.errors import printable
from shader_assets.project.discovery import extension
from shader_assets.project.globs import escape

_ODD = "[!a-z0-9_.]"
"""A wildcard for one character that shaders.toml cannot spell."""


def literal(path: str) -> str:
    """Returns a glob that matches this path, with any wildcard characters in the path escaped.

    A character that shaders.toml cannot spell, such as a control character or a backslash, becomes a
    wildcard.
    """
    escaped = escape(path)
    spelled = "".join(character if printable(character) == character else _ODD for character in escaped)
    return re.sub(r"\\|^ | $|(?<=^[A-Za-z]):", _ODD, spelled)


def _wider(path: str) -> Iterator[str]:
    """Yields the folder-wide globs that match `path`, widest first: `**`, `**/*.frag`, `fx/**` and so on."""
    *folders, _ = path.split("/")
    for depth in range(len(folders) + 1):
        start = literal("".join(f"{folder}/" for folder in folders[:depth]))
        yield f"{start}**"
        yield f"{start}**/*.{extension(path)}"


def by_profile(path: str) -> Iterator[str]:
    """Yields the globs for a stage's names, such as `**/*PS.hlsl`, that match `path` in its letter case."""
    stem, dot, last = path.rpartition("/")[2].rpartition(".")
    for profile in PROFILES if last.isalnum() else ():
        for end in (profile, f"_{profile.lower()}", f".{profile.lower()}"):
            if stem.endswith(end):
                yield f"**/*{end}{dot}{last}"
            if f"{end}_" in stem:
                yield f"**/*{end}_*{dot}{last}"


def most_shared_first(options: Mapping[str, Iterable[str]]) -> Iterator[tuple[str, list[str]]]:
    """Yields the pattern that most paths have among their `options`, with those paths, then so for the rest.

    A tie goes to the first path that is left, and to its first option.
    """
    users: dict[str, OrderedDict[str, tuple[int, int]]] = {}
    for index, (path, own) in enumerate(options.items()):
        for place, pattern in enumerate(own):
            users.setdefault(pattern, OrderedDict())[path] = (index, place)

    def rank(pattern: str) -> tuple[int, tuple[int, int], str]:
        """Returns a key that is least for the pattern to take next. It only grows as paths are taken."""
        return -len(users[pattern]), next(iter(users[pattern].values())), pattern

    heap = sorted(map(rank, users))
    while heap:
        _, _, pattern = earlier = heappop(heap)
        if not users[pattern]:
            continue
        if rank(pattern) != earlier:
            heappush(heap, rank(pattern))
            continue
        yield pattern, (paths := list(users[pattern]))
        for path in paths:
            for option in options[path]:
                users[option].pop(path, None)


class Globs:
    """Chooses globs that tell some of these paths from the rest. `wider` yields those that match a path."""

    def __init__(self, paths: Iterable[str], wider: Callable[[str], Iterable[str]] = _wider) -> None:
        self._paths, self._wider = set(paths), wider

    @cached_property
    def _matches(self) -> Counter[str]:
        """How many of the paths each wide glob matches, by the glob in lower case."""
        return Counter(glob.lower() for path in self._paths for glob in self._wider(path))

    def cover(self, wanted: Iterable[str], least: int = 2) -> list[str]:
        """Returns a short list of globs that match all of `wanted`, and none of the other paths.

        A wide glob is used only if it matches at least `least` wanted paths. The rest are named singly.
        """
        wider = {path: list(self._wider(path)) for path in sorted(wanted)}
        own = Counter(glob.lower() for path in wider if path in self._paths for glob in wider[path])
        options = {
            path: [glob for glob in globs if own[glob.lower()] == self._matches[glob.lower()]]
            for path, globs in wider.items()
        }
        chosen = {glob: paths for glob, paths in most_shared_first(options) if len(paths) >= least}
        return sorted(chosen) + sorted(map(literal, set(wider).difference(*chosen.values())))
