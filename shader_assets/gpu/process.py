"""Runs a Vulkan driver in a process of its own, and calls it from a worker.

A shim must be preloaded when a process starts, and stands in for one chip only. So each worker has a child
process for each GPU, whose main loop is in `serve.py`. It ends with the worker, and counts toward the
worker's limits of time and memory.
"""

import contextlib
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct

from shader_assets.base import folders, processes
from shader_assets.engine.worker import receive, send
from shader_assets.errors import Crash
from shader_assets.gpu.statistics import Program
from shader_assets.layout.model import Layout
from shader_assets.layout.stages import Stage

_START = "import sys; sys.path[:] = sys.argv[1:]; from shader_assets.gpu import serve; serve.main()"
_INHERITED = (
    *("PATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "PYTHONHOME", "PYTHONDONTWRITEBYTECODE", "TMPDIR"),
    *("PYTHONPYCACHEPREFIX", "GLIBC_TUNABLES", "SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "TEMP", "TMP"),
    *("USERPROFILE", "APPDATA", "LOCALAPPDATA", "PROGRAMDATA", "PROGRAMFILES"),
)
"""The environment variables that a process needs in order to run. Drivers have hundreds that change their
code, so all others are left out."""
_ALWAYS = {
    "VK_LOADER_DEBUG": "error",  # Or it would not say why it cannot load a driver.
    "VK_LOADER_LAYERS_DISABLE": "~all~",
    "MESA_SHADER_CACHE_DISABLE": "true",
    "__GL_SHADER_DISK_CACHE": "0",
}
_LAST_WORDS = 1000
"""How many bytes of what a driver has printed are shown."""


class About(Struct, frozen=True):
    """What an opened driver says about itself and its GPU."""

    description: str
    """The device and the driver's version, for people."""
    numbers: list[int]
    """The device's id, the driver's version and its `pipelineCacheUUID`, which tell builds apart."""
    driver_id: int
    """Its VkDriverId."""
    shared_bytes: int
    """The most shared memory that a compute shader may have."""


class NoDeviceError(Exception):
    """A driver has loaded, but has no GPU of the kind that was asked for. The text says what it has."""


class DriverProcess:
    """A process that has opened one GPU, as a program for Vulkan 1.`vulkan` would.

    `name` is the GPU's in `gpus`. `variables` is the driver's environment, and `shim` the path of a library
    to preload. Raises NoDeviceError, ToolchainError, or Crash if the process ends.
    """

    def __init__(self, name: str, vulkan: int, variables: Mapping[str, str], shim: str = "") -> None:
        own_folder = os.path.join(folders.home(), "drivers", name)
        environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        # Mesa reads options from ~/.drirc, and RADV keeps its internal shaders in the cache folder.
        environment |= _ALWAYS | {"HOME": own_folder, "XDG_CACHE_HOME": own_folder, **variables}
        if shim:  # LD_PRELOAD cannot hold a path with a space.
            environment["LD_PRELOAD"] = f"./{os.path.basename(shim)}"
        self._printed = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            [sys.executable, "-c", _START, *folders.import_path()],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._printed,
            env=environment,
            cwd=os.path.dirname(shim) or None,
        )
        try:
            self.about: About = self._call(name, vulkan)
        except Exception as error:
            printed = self.close()
            if isinstance(error, NoDeviceError):
                raise NoDeviceError("; ".join(filter(None, [str(error), printed]))) from None
            raise

    @property
    def is_alive(self) -> bool:
        """Whether the process can still be called."""
        return self._process.poll() is None

    def require(self, layout: Layout) -> None:
        """Raises NotMeasuredError if the driver lacks an extension or a feature that a module needs."""
        self._call("require", layout)

    def compile(
        self, stages: Sequence[Stage], modules: Sequence[bytes], draws_points: bool, wanted: int = -1
    ) -> list[Program]:
        """Has the driver compile a pipeline, and returns its programs. See `pipeline.compile_pipeline`."""
        programs: list[Program] = self._call("compile", stages, modules, draws_points, wanted)
        return programs

    def _call(self, *message: object) -> Any:
        """Sends a request to the process, and returns its answer or raises its exception."""
        assert self._process.stdin
        assert self._process.stdout
        with contextlib.suppress(OSError):
            send(self._process.stdin, message)
        if (reply := receive(self._process.stdout)) is None:
            status = self._process.wait()
            how = processes.crash_reason(status) or f"exit status {status}"
            raise Crash(f"the driver crashed ({how}): {self.close()}".removesuffix(": "))
        if isinstance(answer := pickle.loads(reply), Exception):
            raise answer
        self._printed.seek(0)  # What it has printed so far would not explain a later crash.
        self._printed.truncate()
        return answer

    def close(self) -> str:
        """Ends the process, and returns the end of what it has printed, as one line."""
        if self._printed.closed:  # It has crashed, and was closed then.
            return ""
        self._process.kill()
        with contextlib.suppress(OSError), self._process:  # Closing its input fails if a request is unsent.
            pass
        with self._printed as printed:
            printed.seek(0)
            return " ".join(printed.read()[-_LAST_WORDS:].decode(errors="replace").split())
