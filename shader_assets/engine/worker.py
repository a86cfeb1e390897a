"""The main loop of a worker process, and the framing of the messages on its pipes."""

import os
import pickle
import signal
import sys
import threading
from io import BufferedIOBase
from queue import SimpleQueue
from typing import IO

from msgspec import structs

from shader_assets.base import environment, processes, startup
from shader_assets.engine.job import Context, Reply, Result

Pipe = IO[bytes] | BufferedIOBase


def send(pipe: Pipe, message: object) -> None:
    """Writes a message to a pipe, pickled and after its length, and flushes it."""
    data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    pipe.write(len(data).to_bytes(8) + data)
    pipe.flush()


def receive(pipe: Pipe) -> bytes | None:
    """Returns the next message from a pipe, still pickled, or None once the other side has gone."""
    size = int.from_bytes(pipe.read(8))
    data = pipe.read(size)
    return data if size and len(data) == size else None


def take_messages(received: bytearray) -> list[bytearray]:
    """Removes all whole messages from the start of the bytes read from a pipe, and returns them, pickled."""
    messages = []
    while (end := 8 + int.from_bytes(received[:8])) <= len(received):
        messages.append(received[8:end])
        del received[:end]
    return messages


def decode_reply(message: bytearray) -> Reply:
    """Returns the reply in a worker's message. It travels as tuples, which unpickle faster than structs."""
    result, blobs, missing = pickle.loads(message)
    return Reply(Result(*result), blobs, missing)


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

    The first message is a folder for temporary files. Each of the rest has any changes to the environment,
    and a list of requests. Each reply is written as soon as its job ends, so that the pool can tell which job
    a crash belongs to.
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
        changes, batch = pickle.loads(messages.get())
        if changes:
            environment.apply(changes | {"TMPDIR": scratch})
        for request in batch:
            reply = Context(request).run_job()
            send(replies, (structs.astuple(reply.result), reply.blobs, reply.missing))
