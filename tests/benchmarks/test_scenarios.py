"""The benchmarks at toy size. These tests look at what was built and compared, and never at a time."""

import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from benchmarks import generate, measure, peers, revision, server, workload
from benchmarks.bench import Bench
from benchmarks.measure import BenchmarkError
from benchmarks.rows import Row, Target
from benchmarks.scenarios import SCENARIOS
from tests.support.projects import Workspace, compute, fragment, visible_files, wait_for


def _toy(tmp_path_factory, *, optimize):
    made = Bench(tmp_path_factory.mktemp("bench"), None, runs=1, jobs=1, count=2, axes=3, optimize=optimize)
    made.quick_runs = 1
    return made


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    return _toy(tmp_path_factory, optimize=False)


@pytest.fixture(scope="module")
def optimised(tmp_path_factory):
    return _toy(tmp_path_factory, optimize=True)


@pytest.mark.parametrize(
    ("settings", "name", "compared"),
    [
        ("bench", "cold", 3),
        ("bench", "edit", 3),
        ("bench", "slang_edit", 1),
        ("bench", "watch", 1),
        ("optimised", "slang", 1),
        ("optimised", "heavy", 1),
        ("optimised", "scale", 1),
    ],
)
def test_the_product_and_its_peer_give_the_same_bytes(request, settings, name, compared):
    rows = SCENARIOS[name](request.getfixturevalue(settings))
    assert [row.differing for row in rows if row.differing is not None] == [[]] * compared


def test_the_peers_optimise_only_if_the_project_does(bench, optimised):
    def sizes(toy):
        work, floor, glslc = toy.glsl, toy.fresh(), toy.fresh()
        peers.floor(work.root, work.tasks, floor)
        peers.glslc(work.root, work.tasks, glslc)
        return [sum(path.stat().st_size for path in out.rglob("*.spv")) for out in (floor, glslc)]

    assert all(plain > small > 0 for plain, small in zip(sizes(bench), sizes(optimised), strict=True))


def test_a_server_is_used_whatever_the_environment_says_and_ends_on_an_error(bench, monkeypatch):
    monkeypatch.setenv("CI", "true")
    with pytest.raises(BenchmarkError, match="no server took this build"), server.private() as resident:
        served = bench.product(bench.glsl.root).served_by(resident)
        served.build()
        process = resident.process()
        served.with_options("--no-server").build()
    wait_for(lambda: _has_ended(process))
    assert not resident.program.parent.exists()


def _has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_other_commands_use_no_server(monkeypatch):
    monkeypatch.setenv("SHADER_ASSETS_SERVER", "1")
    asking = "from shader_assets.server import address; print(address.wants_server(['build']))"
    assert measure.run([sys.executable, "-c", asking]).output == "False\n"


def test_a_commit_is_compared_through_the_command_line_and_dagster(bench):
    rows = list(revision.rows(bench, "HEAD"))
    assert [("; 6 files)" in row.work, row.peer) for row in rows] == [(True, "HEAD")] * 4
    assert not any(path.endswith(".spv") for row in rows for path in row.differing)


def test_an_edit_is_measured_at_three_sizes(bench):
    rows = list(SCENARIOS["growth"](bench))
    assert [(row.work, row.peer, row.differing) for row in rows[:3]] == [
        (f"One shader edited ({count} shaders)", "ninja among 2", []) for count in (2, 20, 114)
    ]
    assert [row.peer for row in rows[3:]] == ["2 shaders"] * 6


def test_going_back_compiles_nothing_where_ninja_does(bench):
    back, second = SCENARIOS["branch"](bench)
    assert (back.figure, back.peer_figure, back.differing, back.met) == (0, 2, [], True)
    assert (second.figure, second.peer_figure, second.differing, second.met) == (0, 2, [], True)


def test_the_driver_alone_compiles_a_pipeline_for_each_module(bench):
    added, alone = SCENARIOS["gpu"](bench)
    assert "(2 modules, generated)" in added.work and added.peer == alone.peer == "the driver, 2 pipelines"


