"""Starts and stops the child process that runs Dagster for `dev`, and shows what it prints."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import click

_STOP_SECONDS = 20


@contextlib.contextmanager
def running(
    arguments: Sequence[str | Path], variables: Mapping[str, str]
) -> Iterator[subprocess.Popen[bytes]]:
    """Runs `defs/dev/serve.py` during a `with` block, and yields its process. No process outlives the block.

    `variables` are added to its environment. What it prints goes to our standard error until it is told to
    stop. From then on, Dagster's processes would only complain that the others have gone.
    """
    server = subprocess.Popen(
        [sys.executable, "-P", "-m", "shader_assets.defs.dev.serve", *arguments],
        env={**os.environ, **variables},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        # In a group of its own, so that all of its processes can be stopped at once, and no others.
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    )
    assert server.stdin and server.stdout
    stopping = threading.Event()
    printer = threading.Thread(target=_print_until, args=(stopping, server.stdout), daemon=True)
    printer.start()
    try:
        if hasattr(signal, "SIGHUP"):  # Closing the terminal does not reach that group.
            signal.signal(signal.SIGHUP, signal.default_int_handler)
        yield server
    finally:
        try:
            if server.poll() is None:
                stopping.set()
                with contextlib.suppress(OSError):  # The terminal may have been closed.
                    click.echo("Stopping Dagster...", err=True)
            server.stdin.close()  # That tells it to stop, exactly as if this process had been killed.
            with contextlib.suppress(subprocess.TimeoutExpired):
                server.wait(_STOP_SECONDS)
        finally:
            if sys.platform == "win32":
                server.kill()  # It has tied the others to itself.
            else:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(server.pid, signal.SIGKILL)
            printer.join(1)


def _print_until(stopping: threading.Event, lines: Iterable[bytes]) -> None:
    """Reads all `lines`, and copies them to standard error until `stopping` is set."""
    for line in lines:
        if not stopping.is_set():
            with contextlib.suppress(OSError):
                click.echo(line, nl=False, err=True)
