"""The registry: this user's list of the output folders whose builds also write files elsewhere.

A ledger knows only its own folder's builds, and is deleted with that folder. The files of `copy_to` and
`header_to`, both called copies here, stand outside it. So each such folder has an entry in the user's cache
folder, which tells other builds whose a copy is, and a build that has lost its ledger which it once wrote.
"""

import contextlib
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from shader_assets.base import folders
from shader_assets.engine.files import Digest, digest, replace_files
from shader_assets.engine.ledger import LEDGER, Ledger, OwnedFile
from shader_assets.engine.step import Step
from shader_assets.tracking.recorder import Recorder

_KEPT_SECONDS = 30 * 24 * 60 * 60
"""How long an entry outlasts its last build, once its output folder has been deleted."""


class Publisher(Struct, frozen=True):
    """A build that writes copies. Two with the same project, profile and macros write the same bytes."""

    out: bytes
    project: bytes
    """The real paths of its output folder and its project."""
    defines: str
    """The macros that it was given beyond the settings, as the options of a command line."""
    profile: str = ""

    @property
    def options(self) -> str:
        """Its profile and macros, as the options of a command line."""
        return " ".join(filter(None, [self.profile and f"--profile {self.profile}", self.defines]))

    def is_other_profile(self, other: "Publisher") -> bool:
        """Returns whether `other` builds the same project with another profile."""
        return other.project == self.project and other.profile != self.profile

    def __str__(self) -> str:
        """Returns the build as messages name it."""
        given = f" with {self.options}" if self.options else ""
        return f"the build of {os.fsdecode(self.project)} into {os.fsdecode(self.out)}{given}"


def _place(publisher: Publisher, path: str) -> str:
    """Returns the absolute path of one of a build's files, given its path from the output folder."""
    return os.path.normpath(os.path.join(os.fsdecode(publisher.out), path))


def _ledger(publisher: Publisher) -> Ledger:
    """Returns the ledger of a build's output folder."""
    return Ledger(_place(publisher, LEDGER), Recorder())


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
        self._switches_profile, self._is_announced = True, False

    def refresh(self, switches_profile: bool) -> None:
        """Forgets what has been read of other builds, which may have run since.

        `switches_profile` says whether the next build may replace the copies of the project's other profiles.
        """
        self._claims, self._switches_profile, self._is_announced = None, switches_profile, False

    def save(self, copies: list[OwnedFile]) -> None:
        """Stores the ledger's entries for the copies that this folder's builds wrote, if it can."""
        with contextlib.suppress(OSError):
            if not self._file.exists():
                self._prune()
            self._file.parent.mkdir(exist_ok=True)  # Not the folder above: someone who has none wants none.
            replace_files({str(self._file): msgspec.msgpack.encode(_Entry(self._own, copies))})

    def announce(self) -> None:
        """Makes sure that this build is listed, so that a watch knows its copies from the first one on."""
        if not (self._is_announced or ((entry := _read(self._file)) and entry.publisher == self._own)):
            self.save(self.written_earlier())
        self._is_announced = True

    def written_earlier(self) -> list[OwnedFile]:
        """Returns what was last saved for this output folder, unless that was another project's."""
        entry = _read(self._file)
        return entry.copies if entry and entry.publisher.project == self._own.project else []

    def objection(self, full: str, found: Digest, setting: str, *, is_unchanged: bool) -> str | None:
        """Returns why the file at `full`, with the SHA-256 `found`, is another build's to keep, or None.

        That build's ledger has the file, and it has another project, profile or macros. `is_unchanged` says
        that this build has wanted those bytes too. Then only their writer counts, and no other profile.
        `setting` is the one that gave the path, for the advice.
        """
        if self._claims is None:
            self._claims = {}
            for other in (entry.publisher for _, entry in self._others()):
                is_alike = (other.project, other.options) == (self._own.project, self._own.options)
                gives_way = self._switches_profile and self._own.is_other_profile(other)
                if is_alike or gives_way or not os.path.isdir(other.project):
                    continue
                ledger = _ledger(other)
                for path, owned in ledger.files.items():
                    for version in ledger.digests(path):
                        self._claims.setdefault(version, []).append((other, owned))
        for other, owned in self._claims.get(found, ()):
            is_profile = self._own.is_other_profile(other)
            if os.path.realpath(_place(other, owned.path)) != os.path.realpath(full):
                continue
            if is_unchanged and (owned.adopted or is_profile):
                continue
            advice = f"give this build --no-copies or another `{setting}`, or delete the file to take it over"
            if is_profile:
                command = f"shader-assets build {self._own.options}".strip()
                advice = f"switch back with `{command}`, or give each profile its own `{setting}`"
            return f"belongs to {other}; {advice}"
        return None

    def left_by_other_profiles(
        self, copies: Sequence[Step], earlier: Iterable[OwnedFile]
    ) -> Iterator[tuple[str, OwnedFile]]:
        """Yields the copies that another profile has written among this build's, and that this one lacks.

        Each is its absolute path and its ledger entry. `copies` are this build's steps, all of one kind.
        `earlier` are the entries of this build's ledger, which still has those of deleted shaders.
        """
        entries = [entry for _, entry in self._others() if self._own.is_other_profile(entry.publisher)]
        if not entries:
            return
        places = {step.id: {_place(self._own, path) for path in step.files} for step in copies}
        own, ending = set().union(*places.values()), copies[0].kind.asset_name.format("")
        gone = (file for file in earlier if file.owner.endswith(ending) and file.owner not in places)
        ever_own = own | {_place(self._own, file.path) for file in gone}

        def is_left(full: str, owner: str) -> bool:
            """Returns whether a copy is of a shader that this build lacks, or beside that shader's own."""
            if full in own or not owner.endswith(ending) or not os.path.exists(full):
                return False
            return owner not in places or os.path.dirname(full) in map(os.path.dirname, places[owner])

        for other, written in ((entry.publisher, entry.copies) for entry in entries):
            theirs = ((_place(other, owned.path), owned) for owned in written)
            left = [(full, owned) for full, owned in theirs if is_left(full, owned.owner)]
            if left and any(_place(other, path) in ever_own for path in _ledger(other).files):
                yield from left

    def _prune(self) -> None:
        """Deletes the entries of projects that are gone, and of output folders that have long been gone."""
        for file, entry in self._others():
            other = entry.publisher
            with contextlib.suppress(OSError):
                is_old = not os.path.isdir(other.out) and time.time() - file.stat().st_mtime > _KEPT_SECONDS
                if is_old or not os.path.isdir(other.project):
                    file.unlink()

    def _others(self) -> Iterator[tuple[Path, _Entry]]:
        """Yields every other output folder's entry, after the file that holds it."""
        for file in sorted(self._file.parent.glob("[!.]*")):
            if file != self._file and (entry := _read(file)):
                yield file, entry
