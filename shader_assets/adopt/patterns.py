"""Finds few and readable globs that match a given choice of files."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator

from shader_assets.errors import printable
from shader_assets.project.discovery import extension

_ODD = "[!a-z0-9_.]"
"""A wildcard for one character that shaders.toml cannot spell."""


def literal(path: str) -> str:
    """Returns a glob that matches this path, with any wildcard characters in the path escaped.

    A character that shaders.toml cannot spell, such as a control character or a backslash, becomes a
    wildcard.
    """
    escaped = re.sub(r"[*?\[{]", r"[\g<0>]", path)
    spelled = "".join(character if printable(character) == character else _ODD for character in escaped)
    return re.sub(r"\\|^ | $|(?<=^[A-Za-z]):", _ODD, spelled)


def _wider(path: str) -> Iterator[str]:
    """Yields the folder-wide globs that match `path`, widest first: `**`, `**/*.frag`, `fx/**` and so on."""
    *folders, _ = path.split("/")
    for depth in range(len(folders) + 1):
        start = literal("".join(f"{folder}/" for folder in folders[:depth]))
        yield f"{start}**"
        yield f"{start}**/*.{extension(path)}"


def cover(wanted: Collection[str], unwanted: Iterable[str]) -> list[str]:
    """Returns a short list of globs that match all the paths in `wanted` and none in `unwanted`.

    A folder-wide glob is used only if it matches at least two wanted paths. The other paths are named singly.
    """
    barred = {glob.lower() for path in unwanted for glob in _wider(path)}
    options = {path: [glob for glob in _wider(path) if glob.lower() not in barred] for path in wanted}
    chosen = []
    while best := Counter(glob for globs in options.values() for glob in globs).most_common(1):
        glob, matches = best[0]
        if matches < 2:
            break
        chosen.append(glob)
        options = {path: globs for path, globs in options.items() if glob not in globs}
    return sorted(chosen) + sorted(map(literal, options))
