import contextlib

import msgspec
import pytest

from shader_assets.engine.pool import LocalPool
from tests.engine import jobs
from tests.engine.jobs import MIB, problems, submit
from tests.support import faults
from tests.support.projects import compute, wait_for

TOO_MUCH = "the compiler needs more than 150.0 MiB of memory (the `memory` setting)"
MACROS = "#define A0 1\n" + "".join(f"#define A{n + 1} A{n}+A{n}\n" for n in range(40))
BOMB = compute(1, f"{MACROS}const int x = A40;")


@pytest.fixture
def pool(tmp_path):
    with contextlib.closing(LocalPool(1, tmp_path)) as pool:
        pool.timeout, pool.memory = 60, 150 * MIB
        yield pool


@pytest.mark.parametrize("greedy", [jobs.Hold(160 * MIB), jobs.HoldInPrograms(160 * MIB)])
def test_a_job_past_the_memory_limit_fails_alone(pool, greedy):
    submit(pool, before=jobs.Sleep(), greedy=greedy, after=jobs.Sleep())
    assert problems(pool, 3) == {"greedy": TOO_MUCH}


def test_what_earlier_jobs_left_in_a_worker_fails_no_job(pool):
    submit(pool, first=jobs.Hold(80 * MIB, 0), second=jobs.WaitIfGrown(80 * MIB), third=jobs.Sleep())
    assert problems(pool, 3) == {}


def test_address_space_that_is_only_reserved_does_not_count(pool):
    submit(pool, driver=jobs.Reserve(1024 * MIB))
    assert problems(pool, 1) == {}


def test_a_worker_that_reads_no_more_requests_times_out(pool, tmp_path):
    submit(pool, deaf=jobs.Deaf(str(tmp_path / "started")))
    wait_for((tmp_path / "started").exists)
    pool.timeout = 0.5
    submit(pool, {"more than a pipe holds": bytes(4 * MIB)}, large=jobs.Sleep())
    pool.timeout = 60
    assert problems(pool, 2) == {"deaf": "the compiler timed out after 0.5 s (the `timeout` setting)"}


def test_ending_a_worker_ends_its_program(pool, tmp_path):
    submit(pool, endless=jobs.RunProgram(str(file := tmp_path / "program")))
    program = int(wait_for(lambda: file.exists() and file.read_text()))
    assert faults.is_running(program)
    pool.cancel()
    wait_for(lambda: not faults.is_running(program))


def test_no_thread_of_a_worker_reads_standard_input(pool):
    """On Windows, that would block the loading of a DLL."""
    submit(pool, read=jobs.ReadInput())
    assert pool.wait()[1].result.value == msgspec.msgpack.encode(b"")


@pytest.mark.posix
def test_a_macro_that_doubles_forty_times_fails_its_shader(workspace, monkeypatch):
    monkeypatch.setattr(LocalPool, "memory", property(lambda _: 150 * MIB, lambda *_: None), raising=False)
    workspace.write({"a.comp": compute(2), "b.comp": BOMB})
    assert workspace.errors() == [f"b.comp:1: error: {TOO_MUCH}"]
    assert workspace.workgroup("a.comp") == 2


@pytest.mark.posix
def test_a_lower_limit_of_the_systems_is_named(workspace):
    import resource

    workspace.write({"a.comp": compute(2), "b.comp": BOMB})
    done = workspace.cli(
        "build",
        "-j1",
        env={"MALLOC_ARENA_MAX": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (400 * MIB, 400 * MIB)),
    )
    assert done.stderr == (
        "b.comp:1: error: the compiler ran out of memory: the system gave it less than the limit of "
        "8.0 GiB (the `memory` setting)\n"
    )
    assert workspace.workgroup("a.comp") == 2
