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
