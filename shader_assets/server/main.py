"""The build server's process: takes commands from clients, runs one at a time, and decides when to end.

Commands run in the main thread, as they would in a process of their own. Each connection has another thread,
which tells the client that the server is alive, and listens for its Ctrl-C.

The server ends at any doubt, since a client that loses its server builds by itself.
"""

import _thread
import contextlib
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING

from shader_assets.base.screen import Screen
from shader_assets.server import address
from shader_assets.server.call import Call
from shader_assets.server.channel import PATIENCE, Channel, Listener
from shader_assets.tracking.recorder import status_of

if TYPE_CHECKING:
    from shader_assets.rebuilder import Projects

Command = Callable[[list[str], "Projects", Screen], int]
"""Runs the command line with some arguments, and returns its exit status."""

IDLE_SECONDS = 600.0
SERVERS_KEPT = 4
"""How many servers one user may have, as for several Python environments."""
_TICK_SECONDS = 0.5


def _identity(path: str) -> tuple[int, int] | None:
    """Returns what tells a file from another that has taken its name, or None if there is none."""
    status = status_of(path)
    return status and (status[1], status[3])


class Server:
    """A server that listens at the address `path`, in place of any other that did. Raises OSError."""

    def __init__(self, path: str) -> None:
        self._path, self._is_ending = path, False
        self._calls: SimpleQueue[Call] = SimpleQueue()
        self._current: Call | None = None
        self._taking_turns = threading.Lock()
        self._listener = Listener(draft := os.path.join(os.path.dirname(path), str(os.getpid())))
        self._identity = _identity(draft)
        os.replace(draft, path)
        threading.Thread(target=self._accept, daemon=True).start()
        for old in sorted(address.everyone(), key=lambda other: _identity(other) or (0, 0))[:-SERVERS_KEPT]:
            with contextlib.suppress(OSError):
                os.remove(old)

    def _accept(self) -> None:
        """Gives each new connection a thread."""
        while True:
            threading.Thread(target=self._attend, args=[self._listener.accept()], daemon=True).start()

    def _attend(self, channel: Channel) -> None:
        """Queues a client's command unless the server is busy, and stays with the client until it leaves."""
        with contextlib.closing(channel), contextlib.suppress(OSError):
            self._listener.admit(channel)
            call = Call(channel, channel.receive())
            with self._taking_turns:
                if self._current:
                    return
                self._current = call
            self._calls.put(call)
            with contextlib.suppress(OSError):
                while not self._has_spoken(channel):
                    call.tell("alive")
            if self._current is call:
                self._interrupt()

    def _has_spoken(self, channel: Channel) -> bool:
        """Waits a moment, and returns whether the client has sent Ctrl-C. Raises OSError if it is gone."""
        try:
            return bool(channel.receive(_TICK_SECONDS))
        except TimeoutError:
            return False

    def _interrupt(self) -> None:
        """Ends the server as Ctrl-C ends a build, or by force if that takes too long."""
        if sys.platform == "win32":
            _thread.interrupt_main()
        else:
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
        time.sleep(PATIENCE)
        os._exit(1)

    def _on_signal(self, *_: object) -> None:
        """Interrupts the main thread, once."""
        if not self._is_ending:
            self._is_ending = True
            raise KeyboardInterrupt

    def run(self, command: Command) -> None:
        """Serves clients until the server has been idle for long, is out of date, or has lost its address."""
        from shader_assets.server.health import Health
        from shader_assets.server.projects import KeptProjects

        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._on_signal)
        projects, health = KeptProjects(Path(self._path).parent), Health()
        last_call, last_trim = time.monotonic(), 0.0
        try:
            while time.monotonic() < last_call + IDLE_SECONDS:
                with contextlib.suppress(Empty):
                    call = self._calls.get(timeout=_TICK_SECONDS)
                    if health.is_outdated():
                        return
                    with call.in_place_of_client():
                        status = command(call.arguments, projects, call)
                    if self._is_ending:
                        return
                    self._current = None
                    call.tell("ended", status, call.output)
                    last_call = time.monotonic()
                if self._current is None and _identity(self._path) != self._identity:
                    return
                # Memory is checked after builds, but quick ones that follow each other share a check.
                if last_trim <= last_call and last_trim + _TICK_SECONDS <= time.monotonic():
                    last_trim = time.monotonic()
                    if not health.trim(projects):
                        return
        finally:
            self._is_ending = True
            if _identity(self._path) == self._identity:
                with contextlib.suppress(OSError):
                    os.remove(self._path)
            projects.end_workers()
