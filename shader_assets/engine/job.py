"""Jobs, and the messages that carry them to a worker and back.

A job is a pure function that runs in a worker, and whose result is cached by content.
"""

import os
from collections.abc import Iterable
from typing import Any, ClassVar, Generic, TypeVar

import msgspec
from msgspec import Struct

from shader_assets.base import processes, startup
from shader_assets.engine.files import Digest, Files, digest
from shader_assets.errors import Diagnostic, Outdated, ShaderAssetsError, ShaderError

T_co = TypeVar("T_co", covariant=True)


class Job(Struct, Generic[T_co], frozen=True):
    """A piece of work that runs in a worker process, such as one compile.

    Its result is cached, so it may depend only on the fields and on files read through the `Context`.
    """

    returns: ClassVar[Any]
    """The type of `run`'s value, for msgspec."""

    def files(self) -> Iterable[str]:
        """Returns the project files that the job is sure to read. Their bytes are sent with it."""
        return ()

    def blobs(self) -> Iterable[Digest]:
        """Returns the digests of the cached data that the job will `load`. That data is sent with it."""
        return ()

    def weight(self) -> int:
        """Returns the job's priority, mostly a guess at its cost. The heaviest jobs start first.

        That way no long job runs alone at the end.
        """
        return 0

    def activity(self) -> str:
        """Returns the word under which `Outcome.ran` lists this job: its class's name by default."""
        return type(self).__name__

    def run(self, context: "Context") -> T_co:
        """Does the work in a worker, and returns a value of the type `returns`.

        Raises ShaderError to fail.
        """
        raise NotImplementedError


class Request(Struct, frozen=True):
    """A job as it is sent to a worker, with the cached data and the files that it is known to need."""

    job: Job[Any]
    blobs: dict[Digest, bytes]
    files: dict[str, bytes | None]
    root: str | None
    """Where to find other files. None on a machine that does not have the project."""


class Result(Struct, frozen=True, array_like=True):
    """What a job gave, in the form that the cache keeps."""

    value: bytes | None
    """The job's value in MessagePack, or None if it failed."""
    diagnostics: tuple[Diagnostic, ...] = ()
    reads: dict[str, Digest | None] = {}
    """The digest of each file that it looked for, or None: a new file in such a place changes the result."""
    blobs: tuple[Digest, ...] = ()
    """The digests of the data that it stored."""
    seconds: float = 0.0
    """How long it ran, without the worker's start-up."""
    crashed: bool = False
    rejected: bool = False
    """Whether it failed for an error in its input, and not by a crash, a time limit or a missing tool."""

    @property
    def is_accident(self) -> bool:
        """Whether it failed for a cause other than its input, so that it might succeed another time."""
        return self.value is None and not self.rejected


class Reply(Struct, frozen=True):
    """A worker's reply to a request: the job's result, and the new data that it stored."""

    result: Result
    blobs: dict[Digest, bytes] = {}
    missing: tuple[str, ...] = ()
    """Files that the request lacked. If there are any, the result is void."""


def failure(problem: str | Iterable[Diagnostic], *, crashed: bool = False) -> Reply:
    """Returns the reply for a job that failed without a reply of its own, as after a crash or a timeout.

    `problem` is the error's text or its messages. `crashed` is copied to the result, and says that the worker
    died of a fault of its own.
    """
    return Reply(Result(None, ShaderAssetsError(problem).diagnostics, crashed=crashed))


class Context:
    """What a running job reads files, loads and stores data, and gives warnings through."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self.root = request.root
        """The project's folder, or None if its files are not on this disk."""
        self._disk = None if request.root is None else Files(request.root)
        self._reads: dict[str, Digest | None] = {}
        self._stored: dict[Digest, bytes] = {}
        self._missing: list[str] = []
        self._diagnostics: list[Diagnostic] = []

    def read(self, path: str) -> bytes | None:
        """Returns a project file's bytes, or None if it does not exist. The result then depends on it.

        A worker that cannot read the project also returns None for a file that was not sent. The job is then
        run again with that file.
        """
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
        """Returns the cached data with this digest, which the job's `blobs` must have listed."""
        return self._request.blobs[blob]

    def store(self, data: bytes) -> Digest:
        """Keeps bytes for the cache, and returns the digest by which later steps and jobs load them."""
        self._stored[blob := digest(data)] = data
        return blob

    def warn(self, diagnostics: Iterable[Diagnostic]) -> None:
        """Adds messages to the job's result, without failing the job."""
        self._diagnostics += diagnostics

    def run_job(self) -> Reply:
        """Runs the request's job, and returns the reply.

        Any exception becomes an error in a failed result. A crash in a shared library ends the process.
        """
        value, rejected, start = None, False, startup.clock()
        try:
            value = msgspec.msgpack.encode(self._request.job.run(self))
        except ShaderAssetsError as error:
            self._diagnostics += error.diagnostics
            rejected = isinstance(error, ShaderError)
        except Outdated:
            os._exit(Outdated.exit_status)
        except MemoryError:
            self._diagnostics.append(Diagnostic("out of memory"))
        except Exception as error:  # A fault of ours should cost the user one shader, and not the build.
            if processes.is_library_crash(error):  # The library's memory is damaged, so no job may follow.
                os._exit(processes.ACCESS_VIOLATION - 2**32)
            self._diagnostics.append(Diagnostic(f"internal error: {type(error).__name__}: {error}"))
        seconds = startup.clock() - start
        result = Result(
            value, tuple(self._diagnostics), self._reads, tuple(self._stored), seconds, rejected=rejected
        )
        new = {blob: data for blob, data in self._stored.items() if blob not in self._request.blobs}
        return Reply(result, new, tuple(self._missing))
