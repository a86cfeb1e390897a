"""Build servers that belong to one test, and a way to tell whether a command was served by one."""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import psutil

from shader_assets.server import channel
from tests.support import faults
from tests.support.projects import Workspace, wait_for

# The command line, which also leaves a mark if it loads the builder, as it must to build by itself.
_MARKING = """
import os, sys
def mark(event, details):
    if event == "import" and details[0] == "shader_assets.builder":
        open(os.environ["BUILT_ALONE"], "w").close()
sys.addaudithook(mark)
from shader_assets.cli import main
main()
"""
COUNTED_COMMAND = (sys.executable, "-P", str(Path(__file__).with_name("counted_command.py")))
"""The command line, whose builds `Servers.counts` counts."""


class Servers:
    """A private place for build servers. A command uses it if it has the environment `variables`."""

    def __init__(self):
        # A socket's path has about a hundred bytes, which pytest's own folders can exceed.
        self.folder = Path(tempfile.mkdtemp(prefix="servers-"))
        place = "SHADER_ASSETS_HOME" if sys.platform == "win32" else "TMPDIR"
        self._log = self.folder / "builds"
        self._log.touch()
        self.variables = {"SHADER_ASSETS_SERVER": "1", place: str(self.folder), "BUILD_LOG": str(self._log)}

    def counts(self):
        """How many builds of `COUNTED_COMMAND` were served with a "kept" plan, "planned" or done "alone"."""
        return Counter(self._log.read_text().split())

    def addresses(self):
        return sorted(self.folder.glob("*/*.server"))

    def ids(self):
        """The process id of each server that listens."""
        found = []
        for address in self.addresses():
            with (
                contextlib.suppress(OSError),
                contextlib.closing(channel.connect(str(address))) as connection,
            ):
                found.append(connection.server)
        return found

    def process(self):
        """The one server."""
        (pid,) = self.ids()
        return psutil.Process(pid)

    def close(self):
        """Ends the servers, and removes their folder."""
        command = [sys.executable, "-m", "shader_assets", "stop"]
        subprocess.run(command, env=os.environ | self.variables, input="", capture_output=True, check=True)
        shutil.rmtree(self.folder, ignore_errors=True)


class ServedWorkspace(Workspace):
    """A project whose commands go to the given `Servers`."""

    command = (sys.executable, "-P", "-c", _MARKING)

    def __init__(self, top, servers):
        super().__init__(top)
        self.servers, self._mark = servers, top / "built-alone"

    def start(self, *arguments, env=None, **options):
        self._mark.unlink(missing_ok=True)
        variables = self.servers.variables | {"BUILT_ALONE": str(self._mark)} | (env or {})
        return super().start(*arguments, env=variables, **options)

    @property
    def was_served(self):
        """Whether the last command has left all its work to a server."""
        return not self._mark.exists()

    def served(self, *arguments, **options):
        """Runs `build`, asserts that a server did the work, and returns the finished command."""
        done = self.cli("build", *arguments, **options)
        assert self.was_served, done
        return done

    def held(self, **options):
        """Starts a build that waits in a pass of `b.comp`. Returns it, and the file that frees it."""
        gate = self.top / "gate"
        self.configure("include = ['far']\nout = '../out'\n" + faults.rule("b.comp", "pause", gate=gate))
        process = self.start("build", "-j2", **options)
        wait_for(lambda: faults.paused(gate))
        return process, gate
