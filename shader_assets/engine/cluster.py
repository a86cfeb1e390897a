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
from shader_assets.engine.job import Reply, Request
from shader_assets.engine.pool import LocalPool
from shader_assets.errors import ConfigError, ShaderAssetsError, ToolchainError

T = TypeVar("T")
_CONNECT_SECONDS = 10
_CLOSE_SECONDS = 2
_POLLS = 12
"""How many heartbeats a worker sends, and how often the client polls the cluster, within `patience`."""
_IN_FLIGHT = 512
_TOPIC = "shader-assets"
_local = threading.local()


def _run_on_worker(
    pickled: bytes,
    prepare: Callable[[], str],
    tools_hash: str,
    timeout: float,
    memory: int,
    heartbeat: tuple[str, float],
) -> Reply:
    """Runs one pickled request on a Dask worker, and returns the reply.

    The job still gets a process of its own, so that a crash spares the Dask worker. `prepare` first installs
    the tools, and ToolchainError is raised unless it returns `tools_hash`. `heartbeat` is the client's name,
    and the seconds between reports to it.
    """
    with _heartbeats(*heartbeat):  # Both installing and the job have time limits of their own.
        if getattr(_local, "tools_hash", None) != tools_hash:
            if prepare() != tools_hash:
                raise ToolchainError("it has another version of shader-assets or of its tools")
            if hasattr(_local, "pool"):
                atexit.unregister(_local.pool.close)
                _local.pool.close()
            _local.tools_hash, _local.pool = tools_hash, LocalPool(1)
            atexit.register(_local.pool.close)
        pool: LocalPool = _local.pool
        pool.timeout, pool.memory = timeout, memory
        pool.submit([("", pickle.loads(pickled))])
        return pool.wait()[1]


@contextlib.contextmanager
def _heartbeats(client: str, every: float) -> Iterator[None]:
    """Tells the named client `every` few seconds, while the block runs, that this worker is on its job."""
    from distributed import get_worker

    worker, ended = get_worker(), threading.Event()

    def beat() -> None:
        """Logs an event that names the client at each interval, until the block has ended."""
        while not ended.wait(every):
            worker.log_event(_TOPIC, client)

    threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        ended.set()


class _Connection:
    """A Dask client, and the thread whose event loop runs it.

    Raises ConfigError if Dask is not installed, or the scheduler cannot be reached.

    `address` is the scheduler's, and `patience` is how many seconds to wait for an answer from it.
    """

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
        self.got_heartbeat = False
        """Set whenever a worker reports that it is at work on one of our jobs."""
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
        """Runs the event loop until it is stopped. This is the body of the connection's thread."""
        with contextlib.closing(self._loop):
            self._loop.run_forever()

    def _start(self, call: Coroutine[Any, Any, T]) -> Future[T]:
        """Starts a coroutine on the connection's thread, and returns a future for its result."""
        return asyncio.run_coroutine_threadsafe(call, self._loop)

    async def _connect(self, make: Any, address: str, seconds: float) -> None:
        """Connects a client of the class `make` to the scheduler, and subscribes to workers' heartbeats."""
        self._client = make(address, timeout=seconds, set_as_default=False, asynchronous=True)
        await self._client
        self._client.subscribe_topic(_TOPIC, self._on_heartbeat)

    def _on_heartbeat(self, event: tuple[float, object]) -> None:
        """Sets `got_heartbeat` if a worker's heartbeat is meant for this client."""
        if event[1] == self.name:
            self.got_heartbeat = True

    @property
    def is_open(self) -> bool:
        """Whether the client is still connected to its scheduler."""
        return bool(self._client.status == "running")

    def submit(self, priority: int, *arguments: object) -> Future[Reply]:
        """Starts `_run_on_worker` on the cluster with these arguments, and returns a future for its reply.

        Cancelling the future takes the job off the cluster.
        """

        async def call() -> Reply:
            """Submits the job to Dask and awaits its reply. Releases Dask's future even if cancelled."""
            remote = self._client.submit(_run_on_worker, *arguments, pure=False, priority=priority)
            try:
                # Dask fetches several results at once, and cancelling one fetch would cancel the rest.
                reply: Reply = await asyncio.shield(remote)
            finally:
                remote.release()
            return reply

        return self._start(call())

    def has_workers(self) -> Future[bool]:
        """Asks the scheduler whether it has any workers, and returns a future for the answer."""

        async def call() -> bool:
            """Returns whether the scheduler lists any worker."""
            return bool(await self._client.nthreads())

        return self._start(call())

    async def _close(self) -> None:
        """Closes the client and cancels the event loop's other tasks, with a time limit on each."""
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
        """Disconnects and ends the thread.

        It returns within a few seconds, even if the scheduler is frozen.
        """
        self._start(self._close()).add_done_callback(
            lambda _: self._loop.call_soon_threadsafe(self._loop.stop)
        )
        self._thread.join(2 * _CLOSE_SECONDS)


