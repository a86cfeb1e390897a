"""The cache: entries with checksums, in one SQLite file.

A damaged entry counts as missing, and a file that cannot be written is only a warning.
"""

import contextlib
import hashlib
import os
import sqlite3
import stat
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from shader_assets import limits
from shader_assets.base.memo import Memo
from shader_assets.engine.files import Digest, digest
from shader_assets.errors import Diagnostic, ShaderAssetsError
from shader_assets.tracking.recorder import Status, status_of

T = TypeVar("T")
_FILE = "cache.sqlite"
_FILES = [_FILE + suffix for suffix in ("", "-wal", "-shm", "-journal")]
_MOST_PENDING = 2 * 2**20
_MOST_KEPT = 32 * 2**20
_TABLE = "entries (key TEXT PRIMARY KEY, used INTEGER NOT NULL, data BLOB NOT NULL)"
# A page holds several modules, and each page costs system calls to write.
_SETUP = f"""
    PRAGMA page_size = 16384; PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL;
    CREATE TABLE IF NOT EXISTS {_TABLE}"""
# SQLite's message may quote damaged bytes that Python cannot decode, and a damaged length may be huge.
_FAULTS = (OSError, sqlite3.Error, UnicodeDecodeError, MemoryError)
_NOT_DAMAGE = {
    *(sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PROTOCOL),
    *(sqlite3.SQLITE_PERM, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN),
    *(sqlite3.SQLITE_IOERR, sqlite3.SQLITE_FULL, sqlite3.SQLITE_NOLFS, sqlite3.SQLITE_TOOBIG),
}


class LostBlobError(ShaderAssetsError):
    """Data that an earlier build stored has been evicted or damaged."""


def _files(folder: Path) -> list[Path]:
    """Returns the paths of the cache's own files in a folder."""
    return [folder / name for name in _FILES if os.path.lexists(folder / name)]


def status(folder: Path) -> Status | None:
    """Returns the size, times and inode of the cache's file in a folder, or None if there is no cache."""
    return status_of(os.path.join(folder, _FILE))


def size(folder: Path) -> int:
    """Returns how many bytes the cache in this folder takes."""
    total = 0
    for path in _files(folder):
        with contextlib.suppress(OSError):  # A build has just removed it, or it is a broken link.
            total += path.stat().st_size if path.is_file() else 0
    return total


def clear(folder: Path) -> None:
    """Deletes the cache's own files from a folder. Raises ShaderAssetsError if any cannot be deleted.

    No other file goes, not even one in a subfolder that is named like a file of the cache.
    """
    problems = []
    for path in _files(folder):
        try:
            if path.is_dir() and not path.is_symlink():
                path.rmdir()
            else:
                path.unlink(missing_ok=True)
        except OSError as error:
            problems.append(Diagnostic(f"cannot remove {path}: {error.strerror}"))
    if problems:
        raise ShaderAssetsError(problems)


