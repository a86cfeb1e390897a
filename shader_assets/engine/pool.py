"""Warm worker processes. A crash or a hang costs only the job that caused it.

The standard library's pools lose every pending task with a worker, and re-import the user's main module.
"""

import contextlib
import os
import pickle
import signal
import threading
import time
from collections import deque
from collections.abc import Iterable
from pathlib import Path
from queue import Empty, SimpleQueue

from shader_assets.engine import process, worker
from shader_assets.engine.job import Reply, Request, failure

_DEEPEST_QUEUE = 24
_LAST_LINES = 10


class _Worker:
    def __init__(self, scratch: str, events: "SimpleQueue[tuple[_Worker, bytes | None]]") -> None:
        self.queue: deque[tuple[str, Request]] = deque()
        self.since = time.monotonic()
        self._process = process.start()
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

    def _listen(self, events: "SimpleQueue[tuple[_Worker, bytes | None]]") -> None:
        assert self._process.stdout
        with self._process.stdout as replies:
            while message := worker.receive(replies):
                events.put((self, message))
        events.put((self, None))

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def assign(self, ticket: str, request: Request) -> None:
        if not self.queue:
            self.since = time.monotonic()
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
    """Starts workers as they are needed, up to `size`."""

    def __init__(self, size: int, timeout: float, scratch: Path | None = None) -> None:
        self.timeout = timeout
        self._size = size
        self._workers: list[_Worker] = []
        self._events: SimpleQueue[tuple[_Worker, bytes | None]] = SimpleQueue()
        self._scratch = _new_folder(scratch)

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
        for each in self._workers:
            each.flush()

    def wait(self) -> tuple[str, Reply]:
        while True:
            oldest = min((w for w in self._workers if w.queue), key=lambda w: w.since)
            left = oldest.since + self.timeout - time.monotonic()
            if left <= 0 and self._events.empty():
                ticket, _ = self._replace(oldest)
                return ticket, failure(
                    f"the compiler timed out after {self.timeout:g} s (the `timeout` setting)"
                )
            try:
                source, message = self._events.get(timeout=min(max(left, 0), 1))
            except Empty:
                continue
            if source not in self._workers or not source.queue:
                continue
            if message is None:
                ticket, how = self._replace(source)
                return ticket, failure(f"the compiler crashed {how}", crashed=True)
            source.since = time.monotonic()
            return source.queue.popleft()[0], pickle.loads(message)

    def _retire(self, lost: _Worker) -> str:
        self._workers.remove(lost)
        return lost.kill()

    def _replace(self, lost: _Worker) -> tuple[str, str]:
        """Gives the ticket that it was running, and hands its other requests to the rest."""
        how = self._retire(lost)
        ticket, _ = lost.queue.popleft()
        self.submit(lost.queue)
        return ticket, how

    def cancel(self) -> None:
        for busy in [w for w in self._workers if w.queue]:
            self._retire(busy)

    def close(self) -> None:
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
