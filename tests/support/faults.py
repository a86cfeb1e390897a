"""Ways to make a real worker crash, hang or wait."""

from pathlib import Path

import psutil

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
