"""Reading a project's files, replacing files whole, and naming bytes by their hash."""

import contextlib
import errno
import hashlib
import os
import stat
from collections.abc import Mapping, Sequence
from pathlib import Path

from shader_assets import limits
from shader_assets.errors import ShaderError

Digest = str
"""A SHA-256 in hex."""

_ABSENT = {errno.ENOENT, errno.ENOTDIR, errno.EISDIR, errno.ENAMETOOLONG, errno.ELOOP, errno.EINVAL}


def digest(data: bytes) -> Digest:
    return hashlib.sha256(data).hexdigest()


def version_of(digests: Sequence[str]) -> str:
    """One file's own SHA-256, or a hash over several."""
    return digests[0] if len(digests) == 1 else digest("".join(digests).encode())


def replace_files(files: Mapping[str, bytes], drafts_in: str | None = None) -> None:
    """Writes drafts for all the absolute paths, and then renames them in order. An OSError names the path.

    A draft stands beside its file, or in `drafts_in`, a folder that no other process is writing to.
    """
    drafts: dict[str, str] = {}
    try:
        for path, data in files.items():
            start = f"{drafts_in}/.draft" if drafts_in else f"{os.path.dirname(path)}/.draft-{os.getpid()}"
            drafts[path] = f"{start}-{len(drafts)}"
            if not drafts_in:
                os.makedirs(os.path.dirname(path), exist_ok=True)
            with open(drafts[path], "wb") as file:
                file.write(data)
        for path in files:
            try:
                os.replace(drafts[path], path)
            except FileNotFoundError:
                os.makedirs(os.path.dirname(path), exist_ok=True)
                os.replace(drafts[path], path)
            del drafts[path]
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from error
    finally:
        for draft in drafts.values():
            with contextlib.suppress(OSError):
                os.remove(draft)


class Files:
    """A folder as one build sees it: each file is read once, and judged by its bytes, never by its time."""

    def __init__(self, root: Path | str) -> None:
        self.root = os.fspath(root)
        self._data: dict[str, bytes | None] = {}
        self._digests: dict[str, Digest | None] = {}

    def read(self, path: str) -> bytes | None:
        if path not in self._data:
            self._data[path] = self._read(path)
        return self._data[path]

    def looked_up(self) -> dict[str, bool]:
        """Each path that was asked for, and whether a file was there."""
        return {path: data is not None for path, data in self._data.items()}

    def digest(self, path: str) -> Digest | None:
        """None if there is no such file, and "" if it cannot be read."""
        if path not in self._digests:
            try:
                data = self.read(path)
            except ShaderError:
                return ""
            self._digests[path] = None if data is None else digest(data)
        return self._digests[path]

    def _read(self, path: str) -> bytes | None:
        full = os.path.join(self.root, path)
        try:
            status = os.stat(full)
            if not stat.S_ISREG(status.st_mode):
                return None
            if status.st_size > limits.MODULE_BYTES:
                raise ShaderError(
                    f"the file is larger than the limit ({limits.SOURCE_BYTES >> 20} MiB for a source, "
                    f"{limits.MODULE_BYTES >> 20} MiB for a module)",
                    path,
                    1,
                )
            with open(full, "rb", buffering=0) as file:
                return file.readall()
        except OSError as error:
            if error.errno in _ABSENT:
                return None
            raise ShaderError(f"cannot read the file: {error.strerror}", path, 1) from error
