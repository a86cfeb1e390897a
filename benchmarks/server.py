"""A build server that belongs to one measurement, and touches none of the user's."""

import contextlib
import shutil
import sysconfig
import tempfile
from collections.abc import Iterator
from pathlib import Path

import psutil

from benchmarks import measure
from benchmarks.measure import BenchmarkError
from shader_assets.server import address, channel

_ENTRY = "from shader_assets.cli import main"
# A command must load the builder to build by itself.
_BEFORE_ENTRY = """
import os, sys
os.environ.update({variables!r})
class Guard:
    def find_spec(name, *_):
        if name == "shader_assets.builder" and "build" in sys.argv[1:3]:
            sys.exit("no server took this build")
sys.meta_path.insert(0, Guard)
"""


def installed_program() -> Path:
    """Returns the `shader-assets` of this Python environment."""
    if found := shutil.which("shader-assets", path=sysconfig.get_path("scripts")):
        return Path(found)
    raise BenchmarkError("shader-assets is not installed in this Python environment")


class Server:
    """A place for a build server in `folder`. The first build through `program` starts the server.

    `program` is a copy of the installed `shader-assets` that uses this server whatever the environment says.
    It fails where the installed one would build by itself, so no such build is timed as a served one.
    """

    def __init__(self, folder: Path) -> None:
        self._folder, self.program = folder, folder / "shader-assets"
        added = _BEFORE_ENTRY.format(variables={address.SWITCH: "1", "TMPDIR": str(folder)})
        head, tail = installed_program().read_text().split(_ENTRY)
        self.program.write_text(head + added + _ENTRY + tail)
        self.program.chmod(0o700)

    def process(self) -> psutil.Process:
        """Returns the running server."""
        (path,) = self._folder.glob(f"*/*{address.SUFFIX}")
        with contextlib.closing(channel.connect(str(path))) as connection:
            return psutil.Process(connection.server)

    def cpu_seconds(self) -> tuple[float, float]:
        """Returns the CPU time so far of the running server, and that of all its workers."""
        server = self.process()
        own = sum(server.cpu_times()[:2])
        return own, measure.tree_cpu_seconds(server.pid) - own

    def stop(self) -> None:
        """Ends the server, if it runs."""
        measure.run([self.program, "stop"])


@contextlib.contextmanager
def private() -> Iterator[Server]:
    """Yields a new place for a server, and afterwards ends the server and removes the place."""
    # A socket's path has about a hundred bytes, which the user's TMPDIR could exceed.
    with tempfile.TemporaryDirectory(prefix="servers-", dir="/tmp", ignore_cleanup_errors=True) as folder:
        server = Server(Path(folder))
        try:
            yield server
        finally:
            server.stop()
