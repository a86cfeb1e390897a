"""Finds which git commit a project's sources are at, for the head of its report."""

import os
import subprocess
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from shader_assets.base import git
from shader_assets.tracking.links import PathResolver

_TIMEOUT_SECONDS = 10


class Revision(Struct, frozen=True):
    """The git commit that was checked out for a build."""

    commit: str
    uncommitted: bool
    """Whether the sources differ from that commit's."""


def find(root: Path, out: Path, inputs: Iterable[str]) -> Revision | None:
    """Returns the commit that the project at `root` is at, and whether its sources have uncommitted changes.

    It returns None outside git, before the first commit, or if git cannot say. `inputs` are the files that
    the build read, relative to `root`. Changes in the output folder `out` do not count.
    """
    try:
        top, _, commit = _git(root, "rev-parse", "--show-toplevel", "HEAD").rstrip("\n").rpartition("\n")
        top = os.path.join(os.path.realpath(top), "")
        return Revision(commit, _has_changes(top, root, out, inputs))
    except (OSError, subprocess.SubprocessError):
        return None


def _has_changes(top: str, root: Path, out: Path, inputs: Iterable[str]) -> bool:
    """Returns whether the project's folder, or any of the `inputs` that its build read, differs from HEAD.

    An untracked file counts only if it was read, so that outputs and earlier reports do not. `top` is the
    repository's folder, with a separator at its end.
    """
    project, outputs = (os.path.join(os.path.realpath(folder), "") for folder in (root, out))
    resolver = PathResolver()
    read = (resolver.resolve(os.path.join(project, path)).real for path in inputs)
    files = {path for path in read if path.startswith(top)}
    # The rest of a game's repository is large, and makes no difference.
    outside = (path for path in files if not path.startswith(project))
    places = [f":(literal){path}" for path in (project, *outside)]
    tracked = _git(root, "ls-files", "-z", "--full-name", "--recurse-submodules", "--", *places)
    if files.difference(os.path.normpath(top + path) for path in tracked.split("\0")):
        return True
    if outputs.startswith(project):
        places.append(f":(literal,exclude){outputs}")
    return bool(_git(root, "status", "--porcelain", "--untracked-files=no", "--", *places))


def _git(folder: Path, *arguments: str) -> str:
    """Runs a git command in `folder` with a time limit, and returns its output as text."""
    return os.fsdecode(git.run(folder, *arguments, timeout=_TIMEOUT_SECONDS))
