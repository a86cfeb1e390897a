"""Runs jobs on a Dask cluster. Its workers share no file system with the client."""

import atexit
import logging
import pickle
import threading
from collections.abc import Callable, Iterable
from queue import Empty, SimpleQueue
from typing import Any

from msgspec import structs

from shader_assets.engine.files import Files
from shader_assets.engine.job import Reply, Request, failure
from shader_assets.engine.pool import LocalPool
from shader_assets.errors import ConfigError, ShaderAssetsError, ShaderError, ToolchainError

_CONNECT_SECONDS = 10
_WORKERLESS_SECONDS = 60
_IN_FLIGHT = 512
_local = threading.local()


def _perform(pickled: bytes, timeout: float, prepare: Callable[[], str], salt: str) -> Reply:
    """On a Dask worker. The job still runs in a process of its own, so that a crash spares that worker."""
    if getattr(_local, "salt", None) != salt:
        if prepare() != salt:
            raise ToolchainError("a Dask worker has another version of shader-assets or of its tools")
        _local.salt, _local.pool = salt, LocalPool(1, timeout)
        atexit.register(_local.pool.close)
    pool: LocalPool = _local.pool
    pool.timeout = timeout
    pool.submit([("", pickle.loads(pickled))])
    return pool.wait()[1]


class ClusterPool:
    """`prepare` runs on each worker: it installs the tools, and must give `salt`."""

    def __init__(self, address: str, timeout: float, prepare: Callable[[], str], salt: str) -> None:
        try:
            import distributed
        except ImportError as error:
            raise ConfigError(
                "a scheduler needs Dask: install shader-assets with its [dask] extra"
            ) from error
        logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # It retries what it warns of.
        connect: Any = distributed.Client
        try:
            self._client = connect(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise ConfigError(f"cannot reach a Dask scheduler at {address}: {error}") from error
        self.timeout = timeout
        self._prepare, self._salt = prepare, salt
        self._running: dict[Any, tuple[str, Request]] = {}
        self._finished: SimpleQueue[Any] = SimpleQueue()
        self._asked: dict[tuple[str, ...], dict[str, None]] = {}
        """What jobs on these files turned out to read, to send along with the next such job."""

    def room(self, waiting: int) -> int:
        return _IN_FLIGHT - len(self._running)

    def submit(self, requests: Iterable[tuple[str, Request]]) -> None:
        for ticket, request in requests:
            self._submit(ticket, request)

    def _submit(self, ticket: str, request: Request) -> None:
        try:
            files = request.files | _read(request.root, self._asked.get(tuple(request.files), ()))
        except ShaderError as error:
            self._finished.put((ticket, failure(error.diagnostics)))
            return
        pickled = pickle.dumps(structs.replace(request, files=files, root=None))
        future = self._client.submit(
            _perform,
            pickled,
            self.timeout,
            self._prepare,
            self._salt,
            pure=False,
            priority=request.job.weight(),
        )
        self._running[future] = ticket, request
        future.add_done_callback(self._finished.put)

    def wait(self) -> tuple[str, Reply]:
        while True:
            try:
                done = self._finished.get(timeout=_WORKERLESS_SECONDS)
            except Empty:
                if self._client.status != "running" or not self._client.nthreads():
                    raise ToolchainError("the Dask cluster has no workers") from None
                continue
            if isinstance(done, tuple):
                return done
            if done not in self._running:
                continue
            ticket, request = self._running.pop(done)
            try:
                reply: Reply = done.result()
            except ShaderAssetsError:
                raise
            except Exception as error:  # Dask has retried it on other workers by now.
                raise ToolchainError(f"the Dask cluster failed: {type(error).__name__}: {error}") from error
            if not reply.missing:
                return ticket, reply
            self._asked.setdefault(tuple(request.files), {}).update(dict.fromkeys(reply.missing))
            self._submit(ticket, request)

    def cancel(self) -> None:
        if self._running and self._client.status == "running":
            self._client.cancel(list(self._running))
        self._running.clear()
        self._finished = SimpleQueue()

    def close(self) -> None:
        self._client.close()


def _read(root: str | None, paths: Iterable[str]) -> dict[str, bytes | None]:
    files = Files(root or ".")
    return {path: files.read(path) for path in paths}
