"""Kills builds at random moments, and checks what they leave."""

import contextlib
import hashlib
import json
import random
import time
from collections import Counter

import psutil

from tests.support.projects import compute, wait_for


class Kills:
    """Kills builds of a workspace, and asserts that all files are whole and that the next build is clean."""

    def __init__(self, workspace, shaders=60):
        self.workspace, self.counts = workspace, Counter()
        workspace.configure("optimize = 'performance'\nemit = ['cpp', 'cpp-layout']")
        workspace.write(
            {f"s{n % 4}/{n}.comp": compute(f"N + {n}", '#include "../n.h"') for n in range(shaders)}
        )
        workspace.write({"n.h": "#define N 1\n"})

    def run(self, rounds, seed):
        """Kills one build in each round, and adds what happened to `counts`."""
        workspace, chance, duration = self.workspace, random.Random(seed), self._time_a_build()
        for turn in range(rounds):
            before = workspace.outputs()
            workspace.write({"n.h": f"#define N {turn + 2}\n", f"a{turn}.comp": compute(turn + 1)})
            process = workspace.start("build")
            if turn % 2:
                time.sleep(chance.uniform(0, duration))
            else:  # Publishing takes little of the time, so half of the kills aim at it.
                watched = workspace.out / f"vulkan1.3/shaders/a{turn}.comp.spv"
                while process.poll() is None and not watched.exists():
                    time.sleep(0.001)
                time.sleep(chance.uniform(0, 0.02))
            left, whole = self._kill(process, chance), workspace.clean_outputs()
            self.counts["killed while publishing"] += left not in (before, whole)
            assert process.returncode or workspace.outputs() == whole, (
                "a build has succeeded with wrong files"
            )
            _check_whole(left, before, whole)
            # Its files, which only the killed build knew of, must go too.
            (workspace.root / f"a{turn}.comp").unlink()
            self._build_again()
            assert workspace.outputs() == workspace.clean_outputs()

    def _time_a_build(self):
        """Builds everything, and returns how many seconds that took."""
        start = time.monotonic()
        assert self.workspace.cli("build").returncode == 0
        return time.monotonic() - start

    def _kill(self, process, chance):
        """Kills a build, waits for its command's end, and returns the files as the kill left them."""
        process.kill()
        process.communicate()
        return self.workspace.outputs()

    def _build_again(self):
        self.workspace.build_well()


class ServedKills(Kills):
    """Kills the client or the server of a `ServedWorkspace`. Without its server, a build must succeed."""

    def run(self, rounds, seed):
        """Also fails if most builds did without a server."""
        super().run(rounds, seed)
        assert self.counts["next builds served"] >= rounds / 2, f"too few builds were served: {self.counts}"

    def _time_a_build(self):
        super()._time_a_build()  # That includes the server's start.
        self.workspace.write({"n.h": "#define N 900\n"})
        return super()._time_a_build()

    def _kill(self, process, chance):
        servers = list(map(psutil.Process, self.workspace.servers.ids()))
        client = [psutil.Process(process.pid)] if process.returncode is None else []
        # The survivor is paused while the files are read, or it would change them.
        if chance.randrange(2) and servers:
            self.counts["servers killed"] += 1
            with _paused(client):
                servers[0].kill()
                wait_for(lambda: _is_still(servers[0]))
                left = self.workspace.outputs()
            assert (process.communicate(timeout=300)[1], process.returncode) == ("", 0)
            return left
        self.counts["clients killed"] += 1
        process.kill()
        process.communicate()
        time.sleep(chance.uniform(0, 0.01))
        with _paused(servers):
            return self.workspace.outputs()

    def _build_again(self):
        done = self.workspace.cli("build")
        assert done.returncode == 0, done.stderr
        self.counts["next builds served"] += self.workspace.was_served


def _is_still(process):
    """Returns whether a process is paused or has ended."""
    try:
        return process.status() in (psutil.STATUS_STOPPED, psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return True


@contextlib.contextmanager
def _paused(processes):
    """Pauses those of the processes that still run, until the block ends."""
    try:
        for process in processes:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.suspend()
        wait_for(lambda: all(map(_is_still, processes)))
        yield
    finally:
        for process in processes:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.resume()


def _check_whole(left, before, whole):
    """Asserts that each file that a kill `left` is the old or the new one, and no manifest is ahead."""
    for path, data in left.items():
        assert data in (before.get(path), whole.get(path)), f"{path} is neither the old file nor the new one"
        if path.endswith(".json") and data != before.get(path):
            module = left[path.removesuffix(".json") + ".spv"]
            assert json.loads(data)["spirv_sha256"] == hashlib.sha256(module).hexdigest()
