"""A worker process: runs the requests on its standard input until that closes."""

import os
import pickle
import signal
import sys
import threading
from io import BufferedIOBase
from queue import SimpleQueue
from typing import IO

from msgspec import structs

from shader_assets.engine.job import Context, Reply
from shader_assets.errors import Diagnostic

Pipe = IO[bytes] | BufferedIOBase
_MOST_OUTPUT = 4000


def send(pipe: Pipe, message: object) -> None:
    data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    pipe.write(len(data).to_bytes(8) + data)
    pipe.flush()


def receive(pipe: Pipe) -> bytes | None:
    """The next message, still pickled, or None once the other side has gone."""
    size = int.from_bytes(pipe.read(8))
    data = pipe.read(size)
    return data if size and len(data) == size else None


def take_output(log: int) -> str:
    """Empties the file that stands in for a worker's standard error, and gives its end."""
    if not (size := os.lseek(log, 0, os.SEEK_END)):
        return ""
    os.lseek(log, max(size - _MOST_OUTPUT, 0), os.SEEK_SET)
    text = os.read(log, _MOST_OUTPUT).decode(errors="replace").strip()
    os.ftruncate(log, 0)
    os.lseek(log, 0, os.SEEK_SET)
    return text


def _with_output(reply: Reply) -> Reply:
    if not (text := take_output(2)):
        return reply
    diagnostics = (*reply.result.diagnostics, Diagnostic(text, level="note"))
    return structs.replace(reply, result=structs.replace(reply.result, diagnostics=diagnostics))


def main(scratch: str) -> None:
    # Tools print, and that must not get into the replies.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    requests: SimpleQueue[bytes] = SimpleQueue()

    def listen() -> None:
        while message := receive(sys.stdin.buffer):
            requests.put(message)
        # The parent is gone, perhaps killed. Leave even in mid-job, and take any tool's process along.
        import shutil

        shutil.rmtree(scratch, ignore_errors=True)
        if sys.platform != "win32":
            os.killpg(0, signal.SIGKILL)
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    while True:
        send(replies, _with_output(Context(pickle.loads(requests.get())).perform()))
