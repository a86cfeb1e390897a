"""shader-assets as a user runs it: a new process for each build."""

import contextlib
import copy
import json
import queue
import shutil
import subprocess
import sys
import sysconfig
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks import measure
from benchmarks.measure import BenchmarkError, Run

_POLL_SECONDS = 0.001
_PATIENCE_SECONDS = 60
# A save often comes as several events, and the build for the last of them should not delay the next save.
_SETTLE_SECONDS = 0.3


class Product:
    """Builds `root`, with an output folder and a cache under `scratch`."""

    def __init__(self, root: Path, scratch: Path, jobs: int, cache: Path | None = None) -> None:
        self.out, self.cache = scratch / "out", cache or scratch / "cache"
        script = shutil.which("shader-assets", path=sysconfig.get_path("scripts"))
        program = [script] if script else [sys.executable, "-m", "shader_assets"]
        folders = [str(root), f"--out={self.out}", f"--cache={self.cache}"]
        self._command = [*program, "build", *folders, f"-j{jobs}", "--json"]

    def with_options(self, *options: str) -> "Product":
        """With the same output folder and cache."""
        other = copy.copy(self)
        other._command = [*self._command, *options]
        return other

    def build(self, *, sample: bool = False) -> Run:
        return measure.run(self._command, sample=sample)

    def cold(self, *, sample: bool = False) -> Run:
        for folder in (self.out, self.cache):
            shutil.rmtree(folder, ignore_errors=True)
        return self.build(sample=sample)

    @contextlib.contextmanager
    def watching(self, module: str) -> Iterator[Callable[[Callable[[], None]], Run]]:
        """Runs `build --watch`. Gives a function that times a save until `module` has new bytes."""
        lines, published = queue.SimpleQueue[tuple[str, float]](), self.out / module

        def wait_for(start: str) -> tuple[str, float]:
            log = ""
            with contextlib.suppress(queue.Empty):
                while (line := lines.get(timeout=_PATIENCE_SECONDS))[0]:
                    if line[0].startswith(start):
                        time.sleep(_SETTLE_SECONDS)
                        return line
                    log += line[0]
            raise BenchmarkError(f"build --watch never printed {start!r}:\n{log}")

        def timed(save: Callable[[], None]) -> Run:
            before, start = published.read_bytes(), time.perf_counter()
            save()
            while published.read_bytes() == before:
                if time.perf_counter() - start > _PATIENCE_SECONDS:
                    raise BenchmarkError(f"build --watch did not publish {module}")
                time.sleep(_POLL_SECONDS)
            seconds, (said, when) = time.perf_counter() - start, wait_for("{")
            return Run(seconds, said, ended_seconds=when - start)

        def listen() -> None:
            for line in process.stdout or ():
                lines.put((line, time.perf_counter()))
            lines.put(("", 0))

        command = [*self._command, "--watch"]
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ) as process:
            listener = threading.Thread(target=listen)
            listener.start()
            try:
                wait_for("watching")
                yield timed
            finally:
                process.terminate()
                listener.join()


def compiled(run: Run) -> int:
    """How many modules a build sent through a compiler."""
    return len(json.loads(run.output)["compiled"])