class Cache:
    """An open cache, which holds entries by key (`get`, `put`) and blobs by their digest (`load`, `store`).

    New entries stay in memory until they are flushed, and with `read_only` for good. `limit` is its size in
    bytes. It waits `limits.CACHE_LOCK_SECONDS` for another process's lock, after which it writes no more.
    """

    def __init__(self, folder: Path, limit: int = limits.CACHE_BYTES, *, read_only: bool = False) -> None:
        self.warnings: list[Diagnostic] = []
        self._folder, self._limit, self._read_only = folder, limit, read_only
        self._pending: dict[str, bytes] = {}
        self._pending_size = 0
        self._stored = Memo[bytes](_MOST_KEPT)
        """The blobs that were stored last. Later steps load them, and many jobs store equal ones."""
        self._used: set[str] = set()
        self._now = int(time.time())
        self._db: sqlite3.Connection | None = None
        self._usable = not read_only or status(folder) is not None
        self._renewed = False
        self._attempt(lambda _: None)

    def _open(self) -> sqlite3.Connection:
        """Connects to the SQLite file, and makes its table if it is new.

        Raises if it is not a cache's file.
        """
        self._folder.mkdir(parents=True, exist_ok=True)
        for path in (self._folder / name for name in _FILES):
            with contextlib.suppress(FileNotFoundError):
                if not stat.S_ISREG(path.stat().st_mode):  # SQLite would wait for ever on a FIFO.
                    raise sqlite3.DatabaseError(f"{path.name} is not a file")
        # Ctrl-C cannot end SQLite's own waiting, so `_attempt` does most of it.
        db = sqlite3.connect(self._folder / _FILE, timeout=0.1, check_same_thread=False)
        try:
            db.execute("PRAGMA synchronous = OFF")
            schema = db.execute("SELECT sql FROM sqlite_master WHERE sql NOT NULL").fetchall()
            if not schema and not self._read_only:
                db.executescript(_SETUP)
            elif schema != [(f"CREATE TABLE {_TABLE}",)]:
                raise sqlite3.DatabaseError(f"{_FILE} has other tables")
        except BaseException:
            db.close()
            raise
        return db

    def _attempt(self, action: Callable[[sqlite3.Connection], T], *, writes: bool = False) -> T | None:
        """Calls `action` with the open database, and returns its result, or None if the database fails.

        A lock is waited for, and a damaged file is started afresh, once. After any other failure, new entries
        stay in memory. An action that `writes` is skipped in a read-only cache.
        """
        deadline = time.monotonic() + limits.CACHE_LOCK_SECONDS
        while self._usable and not (writes and self._read_only):
            try:
                self._db = self._db or self._open()
                return action(self._db)
            except _FAULTS as error:
                if _sqlite_code(error) & 0xFF == sqlite3.SQLITE_BUSY and time.monotonic() < deadline:
                    time.sleep(0.02)
                elif self._is_damage(error) and not self._read_only and not self._renewed:
                    self._start_afresh()
                else:
                    self._usable = writes
                    self._stop_writing(str(error) or "out of memory")
        return None

    def _is_damage(self, error: Exception) -> bool:
        """Returns whether an error means a corrupt file, and not a lock, a full disk or a lack of rights."""
        if _sqlite_code(error) == sqlite3.SQLITE_READONLY:  # A byte of the header can say so too.
            return all(os.access(path, os.W_OK) for path in (self._folder, *_files(self._folder)))
        return not isinstance(error, OSError) and _sqlite_code(error) & 0xFF not in _NOT_DAMAGE

    def _start_afresh(self) -> None:
        """Deletes the damaged cache's files, so that the next use makes new ones."""
        self._disconnect()
        self._renewed, self._stored = True, Memo(_MOST_KEPT)
        with contextlib.suppress(ShaderAssetsError):  # What is still in the way fails the next attempt.
            clear(self._folder)

    def _stop_writing(self, why: str) -> None:
        """Makes the cache read-only for the rest of this build, with one warning that says why."""
        if not self._read_only:
            self._read_only = True
            self.warnings.append(
                Diagnostic(f"cannot write the cache in {self._folder}: {why}", level="warning")
            )

    def _disconnect(self) -> None:
        """Closes the database, if it is open."""
        if self._db:
            self._db.close()
            self._db = None

    def _fetch(self, key: str) -> bytes | None:
        """Returns the bytes that the database has under `key`, without checking their hash, or None.

        It notes the entry as recently used.
        """
        query = "SELECT used, data FROM entries WHERE key = ?"
        row = self._attempt(lambda db: db.execute(query, [key]).fetchone())
        if row is None or not isinstance(row[1], bytes):
            return None
        if row[0] != self._now:
            self._used.add(key)
        return row[1]

    def _add(self, key: str, data: bytes) -> None:
        """Queues an entry for writing, after flushing the queue if that has grown large."""
        if self._pending_size > _MOST_PENDING:
            self.flush()
        self._pending[key] = data
        self._pending_size += len(data)

    def get(self, key: str) -> bytes | None:
        """Returns what `put` stored under a key, or None if it is missing or damaged."""
        entry = self._pending.get(key) or self._fetch(key)
        return entry[32:] if entry and entry[:32] == _checksum(key, entry[32:]) else None

    def put(self, key: str, data: bytes) -> None:
        """Stores bytes under a key, with a checksum, in place of any earlier ones."""
        self._add(key, _checksum(key, data) + data)

    def load(self, blob: Digest) -> bytes:
        """Returns the blob with this SHA-256. Raises LostBlobError if it is missing or damaged."""
        if (data := self._pending.get(blob)) is not None or (data := self._stored.get(blob)) is not None:
            return data
        if (data := self._fetch(blob)) is None or digest(data) != blob:
            raise LostBlobError(f"the cache in {self._folder} lost data during the build; build again")
        return data

    def store(self, data: bytes, blob: Digest | None = None) -> Digest:
        """Stores bytes under their SHA-256, and returns that digest. Pass it as `blob` if it is known."""
        if self._stored.get(blob := blob or digest(data)) is None:
            self._stored.put(blob, data)
            self._add(blob, data)
        return blob

    def flush(self) -> None:
        """Writes the queued entries to the file. A failure only adds to `warnings`."""
        if self._pending:
            self._attempt(self._write, writes=True)

    def _write(self, db: sqlite3.Connection) -> None:
        """Inserts the queued entries and updates the times of last use, in one transaction."""
        with db:
            rows = ((key, self._now, data) for key, data in self._pending.items())
            db.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)", rows)
            uses = ((self._now, key) for key in self._used)
            db.executemany("UPDATE entries SET used = ? WHERE key = ?", uses)
        self._pending, self._pending_size, self._used = {}, 0, set()

    def _evict(self, db: sqlite3.Connection) -> None:
        """Deletes the least recently used entries if the cache is over its size limit.

        It goes well under the limit, so that this is rare.
        """
        query = "SELECT rowid, ifnull(length(data), 0) FROM entries ORDER BY used, rowid"
        while (taken := _bytes_taken(db)) > self._limit:
            excess, victims = taken - self._limit * 0.8, []
            with contextlib.closing(db.execute(query)) as rows:
                for row, length in rows:
                    if excess <= 0:
                        break
                    victims.append((row,))
                    excess -= length + 150
            with db:
                removed = db.executemany("DELETE FROM entries WHERE rowid = ?", victims).rowcount
            db.executescript("PRAGMA incremental_vacuum")
            if removed <= 0:
                return

    def close(self) -> None:
        """Writes the queued entries, trims the cache to its size limit, and closes the file."""
        self.flush()
        if self._db and self._db.total_changes:
            self._attempt(self._evict, writes=True)
        self._usable = False
        self._disconnect()


def _sqlite_code(error: Exception) -> int:
    """Returns an exception's SQLite error code, or 0 if it has none."""
    return getattr(error, "sqlite_errorcode", 0)


def _checksum(key: str, data: bytes) -> bytes:
    """Returns the 32 bytes that are stored before an entry's data: a SHA-256 of its key and the data."""
    return hashlib.sha256(key.encode() + data).digest()


def _bytes_taken(db: sqlite3.Connection) -> int:
    """Returns the size of the database in bytes."""
    return int(
        db.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size").fetchone()[0]
    )
