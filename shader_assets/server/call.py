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

_printed: list[tuple[bool, bytes]] = []
_HELD = streams.HeldBack(_printed, is_error=False), streams.HeldBack(_printed, is_error=True)
_OUT, _ERROR = (io.TextIOWrapper(held, "utf-8", write_through=True) for held in _HELD)  # type: ignore[type-var]
"""All commands share these two, since click never lets go of a stream that it has printed to."""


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
        for held, is_terminal in zip(_HELD, self._terminals, strict=True):
            held.is_terminal = is_terminal
        with (
            contextlib.chdir(self._folder),
            contextlib.redirect_stdout(_OUT),
            contextlib.redirect_stderr(_ERROR),
        ):
            streams.set_up()
            yield
        self.output, _printed[:] = _printed.copy(), []
