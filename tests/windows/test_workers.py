"""Crashes, child processes and open files, which Windows treats otherwise."""

import contextlib
import sys

import pytest

from shader_assets.engine.pool import LocalPool
from shader_assets.errors import ShaderAssetsError
from shader_assets.toolchain import native
from tests.engine import jobs
from tests.support import faults
from tests.support.projects import compute, wait_for


@pytest.fixture
def pool(tmp_path):
    with contextlib.closing(LocalPool(1, tmp_path)) as pool:
        yield pool


def exiting_with(status):
    return ["-c", f"import os; os._exit({status - 2**32})"]


@pytest.mark.parametrize(
    ("status", "reason"), [(0xC0000005, "access violation"), (0xE06D7363, "exception 0xe06d7363")]
)
def test_a_program_that_crashes_is_no_ordinary_failure(tmp_path, status, reason):
    with pytest.raises(ShaderAssetsError, match=rf"python.exe crashed \({reason}\)"):
        native.run(sys.executable, exiting_with(status), tmp_path)


@pytest.mark.parametrize("status", [0x80004005, 0xFFFFFFFF])
def test_the_statuses_of_dxc_and_slangc_for_an_error_are_no_crash(tmp_path, status):
    assert native.run(sys.executable, exiting_with(status), tmp_path) == (False, "")


def test_a_crash_in_a_library_costs_its_job_and_its_worker(pool):
    jobs.submit(pool, crash=jobs.Crash(), after=jobs.Sleep())
    replies = dict(pool.wait() for _ in range(2))
    assert replies["crash"].result.crashed and replies["after"].result.value is not None
    assert replies["crash"].result.diagnostics[0].text == "the compiler crashed (access violation)"


def test_a_killed_build_leaves_no_worker(workspace):
    gate = workspace.top / "gate"
    workspace.write({"a.comp": compute(), "faults.py": faults.PASSES})
    process = workspace.configure(faults.rule("a.comp", "pause", gate=gate)).start("build")
    worker, _ = wait_for(lambda: faults.paused(gate))
    process.kill()
    process.communicate()
    wait_for(lambda: not faults.is_running(worker))


def test_a_module_that_the_game_has_open_is_an_error_and_is_written_next_time(workspace):
    workspace.write({"a.comp": compute(1)}).build_well()
    with open(workspace.out / "vulkan1.3/shaders/a.comp.spv", "rb"):
        (error,) = workspace.write({"a.comp": compute(2)}).errors()
    assert "cannot write" in error
    workspace.build_well()
    assert workspace.outputs() == workspace.clean_outputs()
