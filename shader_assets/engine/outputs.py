"""The output folder: publishes files by renaming them into place, and removes only what it published."""

import contextlib
import errno
import os
import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path

from msgspec import structs

from shader_assets.engine.files import Digest, digest, replace_files
from shader_assets.engine.kind import Kind
from shader_assets.engine.ledger import Ledger, Origin, OwnedFile
from shader_assets.engine.step import Output, Step
from shader_assets.errors import ShaderAssetsError, ShaderError
from shader_assets.tracking.recorder import Recorder, observe_file, status_of

BOOKKEEPING = ".shader-assets"
"""The hidden folder, within an output folder, that holds the ledger and the lock."""
LOCK = f"{BOOKKEEPING}/.lock"


def _is_inside(path: str) -> bool:
    """Returns whether an output's path stays within the output folder."""
    return not (os.path.isabs(path) or (".." in path and ".." in path.replace(os.sep, "/").split("/")))


class Outputs:
    """One output folder, with its ledger of the files that builds have published there.

    With `dry`, nothing is touched, and `written` and `removed` tell what would have been. `sources` are the
    real paths of files that are never removed. `unlisted` are the targets that were asked for although the
    project does not list them. Their files outlive builds that do not ask for them.

    `is_ours` tells by a file's content whether it is an output of the given kind, for a file that the ledger
    lacks or that stands among the user's files. It gets None for the kind of a file outside the folder that
    is to be removed, since the step that made it may have gone.
    """

    def __init__(
        self,
        folder: Path,
        recorder: Recorder,
        is_ours: Callable[[Path, Kind | None], bool],
        sources: Collection[str],
        unlisted: Collection[str],
        dry: bool,
    ) -> None:
        self._sources, self._unlisted = sources, unlisted
        self.written: list[str] = []
        self.removed: list[str] = []
        self.unwritten: dict[str, Callable[[], bytes]] = {}
        """With `dry`, for each file that would be written: a function that returns its new bytes."""
        self.is_obstructed = False
        """Whether a write has failed for a cause that may pass with no input changed, like a full disk."""
        self._folder, self._recorder, self._is_ours, self.dry = f"{folder}{os.sep}", recorder, is_ours, dry
        self._bookkeeping = folder / BOOKKEEPING
        self._ledger: Ledger | None = None

    @property
    def ledger(self) -> Ledger:
        """The list of published files. The folder must have been opened."""
        assert self._ledger, "the folder has not been opened"
        return self._ledger

    @contextlib.contextmanager
    def open(
        self, project: Origin, on_read: Callable[[], None], on_wait: Callable[[], None]
    ) -> Iterator[None]:
        """Locks the folder against other builds and reads its ledger, for as long as the block runs.

        At the end the ledger is sealed for `project`. It stays in memory from one opening to the next, unless
        another process changes it. `on_read` runs whenever it has been read. `on_wait` runs repeatedly while
        another build holds the lock.
        """
        self.written, self.removed, self.is_obstructed = [], [], False
        with contextlib.nullcontext() if self.dry else contextlib.closing(self._lock(on_wait)):
            if self._ledger is None or self._ledger.has_changed():
                self._ledger = Ledger(str(self._bookkeeping / ".ledger"), self._recorder)
                on_read()
            try:
                yield
            finally:
                if not self.dry:
                    self._ledger.seal(project)

    def _lock(self, on_wait: Callable[[], None]) -> sqlite3.Connection:
        """Waits for the folder's lock, and returns a connection that holds the lock until it is closed.

        It makes the folder if need be. Raises ShaderAssetsError if the folder cannot be written.
        """
        # SQLite's lock is portable, already imported, and ends with the process that holds it.
        try:
            if not (self._bookkeeping / ".gitignore").exists():
                self._bookkeeping.mkdir(parents=True, exist_ok=True)
                (self._bookkeeping / ".gitignore").write_bytes(b"*\n")
            if (path := Path(self._folder, LOCK)).exists() and path.stat().st_size:
                os.truncate(path, 0)
            lock = sqlite3.connect(path, timeout=0.2, isolation_level=None, check_same_thread=False)
            while True:
                try:
                    lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
                    return lock
                except sqlite3.OperationalError as error:
                    if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                        raise
                    on_wait()
        except (OSError, sqlite3.Error) as error:
            raise ShaderAssetsError(f"cannot write to {self._folder}: {error}") from error

    def full_path(self, path: str) -> str:
        """Returns the absolute path of an output.

        A path that leaves the output folder starts from the folder's real path, with links resolved.
        """
        if _is_inside(path):
            return self._folder + path
        return os.path.normpath(os.path.join(self._recorder.real_path(self._folder[:-1]), path))

    def _digest_on_disk(self, path: str) -> Digest | None:
        """Returns the SHA-256 of the file at an output's path, or None if none can be read."""
        found = observe_file(self.full_path(path))[1]
        return str(found) if found else None

    def register(self, path: str, owner: str) -> None:
        """Adds a file that is already in the folder to the ledger, as published by the step `owner`."""
        known = self.ledger.files.get(path)
        if (found := self._digest_on_disk(path)) and not (known and known.digest == found):
            self.ledger.add(OwnedFile(path, owner, "", found, unlisted=bool(known and known.unlisted)))

    def mark_listed(self, is_listed: Callable[[str], bool]) -> None:
        """Clears the ledger's `unlisted` flag on files whose target the project has since come to list.

        `is_listed` takes the id of a file's step. Such files are then removed like any others when it goes.
        """
        for owned in [file for file in self.ledger.files.values() if file.unlisted]:
            if is_listed(owned.owner):
                self.ledger.add(structs.replace(owned, unlisted=False))

    def is_current(self, path: str, key: str) -> bool:
        """Returns whether the file at `path` was published with this `Output.key`, and is unchanged."""
        owned, full = self.ledger.files.get(path), self.full_path(path)
        if owned is None or owned.key != key:
            return False
        if owned.status and owned.status == status_of(full):
            self._recorder.output(full, (owned.status, owned.digest))
            return True
        status, found = self._recorder.output(full, observe_file(full))
        if status and found == owned.digest:
            self.ledger.add(structs.replace(owned, status=status))
        return found == owned.digest

    def publish(self, outputs: Sequence[Output], step: Step) -> list[Digest]:
        """Writes a step's files, and returns the SHA-256 of each. A file with the right bytes is left alone.

        Raises ShaderError, before it writes any, if a user's file is in the way.
        """
        for output in outputs:
            # Among the user's files, one that the ledger lists may have been replaced on purpose.
            is_known = output.path in self.ledger.files and not step.kind.among_user_files
            if not is_known and os.path.lexists(self.full_path(output.path)):
                self._refuse_if_foreign(output, step.kind)
        return [self._publish(output, step.id, step.partition in self._unlisted) for output in outputs]

    def _refuse_if_foreign(self, output: Output, kind: Kind) -> None:
        """Raises ShaderError unless the file at an output's path may be replaced.

        It may if its content shows it to be an output of this kind, or if it has the right bytes already.
        """
        full = self.full_path(output.path)
        _, found = self._recorder.output(full, observe_file(full))
        if not (found and (self._is_ours(Path(full), kind) or found == digest(output.render()))):
            self.is_obstructed = True
            if self.dry:
                self.written.append(output.path)
            raise ShaderError(f"{full} is in the way of an output, and {kind.if_path_is_taken}")

    def _publish(self, output: Output, owner: str, unlisted: bool) -> Digest:
        """Enters one file in the ledger and writes it, unless it is current. Returns its SHA-256.

        `owner` is the id of the step that makes the file. `unlisted` says that its target was asked for by
        name although the project does not list it, so the file outlives builds that do not ask for it.
        """
        path, ledger = output.path, self.ledger
        if self.is_current(path, output.key) and ledger.files[path].owner == owner:
            return ledger.files[path].digest
        data = output.render()
        ledger.add(owned := OwnedFile(path, owner, output.key, digest(data), unlisted=unlisted))
        if self._digest_on_disk(path) != owned.digest and not self._is_crlf_copy(path, data):
            if self.dry:
                self.unwritten[path] = output.render
            else:
                self._write(path, data)
            self.written.append(path)
        ledger.earlier.pop(path, None)
        if not self.dry:
            self._recorder.output(self.full_path(path), (None, owned.digest))
        return owned.digest

    def _is_crlf_copy(self, path: str, data: bytes) -> bool:
        """Returns whether a dry run finds the text `data` at `path` with CRLF, as from git on Windows.

        A real build writes such a file again, in which git sees no change.
        """
        return (
            self.dry
            and b"\0" not in data
            and self._digest_on_disk(path) == digest(data.replace(b"\n", b"\r\n"))
        )

    def _write(self, path: str, data: bytes) -> None:
        """Saves the ledger's new entries, and then replaces the file at `path` in one rename.

        A failure is a ShaderError, which fails one step. On a full disk it is one that stops the build.
        """
        file = {self.full_path(path): data}
        try:
            self.ledger.flush()
            try:
                replace_files(file, drafts_in=self._folder + BOOKKEEPING)
            except OSError as error:
                if error.errno != errno.EXDEV:
                    raise
                replace_files(file)  # A folder on the way is on another disk, which no rename reaches.
        except OSError as error:
            self.is_obstructed = True
            # A full disk would fail every later step in the same way.
            kind = ShaderAssetsError if error.errno in (errno.ENOSPC, errno.EDQUOT) else ShaderError
            name = self.full_path(path) if error.filename in file else self._bookkeeping
            raise kind(f"cannot write {name}: {error.strerror}") from error

    def remove(self, paths: Iterable[str]) -> None:
        """Drops files from the ledger and deletes them.

        A file stays on disk if it is a source, or if someone else has since put other bytes there.
        """
        for path in list(paths):
            ours, full = self.ledger.drop(path), self.full_path(path)
            if self._sources and os.path.realpath(full) in self._sources:
                continue
            if self._digest_on_disk(path) in ours and (_is_inside(path) or self._is_ours(Path(full), None)):
                self.removed.append(path)
                if not self.dry:
                    self._delete(full, with_folders=_is_inside(path))

    def _delete(self, full: str, *, with_folders: bool) -> None:
        """Deletes a file if it can, and `with_folders` also the folders that this leaves empty."""
        self._recorder.output(full, (None, None))
        # This stops at a folder that is not empty, at the latest the one with the ledger.
        with contextlib.suppress(OSError):
            os.remove(full)
            if with_folders:
                os.removedirs(os.path.dirname(full))
