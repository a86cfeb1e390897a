"""The main loop of a worker process, and the framing of the messages on its pipes."""

import os
import pickle
import signal
import sys
import threading
from io import BufferedIOBase
from queue import SimpleQueue
from typing import IO

from shader_assets.base import processes, startup
from shader_assets.engine.job import Context

Pipe = IO[bytes] | BufferedIOBase


def send(pipe: Pipe, *messages: object) -> None:
    """Writes messages to a pipe, each pickled and after its length, and flushes it."""
    pickled = (pickle.dumps(message, pickle.HIGHEST_PROTOCOL) for message in messages)
    pipe.write(b"".join(len(data).to_bytes(8) + data for data in pickled))
    pipe.flush()


def receive(pipe: Pipe) -> bytes | None:
    """Returns the next message from a pipe, still pickled, or None once the other side has gone."""
    size = int.from_bytes(pipe.read(8))
    data = pipe.read(size)
    return data if size and len(data) == size else None


def take_pipes() -> tuple[Pipe, Pipe]:
    """Returns this process's standard input and output, as the pipes for its requests and its replies.

    What tools and drivers print then goes to standard error, so that it cannot get into the replies.
    """
    requests = os.fdopen(processes.take_standard_input(), "rb")
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    return requests, replies


def main() -> None:
    """Runs the jobs that arrive on standard input, and writes their replies, until that input closes.

    The first message is a folder for temporary files, and the rest are requests.
    """
    processes.end_children_with_this_process()
    requests, replies = take_pipes()
    messages: SimpleQueue[bytes] = SimpleQueue()
    scratch = ""

    def listen() -> None:
        """Queues the incoming messages, and ends this process as soon as its input closes."""
        while message := receive(requests):
            messages.put(message)
        # The parent is gone, perhaps killed. Leave even in mid-job, and take any tool's process along.
        if scratch:
            import shutil

            shutil.rmtree(scratch, ignore_errors=True)
        if sys.platform != "win32":
            os.killpg(0, signal.SIGKILL)
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    startup.leave_out_imports()
    scratch = os.environ["TMPDIR"] = pickle.loads(messages.get())
    while True:
        send(replies, Context(pickle.loads(messages.get())).run_job())
