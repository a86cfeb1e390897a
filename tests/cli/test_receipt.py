"""A repeated build is answered from file times. Whatever changes must get past that."""

import os
import subprocess
import sys
import time

import pytest

from tests.support.projects import compute

WARNED = compute("N", '#include "n.h"\n// a comment that swallows a line \\\n')


def build(workspace, *arguments):
    """The finished command, and whether it was answered without loading the pipeline."""
    done = workspace.cli("build", *arguments, env={"PYTHONPROFILEIMPORTTIME": "1"})
    lines = done.stderr.splitlines()
    messages = [line for line in lines if not line.startswith("import time:")]
    return (done.returncode, done.stdout, messages), not any(
        line.endswith("shader_assets.planning.plan") for line in lines
    )


@pytest.fixture
def settled(workspace):
    workspace.write({"src/a.comp": WARNED, "far/n.h": "#define N 1\n", "src/part.glsl": ""})
    workspace.configure("include = ['../near', 'far']").build_well()
    time.sleep(0.05)
    slow, answered = build(workspace)
    assert not answered
    assert build(workspace) == (slow, True)
    assert slow[:2] == (0, "up to date\n")
    assert "warning: 'line continuation'" in slow[2][0]
    return workspace


def same_size_and_time(path):
    status = path.stat()
    path.write_bytes(path.read_bytes().replace(b"1", b"2"))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.mark.parametrize(
    "change",
    [
        lambda project: same_size_and_time(project.root / "far/n.h"),
        lambda project: same_size_and_time(project.out / "vulkan1.3/shaders/src/a.comp.json"),
        lambda project: project.write({"../near/n.h": "#define N 3\n"}),
        lambda project: project.write({"src/new/b.comp": compute()}),
        lambda project: project.write({"src/part.glsl": compute(1, "#pragma shader_stage(compute)")}),
        lambda project: project.configure("include = ['far']\nstrip = true"),
        lambda project: (project.root / "src/a.comp").unlink(),
        lambda project: (project.out / "vulkan1.3/shaders_spirv.h").unlink(),
    ],
)
def test_every_kind_of_change_is_seen(settled, change):
    change(settled)
    (status, said, _), answered = build(settled)
    assert (status, answered, "wrote" in said) == (0, False, True)
    assert settled.outputs() == settled.clean_outputs()


def test_other_arguments_or_a_damaged_receipt_mean_a_real_build(settled):
    slow, answered = build(settled, "--json")
    assert not answered
    assert build(settled, "--json") == (slow, True)
    for path in settled.cache.glob("cache.receipt-*"):
        path.write_bytes(path.read_bytes()[:-9])
    assert build(settled, "--json") == (slow, False)


def test_the_head_start_is_for_the_tables_that_the_compile_uses(settled):
    """glslang then declares no built-ins again, and so takes no more memory."""
    code = """
import psutil, sys
from shader_assets.cli.build import _hints
from shader_assets.steps import preload
from shader_assets.compilers.glslang import api as glslang_api
preload.prepare(*([sys.argv[1], *_hints("vulkan1.3")] if sys.argv[1:] else []))
before = psutil.Process().memory_info().rss
assert glslang_api.compile_string(b"#version 450\\nvoid main() {}", b"", "compute", "vulkan1.3")[0]
print(psutil.Process().memory_info().rss - before)
"""
    without, early = (
        int(subprocess.check_output([sys.executable, "-c", code, *words]))
        for words in ([], [settled.root / "src/a.comp"])
    )
    assert early < without / 4
