"""The output folder: publishes files by renaming them into place, and removes only what it published."""

import contextlib
import errno
import os
import sqlite3
import stat
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from msgspec import structs

from shader_assets.base.paths import relative
from shader_assets.engine.files import Digest, digest, replace_files
from shader_assets.engine.kind import Kind
from shader_assets.engine.ledger import LEDGER, Ledger, Origin, OwnedFile
from shader_assets.engine.registry import Registry
from shader_assets.engine.step import Output, Step
from shader_assets.errors import Diagnostic, ShaderAssetsError, ShaderError
from shader_assets.tracking.recorder import OUTPUT, Recorder, observe_file, status_of

BOOKKEEPING = ".shader-assets"
"""The hidden folder, within an output folder, that holds the ledger and the lock."""
LOCK = f"{BOOKKEEPING}/.lock"


def _is_inside(path: str) -> bool:
    """Returns whether an output's path stays within the output folder."""
    return not (os.path.isabs(path) or (".." in path and ".." in path.replace(os.sep, "/").split("/")))


def _holds(path: str, data: bytes) -> bool:
    """Returns whether the regular file at a path has these bytes. Comparing is quicker than hashing."""
    with contextlib.suppress(OSError):
        return os.path.getsize(path) == len(data) and Path(path).read_bytes() == data
    return False


def _mode(path: str) -> int:
    """Returns the mode of what is at a path, without following a link, or 0 if nothing is to be found."""
    try:
        return os.lstat(path).st_mode
    except (OSError, ValueError):
        return 0