class ClusterPool:
    """A pool whose workers are those of the Dask scheduler at `address`.

    `prepare` runs on each worker: it installs the tools, and must return `tools_hash`. A job gets `timeout`
    seconds and `memory` bytes. `patience` is how many seconds the scheduler may be silent or lack workers.
    """

    def __init__(self, address: str, prepare: Callable[[], str], tools_hash: str) -> None:
        self.timeout: float = limits.COMPILE_SECONDS
        self.memory, self.patience = limits.MEMORY_BYTES, limits.SILENT_SECONDS
        self._address, self._prepare, self._tools_hash = address, prepare, tools_hash
        self._connection: _Connection | None = _Connection(address, self.patience)
        self._running: dict[Future[Reply], str] = {}
        self._finished: SimpleQueue[Future[Reply]] = SimpleQueue()

    def begin(self) -> None:
        """Does nothing: a cluster's workers have their own environment, and serve every build alike."""

    def room(self, waiting: int) -> int:
        """Returns how many more requests may be on the cluster at once, however many are `waiting`."""
        return _IN_FLIGHT - len(self._running)

    def _connected(self) -> _Connection:
        """Returns the connection to the scheduler, made anew if it was closed or lost while idle.

        A pool outlives a build, and the scheduler may have come back since the last one.
        """
        if self._connection and not self._running and not self._connection.is_open:
            self.close()
        self._connection = self._connection or _Connection(self._address, self.patience)
        return self._connection

    def submit(self, requests: Iterable[tuple[str, Request]]) -> None:
        """Sends requests to the cluster. Each comes with a ticket, which `wait` returns with its reply.

        The workers cannot read the project, so a reply names any files that its job lacked.
        """
        for ticket, request in requests:
            pickled = pickle.dumps(structs.replace(request, root=None))
            connection = self._connected()
            heartbeat = connection.name, self.patience / _POLLS
            arguments = pickled, self._prepare, self._tools_hash, self.timeout, self.memory, heartbeat
            future = connection.submit(request.job.weight(), *arguments)
            self._running[future] = ticket
            future.add_done_callback(self._finished.put)

    @property
    def has_reply(self) -> bool:
        """Whether a job has ended that `wait` has yet to return."""
        return not self._finished.empty()

    def wait(self) -> tuple[str, Reply]:
        """Waits for the next job to end, and returns its request's ticket and its reply.

        If the cluster fails or stalls, it disconnects and raises ToolchainError.
        """
        try:
            done = self._next()
            return self._running.pop(done), self._result(done)
        except ToolchainError:
            self.close()
            raise

    def _next(self) -> Future[Reply]:
        """Waits for the next job to end, and returns its future.

        Raises ToolchainError if the scheduler stays silent, has no workers, or none of them works on our
        jobs.
        """
        interval = self.patience / _POLLS
        # The time is counted in polls, so that it stands while this process is suspended.
        now = answered = had_workers = worked = 0.0
        question: Future[bool] | None = None
        while True:
            with contextlib.suppress(Empty):
                return self._finished.get(timeout=interval)
            connection, now = self._connected(), now + interval
            if connection.got_heartbeat:
                connection.got_heartbeat, worked = False, now
            if question and question.done():
                had_workers = now if self._result(question) else had_workers
                question, answered = None, now
            elif now - answered > self.patience:
                raise ToolchainError(
                    f"the Dask scheduler at {self._address} has not answered for {self.patience:g} s"
                )
            if answered - had_workers >= self.patience:
                raise ToolchainError("the Dask cluster has no workers")
            # Another client's job may hold a worker for about as long as one of ours may.
            if had_workers - worked > (limit := self.timeout + self.patience):
                raise ToolchainError(
                    f"no Dask worker has worked on this build for {limit:g} s (the `timeout` setting and "
                    f"{self.patience:g} s); one is frozen, or all are busy with other work"
                )
            question = question or connection.has_workers()

    def _result(self, done: Future[T]) -> T:
        """Returns a finished future's value, or raises its exception as a ToolchainError for the user."""
        try:
            return done.result()
        except ShaderAssetsError as error:
            raise ToolchainError(
                structs.replace(message, text=f"on a Dask worker: {message.text}")
                for message in error.diagnostics
            ) from error
        except Exception as error:  # Dask has retried it on other workers by now.
            if self._connection and not self._connection.is_open:
                raise ToolchainError(f"lost the Dask scheduler at {self._address}") from error
            raise ToolchainError(f"the Dask cluster failed: {type(error).__name__}: {error}") from error

    def cancel(self) -> None:
        """Takes every submitted job off the cluster. None of them gives a reply."""
        for future in self._running:
            future.cancel()
        self._running.clear()
        self._finished = SimpleQueue()

    def close(self) -> None:
        """Cancels all jobs and disconnects. A later `submit` connects again."""
        self.cancel()
        connection, self._connection = self._connection, None
        if connection:
            connection.close()
