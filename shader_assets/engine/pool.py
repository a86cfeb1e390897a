"""Warm worker processes. A crash or a hang costs only the job that caused it.

The standard library's pools lose every pending task with a worker, and re-import the user's main module.
"""

import contextlib
import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import deque
from pathlib import Path
from queue import Empty, SimpleQueue

from shader_assets import folders
from shader_assets.engine import worker
from shader_assets.engine.job import Reply, Request, failure

_START = "import sys; sys.path[:] = sys.argv[2:]; from shader_assets.engine import worker; worker.main(sys.argv[1])"
_DEEPEST_QUEUE = 8


class _Worker:
    def __init__(self, scratch: str, events: "SimpleQueue[tuple[_Worker, bytes | None]]") -> None:
        self.queue: deque[tuple[str, Request]] = deque()
        self.since = time.monotonic()
        self._log = tempfile.TemporaryFile(dir=scratch)  # noqa: SIM115 (closed by `stop`)
        paths = [*filter(None, sys.path), str(folders.PACKAGE.parent)]
        self._process = subprocess.Popen(
            [sys.executable, "-u", "-c", _START, scratch, *paths],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=os.environ | {"TMPDIR": scratch},
            start_new_session=True,
        )
        threading.Thread(target=self._listen, args=[events], daemon=True).start()

    def _listen(self, events: "SimpleQueue[tuple[_Worker, bytes | None]]") -> None:
        assert self._process.stdout
        with self._process.stdout as replies:
            while message := worker.receive(replies):
                events.put((self, message))
        events.put((self, None))

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def send(self, ticket: str, request: Request) -> None:
        assert self._process.stdin
        if not self.queue:
            self.since = time.monotonic()
        self.queue.append((ticket, request))
        with contextlib.suppress(OSError):  # If it has died, its listener says so.
            worker.send(self._process.stdin, request)

    def stop(self) -> str:
        """Ends the process and its children. Says how it ended, with its last words."""
        assert self._process.stdin
        with contextlib.suppress(OSError):
            if sys.platform == "win32":
                self._process.kill()
            elif self._process.returncode is None:
                os.killpg(self._process.pid, signal.SIGKILL)
        with contextlib.suppress(OSError):
            self._process.stdin.close()
        status = self._process.wait()
        with self._log:
            words = worker.take_output(self._log.fileno())
        how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        return f"({how}): {words}" if words else f"({how})"


class LocalPool:
    """Starts workers as they are needed, up to `size`."""

    def __init__(self, size: int, timeout: float, scratch: Path | None = None) -> None:
        self.timeout = timeout
        self._size = size
        self._workers: list[_Worker] = []
        self._events: SimpleQueue[tuple[_Worker, bytes | None]] = SimpleQueue()
        writable = scratch and os.access(scratch, os.W_OK)
        self._scratch = tempfile.mkdtemp(prefix="workers-", dir=scratch if writable else None)

    def warm(self, count: int) -> None:
        """Starts workers ahead of their first job."""
        while len(self._workers) < min(count, self._size):
            self._workers.append(_Worker(self._scratch, self._events))

    def has_room(self, backlog: int) -> bool:
        # Queued requests keep a worker busy between replies, but near the end they would leave others idle.
        depth = min(_DEEPEST_QUEUE, 1 + backlog // (4 * self._size))
        return len(self._workers) < self._size or any(len(w.queue) < depth for w in self._workers)

    def submit(self, ticket: str, request: Request) -> None:
        for idle in [w for w in self._workers if not w.queue and not w.alive]:
            self._retire(idle)
        if all(w.queue for w in self._workers):
            self.warm(len(self._workers) + 1)
        min(self._workers, key=lambda w: len(w.queue)).send(ticket, request)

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
                return ticket, failure(f"the compiler crashed {how}")
            source.since = time.monotonic()
            return source.queue.popleft()[0], pickle.loads(message)

    def _retire(self, lost: _Worker) -> str:
        self._workers.remove(lost)
        return lost.stop()

    def _replace(self, lost: _Worker) -> tuple[str, str]:
        """Gives the ticket that it was running, and hands its other requests to the rest."""
        how = self._retire(lost)
        ticket, _ = lost.queue.popleft()
        for waiting in lost.queue:
            self.submit(*waiting)
        return ticket, how

    def cancel(self) -> None:
        for busy in [w for w in self._workers if w.queue]:
            self._retire(busy)

    def close(self) -> None:
        while self._workers:
            self._retire(self._workers[0])
        shutil.rmtree(self._scratch, ignore_errors=True)
