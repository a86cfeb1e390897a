"""The output folder: publishing by rename, and a ledger of the files that are ours to remove."""

import contextlib
import errno
import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec
from msgspec import Struct, structs

from shader_assets.engine.files import Digest, digest, replace_files
from shader_assets.errors import ShaderAssetsError, ShaderError

BOOKKEEPING = ".shader-assets"
# A file changed within one tick of the file system's clock keeps its times, so younger ones are read again.
_TICK_NS = 20_000_000

_Status = tuple[int, int, int, int]


class OwnedFile(Struct, frozen=True, array_like=True, gc=False):
    path: str
    owner: str
    """The step that publishes it."""
    key: str
    """Stands for what it was made from."""
    digest: Digest
    status: _Status | None = None
    """Size, times and inode when the bytes were last seen to be right."""
    unplanned: bool = False
    """Asked for by name, although the project does not list it."""


_DECODER = msgspec.json.Decoder(OwnedFile)


class Outputs:
    """With `dry`, nothing is touched, and `written` and `removed` tell what would have been."""

    def __init__(self, folder: Path, *, dry: bool = False) -> None:
        self.written: list[str] = []
        self.removed: list[str] = []
        self._folder, self._dry = f"{folder}{os.sep}", dry
        self._books = folder / BOOKKEEPING
        self._owned: dict[str, OwnedFile] = {}
        self._earlier: dict[str, list[Digest]] = {}
        self._journal: int | None = None
        self._changed = False

    @contextlib.contextmanager
    def open(self, on_wait: Callable[[], None] = lambda: None) -> Iterator[None]:
        """Keeps other builds out of the folder until the block ends."""
        with contextlib.ExitStack() as stack:
            if not self._dry:
                stack.enter_context(contextlib.closing(self._lock(on_wait)))
                stack.callback(self._close)
            self._read_ledger()
            yield

    def _lock(self, on_wait: Callable[[], None]) -> sqlite3.Connection:
        # SQLite's lock is portable, already imported, and ends with the process that holds it.
        try:
            if not (self._books / ".gitignore").exists():
                self._books.mkdir(parents=True, exist_ok=True)
                (self._books / ".gitignore").write_text("*\n")
            if (path := self._books / ".lock").exists() and path.stat().st_size:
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

    def _read_ledger(self) -> None:
        with contextlib.suppress(OSError):
            for line in (self._books / ".ledger").read_bytes().splitlines():
                try:
                    self._note(_DECODER.decode(line))
                except (msgspec.DecodeError, UnicodeDecodeError):  # such as a killed build's last line
                    continue

    def _note(self, owned: OwnedFile) -> None:
        if old := self._owned.get(owned.path):
            # A build that was killed may have left either version.
            self._earlier.setdefault(owned.path, []).append(old.digest)
        self._owned[owned.path] = owned

    @property
    def has_ledger(self) -> bool:
        return bool(self._owned)

    def claim(self, path: str, owner: str) -> None:
        """Takes a file that is there as one that `owner` published."""
        self._note(OwnedFile(path, owner, "", self._digest_on_disk(path) or ""))
        self._changed = True

    def adopt(self, is_planned: Callable[[str], bool]) -> None:
        """Files that were once asked for by name become ordinary ones when the project lists their owner."""
        for path, owned in self._owned.items():
            if owned.unplanned and is_planned(owned.owner):
                self._owned[path], self._changed = structs.replace(owned, unplanned=False), True

    def _status(self, path: str) -> _Status | None:
        try:
            status = os.stat(self._folder + path)
        except OSError:
            return None
        return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino

    def _digest_on_disk(self, path: str) -> Digest | None:
        try:
            with open(self._folder + path, "rb", buffering=0) as file:
                return digest(file.readall())
        except OSError:
            return None

    def is_current(self, path: str, key: str) -> bool:
        owned = self._owned.get(path)
        if owned is None or owned.key != key or (status := self._status(path)) is None:
            return False
        if status != owned.status:
            if self._digest_on_disk(path) != owned.digest:
                return False
            if time.time_ns() - status[2] > _TICK_NS:
                self._owned[path], self._changed = structs.replace(owned, status=status), True
        return True

    def publish(
        self, path: str, key: str, render: Callable[[], bytes], owner: str, unplanned: bool
    ) -> Digest:
        """Makes the file current, and gives its digest. A file that has the right bytes is left alone."""
        if self.is_current(path, key) and self._owned[path].owner == owner:
            return self._owned[path].digest
        data = render()
        owned = OwnedFile(path, owner, key, digest(data), unplanned=unplanned)
        differs = self._digest_on_disk(path) != owned.digest
        self._note(owned)
        self._changed = True
        if not self._dry:
            try:
                self._log(owned)
                if differs:
                    self._write(self._folder + path, data)
            except OSError as error:
                # A full disk would fail every later step in the same way.
                kind = ShaderAssetsError if error.errno in (errno.ENOSPC, errno.EDQUOT) else ShaderError
                raise kind(f"cannot write {self._folder}{path}: {error.strerror}") from error
        self._earlier.pop(path, None)
        if differs:
            self.written.append(path)
        return owned.digest

    def _log(self, owned: OwnedFile) -> None:
        """Claims a file before it appears, so that a killed build leaves none unowned."""
        if self._journal is None:
            self._journal = os.open(self._books / ".ledger", os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666)
        os.write(self._journal, b"\n" + msgspec.json.encode(owned) + b"\n")

    def _write(self, destination: str, data: bytes) -> None:
        replace_files({destination: data}, drafts_in=self._folder + BOOKKEEPING)

    def remove(self, is_stale: Callable[[OwnedFile], bool]) -> None:
        """Removes the chosen files, unless someone else has since put other bytes there."""
        for path in [path for path, owned in self._owned.items() if is_stale(owned)]:
            ours = [self._owned.pop(path).digest, *self._earlier.pop(path, ())]
            self._changed = True
            inside = not os.path.isabs(path) and ".." not in Path(path).parts
            if inside and self._digest_on_disk(path) in ours:
                self.removed.append(path)
                if not self._dry:
                    # This stops at a folder that is not empty, at the latest the one with the ledger.
                    with contextlib.suppress(OSError):
                        os.remove(self._folder + path)
                        os.removedirs(os.path.dirname(self._folder + path))

    def _close(self) -> None:
        if self._journal is not None:
            os.close(self._journal)
        if self._changed:
            doubtful = [
                structs.replace(self._owned[path], digest=earlier)
                for path, digests in self._earlier.items()
                if (earlier := self._digest_on_disk(path)) and earlier in digests
            ]
            lines = msgspec.json.Encoder().encode_lines([*doubtful, *self._owned.values()])
            with contextlib.suppress(OSError):  # The journal says the same at more length.
                self._write(str(self._books / ".ledger"), lines)
