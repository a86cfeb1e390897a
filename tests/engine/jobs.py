"""Jobs that take time or memory, for tests of the pools."""

import ctypes
import mmap
import os
import re
import subprocess
import sys
import time
from pathlib import Path

from shader_assets.engine.job import Job, Request

MIB = 2**20
_kept = []


class Sleep(Job[None], frozen=True):
    seconds: float = 0

    def run(self, context):
        time.sleep(self.seconds)


class Hold(Job[None], frozen=True):
    """Takes memory and never frees it."""

    size: int
    seconds: float = 3600

    def run(self, context):
        _kept.append(b"x" * self.size)
        time.sleep(self.seconds)


class HoldInPrograms(Job[None], frozen=True):
    """Two programs, behind a third, take half each."""

    size: int

    def run(self, context):
        code = f"import time; kept = b'x' * {self.size // 2}; time.sleep(3600)"
        both = "import subprocess, sys; subprocess.Popen(sys.argv[1:]); subprocess.run(sys.argv[1:])"
        subprocess.run([sys.executable, "-c", both, sys.executable, "-c", code])


class RunProgram(Job[None], frozen=True):
    """Runs a program that never ends, and writes its process id to a file."""

    file: str

    def run(self, context):
        program = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(3600)"])
        Path(self.file).write_text(str(program.pid))
        program.wait()


class ReadInput(Job[bytes], frozen=True):
    def run(self, context):
        return os.read(0, 1)


class Crash(Job[None], frozen=True):
    def run(self, context):
        ctypes.string_at(1)


class Reserve(Job[None], frozen=True):
    size: int

    def run(self, context):
        with mmap.mmap(-1, self.size, access=mmap.ACCESS_COPY):
            time.sleep(1)


class WaitIfGrown(Job[None], frozen=True):
    """Adds to what earlier jobs left, and ends only on a worker where they left nothing."""

    size: int

    def run(self, context):
        Hold(self.size, 3600 if _kept else 0).run(context)


class Deaf(Job[None], frozen=True):
    """Holds the interpreter's lock, so that the worker reads no more requests."""

    started: str

    def run(self, context):
        os.mkdir(self.started)
        re.fullmatch("(a*)*b", "a" * 100)


def prepare():
    return "salt"


def prepare_slowly():
    time.sleep(2.5)
    return "slow salt"


def submit(pool, blobs=None, **jobs):
    pool.submit([(ticket, Request(job, blobs or {}, {}, None)) for ticket, job in jobs.items()])


def problems(pool, count):
    """What failed among the next replies, by ticket."""
    replies = dict(pool.wait() for _ in range(count))
    assert len(replies) == count
    return {ticket: r.result.diagnostics[0].text for ticket, r in replies.items() if r.result.value is None}
