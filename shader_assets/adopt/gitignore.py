"""Adds a new project's output folder to its .gitignore, unless the project has already decided about it."""

import os
import re
from pathlib import Path

from shader_assets.base import git
from shader_assets.errors import ShaderAssetsError

NAME = ".gitignore"


def with_output_folder(project: Path, out: str) -> bytes | None:
    """Returns the text of the project's .gitignore with a line for the folder `out`, or None to leave it be.

    The file keeps every byte that it has, and the new line ends as its other lines do.
    """
    path = project / NAME
    if path.is_symlink():  # Git does not read one that is a link.
        return None
    try:
        text = path.read_bytes() if path.exists() else b""
    except OSError as error:
        raise ShaderAssetsError(f"cannot read it: {error.strerror}", str(path)) from None
    named = rf"(?m)^\ufeff?!?(\*\*)?/?{re.escape(out)}(/\*{{0,2}})? *\r?$"
    if re.search(named, text.decode(errors="replace")) or _is_committed_or_ignored(project, out):
        return None
    newline = b"\r\n" if b"\r\n" in text else b"\n"
    if text and not text.endswith(b"\n"):
        text += newline
    return text + f"/{out}/".encode() + newline


def _is_committed_or_ignored(project: Path, out: str) -> bool:
    """Returns whether a repository around the project tracks a file in the folder `out`, or ignores it."""
    if not any((folder / ".git").exists() for folder in project.resolve().joinpath(out).parents):
        return False
    try:
        if git.run(project, "ls-files", "--", out):
            return True
        # The user's own lists of ignored files do not count, since colleagues do not have them.
        shared_only = ("-c", f"core.excludesFile={os.devnull}")
        rule = git.run(
            project, *shared_only, "check-ignore", "-vz", "--stdin", stdin=f"{out}/any".encode(), check=False
        )
        return rule.partition(b"\0")[0].endswith(NAME.encode())
    except OSError:  # Without git's answer, a folder that exists may be committed.
        return (project / out).exists()
