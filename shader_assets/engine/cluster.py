"""Runs jobs on a Dask cluster. Its workers share no file system with the client.

Many of Dask's calls wait for ever on a frozen peer. So they all run on an event loop in another thread,
and the build's own thread waits for none of them without a limit.
"""

import asyncio
import atexit
import contextlib
import logging
import os
import pickle
import threading
from collections.abc import Callable, Coroutine, Iterable, Iterator
from concurrent.futures import Future
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from msgspec import structs

from shader_assets import limits
from shader_assets.engine.files import Files
from shader_assets.engine.job import Reply, Request, failure
from shader_assets.engine.pool import LocalPool
from shader_assets.errors import ConfigError, ShaderAssetsError, ShaderError, ToolchainError

T = TypeVar("T")
_CONNECT_SECONDS = 10
_CLOSE_SECONDS = 2
_LOOKS = 12
"""How often a worker gives a sign of life, and the client looks at the cluster, within its patience."""
_IN_FLIGHT = 512
_TOPIC = "shader-assets"
_local = threading.local()


def _perform(
    pickled: bytes,
    prepare: Callable[[], str],
    salt: str,
    timeout: float,
    memory: int,
    beat: tuple[str, float],
) -> Reply:
    """On a Dask worker. The job still runs in a process of its own, so that a crash spares that worker."""
    with _signs_of_life(*beat):  # Both installing and the job have time limits of their own.
        if getattr(_local, "salt", None) != salt:
            if prepare() != salt:
                raise ToolchainError("it has another version of shader-assets or of its tools")
            _local.salt, _local.pool = salt, LocalPool(1, timeout)
            atexit.register(_local.pool.close)
        pool: LocalPool = _local.pool
        pool.timeout, pool.memory = timeout, memory
        pool.submit([("", pickle.loads(pickled))])
        return pool.wait()[1]


@contextlib.contextmanager
def _signs_of_life(client: str, every: float) -> Iterator[None]:
    from distributed import get_worker

    worker, ended = get_worker(), threading.Event()

    def beat() -> None:
        while not ended.wait(every):
            worker.log_event(_TOPIC, client)

    threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        ended.set()


