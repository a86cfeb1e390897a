"""A compile that is killed, or that crashes by chance, must not leave a poorer manifest behind."""

import signal

import pytest

from tests.support import stand_ins

SOURCE = """#include "n.h"
RWStructuredBuffer<uint> dst;
StructuredBuffer<uint> spare;
[shader("compute")] [numthreads(N, 1, 1)] void main() { dst[0] = 1; }
"""
# Ends as many workers as there are signals, each when it opens the header.
SABOTAGE = """import os, sys
def end_worker(event, arguments):
    if event == "open" and str(arguments[0]).endswith("n.h"):
        for index, number in enumerate(SIGNALS):
            if not os.path.exists(mark := f"{__file__}.{index}"):
                os.mkdir(mark)
                os.kill(os.getpid(), number)
sys.addaudithook(end_worker)
"""


def assert_whole_manifest(workspace, name):
    assert workspace.build_well().diagnostics == []
    assert [descriptor["name"] for descriptor in workspace.manifest(name)["descriptors"]] == ["dst", "spare"]


@pytest.mark.parametrize(
    ("signals", "errors"),
    [([signal.SIGSEGV], 0), ([signal.SIGKILL], 1), ([signal.SIGSEGV, signal.SIGKILL], 1)],
)
def test_the_built_in_slang(workspace, monkeypatch, signals, errors):
    (workspace.top / "sitecustomize.py").write_text(f"SIGNALS = {list(map(int, signals))}\n{SABOTAGE}")
    monkeypatch.setenv("PYTHONPATH", str(workspace.top))
    workspace.write({"a.hlsl": SOURCE, "n.h": "#define N 1"})
    assert ["(Killed)" in error for error in workspace.errors()] == [True] * errors
    assert len(list(workspace.top.glob("sitecustomize.py.*"))) == len(signals)
    assert_whole_manifest(workspace, "a.hlsl.main")


@pytest.mark.parametrize("end", ["os.kill(os.getpid(), 9)", "sys.exit(137)"])
def test_a_slangc_that_is_killed_while_it_keeps_the_unused_declarations(workspace, end):
    real = str(stand_ins.slangc(workspace.top / "real"))
    once = "if '-preserve-params' in words and not os.path.exists(mark := f'{here}.killed'):"
    code = f"{once}\n os.mkdir(mark); {end}\nos.execv({real!r}, [{real!r}, *words])"
    workspace.configure(f"tools.slangc = '{stand_ins.script(workspace.top / 'slangc', code)}'")
    workspace.write({"a.slang": SOURCE, "n.h": "#define N 1"})
    assert workspace.errors() == ["a.slang:1: error: slangc crashed (Killed)"]
    assert_whole_manifest(workspace, "a.slang.main")
