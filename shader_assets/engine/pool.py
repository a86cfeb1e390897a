"""Warm worker processes. A crash, a hang or a glut of memory costs only the job that caused it.

The standard library's pools lose every pending task with a worker, and re-import the user's main module.
"""

import contextlib
import os
import pickle
import signal
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import NamedTuple

from shader_assets import limits
from shader_assets.engine import process, worker
from shader_assets.engine.job import Reply, Request, failure
from shader_assets.errors import readable_size

_DEEPEST_QUEUE = 24
_LAST_LINES = 10
_LOOK_SECONDS = 0.1
_UNWATCHED_SECONDS = 0.3
"""After a pause. The build of one edit is over by then, and need not load what measures memory."""


class _Overrun(NamedTuple):
    """A worker is past a limit."""

    problem: str
    job: int
    """Which of the worker's jobs, counted from 0, is to blame if it is still the one that runs."""


_Event = tuple["_Worker", bytes | _Overrun | None]
"""A reply, an overrun, or None for the worker's end."""


class _Worker:
    def __init__(self, scratch: str, events: SimpleQueue[_Event]) -> None:
        self.queue: deque[tuple[str, Request]] = deque()
        """Its requests whose replies the pool has not given out."""
        self.assigned = self.answered = 0
        self.since = time.monotonic()
        self._process = process.start()
        self.pid = self._process.pid
        self._words: deque[bytes] = deque(maxlen=_LAST_LINES)
        self._overhearing = threading.Thread(target=self._overhear, daemon=True)
        self._overhearing.start()
        threading.Thread(target=self._listen, args=[events], daemon=True).start()
        self._unsent: list[object] = [scratch]

    def _overhear(self) -> None:
        assert self._process.stderr
        with self._process.stderr as lines:
            for line in lines:
                self._words.append(line)

    def _listen(self, events: SimpleQueue[_Event]) -> None:
        assert self._process.stdout
        with self._process.stdout as replies:
            while message := worker.receive(replies):
                self.since = time.monotonic()
                self.answered += 1
                events.put((self, message))
        events.put((self, None))

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    @property
    def busy(self) -> bool:
        return self.answered < self.assigned

    def assign(self, ticket: str, request: Request) -> None:
        if not self.busy:
            self.since = time.monotonic()
        self.assigned += 1
        self.queue.append((ticket, request))
        self._unsent.append(request)

    def flush(self) -> None:
        assert self._process.stdin
        if self._unsent:
            with contextlib.suppress(OSError):  # If it has died, its listener says so.
                worker.send(self._process.stdin, *self._unsent)
            self._unsent = []

    def stop(self) -> None:
        process.stop(self._process)

    def kill(self) -> str:
        """Says how it ended, with its last words."""
        assert self._process.stdin
        self.stop()
        status = self._process.wait()
        with contextlib.suppress(OSError):
            self._process.stdin.close()
        self._overhearing.join(timeout=1)
        words = b"".join(self._words).decode(errors="replace").strip()
        how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        return f"({how}): {words}" if words else f"({how})"