class Outputs:
    """One output folder, with its ledger of the files that builds have published there.

    With `dry`, nothing is touched, and `written` and `removed` tell what would have been. `sources` are the
    real paths of files that are never removed. `unlisted` are the targets that were asked for although the
    project does not list them. Their files outlive builds that do not ask for them. `steps` are all those of
    the plan, whichever of them run.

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
        steps: Sequence[Step],
        registry: Registry,
        dry: bool,
    ) -> None:
        self._sources, self._unlisted, self._steps, self._registry = sources, unlisted, steps, registry
        self.written: list[str] = []
        self.removed: list[str] = []
        self.unremoved: dict[str, Diagnostic] = {}
        """The error for each file that could not be removed. The next opening tries again."""
        self.notes: list[Diagnostic] = []
        """Messages that hold for this build alone, such as why a leftover file stays."""
        self.unwritten: dict[str, Callable[[], bytes]] = {}
        """With `dry`, for each file that would be written: a function that returns its new bytes."""
        self.is_obstructed = False
        """Whether a write has failed for a cause that may pass with no input changed, like a full disk."""
        self._folder, self._recorder, self._is_ours, self.dry = f"{folder}{os.sep}", recorder, is_ours, dry
        self._bookkeeping = folder / BOOKKEEPING
        self._ledger: Ledger | None = None
        self._copies_changed = False
        self._by_real_path: dict[str, list[str]] = {}

    @property
    def ledger(self) -> Ledger:
        """The list of published files. The folder must have been opened."""
        assert self._ledger, "the folder has not been opened"
        return self._ledger

    @contextlib.contextmanager
    def open(
        self,
        project: Origin,
        on_read: Callable[[], None],
        on_wait: Callable[[], None],
        switches_profile: bool,
    ) -> Iterator[None]:
        """Locks the folder against other builds and reads its ledger, for as long as the block runs.

        At the end the ledger is sealed for `project`. It stays in memory from one opening to the next, unless
        another process changes it. `on_read` runs whenever it has been read. `on_wait` runs repeatedly while
        another build holds the lock. With `switches_profile`, other profiles' copies may be replaced.
        """
        self.written, self.removed, self.notes, self._by_real_path = [], [], [], {}
        self.is_obstructed = self._copies_changed = False
        again, self.unremoved = self.unremoved, {}
        self._registry.refresh(switches_profile)
        with contextlib.nullcontext() if self.dry else contextlib.closing(self._lock(on_wait)):
            if self._ledger is None or self._ledger.has_changed():
                self._ledger = Ledger(self._folder + LEDGER, self._recorder)
                try:
                    on_read()
                except ShaderAssetsError:
                    self._ledger = None  # So that the next opening is refused too.
                    raise
            self.remove(path for path in again if path in self.ledger.files)
            try:
                yield
            finally:
                if not self.dry:
                    self._ledger.seal(project)
                    if self._copies_changed:
                        files = self._ledger.files.values()
                        self._registry.save(
                            [f for f in files if not (f.adopted or f.archived or _is_inside(f.path))]
                        )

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

    def recover_copies(self) -> None:
        """Enters the unchanged files that builds wrote outside the folder, if the ledger has lost them."""
        for owned in self._registry.written_earlier():
            known = self.ledger.files.get(owned.path)
            if (not known or self.ledger.is_damaged) and self._digest_on_disk(owned.path) == owned.digest:
                self.ledger.add(structs.replace(owned, status=None))

    def remove_other_profiles(self, kind: Kind) -> None:
        """Removes the unchanged copies of a kind that only another profile makes, from among this build's."""
        if copies := [step for step in self._steps if step.kind is kind]:
            for full, owned in self._registry.left_by_other_profiles(copies, self.ledger.files.values()):
                path = relative(full, self._recorder.real_path(self._folder[:-1]))
                if path not in self._makers and self._digest_on_disk(path) == owned.digest:
                    self.ledger.add(structs.replace(owned, path=path, status=None))
                    self.remove([path])

    def mark_listed(self, is_listed: Callable[[str], bool]) -> None:
        """Clears the ledger's `unlisted` flag on files whose target the project has since come to list.

        `is_listed` takes the id of a file's step. Such files are then removed like any others when it goes.
        """
        for owned in [file for file in self.ledger.files.values() if file.unlisted]:
            if is_listed(owned.owner):
                self.ledger.add(structs.replace(owned, unlisted=False))

    def is_current(self, path: str, key: str) -> bool:
        """Returns whether the file at `path` was published with this `Output.key`, and is unchanged."""
        if (owned := self.ledger.files.get(path)) is None or owned.key != key:
            return False
        full = self.full_path(path)
        if owned.status and owned.status == status_of(full):
            self._recorder.output(full, (owned.status, owned.digest))
            return True
        status, found = self._recorder.observations.get((OUTPUT, full), (None, None))
        if not status or status != status_of(full):  # Or else a check for changes has just hashed it.
            status, found = self._recorder.output(full, observe_file(full))
        if status and found == owned.digest:
            self.ledger.add(structs.replace(owned, status=status))
        return found == owned.digest

    def publish(self, outputs: Sequence[Output], step: Step) -> list[Digest]:
        """Writes a step's files, and returns the SHA-256 of each. A file with the right bytes is left alone.

        Raises ShaderError, before it writes any, if a user's file is in the way.
        """
        places = [(output, full := self.full_path(output.path), _mode(full)) for output in outputs]
        for output, full, mode in places:
            # Among the user's files, one that the ledger lists may have been replaced on purpose.
            is_known = output.path in self.ledger.files and not step.kind.among_user_files
            is_suspect = stat.S_ISLNK(mode) if is_known else mode
            if is_suspect and (text := self._obstacle(output, step.kind)):
                self.is_obstructed = True
                if self.dry:
                    self.written.append(output.path)
                raise ShaderError(f"{full} is in the way of an output, and {text}")
        if step.kind.among_user_files and not self.dry:
            self._registry.announce()
        self._copies_changed |= step.kind.among_user_files
        return [self._publish(step, *place) for place in places]

    def _obstacle(self, output: Output, kind: Kind) -> str | None:
        """Returns why the file or link at an output's path may not be written, or None if it may.

        It may if it has the right bytes already, or if the ledger or its content shows it to be an output of
        this kind. A copy must also not be that of another build, which would only put its own bytes back.
        """
        path, full, data = output.path, self.full_path(output.path), output.render()
        found = str(self._recorder.output(full, observe_file(full))[1] or "")
        if found == digest(data):
            return None
        is_unchanged = found in self.ledger.digests(path)
        if os.path.islink(full):
            real = os.path.realpath(full)
            others = [other for other in self._outputs_at(real) if other != path]
            if any(self.unwritten[other]() == data for other in others if other in self.unwritten):
                return None
            if others or real in self._sources:
                what = "another output" if others else "a source"
                return f"is a link to {real}, which is {what}; delete the link"
            # The manifest beside a link says nothing of the file that the link leads to.
            if not found or not (is_unchanged or kind.among_user_files or kind.scope == "set"):
                return f"is a link to {real}, which shader-assets did not write; delete the link"
        if not (is_unchanged or (found and self._is_ours(Path(full), kind))):
            return kind.if_path_is_taken
        if not kind.among_user_files or (is_unchanged and not self.ledger.files[path].adopted):
            return None
        return self._registry.objection(full, found, kind.placed_by, is_unchanged=is_unchanged)

    @cached_property
    def _makers(self) -> dict[str, list[str]]:
        """The ids of the planned steps that may publish each path."""
        makers: dict[str, list[str]] = {}
        for step in self._steps:
            for path in step.files:
                makers.setdefault(path, []).append(step.id)
        return makers

    def _outputs_at(self, real: str) -> list[str]:
        """Returns the paths of the planned outputs that lead to the file with this real path."""
        if not self._by_real_path:
            for path in self._makers:
                self._by_real_path.setdefault(os.path.realpath(self.full_path(path)), []).append(path)
        return self._by_real_path.get(real, [])

    def _publish(self, step: Step, output: Output, full: str, mode: int) -> Digest:
        """Enters a step's file in the ledger and writes it, unless it is current. Returns its SHA-256.

        `full` is its absolute path, and `mode` the `_mode` of what is there now.
        """
        path, ledger = output.path, self.ledger
        self.unremoved.pop(path, None)
        if self.is_current(path, output.key) and ledger.files[path].owner == step.id:
            return ledger.files[path].digest
        wanted = digest(data := output.render())
        is_right = (
            _holds(full, data) if stat.S_ISREG(mode) else bool(mode) and self._digest_on_disk(path) == wanted
        )
        was_written = is_right and wanted in ledger.digests(path) and not ledger.files[path].adopted
        adopted = step.kind.among_user_files and is_right and not was_written
        unlisted = step.partition in self._unlisted
        ledger.add(
            OwnedFile(path, step.id, output.key, wanted, None, unlisted, adopted, step.kind.is_archived)
        )
        if not is_right and not self._is_crlf_copy(path, data):
            if self.dry:
                self.unwritten[path] = output.render
            else:
                self._write(full, data, is_link=stat.S_ISLNK(mode))
            self.written.append(path)
        ledger.earlier.pop(path, None)
        if not self.dry:
            self._recorder.output(full, (None, wanted))
        return wanted

    def _is_crlf_copy(self, path: str, data: bytes) -> bool:
        """Returns whether a dry run finds the text `data` at `path` with CRLF, as from git on Windows.

        A real build writes such a file again, in which git sees no change.
        """
        return (
            self.dry
            and b"\0" not in data
            and self._digest_on_disk(path) == digest(data.replace(b"\n", b"\r\n"))
        )

    def _write(self, full: str, data: bytes, *, is_link: bool) -> None:
        """Saves the ledger's new entries, and then replaces the file at `full` in one rename.

        A link stays, and the file that it leads to is replaced. A failure is a ShaderError, which fails one
        step. On a full disk it is one that stops the build.
        """
        file = {os.path.realpath(full) if is_link else full: data}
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
            name = full if error.filename in file else self._bookkeeping
            raise kind(f"cannot write {name}: {error.strerror}") from error

    def remove(self, paths: Iterable[str]) -> None:
        """Deletes files that their steps have stopped making, and drops them from the ledger.

        A file that another step of the plan now makes passes to that step, even if this build leaves it out.
        One that cannot be deleted stays in the ledger, and is entered in `unremoved`. An archived file only
        leaves the ledger.
        """
        for path in sorted(paths):
            owned, full = self.ledger.files[path], self.full_path(path)
            if owned.archived:
                self.ledger.drop(path)
                continue
            if self._hand_over(owned, full):
                continue
            try:
                self._remove(owned, full)
            except OSError as error:
                self.unremoved[path] = Diagnostic(f"cannot remove {full}: {error.strerror}")
                self.is_obstructed = True
            else:
                self.unremoved.pop(path, None)
                self.ledger.drop(path)
                self._copies_changed |= not _is_inside(path)

    def _hand_over(self, owned: OwnedFile, full: str) -> bool:
        """Passes a file's entry to the planned output that is now this file, if any, and says if it did.

        That is another step's at the same path, or any whose path leads there through a link to a folder.
        """
        path, ledger = owned.path, self.ledger
        if path not in self._makers:
            direct = os.path.normpath(os.path.join(self._recorder.real_path(self._folder[:-1]), path))
            if (
                os.path.islink(full)
                or (real := os.path.realpath(full)) == direct
                or not self._outputs_at(real)
            ):
                return False
            ledger.drop(path)
            path = self._outputs_at(real)[0]
        elif owned.owner in self._makers[path]:
            return False
        heir = ledger.files.get(path, owned)
        adopted = heir.adopted and (owned.adopted or heir.digest != owned.digest)
        key = "" if heir is owned else heir.key
        ledger.add(OwnedFile(path, self._makers[path][0], key, heir.digest, adopted=adopted))
        self._copies_changed |= not _is_inside(path)
        return True

    def _remove(self, owned: OwnedFile, full: str) -> None:
        """Deletes a file if it is as a build wrote it, and otherwise notes why it stays. Raises OSError."""
        path, found = owned.path, observe_file(full)[1]
        if found is None or (self._sources and os.path.realpath(full) in self._sources):
            return
        if not found:
            raise OSError(errno.EACCES, "it cannot be read")
        if os.path.islink(full):
            reason = "it is a link"
        elif owned.adopted:
            reason = "no build into this output folder wrote it"
        elif found not in self.ledger.digests(path) or not (
            _is_inside(path) or self._is_ours(Path(full), None)
        ):
            reason = "it has been changed"
        else:
            if not self.dry:
                os.remove(full)
                self._recorder.output(full, (None, None))
                # This stops at a folder that is not empty, at the latest the one with the ledger.
                with contextlib.suppress(OSError):
                    if _is_inside(path):
                        os.removedirs(os.path.dirname(full))
            self.removed.append(path)
            return
        self.notes.append(
            Diagnostic(f"nothing makes {full} any more, but it stays, since {reason}", level="note")
        )
