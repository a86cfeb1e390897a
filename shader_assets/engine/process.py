"""Starts and kills worker processes."""

import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

from shader_assets.base import folders

_START = """
import gc, sys
gc.set_threshold(100_000)
sys.path[:] = sys.argv[1:]
from shader_assets.engine import worker
worker.main()
"""
# Compilers make and free very many small blocks. With glibc this saves a tenth to a fifth of their time.
_MALLOC = ":".join(
    f"glibc.malloc.{setting}"
    for setting in (
        "tcache_count=4096",
        "hugetlb=1",
        "arena_max=1",
        f"top_pad={2**24}",
        f"mmap_threshold={2**25}",
        f"trim_threshold={2**28}",
    )
)


def start(folder: Path | None) -> "subprocess.Popen[bytes]":
    """Starts a worker process in a folder, or in the current one, with pipes for its standard streams."""
    pipe = subprocess.PIPE
    # In a group of its own, Ctrl-C does not reach it, and the tools that it runs can be ended with it.
    return subprocess.Popen(
        [sys.executable, "-c", _START, *folders.import_path()],
        stdin=pipe,
        stdout=pipe,
        stderr=pipe,
        cwd=folder,
        env={"GLIBC_TUNABLES": _MALLOC, **os.environ},
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    )


def stop(process: "subprocess.Popen[bytes]") -> None:
    """Kills a worker and the programs that it runs, without waiting for them."""
    with contextlib.suppress(OSError):
        if sys.platform == "win32":
            process.kill()  # The worker has tied those programs to itself.
        elif process.returncode is None:
            os.killpg(process.pid, signal.SIGKILL)
