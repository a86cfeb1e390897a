"""The output folder: publishing by rename, and removing only what is ours."""

import contextlib
import errno
import os
import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path

from msgspec import structs

from shader_assets.engine.files import Digest, digest, replace_files
from shader_assets.engine.ledger import Ledger, Origin, OwnedFile
from shader_assets.engine.step import Output, Step
from shader_assets.errors import ShaderAssetsError, ShaderError
from shader_assets.kind import Kind
from shader_assets.tracking.recorder import Recorder, look_at_file, status_of

BOOKKEEPING = ".shader-assets"
LOCK = f"{BOOKKEEPING}/.lock"


def _is_inside(path: str) -> bool:
    return not (os.path.isabs(path) or (".." in path and ".." in Path(path).parts))


class Outputs:
    """With `dry`, nothing is touched, and `written` and `removed` tell what would have been.

    `is_ours` tells by a file's content whether it is an output of that kind, for one that the ledger lacks.
    `sources` are the real paths of files that are never removed.
    """

    def __init__(
        self,
        folder: Path,
        recorder: Recorder,
        is_ours: Callable[[Path, Kind | None], bool],
        *,
        dry: bool = False,
        sources: Collection[str] = (),
    ) -> None:
        self._sources = sources
        self.written: list[str] = []
        self.removed: list[str] = []
        self.is_obstructed = False
        """Whether a write has failed for a cause that may pass with no change to the record."""
        self._folder, self._recorder, self._is_ours, self._dry = f"{folder}{os.sep}", recorder, is_ours, dry
        self._books = folder / BOOKKEEPING
        self._ledger: Ledger | None = None

    @property
    def ledger(self) -> Ledger:
        assert self._ledger, "the folder has not been opened"
        return self._ledger

    @contextlib.contextmanager
    def open(
        self, project: Origin, on_read: Callable[[], None], on_wait: Callable[[], None] = lambda: None
    ) -> Iterator[None]:
        """Keeps other builds out of the folder until the block ends.

        The ledger stays in memory from one opening to the next. `on_read` runs whenever it has been read.
        """
        self.written, self.removed, self.is_obstructed = [], [], False
        with contextlib.nullcontext() if self._dry else contextlib.closing(self._lock(on_wait)):
            if self._ledger is None or self._ledger.has_changed():
                self._ledger = Ledger(str(self._books / ".ledger"), self._recorder)
                on_read()
            try:
                yield
            finally:
                if not self._dry:
                    self._ledger.seal(project)

    def _lock(self, on_wait: Callable[[], None]) -> sqlite3.Connection:
        # SQLite's lock is portable, already imported, and ends with the process that holds it.
        try:
            if not (self._books / ".gitignore").exists():
                self._books.mkdir(parents=True, exist_ok=True)
                (self._books / ".gitignore").write_text("*\n")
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

    def place(self, path: str) -> str:
        """Where an output is. The way to a copy starts from the real place of the folder."""
        if _is_inside(path):
            return self._folder + path
        return os.path.normpath(os.path.join(self._recorder.place(self._folder[:-1]), path))

    def _digest_on_disk(self, path: str) -> Digest | None:
        found = look_at_file(self.place(path))[1]
        return str(found) if found else None

    def claim(self, path: str, owner: str) -> None:
        """Takes a file that is there as one that `owner` published."""
        known = self.ledger.files.get(path)
        if (found := self._digest_on_disk(path)) and not (known and known.digest == found):
            self.ledger.add(OwnedFile(path, owner, "", found, unplanned=bool(known and known.unplanned)))

    def adopt(self, is_planned: Callable[[str], bool]) -> None:
        """Files that were once asked for by name become ordinary ones when the project lists their owner."""
        for owned in [each for each in self.ledger.files.values() if each.unplanned]:
            if is_planned(owned.owner):
                self.ledger.add(structs.replace(owned, unplanned=False))

    def is_current(self, path: str, key: str) -> bool:
        owned, full = self.ledger.files.get(path), self.place(path)
        if owned is None or owned.key != key:
            return False
        if owned.status and owned.status == status_of(full):
            self._recorder.output(full, (owned.status, owned.digest))
            return True
        status, found = self._recorder.output(full, look_at_file(full))
        if status and found == owned.digest:
            self.ledger.add(structs.replace(owned, status=status))
        return found == owned.digest

    def publish(self, outputs: Sequence[Output], step: Step, unplanned: bool) -> list[Digest]:
        """Makes a step's files current, and gives their digests. One with the right bytes is left alone."""
        for output in outputs:
            # Among the user's files, one that the ledger lists may have been replaced on purpose.
            is_known = output.path in self.ledger.files and not step.kind.among_user_files
            if not is_known and os.path.lexists(self.place(output.path)):
                self._refuse_if_foreign(output, step.kind)
        return [self._publish(output, step.id, unplanned) for output in outputs]

    def _refuse_if_foreign(self, output: Output, kind: Kind) -> None:
        full = self.place(output.path)
        _, found = self._recorder.output(full, look_at_file(full))
        if not (found and (self._is_ours(Path(full), kind) or found == digest(output.render()))):
            self.is_obstructed = True
            if self._dry:
                self.written.append(output.path)
            raise ShaderError(f"{full} is in the way of an output, and {kind.if_path_is_taken}")

    def _publish(self, output: Output, owner: str, unplanned: bool) -> Digest:
        path, ledger = output.path, self.ledger
        if self.is_current(path, output.key) and ledger.files[path].owner == owner:
            return ledger.files[path].digest
        data = output.render()
        ledger.add(owned := OwnedFile(path, owner, output.key, digest(data), unplanned=unplanned))
        if self._digest_on_disk(path) != owned.digest:
            if not self._dry:
                self._write(path, data)
            self.written.append(path)
        ledger.earlier.pop(path, None)
        if not self._dry:
            self._recorder.output(self.place(path), (None, owned.digest))
        return owned.digest

    def _write(self, path: str, data: bytes) -> None:
        file = {self.place(path): data}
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
            name = self.place(path) if error.filename in file else self._books
            raise kind(f"cannot write {name}: {error.strerror}") from error

    def remove(self, paths: Iterable[str]) -> None:
        """Removes files of the ledger, unless someone else has since put other bytes there."""
        for path in list(paths):
            ours, full = self.ledger.drop(path), self.place(path)
            if self._sources and os.path.realpath(full) in self._sources:
                continue
            if self._digest_on_disk(path) in ours and (_is_inside(path) or self._is_ours(Path(full), None)):
                self.removed.append(path)
                if not self._dry:
                    self._delete(full, with_folders=_is_inside(path))

    def _delete(self, full: str, *, with_folders: bool) -> None:
        self._recorder.output(full, (None, None))
        # This stops at a folder that is not empty, at the latest the one with the ledger.
        with contextlib.suppress(OSError):
            os.remove(full)
            if with_folders:
                os.removedirs(os.path.dirname(full))
