"""Runs DXC's command lines under Wine, for `tools/dxc` and for tests that have many."""

import io
import marshal
import subprocess
from collections.abc import Sequence
from pathlib import Path

from tools.windows import parts, run

CRASHED = 139


def run_commands(commands: Sequence[list[str]], folder: Path | None = None) -> list[tuple[int, bytes, str]]:
    """Runs DXC in `folder` with each list of arguments, and returns each one's status, output and log.

    One process does them all. A command during which it ends gets the status CRASHED, and the rest a new one.
    """
    program = [parts.system_program("wine"), parts.python() / "python.exe", "-S", "-m"]
    # A worker's setting for malloc makes the heap so large that it can cover an address that Wine needs.
    environment = {name: value for name, value in run.environment().items() if name != "GLIBC_TUNABLES"}
    results: list[tuple[int, bytes, str]] = []
    while left := list(commands[len(results) :]):
        done = subprocess.run(
            [*program, "tools.windows.dxc_front_end"],
            cwd=folder,
            env=environment,
            input=marshal.dumps(left),
            capture_output=True,
        )
        # The process's own status tells nothing: Wine's server kills one that takes a second to exit.
        answers = io.BytesIO(done.stdout)
        while answers.tell() < len(done.stdout):
            results.append(marshal.load(answers))
        if len(results) < len(commands):
            cause = done.stderr.decode(errors="replace").strip() or f"Wine ended with {done.returncode}"
            results.append((CRASHED, b"", f"dxc failed : {cause}\n"))
    return results
