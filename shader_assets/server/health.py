"""Tells when the build server must end: when its code has changed, or when it holds too much memory."""

import gc
import os
import sys

from shader_assets.engine import identity
from shader_assets.server.projects import KeptProjects
from shader_assets.toolchain import install
from shader_assets.tracking.recorder import Recorder, status_of

SERVER_BYTES = 2**30
WORKER_BYTES = 768 * 2**20
"""The resident memory that the server, and each of its workers, may keep between builds."""


class Health:
    """Tells a server when to end. Make it at the start, since it notes the code that is installed then."""

    def __init__(self) -> None:
        identity.code_digest(code := Recorder())
        self._code = code
        # Installing or upgrading any package changes its folder.
        self._places = [sys.executable, *(path for path in sys.path if path.endswith("-packages"))]
        if install.is_installed():
            self._places.append(str(install.prefix()))
        self._statuses = list(map(status_of, self._places))

    def is_outdated(self) -> bool:
        """Returns whether shader-assets, Python, a package or the toolchain has changed since the start.

        That also holds while the toolchain is missing. The client then installs it, and shows the download.
        """
        has_moved = list(map(status_of, self._places)) != self._statuses
        return has_moved or bool(self._code.changes()) or not install.is_installed()

    def trim(self, projects: KeptProjects) -> bool:
        """Ends the workers if one has grown too large. Returns whether the server itself is small enough."""
        import psutil  # type: ignore[import-untyped]

        from shader_assets.engine import memory

        server = psutil.Process(os.getpid())
        workers = memory.resident_bytes({child.pid for child in server.children()})
        if max(workers.values(), default=0) > WORKER_BYTES:
            projects.end_workers()
        if server.memory_info().rss > SERVER_BYTES / 2:
            gc.collect()  # Old plans have cycles.
        return bool(server.memory_info().rss <= SERVER_BYTES)