class _Connection:
    """A Dask client, and the thread that it lives in."""

    def __init__(self, address: str, patience: float) -> None:
        try:
            import distributed
        except ImportError as error:
            raise ConfigError(
                "a scheduler needs Dask: install shader-assets with its [dask] extra"
            ) from error
        # Dask logs tracebacks for faults that it retries, or that reach us as exceptions too.
        for name in ("client", "batched", "comm", "core"):
            logging.getLogger(f"distributed.{name}").setLevel(logging.CRITICAL)
        self.name = os.urandom(8).hex()
        self.heard = False
        """Set whenever a worker gives a sign that it is at work on one of our jobs."""
        self._client: Any = None
        self._loop = asyncio.new_event_loop()
        self._loop.set_exception_handler(lambda *_: None)
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()
        seconds = min(_CONNECT_SECONDS, patience)
        try:
            self._start(self._connect(distributed.Client, address, seconds)).result(seconds)
        except BaseException as error:
            self.close()
            if not isinstance(error, Exception):
                raise
            why = str(error) or f"no answer in {seconds:g} s"
            raise ConfigError(f"cannot reach a Dask scheduler at {address}: {why}") from error

    def _serve(self) -> None:
        with contextlib.closing(self._loop):
            self._loop.run_forever()

    def _start(self, call: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(call, self._loop)

    async def _connect(self, make: Any, address: str, seconds: float) -> None:
        self._client = make(address, timeout=seconds, set_as_default=False, asynchronous=True)
        await self._client
        self._client.subscribe_topic(_TOPIC, self._hear)

    def _hear(self, event: tuple[float, object]) -> None:
        if event[1] == self.name:
            self.heard = True

    @property
    def is_open(self) -> bool:
        return bool(self._client.status == "running")

    def perform(self, priority: int, *arguments: object) -> Future[Reply]:
        """Cancelling the future takes the job off the cluster."""

        async def call() -> Reply:
            remote = self._client.submit(_perform, *arguments, pure=False, priority=priority)
            try:
                # Dask fetches several results at once, and cancelling one fetch would cancel the rest.
                reply: Reply = await asyncio.shield(remote)
            finally:
                remote.release()
            return reply

        return self._start(call())

    def has_workers(self) -> Future[bool]:
        async def call() -> bool:
            return bool(await self._client.nthreads())

        return self._start(call())

    async def _close(self) -> None:
        if self._client is not None:
            stream = self._client.scheduler_comm
            with contextlib.suppress(Exception):
                await asyncio.wait_for(self._client.close(), _CLOSE_SECONDS)
            if stream is not None:
                stream.abort()
            self._client.status = "closed"  # Or its finaliser would try again.
        if others := asyncio.all_tasks() - {asyncio.current_task()}:
            for task in others:
                task.cancel()
            await asyncio.wait(others, timeout=_CLOSE_SECONDS)

    def close(self) -> None:
        self._start(self._close()).add_done_callback(
            lambda _: self._loop.call_soon_threadsafe(self._loop.stop)
        )
        self._thread.join(2 * _CLOSE_SECONDS)


class ClusterPool:
    """`prepare` runs on each worker: it installs the tools, and must give `salt`.

    `patience` is how many seconds the scheduler may be silent, or without workers.
    """

    def __init__(
        self,
        address: str,
        timeout: float,
        prepare: Callable[[], str],
        salt: str,
        *,
        memory: int = limits.MEMORY_BYTES,
        patience: float = limits.SILENT_SECONDS,
    ) -> None:
        self.timeout, self.memory = timeout, memory
        self._address, self._prepare, self._salt, self.patience = address, prepare, salt, patience
        self._connection: _Connection | None = _Connection(address, patience)
        self._running: dict[Future[Reply], tuple[str, Request]] = {}
        self._finished: SimpleQueue[Future[Reply] | tuple[str, Reply]] = SimpleQueue()
        self._asked: dict[tuple[str, ...], dict[str, None]] = {}
        """What jobs on these files turned out to read, to send along with the next such job."""

    def room(self, waiting: int) -> int:
        return _IN_FLIGHT - len(self._running)

    def _connected(self) -> _Connection:
        """A pool outlives a build, and the scheduler may have come back since the last one."""
        if self._connection and not self._running and not self._connection.is_open:
            self._disconnect()
        self._connection = self._connection or _Connection(self._address, self.patience)
        return self._connection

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
        connection = self._connected()
        beat = connection.name, self.patience / _LOOKS
        future = connection.perform(
            request.job.weight(), pickled, self._prepare, self._salt, self.timeout, self.memory, beat
        )
        self._running[future] = ticket, request
        future.add_done_callback(self._finished.put)

    def wait(self) -> tuple[str, Reply]:
        try:
            while not isinstance(done := self._next(), tuple):
                ticket, request = self._running.pop(done)
                if not (reply := self._result(done)).missing:
                    return ticket, reply
                self._asked.setdefault(tuple(request.files), {}).update(dict.fromkeys(reply.missing))
                self._submit(ticket, request)
        except ToolchainError:
            self.close()
            raise
        return done

    def _next(self) -> Future[Reply] | tuple[str, Reply]:
        """The next job to end, unless the cluster stalls first."""
        look = self.patience / _LOOKS
        # The time is counted in looks, so that it stands while this process is suspended.
        now = answered = staffed = worked = 0.0
        question: Future[bool] | None = None
        while True:
            with contextlib.suppress(Empty):
                return self._finished.get(timeout=look)
            connection, now = self._connected(), now + look
            if connection.heard:
                connection.heard, worked = False, now
            if question and question.done():
                staffed = now if self._result(question) else staffed
                question, answered = None, now
            elif now - answered > self.patience:
                raise ToolchainError(
                    f"the Dask scheduler at {self._address} has not answered for {self.patience:g} s"
                )
            if answered - staffed >= self.patience:
                raise ToolchainError("the Dask cluster has no workers")
            # Another client's job may hold a worker for about as long as one of ours may.
            if staffed - worked > (limit := self.timeout + self.patience):
                raise ToolchainError(
                    f"no Dask worker has worked on this build for {limit:g} s (the `timeout` setting and "
                    f"{self.patience:g} s); one is frozen, or all are busy with other work"
                )
            question = question or connection.has_workers()

    def _result(self, done: Future[T]) -> T:
        try:
            return done.result()
        except ShaderAssetsError as error:
            raise ToolchainError(
                structs.replace(each, text=f"on a Dask worker: {each.text}") for each in error.diagnostics
            ) from error
        except Exception as error:  # Dask has retried it on other workers by now.
            if self._connection and not self._connection.is_open:
                raise ToolchainError(f"lost the Dask scheduler at {self._address}") from error
            raise ToolchainError(f"the Dask cluster failed: {type(error).__name__}: {error}") from error

    def cancel(self) -> None:
        for future in self._running:
            future.cancel()
        self._running.clear()
        self._finished = SimpleQueue()

    def _disconnect(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            connection.close()

    def close(self) -> None:
        self.cancel()
        self._disconnect()


def _read(root: str | None, paths: Iterable[str]) -> dict[str, bytes | None]:
    files = Files(root or ".")
    return {path: files.read(path) for path in paths}
