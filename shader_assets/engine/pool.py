"""A pool of local worker processes that stay warm.

A crash, a hang or too much memory costs only the job that caused it. The standard library's pools lose every
pending task with a worker, and re-import the user's main module.
"""

import contextlib
import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import IO, NamedTuple

from shader_assets import limits
from shader_assets.base import environment
from shader_assets.base.processes import crash_reason
from shader_assets.engine import process
from shader_assets.engine.job import Reply, Request, failure
from shader_assets.engine.worker import decode_reply, send, take_messages
from shader_assets.errors import Outdated, readable_size

_DEEPEST_QUEUE = 64
_PIPE_BYTES = 2**18
_QUICKEST_JOB_SECONDS = 0.0002
_LAST_LINES = 10
_POLL_SECONDS = 0.1
_UNWATCHED_SECONDS = 0.3
"""How long new work goes unchecked. The build of one edit is over by then, and need not load psutil."""


class _Overrun(NamedTuple):
    """The finding that a worker is past its limit of time or memory."""

    problem: str
    job: int
    """Which of the worker's jobs, counted from 0, is to blame if it is still the one that runs."""


_Event = tuple["_Worker", bytearray | _Overrun | None]
"""A worker, and what it did: a pickled reply, an overrun, or None if its process has ended."""


class _Worker:
    """One worker process, with the threads that read its replies and its standard error.

    It runs in `folder`, has its temporary files in `scratch`, and puts its replies on the queue `events`.
    """

    def __init__(self, folder: Path | None, scratch: str, events: SimpleQueue[_Event]) -> None:
        self.queue: deque[tuple[str, Request]] = deque()
        """Its requests whose replies the pool has not given out."""
        self.assigned = self.answered = 0
        self.since = time.monotonic()
        self.is_from_earlier_build = False
        self._process, self._environment = process.start(folder), dict(os.environ)
        self.pid = self._process.pid
        assert self._process.stdin
        _widen(self._process.stdin)
        self._stderr_tail: deque[bytes] = deque(maxlen=_LAST_LINES)
        self._stderr_reader = threading.Thread(target=self._read_stderr, daemon=True)
        self._stderr_reader.start()
        threading.Thread(target=self._read_replies, args=[events], daemon=True).start()
        self._unsent: list[Request] = []
        self._unsent_changes: environment.Changes = {}
        self._send(scratch)

    def _read_stderr(self) -> None:
        """Keeps the last lines of the process's standard error, for the message if it crashes."""
        assert self._process.stderr
        with self._process.stderr as lines:
            for line in lines:
                self._stderr_tail.append(line)

    def _read_replies(self, events: SimpleQueue[_Event]) -> None:
        """Puts each of the process's replies in `events`, and None once the process has ended.

        Waking up for each reply would cost more than handling it. So while the worker has a long queue, its
        replies are left to gather in the pipe, for no longer than that queue can last.
        """
        assert self._process.stdout
        with self._process.stdout as replies:
            has_room, received = _widen(replies), bytearray()
            while data := os.read(replies.fileno(), _PIPE_BYTES):
                received += data
                for message in take_messages(received):
                    self.since = time.monotonic()
                    self.answered += 1
                    events.put((self, message))
                if has_room and not received and (queued := self.assigned - self.answered - 1) > 0:
                    time.sleep(queued * _QUICKEST_JOB_SECONDS)
        events.put((self, None))

    @property
    def alive(self) -> bool:
        """Whether the process is still running."""
        return self._process.poll() is None

    @property
    def was_killed(self) -> bool:
        """Whether the process was ended from outside, as by a system that is short of memory."""
        return sys.platform != "win32" and self._process.returncode in (-signal.SIGKILL, -signal.SIGTERM)

    @property
    def busy(self) -> bool:
        """Whether it has a request that it has not replied to."""
        return self.answered < self.assigned

    def begin(self, variables: dict[str, str]) -> None:
        """Gets the worker ready for another build, which has these environment variables."""
        self._unsent_changes |= environment.changes(self._environment, variables)
        self._environment, self.is_from_earlier_build = variables, True

    def assign(self, ticket: str, request: Request) -> None:
        """Adds a request to this worker's queue. `flush` sends it."""
        if not self.busy:
            self.since = time.monotonic()
        self.assigned += 1
        self.queue.append((ticket, request))
        self._unsent.append(request)

    def flush(self) -> None:
        """Sends the newly assigned requests to the process, in one message."""
        if self._unsent:
            self._send((self._unsent_changes, self._unsent))
            self._unsent_changes, self._unsent = {}, []

    def _send(self, message: object) -> None:
        """Writes one message to the process. If that has died, the thread that reads its replies says so."""
        assert self._process.stdin
        with contextlib.suppress(OSError):
            send(self._process.stdin, message)

    def stop(self) -> None:
        """Kills the process and its children, without waiting for them to end."""
        process.stop(self._process)

    def kill(self) -> str:
        """Kills the process and waits for it.

        Returns its signal or exit status and its last output, as text.
        """
        assert self._process.stdin
        self.stop()
        status = self._process.wait()
        with contextlib.suppress(OSError):
            self._process.stdin.close()
        self._stderr_reader.join(timeout=1)
        tail = b"".join(self._stderr_tail).decode(errors="replace").strip()
        how = crash_reason(status) or f"exit status {status}"
        return f"({how}): {tail}" if tail else f"({how})"


