"""The registry: this user's list of the output folders whose builds also write files elsewhere.

A ledger knows only its own folder's builds, and is deleted with that folder. The copies of `copy_to` stand
outside it. So each such folder has an entry in the user's cache folder, which tells other builds whose a
copy is, and tells a build that has lost its ledger which copies it once wrote.
"""

import contextlib
import os
import time
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import Struct

from shader_assets.base import folders
from shader_assets.engine.files import Digest, digest, replace_files
from shader_assets.engine.ledger import LEDGER, Ledger, OwnedFile
from shader_assets.tracking.recorder import Recorder

_KEPT_SECONDS = 30 * 24 * 60 * 60
"""How long an entry outlasts its last build, once its output folder has been deleted."""


class Publisher(Struct, frozen=True):
    """A build that writes copies. Two with the same project and macros write the same bytes."""

    out: bytes
    project: bytes
    """The real paths of its output folder and its project."""
    defines: str
    """The macros that it was given beyond the settings, as the options of a command line."""

    def __str__(self) -> str:
        """Returns the build as messages name it."""
        given = f" with {self.defines}" if self.defines else ""
        return f"the build of {os.fsdecode(self.project)} into {os.fsdecode(self.out)}{given}"


class _Entry(Struct, frozen=True):
    """What the registry has for one output folder: its last build, and the copies that it wrote."""

    publisher: Publisher
    copies: list[OwnedFile]


def _read(file: Path) -> _Entry | None:
    """Returns the entry in a file, or None if that is missing or damaged."""
    try:
        return msgspec.msgpack.decode(file.read_bytes(), type=_Entry)
    except (OSError, msgspec.DecodeError, UnicodeDecodeError):
        return None


class Registry:
    """The registry as the build `own` uses it."""

    def __init__(self, own: Publisher) -> None:
        self._own, self._file = own, Path(folders.home(), "copies", digest(own.out)[:32])
        self._claims: dict[Digest, list[tuple[Publisher, OwnedFile]]] | None = None

    def refresh(self) -> None:
        """Forgets what has been read of other builds, which may have run since."""
        self._claims = None

    def save(self, copies: list[OwnedFile]) -> None:
        """Stores the ledger's entries for the copies that this folder's builds wrote, if it can."""
        with contextlib.suppress(OSError):
            if not self._file.exists():
                self._prune()
            self._file.parent.mkdir(exist_ok=True)  # Not the folder above: someone who has none wants none.
            replace_files({str(self._file): msgspec.msgpack.encode(_Entry(self._own, copies))})

    def written_earlier(self) -> list[OwnedFile]:
        """Returns what was last saved for this output folder, unless that was another project's."""
        entry = _read(self._file)
        return entry.copies if entry and entry.publisher.project == self._own.project else []

    def rival(self, full: str, found: Digest, *, only_writers: bool) -> Publisher | None:
        """Returns another build whose ledger has the file at `full` as it is now, with the SHA-256 `found`.

        Only a build of another project, or with other macros, counts. With `only_writers`, one that merely
        found the right bytes there does not.
        """
        if self._claims is None:
            self._claims = {}
            for _, other in self._others():
                is_alike = (other.project, other.defines) == (self._own.project, self._own.defines)
                if is_alike or not os.path.isdir(other.project):
                    continue
                ledger = Ledger(os.path.join(os.fsdecode(other.out), LEDGER), Recorder())
                for path, owned in ledger.files.items():
                    for version in ledger.digests(path):
                        self._claims.setdefault(version, []).append((other, owned))
        for other, owned in self._claims.get(found, ()):
            theirs = os.path.realpath(os.path.join(os.fsdecode(other.out), owned.path))
            if theirs == os.path.realpath(full) and not (only_writers and owned.adopted):
                return other
        return None

    def _prune(self) -> None:
        """Deletes the entries of projects that are gone, and of output folders that have long been gone."""
        for file, other in self._others():
            with contextlib.suppress(OSError):
                is_old = not os.path.isdir(other.out) and time.time() - file.stat().st_mtime > _KEPT_SECONDS
                if is_old or not os.path.isdir(other.project):
                    file.unlink()

    def _others(self) -> Iterator[tuple[Path, Publisher]]:
        """Yields the file and the build of every other output folder's entry."""
        for file in sorted(self._file.parent.glob("[!.]*")):
            if file != self._file and (entry := _read(file)):
                yield file, entry.publisher
