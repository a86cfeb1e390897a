"""A job is a pure function that runs in a worker, and whose result is cached by content."""

from collections.abc import Iterable
from typing import Any, ClassVar, Generic, TypeVar

import msgspec
from msgspec import Struct

from shader_assets.base import startup
from shader_assets.engine.files import Digest, Files, digest
from shader_assets.errors import Diagnostic, ShaderAssetsError

T_co = TypeVar("T_co", covariant=True)


class Job(Struct, Generic[T_co], frozen=True):
    """Its fields, with the files that it reads through its context, must decide its result."""

    returns: ClassVar[Any]
    """The type of `run`'s value, for msgspec."""

    def files(self) -> Iterable[str]:
        """Project files that it is sure to read."""
        return ()

    def blobs(self) -> Iterable[Digest]:
        """Stored data that it will load."""
        return ()

    def weight(self) -> int:
        """A guess at its cost. Heavy jobs start first, so that none runs alone at the end."""
        return 0

    def activity(self) -> str:
        """What a step's outcome lists it as."""
        return type(self).__name__

    def run(self, context: "Context") -> T_co:
        raise NotImplementedError


class Request(Struct, frozen=True):
    job: Job[Any]
    blobs: dict[Digest, bytes]
    files: dict[str, bytes | None]
    root: str | None
    """Where to find other files. None on a machine that does not have the project."""


class Result(Struct, frozen=True, array_like=True):
    value: bytes | None
    """The job's value in MessagePack, or None if it failed."""
    diagnostics: tuple[Diagnostic, ...] = ()
    reads: dict[str, Digest | None] = {}
    """Every look-up, the failed ones too: a new file in such a place changes the result."""
    blobs: tuple[Digest, ...] = ()
    seconds: float = 0.0
    """Without the worker's start-up."""
    crashed: bool = False


class Reply(Struct, frozen=True):
    result: Result
    blobs: dict[Digest, bytes] = {}
    missing: tuple[str, ...] = ()
    """Files that the request lacked. If there are any, the result is void."""


def failure(problem: str | Iterable[Diagnostic], *, crashed: bool = False) -> Reply:
    return Reply(Result(None, ShaderAssetsError(problem).diagnostics, crashed=crashed))


class Context:
    """A running job's only way to the world."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._disk = None if request.root is None else Files(request.root)
        self._reads: dict[str, Digest | None] = {}
        self._stored: dict[Digest, bytes] = {}
        self._missing: list[str] = []
        self._diagnostics: list[Diagnostic] = []

    def read(self, path: str) -> bytes | None:
        if path in self._request.files:
            data = self._request.files[path]
            if path not in self._reads:
                self._reads[path] = None if data is None else digest(data)
            return data
        if self._disk is None:
            self._missing.append(path)
            return None
        self._reads[path] = self._disk.digest(path)
        return self._disk.read(path)

    def load(self, blob: Digest) -> bytes:
        return self._request.blobs[blob]

    def store(self, data: bytes) -> Digest:
        self._stored[blob := digest(data)] = data
        return blob

    def warn(self, diagnostics: Iterable[Diagnostic]) -> None:
        self._diagnostics += diagnostics

    def perform(self) -> Reply:
        value, start = None, startup.clock()
        try:
            value = msgspec.msgpack.encode(self._request.job.run(self))
        except ShaderAssetsError as error:
            self._diagnostics += error.diagnostics
        except MemoryError:
            self._diagnostics.append(Diagnostic("out of memory"))
        except Exception as error:  # A fault of ours should cost the user one shader, and not the build.
            self._diagnostics.append(Diagnostic(f"internal error: {type(error).__name__}: {error}"))
        seconds = startup.clock() - start
        result = Result(value, tuple(self._diagnostics), self._reads, tuple(self._stored), seconds)
        new = {blob: data for blob, data in self._stored.items() if blob not in self._request.blobs}
        return Reply(result, new, tuple(self._missing))
