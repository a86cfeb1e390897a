"""Finds each job's result: in the cache, from an equal job that is under way, or from a worker."""

import contextlib
import heapq
from collections.abc import Callable, Iterable
from itertools import count
from typing import Any, Protocol

import msgspec

from shader_assets.engine.cache import Cache, LostBlobError
from shader_assets.engine.files import Files, digest
from shader_assets.engine.job import Job, Reply, Request, Result, failure
from shader_assets.engine.step import Answer
from shader_assets.errors import ShaderError, ToolchainError

# One job may have several results, one for each state of its includes, as on different branches.
_RESULTS_KEPT = 8
_DECODER = msgspec.msgpack.Decoder(list[Result])


class Pool(Protocol):
    """Workers that run jobs: local processes, or a cluster.

    A job gets `timeout` seconds and `memory` bytes.
    """

    timeout: float
    memory: int

    def begin(self) -> None:
        """Gets ready for another build."""

    def room(self, waiting: int) -> int:
        """Returns how many requests to submit now, given the number of jobs that are `waiting`."""

    def submit(self, requests: Iterable[tuple[str, Request]]) -> None:
        """Starts or queues requests. Each comes with a ticket: a name that `wait` returns with its reply."""

    @property
    def has_reply(self) -> bool:
        """Whether a job has ended that `wait` has yet to return."""

    def wait(self) -> tuple[str, Reply]:
        """Waits for the next job to end, and returns its request's ticket and its reply.

        A crash or a timeout is a reply with a failed result.
        """

    def cancel(self) -> None:
        """Drops the requests that are under way, which then give no reply."""

    def close(self) -> None:
        """Ends the workers, or the connection to them."""


