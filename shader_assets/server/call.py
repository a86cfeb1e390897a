"""One client's command as the build server sees it: its surroundings, its output and its progress."""

import contextlib
import io
import os
import threading
from collections.abc import Iterator
from typing import Any

from shader_assets.base import environment, streams
from shader_assets.base.screen import Screen
from shader_assets.server.channel import Channel


class _Stream(io.RawIOBase):
    """Stands in for the client's standard output or error, and collects what is written in `output`."""

    def __init__(self, output: list[tuple[bool, bytes]], is_error: bool, is_terminal: bool) -> None:
        self._output, self._is_error, self._is_terminal = output, is_error, is_terminal

    def writable(self) -> bool:
        """Returns True."""
        return True

    def isatty(self) -> bool:
        """Returns whether the client's stream is a terminal."""
        return self._is_terminal

    def write(self, data: Any) -> int:
        """Keeps the bytes for the client, and returns their number."""
        self._output.append((self._is_error, bytes(data)))
        return len(data)


class Call(Screen):
    """A command that a client waits for. As a `Screen`, it has the client show the progress.

    `request` is the client's first message.
    """

    def __init__(self, channel: Channel, request: Any) -> None:
        self.arguments, self._folder, self._environment, self._terminals = request
        self._channel, self._sending = channel, threading.Lock()
        self.output: list[tuple[bool, bytes]] = []
        """What the command has printed, each piece with whether it went to standard error."""

    def tell(self, *message: object) -> None:
        """Sends a message to the client, if that is still there. Any thread may call it."""
        with self._sending, contextlib.suppress(OSError):
            self._channel.send(*message)

    def say(self, line: str) -> None:
        """Has the client print a line."""
        self.tell("say", line)

    def draw(self, text: str, completed: int, total: int) -> None:
        """Has the client show the progress bar, or move it on."""
        self.tell("draw", text, completed, total)

    def erase(self) -> None:
        """Has the client remove the progress bar."""
        self.tell("erase")

    @contextlib.contextmanager
    def in_place_of_client(self) -> Iterator[None]:
        """Gives this process the client's environment, folder and standard streams while the block runs."""
        environment.apply(environment.changes(dict(os.environ), self._environment))
        out, error = (
            io.TextIOWrapper(_Stream(self.output, is_error, is_terminal), write_through=True)  # type: ignore[type-var]
            for is_error, is_terminal in zip((False, True), self._terminals, strict=True)
        )
        with (
            contextlib.chdir(self._folder),
            contextlib.redirect_stdout(out),
            contextlib.redirect_stderr(error),
        ):
            streams.set_up()
            yield
