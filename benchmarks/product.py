"""shader-assets as a user runs it: a command for each build, by itself, with a server or through CMake."""

import contextlib
import copy
import json
import queue
import re
import shutil
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks import measure, server
from benchmarks.measure import BenchmarkError, Run
from benchmarks.server import Server
from shader_assets.buildsystems.cmake_library import MODULE_FOLDER

_POLL_SECONDS = 0.001
_PATIENCE_SECONDS = 60
# A save often comes as several events, and the build for the last of them should not delay the next save.
_SETTLE_SECONDS = 0.3
_CMAKE_LISTS = """
cmake_minimum_required(VERSION 3.21)
project(benchmark CXX)
find_package(ShaderAssets CONFIG REQUIRED)
shader_assets_add_library(shaders PROJECT "{root}" OUT "{out}" CACHE "{cache}" JOBS {jobs})
"""


class Product:
    """Builds `root` without a server, with an output folder and a cache under `scratch`."""

    def __init__(self, root: Path, scratch: Path, jobs: int, cache: Path | None = None) -> None:
        self._root, self._scratch, self._jobs = root, scratch, jobs
        self.out, self.cache = scratch / "out", cache or scratch / "cache"
        self._arguments = ["build", root, f"--out={self.out}", f"--cache={self.cache}", f"-j{jobs}", "--json"]
        self._command = [server.installed_program(), *self._arguments, "--no-server"]

    def _with_command(self, *command: str | Path) -> "Product":
        """Returns a product that has the same output folder and cache, and builds with this command."""
        other = copy.copy(self)
        other._command = list(command)
        return other

    def with_options(self, *options: str) -> "Product":
        """Returns this product with further options."""
        return self._with_command(*self._command, *options)

    def served_by(self, resident: Server) -> "Product":
        """Returns this product with its builds handed to a server."""
        return self._with_command(resident.program, *self._arguments)

    def through_cmake(self, resident: Server) -> "Product":
        """Returns this product as a CMake library. Ninja builds its shaders with a server, and no C++."""
        lists = _CMAKE_LISTS.format(root=self._root, out=self.out, cache=self.cache, jobs=self._jobs)
        (self._scratch / "CMakeLists.txt").write_text(lists)
        tree, cmake = self._scratch / "tree", measure.on_path("cmake")
        places = [f"-DShaderAssets_DIR={MODULE_FOLDER}", f"-DSHADER_ASSETS_EXECUTABLE={resident.program}"]
        measure.run([cmake, "-GNinja", "-S", self._scratch, "-B", tree, *places])
        return self._with_command(measure.on_path("ninja"), "-C", tree, "shaders_build")

    def warmed(self) -> "Product":
        """Returns this product after two builds, since the times of new files do not yet vouch for them."""
        self.build()
        self.build()
        return self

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
    if run.output.startswith("{"):
        return len(json.loads(run.output)["compiled"])
    return sum(map(int, re.findall(r"^compiled (\d+) module", run.output, re.MULTILINE)))  # Through CMake.
