"""Runs and times programs. Memory and the use of cores are read from Linux's /proc."""

import contextlib
import os
import re
import resource
import shutil
import statistics
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from shader_assets.server.address import SWITCH

Command = Sequence[str | Path]
_SAMPLE_SECONDS = 0.02


class BenchmarkError(Exception):
    """A figure cannot be had."""


class Run(Struct, frozen=True):
    seconds: float
    output: str
    status: int = 0
    peak_bytes: int = 0
    """Of the process itself, without its children. Only a sampled run has it."""
    cpu: tuple[tuple[float, float], ...] = ()
    """Seconds since the start, and CPU seconds of the whole process tree by then."""
    cpu_seconds: float = 0.0
    """Of the process and the children that it waited for."""

    ended_seconds: float = 0.0
    """Under `--watch`, until the build said that it was over."""
    tree_peak_bytes: int = 0
    """The greatest sum of the peaks of the processes that ran at one time. Only a sampled run has it."""

    def busy_cores(self, last: float) -> float:
        """The mean number of cores in use during the `last` part of a sampled run."""
        start, before = max(each for each in self.cpu if each[0] <= self.seconds * (1 - last))
        return (self.cpu[-1][1] - before) / (self.seconds - start)


def cores() -> int:
    return len(os.sched_getaffinity(0))


def on_path(name: str) -> str:
    """Returns the path of a program that must be on PATH."""
    if found := shutil.which(name):
        return found
    raise BenchmarkError(f"{name} is not on PATH")


def _tree(pid: int | str) -> Iterator[tuple[int, int]]:
    """Yields the CPU ticks and the peak bytes of a process, and then those of each of its descendants."""
    process = Path("/proc", str(pid))
    with contextlib.suppress(OSError):  # It has just ended, and now counts with its parent.
        # Its own user and system time, then those of the children that it has waited for.
        ticks = sum(map(int, (process / "stat").read_text().rpartition(")")[2].split()[11:15]))
        peak = re.search(r"VmHWM:\s*(\d+)", (process / "status").read_text())
        yield ticks, int(peak[1]) * 1024 if peak else 0
        for thread in (process / "task").iterdir():
            for child in (thread / "children").read_text().split():
                yield from _tree(child)


def tree_cpu_seconds(pid: int) -> float:
    """Returns the CPU time so far of a running process and all its descendants."""
    return sum(ticks for ticks, _ in _tree(pid)) / os.sysconf("SC_CLK_TCK")


class _Sampler(threading.Thread):
    # The peak that wait4 gives would include the workers', and this process's at the fork.
    def __init__(self, pid: int, start: float) -> None:
        super().__init__()
        self._pid, self._start = pid, start
        self.done, self.peak_bytes, self.cpu = threading.Event(), 0, [(0.0, 0.0)]
        self.tree_peak_bytes = 0

    def run(self) -> None:
        while not self.done.wait(_SAMPLE_SECONDS):
            ticks, peaks = zip(*(list(_tree(self._pid)) or [(0, 0)]), strict=True)
            self.peak_bytes = peaks[0] or self.peak_bytes
            self.tree_peak_bytes = max(self.tree_peak_bytes, sum(peaks))
            used = max(sum(ticks) / os.sysconf("SC_CLK_TCK"), self.cpu[-1][1])
            self.cpu.append((time.perf_counter() - self._start, used))


def _childrens_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run(command: Command, cwd: Path | None = None, *, check: bool = True, sample: bool = False) -> Run:
    """Times a program from its start to its exit.

    Its builds use no server, whose CPU time and memory would be missed, unless they come from `server.py`.
    """
    env = os.environ | {SWITCH: "0"}
    before, start, pipe = _childrens_cpu(), time.perf_counter(), subprocess.PIPE
    with subprocess.Popen(
        command, cwd=cwd, env=env, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe
    ) as process:
        sampler = _Sampler(process.pid, start)
        if sample:
            sampler.start()
        try:
            output, errors = process.communicate()
            seconds = time.perf_counter() - start
        finally:
            sampler.done.set()
    if sample:
        sampler.join()
    if check and process.returncode:
        log = (output + errors).decode(errors="replace")[-2000:]
        raise BenchmarkError(f"{Path(command[0]).name} exited with {process.returncode}:\n{log}")
    text = output.decode(errors="replace")
    return Run(
        seconds,
        text,
        process.returncode,
        sampler.peak_bytes,
        tuple(sampler.cpu),
        _childrens_cpu() - before,
        tree_peak_bytes=sampler.tree_peak_bytes,
    )


def alternate(rounds: int, *contenders: Callable[[], Run]) -> list[list[Run]]:
    """Each contender's runs. They take turns, so that a slow spell of the machine falls on all alike."""
    turns = [[contender() for contender in contenders] for _ in range(rounds)]
    return [list(runs) for runs in zip(*turns, strict=True)]


def median(runs: Sequence[Run]) -> float:
    return statistics.median(each.seconds for each in runs)
