"""Keeps the layouts that an output folder has had, so that `--watch --host` can find an older program's.

Every build logs the manifests, pipelines and slot maps whose content has changed by more than the module's
hash. The log is one SQLite file beside the ledger. If it is lost, older layouts are unknown, and no more.
"""

import contextlib
import os
import re
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from weakref import WeakKeyDictionary

from msgspec import Struct

from shader_assets.engine.files import Digest, digest
from shader_assets.engine.ledger import Ledger
from shader_assets.engine.outputs import BOOKKEEPING
from shader_assets.tracking.recorder import Status, status_of

_LOG = f"{BOOKKEEPING}/.layouts"
_KEPT = 64
"""How many versions of each file are kept."""
_MODULE_HASH = re.compile(rb'("(?:spirv|dxil)_sha256": ")[0-9a-f]+')
_TABLES = """
    PRAGMA synchronous = OFF;
    CREATE TABLE IF NOT EXISTS latest (path TEXT PRIMARY KEY, file TEXT, layout TEXT) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS versions (path TEXT, build INTEGER, time INTEGER, data BLOB);
    CREATE INDEX IF NOT EXISTS by_path ON versions (path);
"""
_logged: WeakKeyDictionary[Ledger, tuple[Status | None, dict[str, Digest]]] = WeakKeyDictionary()
"""For a ledger that is kept between builds: its log's status after the last, and the hashes in the log."""


class Version(Struct, frozen=True):
    """What one file of an output folder held from some time on."""

    path: str
    build: int
    """A number that rises with each build that has changed a layout."""
    time: int
    """In nanoseconds, by the clock of the folder's file system."""
    data: bytes | None
    """Empty if the file was removed. None if it is not known, since that was before the log's start."""


def json_files(ledger: Ledger) -> dict[str, Digest]:
    """Returns the hash of each JSON file that builds have published in an output folder, by path."""
    return {path: owned.digest for path, owned in ledger.files.items() if path.endswith(".json")}


@contextlib.contextmanager
def _opened(out: Path) -> Iterator[sqlite3.Connection]:
    """Opens the log of an output folder for one transaction."""
    with contextlib.closing(sqlite3.connect(out / _LOG)) as log, log:
        log.executescript(_TABLES)
        yield log


def update(out: Path, ledger: Ledger) -> None:
    """Brings the log up to the files in the ledger, while the folder is locked. A damaged log starts anew."""
    published, path = json_files(ledger), str(out / _LOG)
    status, logged = _logged.pop(ledger, (None, None))
    if not status or status != status_of(path):
        logged = None
    for _ in range(2):
        try:
            if logged != published:
                with _opened(out) as log:
                    if logged is None:
                        logged = dict(log.execute("SELECT path, file FROM latest"))
                    _log_changes(log, out, logged, published)
            _logged[ledger] = status_of(path), logged
            return
        except (sqlite3.Error, OSError):
            logged = None
            # A log with a gap would give a program the wrong layouts.
            with contextlib.suppress(OSError):
                os.remove(path)


def _log_changes(
    log: sqlite3.Connection, out: Path, seen: dict[str, Digest], published: dict[str, Digest]
) -> None:
    """Adds a version for each file that is gone, new, or has another layout than its latest in the log.

    `seen` has the hash of each file as the log has it, and is kept so.
    """
    last = log.execute("SELECT build FROM versions ORDER BY rowid DESC LIMIT 1").fetchone()
    build = last[0] + 1 if last else 0

    def add(path: str, time: int, data: bytes) -> None:
        """Adds one version of a file, and forgets those that are too many."""
        if not last:
            log.execute("INSERT INTO versions VALUES (?, 0, 0, NULL)", [path])
        log.execute("INSERT INTO versions VALUES (?, ?, ?, ?)", [path, build, time, data])
        query = "SELECT rowid FROM versions WHERE path = ? ORDER BY rowid DESC LIMIT 1 OFFSET ?"
        if last and (oldest := log.execute(query, [path, _KEPT]).fetchone()):
            log.execute("DELETE FROM versions WHERE path = ? AND rowid < ?", [path, *oldest])
            log.execute("UPDATE versions SET time = 0, data = NULL WHERE rowid = ?", oldest)

    for path in seen.keys() - published.keys():
        os.utime(out / _LOG)
        add(path, os.stat(out / _LOG).st_mtime_ns, b"")
        log.execute("DELETE FROM latest WHERE path = ?", [path])
        del seen[path]
    latest = []
    for path in [path for path, file in published.items() if seen.get(path) != file]:
        with contextlib.suppress(OSError), open(f"{out}/{path}", "rb", buffering=0) as opened:
            data, status = opened.read(), os.fstat(opened.fileno())
            layout = digest(kept := _MODULE_HASH.sub(rb"\1", data, count=1))
            query = "SELECT 1 FROM latest WHERE path = ? AND layout = ?"
            if not (path in seen and log.execute(query, [path, layout]).fetchone()):
                # A file that is restored from a copy has an old time of modification.
                add(path, max(status.st_mtime_ns, status.st_ctime_ns), kept)
            seen[path] = digest(data)
            latest.append((path, seen[path], layout))
    log.executemany("REPLACE INTO latest VALUES (?, ?, ?)", latest)


def versions(out: Path) -> list[Version]:
    """Returns all that an output folder's log has, oldest first. That is nothing if it cannot be read."""
    with contextlib.suppress(sqlite3.Error), _opened(out) as log:
        return [Version(*row) for row in log.execute("SELECT * FROM versions ORDER BY rowid")]
    return []


def paths(out: Path) -> list[str]:
    """Returns the files that the last build has left in an output folder, as far as the log has them."""
    with contextlib.suppress(sqlite3.Error), _opened(out) as log:
        return [path for (path,) in log.execute("SELECT path FROM latest")]
    return []
