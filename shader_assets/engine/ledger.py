"""The ledger: an output folder's list of the files that builds have published.

It has a line of JSON for each file, and later lines replace earlier ones. A build that ends adds a seal: a
line that names the project and has the hash of all before it. A ledger that does not end in a valid seal may
lack lines.
"""

import contextlib
import hashlib
import os
from collections.abc import Collection

import msgspec
from msgspec import Struct, structs

from shader_assets.engine.files import Digest, replace_files
from shader_assets.tracking.recorder import OUTPUT, Recorder, Status

LEDGER = os.path.join(".shader-assets", ".ledger")
"""Its path within an output folder."""
# It is written anew once it has this many lines for each file.
_MOST_LINES = 1.25


class OwnedFile(Struct, frozen=True, array_like=True, gc=False):
    """One line of the ledger: a published file. The fields are stored by position."""

    path: str
    owner: str
    """The id of the step that publishes it."""
    key: str
    """Its `Output.key`, a hash of what it was made from."""
    digest: Digest
    status: Status | None = None
    """Its size, times and inode when its bytes were last found to be right."""
    unlisted: bool = False
    """Whether its target was asked for by name, although the project does not list it."""
    adopted: bool = False
    """Whether it was found among the user's files with the right bytes, so that no build has written it."""
    archived: bool = False
    """Whether it stays when no step makes it any more, as `Kind.is_archived` says."""


class Origin(Struct, frozen=True, omit_defaults=True):
    """The folder of the project that an output folder belongs to, as an absolute and as a relative path.

    One of them still fits if the project has moved with its output folder, or the output folder alone.
    """

    absolute: bytes
    from_output: bytes
    profile: str = ""
    """The profile that was built last, in lower case."""


class _Seal(Struct, frozen=True):
    """The line that ends a build's entries: the project, and the hash of all the lines before it."""

    project: Origin
    sha256: Digest


_FILE, _SEAL = msgspec.json.Decoder(OwnedFile), msgspec.json.Decoder(_Seal)
_ENCODER = msgspec.json.Encoder()


