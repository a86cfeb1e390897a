import os
import random
import resource
import signal
import sqlite3

import pytest

from shader_assets import ShaderAssetsError
from shader_assets.builder import Builder
from tests.support import faults
from tests.support.kills import Kills
from tests.support.projects import compute, wait_for


@pytest.fixture
def project(workspace):
    return workspace.write({f"{n}.comp": compute(n) for n in range(1, 41)} | {"faults.py": faults.PASSES})


def test_a_crash_or_a_hang_fails_only_its_shader(project):
    project.configure(f"timeout = 8\n{faults.rule('1.comp', 'crash')}{faults.rule('2.comp', 'hang')}")
    result = project.build(jobs=2)
    assert result.failed == ["1.comp", "2.comp"]
    assert "1.comp:1: error: the compiler crashed (Segmentation fault)" in str(result.diagnostics[0])
    assert "2.comp:1: error: the compiler timed out after 8 s" in str(result.diagnostics[1])
    assert len(project.outputs()) == 2 * 38


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_build_leaves_no_worker(project, how):
    gate = project.top / "gate"
    process = project.configure(faults.rule("7.comp", "pause", gate=gate)).start("build")
    worker, _ = wait_for(lambda: faults.paused(gate))
    process.send_signal(how)
    assert process.communicate(timeout=30) == ("", "")
    assert process.returncode == (-how if how == signal.SIGKILL else 128 + how)
    wait_for(lambda: not faults.is_running(worker) and not list(project.cache.glob("workers-*")), seconds=30)


def test_killed_builds_leave_whole_files_and_the_next_build_is_clean(workspace):
    Kills(workspace, shaders=30).run(rounds=4, seed=1)


def test_a_second_build_waits_for_the_first(project):
    gate = project.top / "gate"
    first = project.configure(faults.rule("7.comp", "pause", gate=gate)).start("build")
    wait_for(lambda: faults.paused(gate))
    second = project.start("build")
    assert "waiting for another build" in second.stderr.readline()
    gate.touch()
    assert (first.wait(60), second.wait(60), second.stdout.read()) == (0, 0, "up to date\n")
    assert project.outputs() == project.clean_outputs()


def test_builds_into_different_folders_share_a_new_cache(project):
    builds = [project.start("build", "--out", project.top / f"out{n}") for n in range(3)]
    assert [(build.communicate(timeout=120)[1], build.returncode) for build in builds] == [("", 0)] * 3
    assert project.build_well().compiled == []


@pytest.mark.parametrize("saved", ["a.comp", "n.h"])
def test_a_file_saved_during_a_build_is_built_next_time(workspace, saved):
    gate = workspace.top / "gate"
    files = {"a.comp": compute("N + 1", '#include "n.h"'), "n.h": "#define N 1\n"}
    workspace.write(files | {"faults.py": faults.PASSES}).configure(faults.rule("a.comp", "pause", gate=gate))
    process, status = workspace.start("build"), (workspace.root / saved).stat()
    wait_for(lambda: faults.paused(gate))
    workspace.write({saved: files[saved].replace(" 1", " 8")})
    os.utime(workspace.root / saved, ns=(status.st_atime_ns, status.st_mtime_ns))
    gate.touch()
    assert (process.wait(60), workspace.workgroup("a.comp")) == (0, 2)
    workspace.build_well()
    assert workspace.workgroup("a.comp") == 9


def scramble(path, chance):
    data = bytearray(path.read_bytes())
    for _ in range(200):
        data[chance.randrange(len(data))] ^= 0xFF
    path.write_bytes(data)


def in_database(statement):
    def damage(path, _):
        with sqlite3.connect(path) as database:
            database.execute(statement)
        database.close()

    return damage


@pytest.mark.parametrize(
    "damage",
    [
        scramble,
        lambda path, _: path.write_bytes(b"not a database" * 100),
        lambda path, _: os.truncate(path, path.stat().st_size // 2),
        in_database("UPDATE entries SET data = zeroblob(length(data)) WHERE key NOT LIKE 'history%'"),
        in_database("DELETE FROM entries WHERE rowid % 3 = 0 AND key NOT LIKE 'history%'"),
        in_database("ALTER TABLE entries DROP COLUMN used"),
    ],
)
def test_a_damaged_cache_is_a_miss(project, damage):
    project.build_well()
    damage(project.cache / "cache.sqlite", random.Random(3))
    (project.out / "vulkan1.3/shaders/5.comp.json").unlink()
    result = project.write({"1.comp": compute(99)}).build_well()
    assert result.diagnostics == []
    assert project.outputs() == project.clean_outputs()
    project.build_well()
    assert project.build_well().compiled == []


def test_damaged_bookkeeping_loses_nothing(project):
    project.build_well()
    for path in (project.out / ".shader-assets").iterdir():
        path.write_bytes(b'\xff\x00["../1.comp"' * 50)
    (project.root / "2.comp").unlink()
    project.build_well()
    assert project.outputs() == project.clean_outputs()


def test_a_write_that_fails_midway_keeps_the_old_file(project):
    project.build_well()
    before = project.outputs()

    def small_files_only():
        resource.setrlimit(resource.RLIMIT_FSIZE, (6000, 6000))

    (project.out / ".shader-assets/.ledger").unlink()
    done = project.write({"1.comp": compute(99)}).cli(
        "build", preexec_fn=small_files_only, env={"PYTHONDONTWRITEBYTECODE": "1"}
    )
    assert done.returncode == 1
    assert "error: cannot write" in done.stderr
    assert project.outputs()["vulkan1.3/shaders_spirv.cpp"] == before["vulkan1.3/shaders_spirv.cpp"]
    project.build_well()
    assert project.outputs() == project.clean_outputs()


def test_a_full_disk_is_one_error(project):
    project.build_well()
    before = project.outputs()
    (project.out / ".shader-assets/.draft-0").symlink_to("/dev/full")
    with pytest.raises(ShaderAssetsError, match=r"cannot write .*1.comp.spv: No space left on device"):
        project.write({"1.comp": compute(99)}).build()
    assert project.outputs() == before
    project.build_well()
    assert project.outputs() == project.clean_outputs()


def test_a_cache_that_cannot_be_written_is_a_warning(project):
    (warning,) = project.build_well(cache=project.root / "1.comp/cache").diagnostics
    assert "warning: cannot write the cache" in str(warning)
    assert project.outputs() == project.clean_outputs()


def test_the_cache_stays_under_its_limit(project):
    project.configure('cache_size = "200 KB"')
    with Builder(project.root, cache=project.cache) as builder:
        for turn in range(1, 6):
            project.write({f"{n}.comp": compute(turn * 40 + n) for n in range(1, 41)})
            assert builder.build().ok
            assert (project.cache / "cache.sqlite").stat().st_size <= 200 * 1024
    assert project.outputs() == project.clean_outputs()


def test_a_verifying_run_finds_bytes_that_differ_from_the_cached_ones(workspace):
    unsteady = "import os\ndef run(module):\n    module.generator = int.from_bytes(os.urandom(4))\n"
    workspace.write({"a.comp": compute(1), "b.comp": compute(2), "unsteady.py": unsteady})
    workspace.configure("[[rules]]\nmatch = 'b.comp'\nedits = ['unsteady:run']").build_well()
    with Builder(workspace.root, cache=workspace.cache) as builder:
        planned = builder.plan()
        with builder.session(planned, verify=True) as session:
            outcomes = list(session.executor.run(planned.steps, force="verifying"))
    assert [outcome.step.asset for outcome in outcomes if outcome.irreproducible] == ["shaders/b.comp.spv"]
