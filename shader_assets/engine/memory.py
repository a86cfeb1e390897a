"""Measures the memory that workers use.

It is resident memory. A limit on address space would refuse drivers that reserve much and use little, and
would count each of a worker's programs apart.
"""

import contextlib
import os
import sys
from collections.abc import Collection, Iterator

if sys.platform == "linux":  # Importing psutil would cost a build as much as compiling ten shaders.

    def _pids() -> list[int]:
        """Returns the id of every process."""
        return [int(name) for name in os.listdir("/proc") if name.isdigit()]

    def _resident(pid: int) -> int:
        """Returns a process's resident memory in bytes, or 0 if it has just ended."""
        with contextlib.suppress(OSError), open(f"/proc/{pid}/statm", "rb") as pages:
            return int(pages.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        return 0

else:
    import psutil  # type: ignore[import-untyped]

    _pids = psutil.pids

    def _resident(pid: int) -> int:
        """Returns a process's resident memory in bytes, or 0 if it has just ended."""
        with contextlib.suppress(psutil.Error, OSError):
            return int(psutil.Process(pid).memory_info().rss)
        return 0


def resident_bytes(workers: Collection[int]) -> dict[int, int]:
    """Returns the resident memory of each worker, by process id, together with the programs that it runs."""
    totals = dict.fromkeys(workers, 0)
    for worker, member in _processes(workers):
        totals[worker] += _resident(member)
    return totals


def _processes(workers: Collection[int]) -> Iterator[tuple[int, int]]:
    """Yields a worker's process id paired with its own, and with that of each program that it runs."""
    if sys.platform == "win32":
        for worker in workers:
            yield worker, worker
            with contextlib.suppress(psutil.Error):
                yield from ((worker, child.pid) for child in psutil.Process(worker).children(recursive=True))
    else:  # Each worker leads a process group. Asking for that is far faster than reading every parent.
        for pid in _pids():
            with contextlib.suppress(OSError):
                if (leader := os.getpgid(pid)) in workers:
                    yield leader, pid
