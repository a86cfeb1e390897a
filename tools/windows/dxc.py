"""Runs DXC's command lines under Wine, for `tools/dxc` and for tests that have many."""

import contextlib
import marshal
import subprocess
from pathlib import Path

from tools.windows import parts, run

CRASHED = 139


class Dxc:
    """One Windows process that runs any number of DXC's command lines. It ends when its caller does."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None

    def run(self, arguments: list[str], folder: Path | str = ".") -> tuple[int, bytes, str]:
        """Runs a command line in `folder`, and returns its exit status, its standard output and its log.

        If the process ends meanwhile, the status is CRASHED, and the next call starts another.
        """
        process = self._process = self._process or _start()
        # Only an answer counts. Wine's server kills a process that is slow to exit, which changes its status.
        with contextlib.suppress(EOFError, BrokenPipeError):
            process.stdin.write(marshal.dumps((run.windows_path(folder), arguments)))
            process.stdin.flush()
            return marshal.load(process.stdout)
        self._process = None
        cause = process.communicate()[1].decode(errors="replace").strip()
        return CRASHED, b"", f"dxc failed : {cause or f'Wine ended with {process.returncode}'}\n"

    def close(self) -> None:
        """Ends the process, if there is one."""
        if process := self._process:
            self._process = None
            process.communicate()


def _start() -> "subprocess.Popen[bytes]":
    """Starts the Windows process."""
    # A worker's setting for malloc makes the heap so large that it can cover an address that Wine needs.
    environment = {name: value for name, value in run.environment().items() if name != "GLIBC_TUNABLES"}
    python = [parts.system_program("wine"), parts.python() / "python.exe"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([*python, "-S", "-m", "tools.windows.dxc_front_end"], env=environment, **pipes)
