"""Starts and kills worker processes. It imports little, so that one can start before the rest has loaded."""

import atexit
import contextlib
import os
import signal
import subprocess
import sys

from shader_assets.base import folders

_START = """
import gc, sys
gc.set_threshold(100_000)
count, *words = sys.argv[1:]
preload, sys.path[:] = words[: int(count)], words[int(count) :]
if preload:
    __import__(preload[0], fromlist=["prepare"]).prepare(*preload[1:])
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
_started_early: list["subprocess.Popen[bytes]"] = []


def _spawn(preload: list[str]) -> "subprocess.Popen[bytes]":
    """Starts a worker process with pipes for its standard streams.

    `preload` is empty, or names a Python module and then the arguments of its `prepare`, which the worker
    calls first.
    """
    paths = [*filter(None, sys.path), os.path.dirname(folders.PACKAGE)]
    pipe = subprocess.PIPE
    # In a group of its own, Ctrl-C does not reach it, and the tools that it runs can be ended with it.
    return subprocess.Popen(
        [sys.executable, "-c", _START, str(len(preload)), *preload, *paths],
        stdin=pipe,
        stdout=pipe,
        stderr=pipe,
        env={"GLIBC_TUNABLES": _MALLOC, **os.environ},
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    )


def start_early(preload: list[str]) -> None:
    """Starts a worker ahead of need, which the next call of `start` returns.

    `preload` is the name of a Python module, followed by the arguments of its `prepare`, which the worker
    calls first.
    """
    with contextlib.suppress(OSError):  # `start` meets the same fault, if a worker is needed at all.
        _started_early.append(_spawn(preload))
        atexit.register(_stop_unused)


def _stop_unused() -> None:
    """Kills the workers that were started early and never asked for."""
    for unused in _started_early:
        stop(unused)
        unused.wait()


def start() -> "subprocess.Popen[bytes]":
    """Returns a worker process: one that was started early, or else a new one."""
    return _started_early.pop() if _started_early else _spawn([])


def stop(process: "subprocess.Popen[bytes]") -> None:
    """Kills a worker and the programs that it runs, without waiting for them."""
    with contextlib.suppress(OSError):
        if sys.platform == "win32":
            process.kill()  # The worker has tied those programs to itself.
        elif process.returncode is None:
            os.killpg(process.pid, signal.SIGKILL)
