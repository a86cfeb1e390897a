"""Finds and names the shaders that lie outside the project's folder.

Such a shader has two paths. `Shader.path` leads to its file, as `../engine/fx/a.frag` does, and serves to
read it, to match rules and to place messages. `Shader.alias` stays within the output folder, as
`engine/fx/a.frag` does, and names its outputs, its assets and its identifiers. The alias follows from the
glob as it is written, so it is the same wherever the project is checked out.
"""

import os
import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from msgspec import structs

from shader_assets.base import paths
from shader_assets.project.globs import Glob, GlobIndex, way_out
from shader_assets.project.model import Shader
from shader_assets.project.node import Node
from shader_assets.tracking.recorder import FOLDER, Recorder

T = TypeVar("T")


def from_project(pattern: str, root: str) -> str:
    """Returns a glob that is absolute, or starts with `..` or `~`, as seen from the project's folder `root`.

    One on another drive stays absolute. A relative one stays as it is, unless it leads back into the folder.
    """
    if not (pattern := os.path.expanduser(pattern)).startswith(".."):
        is_foreign = ":" in way_out(pattern) and os.name != "nt"
        return pattern if is_foreign else paths.from_folder(pattern, root)
    direct = paths.relative(os.path.join(real := os.path.realpath(root), pattern), real)
    return pattern if way_out(direct) else direct


class Outside:
    """Those globs of one set's `sources` that lead outside the project's folder, each with its node.

    Making it raises ConfigError if the folder in which one starts is missing, so that a drive which is not
    mounted costs no outputs.
    """

    def __init__(self, globs: Iterable[tuple[Glob, Node]], root: Path, recorder: Recorder) -> None:
        self.folders: list[tuple[str, str]] = []
        """The last folder before each glob's first wildcard, and its alias. Each has a last `/`, or is ""."""
        starts = []
        for glob, node in globs:
            fixed = re.split(r"[*?\[{]", glob.pattern)[0]
            is_folder = fixed == glob.pattern and recorder.file_type(str(root / fixed)) == FOLDER
            folder = posixpath.join(fixed if is_folder else posixpath.dirname(fixed), "")
            if recorder.file_type(str(root / folder)) != FOLDER:
                node.refuse(f"there is no folder {paths.whole(root, folder)}")
            if node.path().startswith(".."):
                alias = folder.removeprefix(way_out(folder))
            else:  # The folders above differ from one machine to the next.
                alias = posixpath.join(os.path.basename(paths.whole(root, folder)), "")
            self.folders.append((folder, alias))
            starts.append((glob, (folder, alias, node)))
        self._starts = SourceIndex(starts)

    def _alias_and_node(self, path: str) -> tuple[str, Node] | None:
        """Returns a file's alias, and the node of the first glob that matches it. None if there is none."""
        for _, (folder, alias, node) in self._starts.matching(path):
            return alias + path[len(folder) :], node
        return None

    def alias(self, path: str) -> str:
        """Returns the alias of a file that `sources` match, which is empty for one inside the project."""
        return found[0] if (found := self._alias_and_node(path)) else ""

    def named(self, shaders: Sequence[Shader]) -> list[Shader]:
        """Returns a set's shaders with their aliases, sorted by name. Raises ConfigError if two share one."""
        named = [shader for shader in shaders if not way_out(shader.path)]
        owners = {shader.path.lower(): shader.path for shader in named}
        for shader in (shader for shader in shaders if way_out(shader.path)):
            # A file with an unprintable name goes by another, which its glob may not match. It only fails.
            alias, node = self._alias_and_node(shader.path) or (posixpath.basename(shader.path), Node(None))
            if (other := owners.setdefault(alias.lower(), shader.path)) != shader.path:
                node.refuse(
                    f"{other} and {shader.path} would both be called {alias}; "
                    "put them in different sets, or `exclude` one"
                )
            named.append(structs.replace(shader, alias=alias))
        return sorted(named, key=lambda shader: shader.name)


class SourceIndex(GlobIndex[T]):
    """The globs of `sources`, of which some lead outside the project. No wildcard matches `..` in a path."""

    def matching(self, path: str) -> list[tuple[Glob, T]]:
        """Returns the globs that match a path and leave the project as it does, with their values."""
        return [item for item in super().matching(path) if way_out(item[0].pattern) == way_out(path)]

    def reaching(self, prefix: str) -> Iterator[tuple[Glob, T]]:
        """Yields the globs that could match a path in the folder `prefix`, which has a last `/`.

        Outside the project it compares each folder's name, so that `../*/shaders` searches no other trees.
        """
        way = way_out(prefix)
        for glob, value in super().reaching(prefix):
            if way_out(glob.pattern) == way and (not way or _may_lead_into(glob.pattern, prefix[:-1])):
                yield glob, value


def _may_lead_into(pattern: str, folder: str) -> bool:
    """Returns whether each name on the way to a folder fits its part of a glob, up to any `**`."""
    for part, name in zip(pattern.split("/"), folder.split("/"), strict=False):
        if "**" in part:
            break
        if part != name and not Glob(part).matches(name):
            return False
    return True
