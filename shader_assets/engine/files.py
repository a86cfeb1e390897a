"""Reading a project's files, replacing files atomically, and hashing bytes."""

import contextlib
import errno
import hashlib
import os
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from shader_assets import limits
from shader_assets.errors import ShaderError
from shader_assets.tracking import probes
from shader_assets.tracking.recorder import Recorder

Digest = str
"""A SHA-256 in hex."""
_PAUSES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.4, 0.6, 0.6)
_CREATE = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | getattr(os, "O_BINARY", 0)


def digest(data: bytes) -> Digest:
    """Returns the SHA-256 of the bytes, in hex."""
    return hashlib.sha256(data).hexdigest()


def version_of(digests: Sequence[str]) -> str:
    """Returns an asset's data version from its files' digests: a single file's own, or a hash of them all."""
    return digests[0] if len(digests) == 1 else digest("".join(digests).encode())


def _write(path: str, data: bytes) -> None:
    """Writes a file, with half of the system calls that `open` would make. Raises OSError."""
    descriptor, rest = os.open(path, _CREATE, 0o666), memoryview(data)
    try:
        while rest:
            rest = rest[os.write(descriptor, rest) :]
    finally:
        os.close(descriptor)


def _rename(draft: str, path: str) -> None:
    """Renames a draft, which is a temporary file, over `path`.

    On Windows it retries for two seconds, since that fails while a game, an editor or a virus scanner has
    either file open.
    """
    for pause in _PAUSES if sys.platform == "win32" else ():
        with contextlib.suppress(PermissionError):
            os.replace(draft, path)
            return
        time.sleep(pause)
    os.replace(draft, path)


def replace_files(files: Mapping[str, bytes], drafts_in: str | None = None) -> None:
    """Writes files so that none is ever seen half written. `files` has the bytes for each absolute path.

    All are first written as drafts, under temporary names, and then renamed in order. A draft stands beside
    its file, or in `drafts_in`, a folder that no other process is writing to. An OSError names the final
    path.
    """
    drafts: dict[str, str] = {}
    try:
        for path, data in files.items():
            start = f"{drafts_in}/.draft" if drafts_in else f"{os.path.dirname(path)}/.draft-{os.getpid()}"
            drafts[path] = f"{start}-{len(drafts)}"
            if not drafts_in:
                os.makedirs(os.path.dirname(path), exist_ok=True)
            _write(drafts[path], data)
            if not drafts_in and sys.platform != "win32":
                with contextlib.suppress(OSError):  # A file that is replaced keeps its permissions.
                    os.chmod(drafts[path], os.stat(path).st_mode & 0o777)
        for path in files:
            try:
                _rename(drafts[path], path)
            except FileNotFoundError:
                os.makedirs(os.path.dirname(path), exist_ok=True)
                _rename(drafts[path], path)
            del drafts[path]
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from error
    finally:
        for draft in drafts.values():
            with contextlib.suppress(OSError):
                os.remove(draft)


def overwrite(path: Path, data: bytes) -> None:
    """Writes into a file itself, for when a rename would not do. Raises OSError, which names the path.

    If that fails midway, as on a full disk, the file gets its old bytes back, or goes if it is new.
    """
    is_new, old = not os.path.lexists(path), path.read_bytes() if path.is_file() else None
    try:
        path.write_bytes(data)
    except OSError as error:
        with contextlib.suppress(OSError):
            if is_new:
                path.unlink()
            elif old is not None:
                path.write_bytes(old)
        raise OSError(error.errno, error.strerror, str(path)) from error


class Files:
    """A project's files as one build sees them, by paths from `root`.

    Each is read once, through `recorder`, and judged by its bytes, never by its time. A path may also be
    one of the probes of `tracking/probes.py`.
    """

    on_disk = True
    """False if only `recorder` can read the files. Workers then ask for each that they lack."""

    def __init__(self, root: Path | str) -> None:
        self.root, self.recorder = os.fspath(root), Recorder()
        self._found: dict[str, tuple[bytes, Digest] | None] = {}
        self._names: dict[str, list[str]] = {}
        self._probes: set[str] = set()
        self.sent_along: dict[tuple[str, ...], set[str]] = {}
        """For workers that cannot read the project: further files to send with a job, by its `Job.files`."""

    def read(self, path: str) -> bytes | None:
        """Returns a file's bytes, or None if it does not exist.

        Raises ShaderError if it is unreadable or too large.
        """
        return found[0] if (found := self._find(path)) else None

    def digest(self, path: str) -> Digest | None:
        """Returns a file's SHA-256, None if there is no such file, or "" if it cannot be read."""
        try:
            return found[1] if (found := self._find(path)) else None
        except ShaderError:
            return ""

    def record_reads(self, reads: Mapping[str, Digest | None]) -> None:
        """Reads the files that a worker has read for itself, so that the recorder knows them too.

        `reads` has the digests that the worker found. A file that has another one here is marked as changed.
        """
        for path, seen in reads.items():
            if self.digest(path) != seen:
                self.recorder.mark_changed(os.path.join(self.root, path))

    def forget(self, full: str) -> list[str]:
        """Drops the kept bytes of the file at an absolute path, so that it is read afresh.

        Returns the paths by which it has been asked for.
        """
        for path in (paths := self._names.get(full, [])):
            self._found.pop(path, None)
        return paths

    def changed_probes(self) -> list[str]:
        """Answers the probes again, once the recorder has been refreshed, and returns those that differ."""
        earlier = {path: self._found.pop(path, None) for path in self._probes}
        return [path for path, found in earlier.items() if self.digest(path) != (found and found[1])]

    def _find(self, path: str) -> tuple[bytes, Digest] | None:
        """Returns a file's bytes and SHA-256, reading it only the first time, or None if it does not exist.

        Raises ShaderError if it is unreadable or too large.
        """
        if path in self._found:
            return self._found[path]
        if path not in (names := self._names.setdefault(full := os.path.join(self.root, path), [])):
            names.append(path)
        try:
            if probes.is_probe(path):
                self._probes.add(path)
                self._found[path] = (data := probes.answer(path, self.root, self.recorder)), digest(data)
                return self._found[path]
            others = [self._found[name] for name in names if name in self._found]
            found = self._found[path] = others[0] if others else self.recorder.read(full)
        except OSError as error:
            problem = (
                f"the file is larger than the limit ({limits.SOURCE_BYTES >> 20} MiB for a source, "
                f"{limits.MODULE_BYTES >> 20} MiB for a module)"
                if error.errno == errno.EFBIG
                else f"cannot read the file: {error.strerror}"
            )
            raise ShaderError(problem, path.partition("\0")[0], 1) from error
        return found
