"""Installs a tool into a folder of the user's, whole or not at all, and without root.

A child process, `fetch.py`, downloads and unpacks the tool in a work folder beside its destination. This
module watches that process, and renames the result into place. A new source of tools needs only a function
in `fetch.py`.
"""

import contextlib
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from filelock import FileLock, Timeout
from rich.console import Console
from rich.progress import BarColumn, FileSizeColumn, Progress

from shader_assets import limits
from shader_assets.base import streams
from shader_assets.errors import Outdated, ToolchainError

_PROGRAM = Path(__file__).with_name("fetch.py")
_WORK = ".installing-"
"""How the names of work folders and of their lock files start."""
_POLL_SECONDS = 0.1


def install(name: str, source: Sequence[str | Path], destination: Path, advice: str, patience: float) -> None:
    """Downloads a tool and creates the folder `destination` with it, unless another process does so first.

    `name` is what messages call the tool. `source` is the name of a function in `fetch.py`, and then that
    function's own arguments. The download may take any time, but gives up after `patience` seconds without
    progress. A failure leaves nothing behind, and raises a ToolchainError that ends with `advice`, which
    completes the sentence "On an offline machine, ...". In the build server it raises Outdated, so that the
    command's own process downloads the tool, where the user sees the progress.
    """
    if streams.are_held_back():
        raise Outdated
    try:
        with _work_folder(destination, patience) as work:
            if not destination.is_dir():
                print(f"Installing {name}", file=sys.stderr, flush=True)
                _fetch(source, work, destination, patience)
                _sync(work / "tool")
                (work / "tool").rename(destination)
    except OSError as error:
        if not destination.is_dir():
            raise ToolchainError(
                f"cannot install {name} into {destination}: {error}\nOn an offline machine, {advice}."
            ) from error


@contextlib.contextmanager
def _work_folder(destination: Path, patience: float) -> Iterator[Path]:
    """Yields a new, empty folder beside `destination`, and removes it afterwards.

    It first waits for any other installation into `destination`, so that one download serves both. It stops
    waiting once the work folders have not grown for `patience` seconds, since the other process may be
    suspended. That is safe, because no two installations share a work folder.

    A work folder is locked while it is in use. Those that killed installations left are not, and are
    removed too.
    """
    parent = destination.parent
    parent.mkdir(parents=True, exist_ok=True)
    work = parent / f"{_WORK}{os.urandom(6).hex()}"
    try:
        with contextlib.ExitStack() as locks:
            turn, size = FileLock(parent / f"{_WORK}{destination.name}.lock", timeout=patience), -1
            while not turn.is_locked and size < (size := sum(map(_size, parent.glob(f"{_WORK}*")))):
                with contextlib.suppress(Timeout):
                    locks.enter_context(turn)
            locks.enter_context(FileLock(f"{work}.lock", timeout=patience))
            work.mkdir()
            yield work
    finally:
        for folder in {str(path).removesuffix(".lock") for path in parent.glob(f"{_WORK}*")}:
            with contextlib.suppress(OSError):  # Such as a lock that is held.
                with FileLock(f"{folder}.lock", timeout=0):
                    shutil.rmtree(folder, ignore_errors=True)
                os.unlink(f"{folder}.lock")


def _fetch(source: Sequence[str | Path], work: Path, destination: Path, patience: float) -> None:
    """Runs `fetch.py` to fill `work/tool`, and shows on a terminal how much it has written.

    Raises OSError if the program fails, or makes no progress for `patience` seconds. Progress is any change
    in the size of `work`, which also holds the program's output and its temporary files.
    """
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "TMPDIR": str(work)}
    # A build's own progress bar replaces sys.stderr while it is shown, and two bars would fight for one line.
    hidden = not sys.stderr.isatty() or sys.stderr is not sys.__stderr__
    console = Console(stderr=True)
    with (
        Progress(BarColumn(), FileSizeColumn(), console=console, transient=True, disable=hidden) as progress,
        open(work / "heartbeats", "wb") as stdout,
        open(work / "errors", "wb") as stderr,
        subprocess.Popen(
            [sys.executable, "-P", _PROGRAM, work, destination, *source],
            stdin=subprocess.PIPE,
            stdout=stdout,
            stderr=stderr,
            env=environment,
        ) as program,
    ):
        try:
            # The time is counted in polls, so that it stands while this process is suspended.
            bar, size, seconds_left = progress.add_task("", total=None), 0, float(limits.SILENT_SECONDS)
            while program.returncode is None:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    program.wait(_POLL_SECONDS)
                if size != (size := _size(work)):
                    seconds_left = patience
                    progress.update(bar, completed=size)
                elif program.returncode is None and (seconds_left := seconds_left - _POLL_SECONDS) <= 0:
                    raise TimeoutError(f"the download made no progress for {patience:g} s")
        finally:
            program.kill()
    if program.returncode:
        message = (work / "errors").read_text(errors="replace").strip()
        raise OSError(message or f"the installer ended with status {program.returncode}")


def _files(folder: Path) -> Iterator[str]:
    """Yields the path of each file in `folder` and below. Folders that vanish meanwhile are passed over."""
    return (os.path.join(top, name) for top, _, names in os.walk(folder) for name in names)


def _size(folder: Path) -> int:
    """Returns the total bytes of the files under `folder`, which another process may be changing."""
    total = 0
    for path in _files(folder):
        with contextlib.suppress(OSError):  # It has just been moved.
            total += os.lstat(path).st_size
    return total


def _sync(folder: Path) -> None:
    """Flushes every file under `folder` to the disk.

    Nothing checks an installed tool again, so a power cut must not leave it with empty files.
    """
    for path in _files(folder):
        with contextlib.suppress(OSError), open(path, "r+b" if sys.platform == "win32" else "rb") as file:
            os.fsync(file.fileno())
