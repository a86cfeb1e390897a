"""Answers jobs: from the cache, from an equal job that is under way, or from a worker."""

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
    timeout: float
    memory: int

    def room(self, waiting: int) -> int:
        """How many requests to submit now, out of so many that are `waiting`."""

    def submit(self, requests: Iterable[tuple[str, Request]]) -> None:
        """Each comes with a ticket."""

    def wait(self) -> tuple[str, Reply]:
        """The next reply, with its request's ticket. A crash or a timeout is a failed result."""

    def cancel(self) -> None:
        """Drops the requests under way."""

    def close(self) -> None: ...


class Dispatcher:
    """`salt` stands for the code and the tools. With `verify`, jobs run even if cached, and are compared."""

    def __init__(self, files: Files, cache: Cache, pool: Callable[[], Pool], salt: str, verify: bool) -> None:
        self._files, self._cache, self._pool, self.salt, self._verify = files, cache, pool, salt, verify
        self._askers: dict[str, list[Callable[[Answer], None]]] = {}
        self._verified: dict[str, Answer] = {}
        self._waiting: list[tuple[int, int, str, Job[Any]]] = []
        self._running: dict[str, Job[Any]] = {}
        self._order = count()
        self.completed = 0

    @property
    def outstanding(self) -> int:
        """How many jobs have been asked for, and not yet answered."""
        return len(self._askers)

    def ask(self, job: Job[Any], answer: Callable[[Answer], None]) -> None:
        named = [self._files.digest(path) for path in job.files()]
        key = digest(msgspec.msgpack.encode([self.salt, type(job).__name__, job, named]))
        if key in self._askers:
            self._askers[key].append(answer)
        elif key in self._verified:
            answer(self._verified[key])
        elif not self._verify and (result := self._cached(key)) and self._is_whole(result):
            answer(Answer(result))
        else:
            for path in job.files():
                self._files.read(path)  # An unreadable file fails the step that asks.
            self._askers[key] = [answer]
            self._enqueue(key, job)

    def _enqueue(self, key: str, job: Job[Any]) -> None:
        heapq.heappush(self._waiting, (-job.weight(), next(self._order), key, job))

    def _results(self, key: str) -> list[Result]:
        entry = self._cache.get(key)
        return _DECODER.decode(entry) if entry else []

    def _cached(self, key: str) -> Result | None:
        current = self._files.digest
        return next(
            (r for r in self._results(key) if all(current(path) == seen for path, seen in r.reads.items())),
            None,
        )

    def _is_whole(self, result: Result) -> bool:
        try:
            for blob in result.blobs:
                self._cache.load(blob)
        except LostBlobError:
            return False
        return True

    def _request(self, job: Job[Any]) -> Request:
        blobs = {blob: self._cache.load(blob) for blob in job.blobs()}
        files, named = self._files, tuple(job.files())
        readable = [path for path in files.sent_along.get(named, ()) if files.digest(path) != ""]
        contents = {path: files.read(path) for path in (*named, *readable)}
        return Request(job, blobs, contents, files.root if files.on_disk else None)

    def feed(self) -> None:
        if self._waiting and (room := self._pool().room(len(self._waiting))):
            batch = [heapq.heappop(self._waiting) for _ in range(min(room, len(self._waiting)))]
            self._running.update((key, job) for _, _, key, job in batch)
            self._pool().submit([(key, self._request(job)) for _, _, key, job in batch])

    def _next_reply(self) -> tuple[str, Reply]:
        """A job that lacked files runs again, with them."""
        while True:
            self.feed()
            key, reply = self._pool().wait()
            job = self._running.pop(key)
            if not reply.missing:
                return key, reply
            try:
                for path in reply.missing:
                    self._files.read(path)
            except ShaderError as error:
                return key, failure(error.diagnostics)
            self._files.sent_along.setdefault(tuple(job.files()), set()).update(reply.missing)
            self._enqueue(key, job)

    def wait(self) -> None:
        """Answers the next job to finish."""
        key, reply = self._next_reply()
        self.feed()
        self.completed += 1
        result, differs = reply.result, False
        self._files.confirm(result.reads)
        if tool := self._files.recorder.replaced_tool():
            raise ToolchainError(f"{tool} changed during the build; build again")
        if result.value is not None:
            for blob, data in reply.blobs.items():
                self._cache.store(data, blob)
            earlier = self._results(key)
            differs = any(r.reads == result.reads and r.value != result.value for r in earlier)
            others = [r for r in earlier if r.reads != result.reads]
            self._cache.put(key, msgspec.msgpack.encode([result, *others][:_RESULTS_KEPT]))
        shared = Answer(result, differs=differs and self._verify)
        if self._verify:
            self._verified[key] = shared
        first, *rest = self._askers.pop(key)
        first(Answer(result, ran=True, differs=shared.differs))
        for answer in rest:
            answer(shared)

    def cancel(self) -> None:
        if len(self._askers) > len(self._waiting):
            self._pool().cancel()
        self._askers.clear()
        self._waiting.clear()
        self._running.clear()
