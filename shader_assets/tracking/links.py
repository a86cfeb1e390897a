"""Resolves paths, and lists the symbolic links on the way.

A change to any link changes where a path leads.
"""

import os
import re

from msgspec import Struct

_MOST_LINKS = 40
_EXTENDED_PREFIX = r"^\\\\\?\\(?=.:)"
r"""The `\\?\` that Windows puts before the drive in the target of a link or a junction."""


class ResolvedPath(Struct, frozen=True, gc=False):
    """Where a path leads, and through which symbolic links."""

    real: str
    """The real path, or that of the first thing on the way that is missing."""
    links: tuple[str, ...] = ()
    """The real path of each link itself."""
    exists: bool = True
    """False if something on the way is missing, or the links form a loop."""


class PathResolver:
    """Resolves many paths, and remembers the result for each folder. Use a new one after a link changes."""

    def __init__(self) -> None:
        self._of_folders: dict[str, ResolvedPath] = {}

    def resolve(self, path: str) -> ResolvedPath:
        """Returns where an absolute path leads, with the links that it goes through."""
        return follow(self.folder_of(path), os.path.basename(path))

    def folder_of(self, path: str) -> ResolvedPath:
        """Returns where the folder of an absolute path leads."""
        if (folder := os.path.dirname(path)) not in self._of_folders:
            above = os.path.dirname(folder)
            is_near = above in self._of_folders and above != folder
            self._of_folders[folder] = self.resolve(folder) if is_near else follow(ResolvedPath(""), folder)
        return self._of_folders[folder]


def follow(start: ResolvedPath, path: str) -> ResolvedPath:
    """Resolves `path` from the folder `start`, one name at a time, and collects the links on the way."""
    if not start.exists:
        return start
    here, links, ahead = start.real, start.links, _names(path)
    while ahead:
        if (name := ahead.pop()) == os.pardir:
            here = os.path.dirname(here)
            continue
        try:
            target = os.readlink(step := os.path.join(here, name))
        except (OSError, ValueError) as error:  # On Windows, a file in OneDrive gives a ValueError.
            if isinstance(error, FileNotFoundError | NotADirectoryError) or "\0" in name:
                return ResolvedPath(step, links, exists=False)
            here = step
            continue
        if len(links := (*links, step)) > _MOST_LINKS:
            return ResolvedPath(step, links, exists=False)
        ahead += _names(re.sub(_EXTENDED_PREFIX, "", target))
    return ResolvedPath(here, links)


def _names(path: str) -> list[str]:
    """Splits a path into its names, in reverse order. An absolute path's list ends with its root."""
    drive, rest = os.path.splitdrive(path.replace("/", os.sep))
    names = [name for name in reversed(rest.split(os.sep)) if name not in ("", os.curdir)]
    return [*names, drive + os.sep] if os.path.isabs(path) else names
