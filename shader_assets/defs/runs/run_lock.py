"""A lock that the processes of all runs share, by which the sensor tells a silent run from a dead one.

It is a read lock on an empty SQLite file, and ends with the last process that holds it. `folder` is
`Graph.bookkeeping`, which the runs and the sensor both see.
"""

import contextlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path

_FILE = "running"


@contextlib.contextmanager
def held(folder: Path) -> Iterator[None]:
    """Holds the lock during a `with` block. If the folder cannot be written, the build will report that."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError, sqlite3.Error):
            folder.mkdir(parents=True, exist_ok=True)
            lock = stack.enter_context(contextlib.closing(sqlite3.connect(folder / _FILE)))
            lock.executescript("BEGIN; SELECT * FROM sqlite_master")
        yield


def is_held(folder: Path) -> bool:
    """Returns whether the process of any run holds the lock."""
    try:
        with contextlib.closing(sqlite3.connect(f"{(folder / _FILE).as_uri()}?mode=rw", 0, uri=True)) as lock:
            lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
    except sqlite3.Error as error:
        return error.sqlite_errorcode == sqlite3.SQLITE_BUSY
    return False