class LocalPool:
    """Worker processes on this machine, which are started as they are needed, up to `size`.

    A job gets `timeout` seconds and `memory` bytes. Temporary files go in a new folder within `scratch`.
    The workers run in `folder`, or in the current one.
    """

    def __init__(self, size: int, scratch: Path | None = None, folder: Path | None = None) -> None:
        self.timeout: float = limits.COMPILE_SECONDS
        self.memory = limits.MEMORY_BYTES
        self._size, self._folder = size, folder
        self._workers: list[_Worker] = []
        self._events: SimpleQueue[_Event] = SimpleQueue()
        self._scratch = _new_folder(scratch)
        self._has_work, self._closed = threading.Event(), False
        threading.Thread(target=self._enforce_limits, daemon=True).start()

    def begin(self) -> None:
        """Gets the workers ready for another build."""
        variables = dict(os.environ)
        for worker in self._workers:
            worker.begin(variables)

    def _new_worker(self) -> _Worker:
        """Starts a worker, and adds it to the pool."""
        self._workers.append(worker := _Worker(self._folder, self._scratch, self._events))
        return worker

    def room(self, waiting: int) -> int:
        """Returns how many requests to submit now, given the number of jobs that are `waiting`."""
        # Queued requests keep a worker busy between replies, but near the end they would leave others idle.
        depth = min(_DEEPEST_QUEUE, 1 + waiting // (4 * self._size))
        lengths = [len(worker.queue) for worker in self._workers] + [0] * (self._size - len(self._workers))
        # In batches, since each write costs a switch between processes.
        return sum(max(depth - length, 0) for length in lengths) if min(lengths) <= depth // 2 else 0

    def submit(self, requests: Iterable[tuple[str, Request]]) -> None:
        """Sends each request, with its ticket, to the least busy worker.

        It starts a worker if all have work.
        """
        for idle in [worker for worker in self._workers if not worker.queue and not worker.alive]:
            self._retire(idle)
        for ticket, request in requests:
            if len(self._workers) < self._size and all(worker.queue for worker in self._workers):
                self._new_worker()
            min(self._workers, key=lambda worker: len(worker.queue)).assign(ticket, request)
        self._has_work.set()
        for worker in self._workers:
            worker.flush()

    @property
    def has_reply(self) -> bool:
        """Whether a job has ended that `wait` has yet to return."""
        return not self._events.empty()

    def wait(self) -> tuple[str, Reply]:
        """Waits for the next job to end, and returns its request's ticket and its reply.

        If a worker crashes or passes a limit, the job that it was running gets a failed result, and the rest
        of its queue is submitted again. A job that has an accident on a worker from an earlier build gets a
        second try on a new one.
        """
        while True:
            try:
                source, event = self._events.get(timeout=1)  # Or Windows would not let Ctrl-C in.
            except Empty:
                continue
            if source not in self._workers:
                continue
            reply = decode_reply(event) if isinstance(event, bytearray) else None
            if reply and not (source.is_from_earlier_build and reply.result.is_accident):
                return source.queue.popleft()[0], reply
            how, left = self._retire(source), source.queue
            if not left:
                continue
            if source.answered and how.startswith(f"(exit status {Outdated.exit_status})"):
                self.submit(left)
                continue
            is_first = not isinstance(event, _Overrun) or event.job == source.assigned - len(left)
            if source.is_from_earlier_build or not is_first:
                # Earlier jobs may have left memory or damage behind, so this one gets a worker to start on.
                self._new_worker().assign(*left.popleft())
                self.submit(left)
                continue
            if isinstance(event, _Overrun):
                reply = failure(event.problem)
            elif "std::bad_alloc" in how:
                reply = failure(
                    "the compiler ran out of memory: the system gave it less than the limit of "
                    f"{readable_size(self.memory)} (the `memory` setting)"
                )
            else:
                reply = failure(f"the compiler crashed {how}", crashed=not source.was_killed)
            ticket, _ = left.popleft()
            self.submit(left)
            return ticket, reply

    def _enforce_limits(self) -> None:
        """Kills workers that are past their time or memory, until the pool is closed.

        It runs in a thread of its own, since the pool's thread may be blocked in writing to such a worker.
        """
        while not self._closed and self._has_work.wait():
            self._has_work.clear()
            time.sleep(_UNWATCHED_SECONDS)
            before: dict[_Worker, _Overrun] = {}
            while busy := [worker for worker in self._workers[:] if worker.busy]:
                found = dict(self._overruns(busy))
                # One measurement can mislead: a program that is just starting shows its parent's memory, and
                # replies lie unread when this process has just been resumed.
                for worker, overrun in found.items() & before.items():
                    self._events.put((worker, overrun))
                    worker.stop()
                before = found
                time.sleep(_POLL_SECONDS)

    def _overruns(self, busy: list[_Worker]) -> Iterator[tuple[_Worker, _Overrun]]:
        """Yields each of the busy workers that is past its memory or its time, with what is wrong."""
        from shader_assets.engine import memory

        held = memory.resident_bytes({worker.pid for worker in busy})
        for worker in busy:
            if held[worker.pid] > self.memory:
                size = readable_size(self.memory)
                problem = f"the compiler needs more than {size} of memory (the `memory` setting)"
                yield worker, _Overrun(problem, 0)
            elif time.monotonic() - worker.since > self.timeout:
                problem = f"the compiler timed out after {self.timeout:g} s (the `timeout` setting)"
                yield worker, _Overrun(problem, worker.answered)

    def _retire(self, lost: _Worker) -> str:
        """Takes a worker out of the pool and kills it. Returns how it ended, as text for a message."""
        self._workers.remove(lost)
        return lost.kill()

    def cancel(self) -> None:
        """Drops the requests that are under way, by killing the workers that have any."""
        for busy in [worker for worker in self._workers if worker.queue]:
            self._retire(busy)

    def close(self) -> None:
        """Kills all workers, and deletes their folder of temporary files."""
        self._closed = True
        self._has_work.set()
        for worker in self._workers:  # All at once, since a process takes a while to end.
            worker.stop()
        while self._workers:
            self._retire(self._workers[0])
        try:
            os.rmdir(self._scratch)
        except OSError:  # A job was ended while it had files there.
            import shutil

            shutil.rmtree(self._scratch, ignore_errors=True)


def _widen(pipe: IO[bytes]) -> bool:
    """Makes a pipe hold many messages, and returns whether the system allowed that. Only Linux can."""
    if sys.platform == "linux":
        import fcntl

        with contextlib.suppress(OSError):
            return fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES) >= _PIPE_BYTES
    return False


def _new_folder(parent: Path | None) -> str:
    """Makes a folder for the workers' temporary files, and returns its path.

    It is within `parent` if that is possible, and otherwise in the system's temporary folder.
    """
    if parent:
        with contextlib.suppress(OSError):
            os.mkdir(folder := os.path.join(parent, f"workers-{os.urandom(6).hex()}"))
            return folder
    import tempfile

    return tempfile.mkdtemp(prefix="shader-assets-")
