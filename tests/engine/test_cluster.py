import json
import os
import signal
import socket
import subprocess
import sys

import pytest

from shader_assets import ShaderAssetsError
from shader_assets.builder import Builder
from tests.support import faults
from tests.support.projects import compute, wait_for

DASK = [sys.executable, "-m", "dask"]


@pytest.fixture(scope="module")
def scheduler(tmp_path_factory):
    """A real scheduler and two workers, which install their own toolchain into an empty home."""
    top = tmp_path_factory.mktemp("cluster")
    quiet = {"cwd": top, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    shared = [*local, "--scheduler-file", top / "scheduler.json"]
    env = os.environ | {"SHADER_ASSETS_HOME": str(top / "home"), "TMPDIR": str(top)}
    processes = [subprocess.Popen([*DASK, "scheduler", "--port", "0", *shared], env=env, **quiet)]
    try:
        wait_for(
            lambda: (top / "scheduler.json").exists() and (top / "scheduler.json").read_text().endswith("}")
        )
        worker = [*DASK, "worker", "--nthreads", "1", "--no-nanny", *shared]
        processes += [subprocess.Popen(worker, env=env, **quiet) for _ in range(2)]
        yield json.loads((top / "scheduler.json").read_text())["address"]
        assert list(top.glob("home/toolchain/*/bin/glslang"))
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.fixture
def project(workspace):
    files = {f"{n}.comp": compute(f"N + V + {n}", '#include "outer.h"') for n in range(12)}
    slang = 'import sizes;\n[shader("compute")] [numthreads(SIZE, 1, 1)] void cs() {}'
    files |= {
        "lib/outer.h": '#include "inner.h"\n',
        "lib/inner.h": "#define N 1\n",
        "faults.py": faults.PASSES,
    }
    return workspace.write(files | {"a.slang": slang, "lib/sizes.slang": "static const int SIZE = 4;"})


SETTINGS = "include = ['nowhere', 'lib']\nvariants = { V = [0, 1] }\noptimize = 'performance'\n"


def test_a_cluster_gives_the_bytes_of_a_local_build_and_tracks_includes(project, scheduler):
    translated = """[sets.shaders]
        sources = ["*.comp", "*.slang"]
        [sets.other]
        sources = ["0.comp"]
        targets = ["opengl4.5", "webgpu"]
        emit = ["msl", "cross-reflection"]"""
    project.configure(SETTINGS + translated).build_well(scheduler=scheduler)
    assert project.outputs() == project.clean_outputs()
    for target, suffix in [("opengl4.5", "glsl"), ("webgpu", "wgsl"), ("webgpu", "msl")]:
        assert f"{target}/other/0.comp.V-1.{suffix}" in project.outputs()
    project.write({"nowhere/outer.h": "#define N 100\n"}).build_well(scheduler=scheduler)
    assert project.workgroup("3.comp.V-1") == 104


def test_a_cluster_builds_shaders_outside_the_projects_folder(workspace, scheduler):
    workspace.write({"../sdk/a.comp": compute("N", '#include "n.h"'), "../sdk/n.h": "#define N 6\n"})
    workspace.configure("debug = true\nsets.shaders.sources = '../sdk'").build_well(scheduler=scheduler)
    assert workspace.workgroup("sdk/a.comp") == 6 and workspace.outputs() == workspace.clean_outputs()


def test_a_crashing_compiler_fails_one_shader_and_no_worker(project, scheduler):
    project.write({"x.comp": compute(77)}).configure(SETTINGS + faults.rule("x.comp", "crash"))
    done = project.cli("build", "--scheduler", scheduler, "--json")
    assert (done.returncode, json.loads(done.stdout)["failed"]) == (1, ["x.comp"])
    assert "the compiler crashed" in done.stderr
    assert project.outputs() == project.clean_outputs()


def test_a_worker_with_another_build_of_a_program_is_refused(project, scheduler):
    program = (
        project.write({"opt": "one build"}).configure(f"tools.spirv_opt = './opt'\n{SETTINGS}").root / "opt"
    )
    program.chmod(0o755)
    with Builder(project.root, cache=project.cache, scheduler=scheduler) as builder:
        planned = builder.plan()
        program.write_text("the build that the workers find")
        with pytest.raises(ShaderAssetsError, match="another version of shader-assets or of its tools"):
            builder.run(planned)


def test_a_worker_killed_midway_costs_nothing(project, scheduler):
    gate = project.top / "gate"
    settings = f"ignore_warnings = 'give equal code'\n{SETTINGS}{faults.rule('x.comp', 'pause', gate=gate)}"
    project.write({"x.comp": compute(77)}).configure(settings)
    process = project.start("build", "--scheduler", scheduler)
    _, dask_worker = wait_for(lambda: faults.paused(gate), seconds=120)
    os.kill(dask_worker, signal.SIGKILL)
    gate.touch()
    assert (process.communicate(timeout=120)[1], process.returncode) == ("", 0)
    assert project.outputs() == project.clean_outputs()


def test_a_scheduler_that_does_not_answer_is_named(project):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        done = project.configure(SETTINGS).cli("build", "--scheduler", address)
    assert done.returncode == 2
    assert f"cannot reach a Dask scheduler at {address}" in done.stderr
