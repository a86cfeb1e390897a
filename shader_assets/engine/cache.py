"""The cache: checked entries in one SQLite file. Damage is a miss, and no fault here fails a build."""

import contextlib
import hashlib
import sqlite3
import time
from pathlib import Path

from shader_assets import folders, limits
from shader_assets.engine.files import Digest, digest
from shader_assets.errors import Diagnostic, ShaderAssetsError

_FILE = "cache.sqlite"
_MOST_PENDING = 2 * 2**20
_SETUP = """
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, used INTEGER NOT NULL, data BLOB NOT NULL);
"""


class LostBlobError(ShaderAssetsError):
    """Data that an earlier build stored has been evicted or damaged."""


def _files(folder: Path) -> list[Path]:
    return [*folder.glob(f"{_FILE}*"), *folder.glob(f"{folders.RECEIPTS}*")]


def size(folder: Path) -> int:
    return sum(path.stat().st_size for path in _files(folder))


def clear(folder: Path) -> None:
    """Removes the cache's own files, and no others."""
    for path in _files(folder):
        path.unlink(missing_ok=True)


class Cache:
    def __init__(self, folder: Path, limit: int = limits.CACHE_BYTES, *, read_only: bool = False) -> None:
        self.warnings: list[Diagnostic] = []
        self._folder, self._limit, self._read_only = folder, limit, read_only
        self._pending: dict[str, bytes] = {}
        self._pending_size = 0
        self._used: set[str] = set()
        self._now = int(time.time())
        self._db: sqlite3.Connection | None = None
        self._open()

    def _open(self, tries: int = 50) -> None:
        if self._read_only and not (self._folder / _FILE).exists():
            return
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(self._folder / _FILE, timeout=60, check_same_thread=False)
            self._db.execute("PRAGMA synchronous = OFF")
            if not (self._read_only or self._db.execute("SELECT 1 FROM sqlite_master").fetchall()):
                self._db.executescript(_SETUP)
        except (OSError, sqlite3.Error) as error:
            # SQLite does not wait when two processes switch a new file to WAL at once.
            if tries and getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_BUSY:
                time.sleep(0.02)
                self._open(tries - 1)
            else:
                self._recover(error, reopen=tries > 0)

    def _recover(self, error: Exception, reopen: bool = True) -> None:
        """Starts a damaged file afresh. After any other fault, new entries stay in memory."""
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        damaged = code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
        if damaged and self._db:
            self._db.close()
            self._db = None
        if damaged and reopen and not self._read_only:
            with contextlib.suppress(OSError):
                clear(self._folder)
            self._open(tries=0)
        elif not self._read_only:
            self._read_only = True
            self.warnings.append(
                Diagnostic(f"cannot write the cache in {self._folder}: {error}", level="warning")
            )

    def _fetch(self, key: str) -> bytes | None:
        if self._db is None:
            return None
        try:
            row = self._db.execute("SELECT used, data FROM entries WHERE key = ?", [key]).fetchone()
        except sqlite3.Error as error:
            self._recover(error)
            return None
        if row is None or not isinstance(row[1], bytes):
            return None
        if row[0] != self._now:
            self._used.add(key)
        return row[1]

    def _add(self, key: str, data: bytes) -> None:
        if self._pending_size > _MOST_PENDING:
            self.flush()
        self._pending[key] = data
        self._pending_size += len(data)

    def get(self, key: str) -> bytes | None:
        entry = self._pending.get(key) or self._fetch(key)
        return entry[32:] if entry and entry[:32] == _check(key, entry[32:]) else None

    def put(self, key: str, data: bytes) -> None:
        self._add(key, _check(key, data) + data)

    def load(self, blob: Digest) -> bytes:
        if (data := self._pending.get(blob)) is not None:
            return data
        if (data := self._fetch(blob)) is None or digest(data) != blob:
            raise LostBlobError(f"the cache in {self._folder} lost data during the build; build again")
        return data

    def store(self, data: bytes, blob: Digest | None = None) -> Digest:
        self._add(blob := blob or digest(data), data)
        return blob

    def flush(self) -> None:
        if self._db is None or self._read_only or not self._pending:
            return
        try:
            with self._db:
                rows = ((key, self._now, data) for key, data in self._pending.items())
                self._db.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)", rows)
                uses = ((self._now, key) for key in self._used)
                self._db.executemany("UPDATE entries SET used = ? WHERE key = ?", uses)
        except sqlite3.Error as error:
            self._recover(error)
        else:
            self._pending, self._pending_size, self._used = {}, 0, set()

    def _evict(self, db: sqlite3.Connection) -> None:
        """Drops the least recently used entries, to well under the limit so that this is rare."""
        while (taken := _bytes_taken(db)) > self._limit:
            excess, victims = taken - self._limit * 0.8, []
            for row, length in db.execute("SELECT rowid, length(data) FROM entries ORDER BY used, rowid"):
                if excess <= 0:
                    break
                victims.append((row,))
                excess -= length + 150
            if not victims:
                return
            with db:
                db.executemany("DELETE FROM entries WHERE rowid = ?", victims)
            db.executescript("PRAGMA incremental_vacuum")

    def close(self) -> None:
        self.flush()
        if self._db and self._db.total_changes:
            with contextlib.suppress(sqlite3.Error):
                self._evict(self._db)
        if self._db:
            self._db.close()
            self._db = None


def _check(key: str, data: bytes) -> bytes:
    return hashlib.sha256(key.encode() + data).digest()


def _bytes_taken(db: sqlite3.Connection) -> int:
    return int(
        db.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size").fetchone()[0]
    )
