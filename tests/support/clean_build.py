"""What a scene's output folder should hold, going by a build that remembers nothing."""

import contextlib
import os
import shutil
import threading
from dataclasses import dataclass

from shader_assets.builder import Builder
from shader_assets.engine.warm_pool import WarmPool
from shader_assets.errors import ConfigError
from tests.support.projects import visible_files

_PATH_LOCK = threading.Lock()


@contextlib.contextmanager
def _searching(path):
    """Sets this process's PATH while the block runs. Scenes on several threads take turns."""
    with _PATH_LOCK:
        before, os.environ["PATH"] = os.environ["PATH"], path
        try:
            yield
        finally:
            os.environ["PATH"] = before


@dataclass(frozen=True)
class Expected:
    """The files, exit status and error that a build should give."""

    files: dict[str, bytes]
    status: int = 0
    error: str = ""
    """Words that the error must hold."""
    staying: frozenset[str] = frozenset()
    """Files that a failing build keeps, whichever version they have."""

    def differences(self, found):
        """Returns a line for each file in `found` that is wrong or left over, and each that is missing."""
        wanted = self.files.keys() | self.staying
        wrong = [path for path in self.files if found.get(path, self.files[path]) != self.files[path]]
        return [
            *(f"{path} is missing" for path in sorted(wanted - found.keys())),
            *(f"{path} has other bytes" for path in sorted(wrong)),
            *(f"{path} is left over" for path in sorted(found.keys() - wanted) if not self.status),
        ]


class CleanBuild:
    """Builds a scene from nothing, with a new `Builder`, cache and output folder each time.

    Only the worker process is kept from one build to the next.
    """

    def __init__(self, scene):
        self._scene, self._folder = scene, scene.outside / "clean"
        self._pool = WarmPool(1)

    def close(self):
        """Ends the worker process."""
        self._pool.close()

    def build(self, defines=None):
        """Builds the scene from nothing, and returns the exit status, the messages and the files.

        It writes no copies, since those would be the scene's own. They are worked out from the modules.
        """
        # The worker keeps its temporary files in the cache that it started with, so that one stays.
        folder = self._folder / ("later" if self._pool.is_started else "first")
        shutil.rmtree(folder, ignore_errors=True)
        builder = Builder(
            self._scene.root,
            out=folder / "out",
            cache=folder / "cache",
            pool=self._pool,
            defines=defines,
            copies=False,
        )
        try:
            with _searching(self._scene.search_path()):
                result = builder.build()
            status, diagnostics = int(not result.ok), result.diagnostics
        except ConfigError as error:
            status, diagnostics = 2, error.diagnostics
        files = visible_files(folder / "out")
        return status, "\n".join(map(str, diagnostics)), files | self._scene.copies_of(files)

    def expected(self, error=None):
        """Returns what the scene's next build should give, going by a clean build.

        `error` has words of the error that it is to end in, if any.
        """
        scene = self._scene
        status, messages, files = self.build()
        if error and status:
            assert error in messages, f"a clean build fails for another reason:\n{messages}"
            return Expected(files | scene.users_files, status, error, frozenset(scene.last_good))
        assert not status, f"a clean build of sound sources fails:\n{messages}"
        if error:  # The sources are sound, so the trouble is in the output folder.
            return Expected(dict(scene.users_files), 1, error, frozenset(scene.last_good))
        # A fault in discovery would hide a shader from both builds alike.
        for shader in scene.root.rglob("*.comp"):
            module = f"vulkan1.3/shaders/{shader.relative_to(scene.root).as_posix()}."
            assert any(path.startswith(module) for path in files), f"a clean build has no {module}spv"
        scene.last_good = files
        return Expected(files | scene.users_files)

    def confirm(self):
        """Asserts that the last clean build equals one that shares no process with it."""
        fresh = self._folder / "fresh"
        done = self._scene.cli(
            "build", "-j1", "--no-copies", "--out", fresh / "out", "--cache", fresh / "cache"
        )
        files = visible_files(fresh / "out")
        wrong = Expected(files | self._scene.copies_of(files)).differences(self._scene.last_good)
        assert not wrong, f"two clean builds differ: {wrong}\n{done.stderr}"
