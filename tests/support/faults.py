"""Ways to make a real worker crash, hang or wait, and to see what a killed build leaves."""

import hashlib
import json
import os
import random
import time
from pathlib import Path

import psutil

from tests.support.projects import compute

PASSES = """
import ctypes, os, pathlib, time

def crash(module):
    ctypes.string_at(0)

def hang(module):
    time.sleep(3600)

def pause(module, gate):
    pathlib.Path(gate + ".reached").write_text(f"{os.getpid()} {os.getppid()}")
    while not __import__(os.name).access(gate, os.F_OK):  # So that the build does not depend on the gate.
        time.sleep(0.01)
"""


def rule(match, function, **parameters):
    """Returns a rule for shaders.toml that runs a function of `PASSES` on the shaders that match."""
    more = "".join(f", {name} = '{value}'" for name, value in parameters.items())
    return f"[[rules]]\nmatch = '{match}'\nedits = [{{ pass = 'faults:{function}'{more} }}]\n"


def paused(gate):
    """Returns the process ids of the worker that waits at the gate and of its parent, once there is one."""
    reached = Path(f"{gate}.reached")
    return reached.exists() and [int(word) for word in reached.read_text().split()]


def is_running(pid):
    """Returns whether a process exists and is no zombie."""
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def kill_builds(workspace, rounds, seed, count=60):
    """Kills builds at random moments, and asserts that files are whole and that the next build is clean.

    Returns how many were cut short while publishing.
    """
    chance, partial = random.Random(seed), 0
    workspace.configure("optimize = 'performance'\nemit = ['cpp', 'cpp-layout']")
    workspace.write({f"s{n % 4}/{n}.comp": compute(f"N + {n}", '#include "../n.h"') for n in range(count)})
    workspace.write({"n.h": "#define N 1\n"})
    start = time.monotonic()
    assert workspace.cli("build").returncode == 0
    duration = time.monotonic() - start
    for turn in range(rounds):
        before = workspace.outputs()
        workspace.write({"n.h": f"#define N {turn + 2}\n", f"a{turn}.comp": compute(turn + 1)})
        process = workspace.start("build")
        if turn % 2:
            time.sleep(chance.uniform(0, duration))
        else:  # Publishing takes little of the time, so half of the kills aim at it.
            watched = workspace.out / f"vulkan1.3/shaders/a{turn}.comp.spv"
            while process.poll() is None and not os.path.exists(watched):
                time.sleep(0.001)
            time.sleep(chance.uniform(0, 0.02))
        process.kill()
        process.communicate()
        left, whole = workspace.outputs(), workspace.clean_outputs()
        partial += left not in (before, whole)
        for path, data in left.items():
            assert data in (before.get(path), whole.get(path)), (
                f"{path} is neither the old file nor the new one"
            )
            if path.endswith(".json") and data != before.get(path):
                module = left[path.removesuffix(".json") + ".spv"]
                assert json.loads(data)["spirv_sha256"] == hashlib.sha256(module).hexdigest()
        # Its files, which only the killed build knew of, must go too.
        (workspace.root / f"a{turn}.comp").unlink()
        workspace.build_well()
        assert workspace.outputs() == workspace.clean_outputs()
    return partial