class Dispatcher:
    """Answers jobs from the cache where it can, and sends the others to workers, the heaviest first.

    `pool` returns the workers, and is called only once a job has to run. `tools_hash` identifies the code and
    the tools, and is part of every cache key. With `verify`, jobs run even if they are cached, and the
    results are compared. A job with no cached result then runs twice.
    """

    def __init__(
        self, files: Files, cache: Cache, pool: Callable[[], Pool], tools_hash: str, verify: bool
    ) -> None:
        self._files, self._cache, self._pool = files, cache, pool
        self.tools_hash, self._verify = tools_hash, verify
        self._callbacks: dict[str, list[Callable[[Answer], None]]] = {}
        self._earlier: dict[str, list[Result]] = {}
        """For each job that is under way, the results that the cache had when it was asked for."""
        self._verified: dict[str, Answer] = {}
        self._first_results: dict[str, Result] = {}
        self._waiting: list[tuple[int, int, str, Job[Any]]] = []
        self._running: dict[str, Job[Any]] = {}
        self._order = count()
        self.completed = 0

    @property
    def outstanding(self) -> int:
        """How many jobs have been asked for, and not yet answered."""
        return len(self._callbacks)

    def ask(self, job: Job[Any], answer: Callable[[Answer], None]) -> None:
        """Has `answer` called with a job's result: at once if it is cached, or else during a later `wait`.

        Equal jobs run once. Raises ShaderError if one of the job's own files cannot be read.
        """
        named = [self._files.digest(path) for path in job.files()]
        key = digest(msgspec.msgpack.encode([self.tools_hash, type(job).__name__, job, named]))
        if key in self._callbacks:
            self._callbacks[key].append(answer)
        elif key in self._verified:
            answer(self._verified[key])
        elif (earlier := self._results(key)) and not self._verify and (result := self._valid(earlier)):
            answer(Answer(result))
        else:
            for path in job.files():
                self._files.read(path)  # An unreadable file fails the step that asks.
            self._callbacks[key], self._earlier[key] = [answer], earlier
            self._enqueue(key, job)

    def _enqueue(self, key: str, job: Job[Any]) -> None:
        """Queues a job for the workers, ahead of all lighter jobs.

        `key` is the job's cache key, under which its answer is awaited.
        """
        heapq.heappush(self._waiting, (-job.weight(), next(self._order), key, job))

    def _results(self, key: str) -> list[Result]:
        """Returns the cached results of a job, newest first: one for each state of the files that it read.

        `key` is the job's cache key, a hash of the job, its own files and the tools.
        """
        entry = self._cache.get(key)
        return _DECODER.decode(entry) if entry else []

    def _valid(self, results: list[Result]) -> Result | None:
        """Returns the first of a job's cached results whose files still have the bytes that it read, or None.

        A result does not count if the cache has lost any of the data that was stored with it.
        """
        with contextlib.suppress(LostBlobError):
            for result in results:
                if all(self._files.digest(path) == seen for path, seen in result.reads.items()):
                    for blob in result.blobs:
                        self._cache.load(blob)
                    return result
        return None

    def _request(self, job: Job[Any]) -> Request:
        """Returns a job packed for a worker, with the cached data and the files that it is known to need."""
        blobs = {blob: self._cache.load(blob) for blob in job.blobs()}
        files, named = self._files, tuple(job.files())
        readable = [path for path in files.sent_along.get(named, ()) if files.digest(path) != ""]
        contents = {path: files.read(path) for path in (*named, *readable)}
        return Request(job, blobs, contents, files.root if files.on_disk else None)

    def feed(self) -> None:
        """Submits as many queued jobs as the workers have room for, without waiting."""
        if self._waiting and (room := self._pool().room(len(self._waiting))):
            batch = [heapq.heappop(self._waiting) for _ in range(min(room, len(self._waiting)))]
            self._running.update((key, job) for _, _, key, job in batch)
            self._pool().submit([(key, self._request(job)) for _, _, key, job in batch])

    def wait(self) -> None:
        """Waits for a job to end, and answers all who asked for it or for any other that has ended by then.

        Raises ToolchainError if a tool has been replaced during the build.
        """
        self.feed()
        pool = self._pool()
        replies = [pool.wait()]
        while pool.has_reply and len(replies) < len(self._running):
            replies.append(pool.wait())
        ended = [(key, self._running.pop(key), reply) for key, reply in replies]
        self.feed()
        if tool := self._files.recorder.replaced_tool():
            raise ToolchainError(f"{tool} changed during the build; build again")
        for key, job, reply in ended:
            if reply.missing:
                self._send_again(key, job, reply.missing)
            else:
                self._accept(key, job, reply)

    def _send_again(self, key: str, job: Job[Any], missing: Iterable[str]) -> None:
        """Queues a job again with the files that it lacked, on a worker that cannot read the project."""
        try:
            for path in missing:
                self._files.read(path)
        except ShaderError as error:
            self._accept(key, job, failure(error.diagnostics))
        else:
            self._files.sent_along.setdefault(tuple(job.files()), set()).update(missing)
            self._enqueue(key, job)

    def _accept(self, key: str, job: Job[Any], reply: Reply) -> None:
        """Caches the result of a job that has ended, if it succeeded, and answers all who asked for it."""
        self.completed += 1
        result, differs = reply.result, False
        self._files.record_reads(result.reads)
        if result.value is not None:
            for blob, data in reply.blobs.items():
                self._cache.store(data, blob)
            earlier = self._earlier[key]
            if self._verify:
                first = self._first_results.pop(key, None)
                values = {old.value for old in ([first] if first else earlier) if old.reads == result.reads}
                if not (values or first):
                    self._first_results[key] = result
                    self._enqueue(key, job)
                    return
                differs = bool(values - {result.value})
            others = [old for old in earlier if old.reads != result.reads]
            self._cache.put(key, msgspec.msgpack.encode([result, *others][:_RESULTS_KEPT]))
        shared = Answer(result, differs=differs)
        if self._verify:
            self._verified[key] = shared
        del self._earlier[key]
        asker, *rest = self._callbacks.pop(key)
        asker(Answer(result, ran=True, differs=differs))
        for answer in rest:
            answer(shared)

    def cancel(self) -> None:
        """Drops every queued and running job, without answering it."""
        if len(self._callbacks) > len(self._waiting):
            self._pool().cancel()
        self._callbacks.clear()
        self._earlier.clear()
        self._waiting.clear()
        self._running.clear()
