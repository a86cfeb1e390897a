"""Paths as settings and messages spell them, which on Windows may lie on different drives."""

import os


def relative(path: str | os.PathLike[str], start: str | os.PathLike[str]) -> str:
    r"""Returns `path` as seen from the folder `start`, with forward slashes.

    No relative path leads to another drive, so from `C:\game`, `D:\lib` gives `D:/lib`.
    """
    try:
        return os.path.relpath(path, start).replace(os.sep, "/")
    except ValueError:
        return os.path.abspath(path).replace(os.sep, "/")


def whole(start: str | os.PathLike[str], path: str) -> str:
    """Returns the absolute form of a path that begins at the folder `start`, with no `..` in it.

    Links stay as they are spelled, unless a `..` leads out of one.
    """
    short = os.path.abspath(joined := os.path.join(start, path))
    if ".." in path and os.path.realpath(short) != (real := os.path.realpath(joined)):
        return real
    return short
