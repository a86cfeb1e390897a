"""Runs Windows programs under Wine, with this checkout's package on Python's path."""

import contextlib
import os
import select
import signal
import subprocess
import threading
from collections.abc import Sequence
from pathlib import Path

from tools.windows import parts

_IDLE_SECONDS = 300
"""How long Wine's server stays after its last program. It takes seconds to start."""


def windows_path(path: str | Path) -> str:
    r"""Returns the name that a Linux file has under Wine: `/tmp/a` gives `Z:\tmp\a`."""
    return "Z:" + os.path.abspath(path).replace("/", "\\")


def wine_variables(prefix: Path) -> dict[str, str]:
    """Returns the environment variables with which Wine uses `prefix`, quietly and with no desktop."""
    return {
        "WINEPREFIX": str(prefix),
        "WINEDEBUG": os.environ.get("WINEDEBUG", "-all"),
        "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe=",
        "LC_ALL": "C.UTF-8",  # File names are UTF-8 to Linux. Windows programs get code page 1252.
    }


def environment() -> dict[str, str]:
    """Returns the environment in which to call `wine`, after setting up Wine and starting its server."""
    python, programs = parts.python(), parts.programs()
    # These hold Linux paths.
    dropped = ("SHADER_ASSETS_HOME", "SHADER_ASSETS_CACHE", "TMPDIR", "PYTHONDONTWRITEBYTECODE")
    variables = {name: value for name, value in os.environ.items() if name not in dropped}
    variables |= wine_variables(parts.prefix()) | {
        "WINEPATH": ";".join(map(windows_path, [python, python / "Library" / "bin", programs / "bin"])),
        "PYTHONPATH": windows_path(parts.CHECKOUT),
        # pytest's bytecode holds whole paths, so the two systems cannot share it.
        "PYTHONPYCACHEPREFIX": windows_path(python / "bytecode"),
        "SHADER_ASSETS_TOOLCHAIN": windows_path(programs / "toolchain"),
    }
    _start_server(variables)
    return variables


def _start_server(variables: dict[str, str]) -> None:
    """Starts Wine's server and services unless they run, apart from the caller's session and pipes."""

    def start(*command: str) -> bool:
        null = subprocess.DEVNULL
        apart = {"stdin": null, "stdout": null, "stderr": null, "cwd": "/", "start_new_session": True}
        return subprocess.run(command, env=variables, **apart).returncode == 0

    with parts.locked("server"):
        if start(parts.system_program("wineserver"), f"--persistent={_IDLE_SECONDS}"):  # Fails if one runs.
            start(parts.system_program("wine"), "cmd", "/c", "exit")


def run(program: Path, arguments: Sequence[str]) -> int:
    """Runs a Windows program in the current folder with this process's streams, and returns its exit status.

    The streams go through pipes, since Python does not start under Wine with a Linux file or terminal as one.
    """
    pipe = subprocess.PIPE
    command = [parts.system_program("wine"), program, *arguments]
    process = subprocess.Popen(command, env=environment(), stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda received, _: process.send_signal(received))

    def copy_input() -> None:
        with contextlib.suppress(OSError), process.stdin:
            while data := os.read(0, select.PIPE_BUF):
                process.stdin.write(data)

    threading.Thread(target=copy_input, daemon=True).start()
    outputs = {process.stdout: 1, process.stderr: 2}
    # A process that the program has left behind may keep the pipes open.
    while outputs:
        has_ended = process.poll() is not None
        ready = select.select(list(outputs), [], [], 0 if has_ended else 0.05)[0]
        if has_ended and not ready:
            break
        for stream in ready:
            if data := stream.read(2**16):
                with open(outputs[stream], "wb", closefd=False) as destination:
                    destination.write(data)
            else:
                del outputs[stream]
    return process.wait()