class Ledger:
    """The files that builds have published in one output folder, as read from the file at `path`."""

    def __init__(self, path: str, recorder: Recorder) -> None:
        self.files: dict[str, OwnedFile] = {}
        self.earlier: dict[str, list[Digest]] = {}
        """Other digests that a file may have. A build that was killed may have left either version."""
        self.by_owner: dict[str, set[str]] = {}
        """The paths of each step's files, by the step's id."""
        self.project: Origin | None = None
        self.is_whole = self.is_damaged = False
        """Whole: it ends in a valid seal. Damaged: a line or the seal's hash is wrong.

        It is neither if it just ends without a seal, as after a kill or from the first release.
        """
        self._path, self._recorder = path, recorder
        self._journal: int | None = None
        self._unwritten: list[OwnedFile] = []
        self._must_rewrite = self._lacks_seal = False
        self._read()

    def _read(self) -> None:
        """Loads the entries from disk, skipping damaged lines, and checks the seal.

        Without a valid seal, the stored sizes and times are dropped, so that every file is hashed again.
        """
        data, found = b"", os.path.isfile(self._path)
        with contextlib.suppress(OSError), open(self._path if found else os.devnull, "rb") as file:
            data = file.read()
        self._hash, lines = hashlib.sha256(data), data.splitlines(keepends=True)
        self._lines, sealed = len(lines), None
        self._recorder.output(self._path, (None, self._hash.hexdigest() if found else None))
        for index, line in enumerate(lines):
            try:
                if line.startswith(b"{"):
                    sealed = index, _SEAL.decode(line)
                else:
                    self._index(_FILE.decode(line))
            except (msgspec.DecodeError, UnicodeDecodeError):
                # A killed build may leave half a line.
                self.is_damaged |= bool(line.strip()) and line.endswith(b"\n")
        if sealed:
            index, seal = sealed
            self.project = seal.project
            self.is_damaged |= seal.sha256 != hashlib.sha256(b"".join(lines[:index])).hexdigest()
            self.is_whole = index == len(lines) - 1 and not self.is_damaged
        if not self.is_whole:
            self.files = {path: structs.replace(owned, status=None) for path, owned in self.files.items()}
            self._must_rewrite = True

    def has_changed(self) -> bool:
        """Returns whether another process has written the ledger since this object read or wrote it."""
        self._recorder.refresh(query := (OUTPUT, self._path))
        return self._recorder.observations[query][1] != self._hash.hexdigest()

    def _index(self, file: OwnedFile) -> None:
        """Puts an entry in `files` and `by_owner`.

        The digest that it replaces is kept in `earlier`, until an entry with a status confirms the new bytes.
        """
        if old := self.files.get(file.path):
            self.by_owner[old.owner].discard(file.path)
            if file.status:
                self.earlier.pop(file.path, None)
            elif old.digest != file.digest and not old.adopted:
                self.earlier.setdefault(file.path, []).append(old.digest)
        self.files[file.path] = file
        self.by_owner.setdefault(file.owner, set()).add(file.path)

    def add(self, file: OwnedFile) -> None:
        """Adds or replaces a file's entry. It reaches the disk with the next `flush` or `seal`."""
        self._index(file)
        self._unwritten.append(file)

    def digests(self, path: str) -> Collection[Digest]:
        """Returns the digests that a file may have if nobody has changed it, or none if it has no entry."""
        return [self.files[path].digest, *self.earlier.get(path, ())] if path in self.files else ()

    def drop(self, path: str) -> None:
        """Removes a file's entry."""
        file, self._must_rewrite = self.files.pop(path), True
        self.by_owner[file.owner].discard(path)
        self.earlier.pop(path, None)

    def flush(self) -> None:
        """Appends the new entries to the ledger's file. Raises OSError.

        Call it before writing those files, so that a killed build leaves none that the ledger lacks.
        """
        self._append(_ENCODER.encode_lines(self._unwritten))
        self._lines += len(self._unwritten)
        self._unwritten, self._lacks_seal = [], True

    def _append(self, data: bytes) -> None:
        """Appends bytes to the ledger's file, after a line break if that file may end in half a line."""
        if self._journal is None:
            if not self.is_whole:
                data = b"\n" + data
                if os.path.exists(self._path) and not os.path.isfile(self._path):
                    os.remove(self._path)  # Opening a pipe would wait for ever.
            flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT | getattr(os, "O_BINARY", 0)
            self._journal = os.open(self._path, flags, 0o666)
        self._hash.update(data)
        os.write(self._journal, data)

    def seal(self, project: Origin) -> None:
        """Saves the new entries at the end of a build, followed by a seal that names `project`.

        The file is written anew if entries were dropped or it has grown long, and left alone if nothing
        changed. A failure to write is ignored.
        """
        with contextlib.suppress(OSError):  # The next build finds no valid seal, and hashes the files.
            try:
                is_long = self._lines + len(self._unwritten) > _MOST_LINES * len(self.files) + 8
                if self._must_rewrite or is_long:
                    self._close()
                    self._rewrite(project)
                elif self._unwritten or self._lacks_seal or project != self.project:
                    self.flush()
                    self._append(_ENCODER.encode_lines([_Seal(project, self._hash.hexdigest())]))
                    self._lines += 1
                else:
                    return
            finally:
                self._close()
            self.project, self.is_whole, self._lacks_seal = project, True, False
            self._recorder.output(self._path, (None, self._hash.hexdigest()))

    def _rewrite(self, project: Origin) -> None:
        """Replaces the ledger's file by one with just the present entries, earlier digests and a seal."""
        earlier_versions = [
            structs.replace(self.files[path], digest=digest, status=None)
            for path, digests in self.earlier.items()
            for digest in dict.fromkeys(digests)
        ]
        data = _ENCODER.encode_lines([*earlier_versions, *self.files.values()])
        data += _ENCODER.encode_lines([_Seal(project, hashlib.sha256(data).hexdigest())])
        replace_files({self._path: data}, drafts_in=os.path.dirname(self._path))
        self._hash, self._lines = hashlib.sha256(data), len(self.files)
        self._unwritten, self._must_rewrite = [], False

    def _close(self) -> None:
        """Closes the ledger's file, if it is open for appending."""
        if self._journal is not None:
            os.close(self._journal)
            self._journal = None
