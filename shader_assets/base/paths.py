"""Paths as settings and messages spell them, which on Windows may lie on different drives."""

import os
from pathlib import PurePath


def relative(path: str | os.PathLike[str], start: str | os.PathLike[str]) -> str:
    r"""Returns `path` as seen from the folder `start`, with forward slashes.

    No relative path leads to another drive, so from `C:\game`, `D:\lib` gives `D:/lib`.
    """
    try:
        return os.path.relpath(path, start).replace(os.sep, "/")
    except ValueError:
        return os.path.abspath(path).replace(os.sep, "/")


def from_folder(path: str, folder: str) -> str:
    """Returns an absolute path as seen from a folder that may be reached through a link.

    A way that leaves the folder starts from its real place, as `..` does.
    """
    return relative(path, folder if PurePath(path).is_relative_to(folder) else os.path.realpath(folder))


def whole(start: str | os.PathLike[str], path: str) -> str:
    """Returns the absolute form of a path that begins at the folder `start`, with no `..` in it.

    Links stay as they are spelled, unless a `..` leads out of one.
    """
    short = os.path.abspath(joined := os.path.join(start, path))
    if ".." in path and os.path.realpath(short) != (real := os.path.realpath(joined)):
        return real
    return short
