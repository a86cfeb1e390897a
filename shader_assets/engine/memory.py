"""Measures the memory that workers use.

It is resident memory. A limit on address space would refuse drivers that reserve much and use little, and
would count each of a worker's programs apart.
"""

import contextlib
import os
import sys
from collections.abc import Collection, Iterator

import psutil  # type: ignore[import-untyped]


def resident_bytes(workers: Collection[int]) -> dict[int, int]:
    """Returns the resident memory of each worker, by process id, together with the programs that it runs."""
    totals = dict.fromkeys(workers, 0)
    for worker, member in _processes(workers):
        with contextlib.suppress(psutil.Error, OSError):  # It has just ended.
            totals[worker] += psutil.Process(member).memory_info().rss
    return totals


def _processes(workers: Collection[int]) -> Iterator[tuple[int, int]]:
    """Yields a worker's process id paired with its own, and with that of each program that it runs."""
    if sys.platform == "win32":
        for worker in workers:
            yield worker, worker
            with contextlib.suppress(psutil.Error):
                yield from ((worker, child.pid) for child in psutil.Process(worker).children(recursive=True))
    else:  # Each worker leads a process group. Asking for that is far faster than reading every parent.
        for pid in psutil.pids():
            with contextlib.suppress(OSError):
                if (leader := os.getpgid(pid)) in workers:
                    yield leader, pid
