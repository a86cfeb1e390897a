"""Installs the packages of a lock file from conda-forge, without root."""

import contextlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from filelock import FileLock
from rich.console import Console
from rich.progress import Progress

from shader_assets import limits
from shader_assets.errors import ToolchainError

_PROGRAM = Path(__file__).with_name("fetch_packages.py")
_WORK = ".installing-"
_LOOK_SECONDS = 0.1


def download(lock_file: Path, destination: Path, patience: float = limits.SILENT_SECONDS) -> None:
    """Creates `destination` whole or not at all, so that several processes may race to do it.

    It may take any time, but gives up after `patience` seconds without progress.
    """
    try:
        with _work_folder(destination.parent) as work, Progress(console=Console(stderr=True)) as progress:
            bar = progress.add_task("Installing glslang and SPIRV-Tools", total=None)

            def show(done: int, total: int) -> None:
                progress.update(bar, completed=done, total=total or None)

            _fetch(lock_file, work, destination, patience, show)
            _sync(work / "prefix")
            (work / "prefix").rename(destination)
    except OSError as error:
        if not destination.is_dir():
            raise ToolchainError(
                f"cannot install the toolchain into {destination}: {error}\n"
                "On an offline machine, set SHADER_ASSETS_TOOLCHAIN to a folder that holds "
                "glslang and SPIRV-Tools."
            ) from error


@contextlib.contextmanager
def _work_folder(parent: Path) -> Iterator[Path]:
    """Its lock tells it from the folder of an installation that was killed."""
    parent.mkdir(parents=True, exist_ok=True)
    work = parent / f"{_WORK}{os.urandom(6).hex()}"
    try:
        with FileLock(f"{work}.lock", timeout=0):
            work.mkdir()
            yield work
    finally:
        for folder in {work, *(path for path in parent.glob(f"{_WORK}*") if path.is_dir())}:
            with contextlib.suppress(OSError):  # Such as a lock that is held.
                with FileLock(f"{folder}.lock", timeout=0):
                    shutil.rmtree(folder, ignore_errors=True)
                os.unlink(f"{folder}.lock")


def _fetch(
    lock_file: Path, work: Path, destination: Path, patience: float, show: Callable[[int, int], None]
) -> None:
    """Progress is any change in the size of `work`, which also holds what the program reports."""
    with (
        open(work / "reports", "wb") as stdout,
        open(work / "reports", "rb") as reports,
        open(work / "errors", "wb") as stderr,
        subprocess.Popen(
            [sys.executable, "-P", _PROGRAM, lock_file, work, destination],
            stdin=subprocess.PIPE,
            stdout=stdout,
            stderr=stderr,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        ) as program,
    ):
        try:
            # The time is counted in looks, so that it stands while this process is suspended.
            size, left = 0, float(limits.SILENT_SECONDS)
            while program.returncode is None:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    program.wait(_LOOK_SECONDS)
                if lines := [line for line in reports if line.endswith(b"\n") and len(line.split()) == 2]:
                    show(*map(int, lines[-1].split()))
                if size != (size := _size(work)):
                    left = patience
                elif program.returncode is None and (left := left - _LOOK_SECONDS) <= 0:
                    raise TimeoutError(f"the download made no progress for {patience:g} s")
        finally:
            program.kill()
    if program.returncode:
        said = (work / "errors").read_text(errors="replace").strip()
        raise OSError(said or f"the installer ended with status {program.returncode}")


def _files(folder: Path) -> Iterator[str]:
    return (os.path.join(top, name) for top, _, names in os.walk(folder) for name in names)


def _size(folder: Path) -> int:
    total = 0
    for path in _files(folder):
        with contextlib.suppress(OSError):  # It has just been moved.
            total += os.lstat(path).st_size
    return total


def _sync(folder: Path) -> None:
    """Nothing checks an installed toolchain again, so a power cut must not leave it with empty files."""
    for path in _files(folder):
        with contextlib.suppress(OSError), open(path, "r+b" if sys.platform == "win32" else "rb") as file:
            os.fsync(file.fileno())