class LocalPool:
    """Starts workers as they are needed, up to `size`. A job gets `timeout` seconds and `memory` bytes."""

    def __init__(
        self, size: int, timeout: float, scratch: Path | None = None, *, memory: int = limits.MEMORY_BYTES
    ) -> None:
        self.timeout, self.memory = timeout, memory
        self._size = size
        self._workers: list[_Worker] = []
        self._events: SimpleQueue[_Event] = SimpleQueue()
        self._scratch = _new_folder(scratch)
        self._stirred, self._closed = threading.Event(), False
        threading.Thread(target=self._watch, daemon=True).start()

    def room(self, waiting: int) -> int:
        # Queued requests keep a worker busy between replies, but near the end they would leave others idle.
        depth = min(_DEEPEST_QUEUE, 1 + waiting // (4 * self._size))
        lengths = [len(w.queue) for w in self._workers] + [0] * (self._size - len(self._workers))
        # In batches, since each write costs a switch between processes.
        return sum(max(depth - length, 0) for length in lengths) if min(lengths) <= depth // 2 else 0

    def submit(self, requests: Iterable[tuple[str, Request]]) -> None:
        for idle in [w for w in self._workers if not w.queue and not w.alive]:
            self._retire(idle)
        for ticket, request in requests:
            if len(self._workers) < self._size and all(w.queue for w in self._workers):
                self._workers.append(_Worker(self._scratch, self._events))
            min(self._workers, key=lambda w: len(w.queue)).assign(ticket, request)
        self._stirred.set()
        for each in self._workers:
            each.flush()

    def wait(self) -> tuple[str, Reply]:
        while True:
            try:
                source, event = self._events.get(timeout=1)  # Or Windows would not let Ctrl-C in.
            except Empty:
                continue
            if source not in self._workers:
                continue
            if isinstance(event, bytes):
                return source.queue.popleft()[0], pickle.loads(event)
            how, left = self._retire(source), source.queue
            if not left:
                continue
            if event is None and "std::bad_alloc" in how:
                reply = failure(
                    "the compiler ran out of memory: the system gave it less than the limit of "
                    f"{readable_size(self.memory)} (the `memory` setting)"
                )
            elif event is None:
                reply = failure(f"the compiler crashed {how}", crashed=True)
            elif event.job == source.assigned - len(left):
                reply = failure(event.problem)
            else:  # Earlier jobs may have left the memory behind, so this one gets a worker to start on.
                self._workers.append(fresh := _Worker(self._scratch, self._events))
                fresh.assign(*left.popleft())
                self.submit(left)
                continue
            ticket, _ = left.popleft()
            self.submit(left)
            return ticket, reply

    def _watch(self) -> None:
        """Ends workers that are past a limit. It has a thread, since the pool's own may be held up by one."""
        while not self._closed and self._stirred.wait():
            self._stirred.clear()
            time.sleep(_UNWATCHED_SECONDS)
            before: dict[_Worker, _Overrun] = {}
            while busy := [each for each in self._workers[:] if each.busy]:
                found = dict(self._overruns(busy))
                # One look can mislead: a program that is just starting shows its parent's memory, and
                # replies lie unread when this process has just been resumed.
                for each, overrun in found.items() & before.items():
                    self._events.put((each, overrun))
                    each.stop()
                before = found
                time.sleep(_LOOK_SECONDS)

    def _overruns(self, busy: list[_Worker]) -> Iterator[tuple[_Worker, _Overrun]]:
        from shader_assets.engine import memory

        held = memory.held({each.pid for each in busy})
        for each in busy:
            job = each.answered
            if held[each.pid] > self.memory:
                size = readable_size(self.memory)
                yield (
                    each,
                    _Overrun(f"the compiler needs more than {size} of memory (the `memory` setting)", 0),
                )
            elif time.monotonic() - each.since > self.timeout:
                problem = f"the compiler timed out after {self.timeout:g} s (the `timeout` setting)"
                yield each, _Overrun(problem, job)

    def _retire(self, lost: _Worker) -> str:
        self._workers.remove(lost)
        return lost.kill()

    def cancel(self) -> None:
        for busy in [w for w in self._workers if w.queue]:
            self._retire(busy)

    def close(self) -> None:
        self._closed = True
        self._stirred.set()
        for each in self._workers:  # All at once, since a process takes a while to end.
            each.stop()
        while self._workers:
            self._retire(self._workers[0])
        try:
            os.rmdir(self._scratch)
        except OSError:  # A job was ended while it had files there.
            import shutil

            shutil.rmtree(self._scratch, ignore_errors=True)


def _new_folder(parent: Path | None) -> str:
    if parent:
        with contextlib.suppress(OSError):
            os.mkdir(folder := os.path.join(parent, f"workers-{os.urandom(6).hex()}"))
            return folder
    import tempfile

    return tempfile.mkdtemp(prefix="shader-assets-")
