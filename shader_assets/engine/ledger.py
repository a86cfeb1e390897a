"""The list of the files that are ours, which an output folder keeps.

It has a line of JSON for each file, and later lines replace earlier ones. A build that ends adds a seal,
which names the project and has the hash of all before it. Without a true seal at its end, it may lack lines.
"""

import contextlib
import hashlib
import os
from collections.abc import Collection

import msgspec
from msgspec import Struct, structs

from shader_assets.engine.files import Digest, replace_files
from shader_assets.tracking.recorder import OUTPUT, Recorder, Status

# It is written anew once it has this many lines for each file.
_MOST_LINES = 1.25


class OwnedFile(Struct, frozen=True, array_like=True, gc=False):
    path: str
    owner: str
    """The step that publishes it."""
    key: str
    """Stands for what it was made from."""
    digest: Digest
    status: Status | None = None
    """When the bytes were last seen to be right."""
    unplanned: bool = False
    """Asked for by name, although the project does not list it."""


class Origin(Struct, frozen=True):
    """A project's folder. Either path still fits if it has moved with its output folder, or without."""

    absolute: bytes
    from_output: bytes


class _Seal(Struct, frozen=True):
    project: Origin
    sha256: Digest


_FILE, _SEAL = msgspec.json.Decoder(OwnedFile), msgspec.json.Decoder(_Seal)
_ENCODER = msgspec.json.Encoder()


class Ledger:
    def __init__(self, path: str, recorder: Recorder) -> None:
        self.files: dict[str, OwnedFile] = {}
        self.earlier: dict[str, list[Digest]] = {}
        """Other bytes that a file may have. A build that was killed may have left either version."""
        self.by_owner: dict[str, set[str]] = {}
        self.project: Origin | None = None
        self.is_whole = self.is_damaged = False
        """It is neither if it just ends without a seal, as after a kill or from the first release."""
        self._path, self._recorder = path, recorder
        self._journal: int | None = None
        self._unwritten: list[OwnedFile] = []
        self._must_rewrite = self._is_open_ended = False
        self._read()

    def _read(self) -> None:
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
                    self._note(_FILE.decode(line))
            except (msgspec.DecodeError, UnicodeDecodeError):
                # A killed build may leave half a line.
                self.is_damaged |= bool(line.strip()) and line.endswith(b"\n")
        if sealed:
            index, seal = sealed
            self.project = seal.project
            self.is_damaged |= seal.sha256 != hashlib.sha256(b"".join(lines[:index])).hexdigest()
            self.is_whole = index == len(lines) - 1 and not self.is_damaged
        if not self.is_whole:
            self.files = {path: structs.replace(each, status=None) for path, each in self.files.items()}
            self._must_rewrite = True

    def has_changed(self) -> bool:
        """Whether someone else has written it since."""
        self._recorder.look_again(look := (OUTPUT, self._path))
        return self._recorder.seen[look][1] != self._hash.hexdigest()

    def _note(self, file: OwnedFile) -> None:
        if old := self.files.get(file.path):
            self.by_owner[old.owner].discard(file.path)
            if file.status:
                self.earlier.pop(file.path, None)
            elif old.digest != file.digest:
                self.earlier.setdefault(file.path, []).append(old.digest)
        self.files[file.path] = file
        self.by_owner.setdefault(file.owner, set()).add(file.path)

    def add(self, file: OwnedFile) -> None:
        self._note(file)
        self._unwritten.append(file)

    def drop(self, path: str) -> Collection[Digest]:
        """Gives the digests that the file may have if it is still ours."""
        file, self._must_rewrite = self.files.pop(path), True
        self.by_owner[file.owner].discard(path)
        return [file.digest, *self.earlier.pop(path, ())]

    def flush(self) -> None:
        """Claims files before they appear, so that a killed build leaves none unowned. Raises OSError."""
        self._append(_ENCODER.encode_lines(self._unwritten))
        self._lines += len(self._unwritten)
        self._unwritten, self._is_open_ended = [], True

    def _append(self, data: bytes) -> None:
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
        with contextlib.suppress(OSError):  # The next build finds no true seal, and looks at the files.
            try:
                if (
                    self._must_rewrite
                    or self._lines + len(self._unwritten) > _MOST_LINES * len(self.files) + 8
                ):
                    self._close()
                    self._rewrite(project)
                elif self._unwritten or self._is_open_ended or project != self.project:
                    self.flush()
                    self._append(_ENCODER.encode_lines([_Seal(project, self._hash.hexdigest())]))
                    self._lines += 1
                else:
                    return
            finally:
                self._close()
            self.project, self.is_whole, self._is_open_ended = project, True, False
            self._recorder.output(self._path, (None, self._hash.hexdigest()))

    def _rewrite(self, project: Origin) -> None:
        doubtful = [
            structs.replace(self.files[path], digest=digest, status=None)
            for path, digests in self.earlier.items()
            for digest in dict.fromkeys(digests)
        ]
        data = _ENCODER.encode_lines([*doubtful, *self.files.values()])
        data += _ENCODER.encode_lines([_Seal(project, hashlib.sha256(data).hexdigest())])
        replace_files({self._path: data}, drafts_in=os.path.dirname(self._path))
        self._hash, self._lines = hashlib.sha256(data), len(self.files)
        self._unwritten, self._must_rewrite = [], False

    def _close(self) -> None:
        if self._journal is not None:
            os.close(self._journal)
            self._journal = None
