"""Runs Windows programs under Wine, with this checkout's package on Python's path."""

import contextlib
import ctypes
import os
import select
import signal
import subprocess
import tempfile
import threading
from collections.abc import Sequence
from pathlib import Path

from tools.windows import parts

_IDLE_SECONDS = 3600
"""How long Wine's server stays after its last program.

It takes seconds to start, and a program that starts while it shuts down fails. So it outlasts a test run.
"""
_ADDR_NO_RANDOMIZE = 0x40000


def windows_path(path: str | Path) -> str:
    r"""Returns the name that a Linux file has under Wine: `/tmp/a` gives `Z:\tmp\a`."""
    return "Z:" + os.path.abspath(path).replace("/", "\\")


def wine_variables(prefix: Path) -> dict[str, str]:
    """Returns the environment variables with which Wine uses `prefix`, quietly and with no desktop."""
    return {
        "WINEPREFIX": str(prefix),
        "WINEDEBUG": os.environ.get("WINEDEBUG", "-all,err+virtual"),
        "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe=",
        "LC_ALL": "C.UTF-8",  # File names are UTF-8 to Linux. Windows programs get code page 1252.
    }


def environment() -> dict[str, str]:
    """Returns the environment in which to call `wine`, after setting up Wine and starting its server."""
    # Linux would now and then put Wine's heap at an address that Windows reserves, and Wine would not start.
    ctypes.CDLL(None).personality(_ADDR_NO_RANDOMIZE)
    python, programs = parts.python(), parts.programs()
    # These hold Linux paths.
    dropped = ("SHADER_ASSETS_HOME", "SHADER_ASSETS_CACHE", "TMPDIR", "PYTHONDONTWRITEBYTECODE")
    variables = {name: value for name, value in os.environ.items() if name not in dropped}
    variables |= wine_variables(parts.prefix()) | {
        "WINEPATH": ";".join(map(windows_path, [python, python / "Library" / "bin", programs / "bin"])),
        "PYTHONPATH": ";".join(map(windows_path, [parts.CHECKOUT, programs / "metadata"])),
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

    A status that Linux cannot pass on, such as that of a crash, becomes 255.
    """
    with tempfile.NamedTemporaryFile() as status:
        command = [parts.programs() / "record_status.exe", windows_path(program), *arguments]
        _run_with_pipes(command, environment() | {"STATUS_FILE": windows_path(status.name)})
        return min(int(status.read() or 255), 255)


def _run_with_pipes(command: Sequence[str | Path], variables: dict[str, str]) -> None:
    """Runs a command under Wine, and copies its streams from and to this process's.

    Python does not start under Wine if one of its streams is a Linux file or terminal.
    """
    pipe, wine = subprocess.PIPE, parts.system_program("wine")
    process = subprocess.Popen(
        [wine, *command], env=variables, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0
    )
    signal.signal(signal.SIGINT, lambda *_: None)  # The terminal sends Ctrl-C to the program too.
    signal.signal(signal.SIGTERM, lambda *_: process.terminate())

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
    process.wait()