def test_variants_report_what_was_saved(bench):
    whole, memory, compiled, distinct = SCENARIOS["variants"](bench)
    assert whole.differing == []
    assert 5 < memory.figure < 500
    assert (compiled.figure, compiled.peer_figure) == (6, 8)
    assert distinct.figure < distinct.peer_figure


def test_a_given_folder_is_only_read_and_its_broken_shaders_are_left_out(tmp_path):
    given = Workspace(tmp_path).write({"a.frag": fragment(), "broken.comp": "nonsense"}).root
    before = visible_files(given)
    options = ["--only", "noop", "--settings", "default", "--runs", "1"]
    command = [sys.executable, "-m", "benchmarks", given, *options]
    output = subprocess.check_output(command, cwd=Path(__file__).parents[2], text=True)
    assert "Default settings:" in output and "Optimised:" not in output
    assert output.splitlines()[-2].startswith("| Nothing changed (1 module, project; 1 failing left out) |")
    assert visible_files(given) == before


def test_peers_follow_a_given_folders_variants_and_includes(tmp_path):
    files = {"a b.comp": compute("N * SIZE", '#include "size.h"'), "lib/size.h": "#define SIZE 2\n"}
    config = 'include = ["lib"]\nstrip = true\nvariants = { N = [1, 2] }\ntargets = ["vulkan1.1"]'
    given = Workspace(tmp_path).write(files).configure(config).root
    work = workload.prepare(given, "given", lambda _: True, tmp_path / "scratch", generate.OPTIMIZE)
    assert [task.output for task in work.tasks] == [f"vulkan1.1/shaders/a b.comp.N-{n}.spv" for n in (1, 2)]

    ours, ninja, floor = tmp_path / "scratch/trial-out", tmp_path / "ninja", tmp_path / "floor"
    peers.ninja(work.root, work.tasks, ninja)
    peers.floor(work.root, work.tasks, floor)
    assert peers.differing(work.tasks, ours, ninja) == peers.differing(work.tasks, ours, floor) == []
    (floor / work.tasks[0].output).write_bytes((floor / work.tasks[1].output).read_bytes())
    assert peers.differing(work.tasks, ours, floor) == [work.tasks[0].output]


def test_generated_shaders_are_distinct_and_the_same_every_time(tmp_path):
    paths = generate.generate(tmp_path / "a", 350)
    generate.generate(tmp_path / "b", 350)
    files = visible_files(tmp_path / "a")
    assert files == visible_files(tmp_path / "b")
    assert len({files[path] for path in paths}) == 350


def test_peak_memory_leaves_out_children():
    child = "import time; held = b'x' * 200_000_000; time.sleep(0.1)"
    parent = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {child!r}])"
    assert 0 < measure.run([sys.executable, "-c", parent], sample=True).peak_bytes < 100_000_000
    assert measure.run([sys.executable, "-c", child], sample=True).peak_bytes > 200_000_000


def test_busy_cores_are_those_of_the_end_of_a_run():
    run = measure.Run(10, "", cpu=((0, 0), (4, 8), (8, 16), (10, 18)))
    assert (run.busy_cores(last=0.2), run.busy_cores(last=1)) == (1, 1.8)


def test_a_row_says_whether_its_target_is_met():
    assert str(Row("Cold", 2, "s", "ninja", 30, Target("speed-up", "at least", 14), [])) == (
        "| Cold | 2.00 s | ninja: 30.00 s | 15.00 times as fast | at least 14 times as fast | met | equal |"
    )
    assert str(Row("Edit", 0.5, "s", "glslang", 0.125, Target("cost", "at most", 3), ["a.spv"])) == (
        "| Edit | 500 ms | glslang: 125 ms | 4.00 times | at most 3 times | **missed** "
        "| **1 differ**, such as a.spv |"
    )
