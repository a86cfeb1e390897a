"""Adds a new project's output folders to its .gitignore, unless the project has decided about them."""

import os
import re
from pathlib import Path

from shader_assets.base import git
from shader_assets.errors import ShaderAssetsError

NAME = ".gitignore"
_USUAL_PROFILES = ("debug", "release")


def with_output_folders(project: Path, out: str) -> tuple[bytes, list[str]] | None:
    """Returns the new text of the project's .gitignore and the lines that it gains, or None to leave it be.

    They are for the folder `out`, and for those of the usual profiles. A pattern such as `build-*` would also
    hide a `build-scripts`. The file keeps every byte that it has, and the new lines end as its others do.
    """
    path = project / NAME
    if path.is_symlink():  # Git does not read one that is a link.
        return None
    try:
        text = path.read_bytes() if path.exists() else b""
    except OSError as error:
        raise ShaderAssetsError(f"cannot read it: {error.strerror}", str(path)) from None

    def is_decided(folder: str) -> bool:
        """Returns whether the project has a line for a folder, or already ignores or commits it."""
        named = rf"(?m)^\ufeff?!?(\*\*)?/?{re.escape(folder)}(/\*{{0,2}})? *\r?$"
        return bool(re.search(named, text.decode(errors="replace"))) or _is_committed_or_ignored(
            project, folder
        )

    if is_decided(out):
        return None
    of_profiles = (f"{out}-{name}" for name in _USUAL_PROFILES)
    lines = [f"/{out}/", *(f"/{folder}/" for folder in of_profiles if not is_decided(folder))]
    newline = b"\r\n" if b"\r\n" in text else b"\n"
    if text and not text.endswith(b"\n"):
        text += newline
    return text + b"".join(line.encode() + newline for line in lines), lines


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
