"""What a run shows: metadata, failures and checks."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dagster as dg
from distributed import LocalCluster

from shader_assets.builder import Builder
from tests.support.deployment import (
    ARRAYS,
    PIPELINES,
    SETTINGS,
    STRUCTS,
    TARGET,
    Deployment,
    edit,
    errors,
    key,
    made,
    rows,
    stages,
    verdicts,
)
from tests.support.projects import compute, wait_for

LIT = "scene/scene/lit.frag"


def test_a_materialization_shows_figures_bindings_warnings_and_why(built):
    edit(built.workspace, "scene/lit.frag", "float gain;", "float gain; float fog;")
    edit(built.workspace, "scene/lit.frag", "#include", "#extension GL_none : warn\n#include")
    built.run()
    compiled, edited, manifest = (built.metadata(f"{LIT}.{each}") for each in ("compiled", "spv", "json"))
    assert compiled["reason"] == "scene/lit.frag changed"
    assert "scene/lit.frag:2: warning: " in compiled["warnings"]
    assert edited["size_bytes"] == len(Path(edited["path"]).read_bytes())
    assert 10 < edited["instructions"] < edited["size_bytes"] / 4
    assert (edited["descriptors"], edited["push_bytes"]) == (1, 0)
    assert edited["compile_ms"] == compiled["compile_ms"] > 0
    assert rows(manifest["bindings"]) == [("scene", "set 0, binding 0")]
    assert "fog" in manifest["layout_diff"]
    assert built.metadata("scene/scene/mesh.vert.json")["layout_change"] == "none"
    assert built.metadata("scene/scene/mesh.vert.spv")["reason"] == "already up to date"


def test_the_report_covers_every_module_and_stays_out_of_the_visible_outputs(built):
    report = built.metadata("report")
    page = Path(report["path"])
    assert page.relative_to(built.workspace.out).parts[0].startswith(".")
    assert report["module_count"] == len(json.loads(page.with_suffix(".json").read_text())["modules"]) == 3
    assert "scene/lit.frag" in page.read_text()
    assert "scene/lit.frag" in rows(report["largest"])[0]


def test_a_failing_shader_fails_only_itself_and_what_depends_on_it(built):
    before = built.workspace.outputs()
    edit(built.workspace, "scene/blur.comp", "3.0", "missing")
    result = built.run()
    assert built.shown_as_failed() == {*stages("blur.comp"), ARRAYS, STRUCTS, "report"}
    assert made(result) == {*stages("lit.frag"), *stages("mesh.vert"), PIPELINES}
    [error] = errors(result)
    assert error.message.splitlines()[:2] == [
        "scene/blur.comp:9: error: 'missing' : undeclared identifier",
        "    9 |     values[0] = missing;",
    ]
    assert (error.stack, error.cause, error.context) == ([], None, None)
    assert not verdicts(result)["validation"].passed
    assert built.workspace.outputs() == before


def test_the_line_of_a_source_that_is_saved_as_utf16_is_quoted_as_text(workspace, instance):
    workspace.write({"a.comp": compute(body="oops;").encode("utf-16")})
    [error] = errors(Deployment(workspace, instance).run())
    assert error.message.splitlines()[1] == "    4 | void main() { oops; }"


def test_a_shader_outside_the_project_has_assets_for_its_variants_and_headers(workspace, instance):
    variants = "variants = [{ name = '' }, { name = 'B', defines.B = 1 }]"
    settings = f"{variants}\nheader_to = '{{stem}}{{variant}}.h'\nsets.fx.sources = '../sdk'"
    deployment = Deployment(workspace.write({"../sdk/a.comp": compute()}).configure(settings), instance)
    assert {"fx/sdk/a.comp.spv", "fx/sdk/a.comp.header"} < made(deployment.run())
    assert sorted(path.name for path in workspace.root.glob("*.h")) == ["a.comp.h", "a.compB.h"]
    assert "unnamed" in str(deployment.metadata("fx/sdk/a.comp.spv"))


def test_all_failing_shaders_are_reported_in_one_run_and_other_sets_build(scene, instance):
    scene.write({"post/a.comp": compute()}).configure(SETTINGS + '[sets.post]\nsources = ["post/**"]\n')
    scene.write({"lib/tint.glsl": "\n#error no tint\n", "scene/blur.comp": compute(body="oops;")})
    deployment = Deployment(scene, instance)
    [error] = errors(deployment.run())
    assert "scene/blur.comp:4: error: " in error.message
    assert "    2 | #error no tint\nscene/lit.frag:2: note: included from here" in error.message
    broken = {*stages("blur.comp"), *stages("lit.frag"), ARRAYS, STRUCTS, PIPELINES, "report"}
    assert deployment.shown_as_failed() == broken


def test_a_failing_translation_spares_the_sets_own_files(scene, instance):
    points = "#version 450\nlayout(points) in;\nlayout(points, max_vertices = 1) out;\nvoid main() {}\n"
    scene.write({"scene/points.geom": points}).configure(SETTINGS.replace('"cpp",', '"cpp", "msl",'))
    deployment = Deployment(scene, instance)
    [error] = errors(deployment.run())
    assert error.message.startswith("scene/points.geom:1: error: ")
    assert deployment.shown_as_failed() == deployment.unsynced() == {"scene/scene/points.geom.msl"}
    deployment.settle()
    edit(scene, "scene/blur.comp", "3.0", "5.0")
    [result] = deployment.settle()
    assert result.success
    assert made(result) == {*stages("blur.comp"), "scene/scene/blur.comp.msl", ARRAYS, STRUCTS, "report"}


def test_an_asset_whose_unselected_input_fails_gives_that_message(built):
    edit(built.workspace, "scene/blur.comp", "3.0", "missing")
    [error] = errors(built.run([ARRAYS]))
    assert error.message.startswith("scene/blur.comp:9: error: ")


def test_wrong_settings_and_a_missing_target_fail_a_run_with_a_message(built):
    job = built.defs.resolve_job_def("build_shaders")
    [error] = errors(job.execute_in_process(instance=built.instance, raise_on_error=False))
    assert "give it one of vulkan1.3 as its partition key" in error.message
    built.workspace.configure('optimize = "fastest"\n')
    [error] = errors(built.run())
    assert error.message.startswith("shaders.toml:1: error: ")


def test_stages_that_do_not_link_fail_their_check(built):
    edit(built.workspace, "scene/lit.frag", "location = 0) in", "location = 3) in")
    links = verdicts(built.run())["pipeline_links"]
    assert (links.passed, links.partition) == (False, TARGET)
    assert "pipeline lit" in links.metadata["details"].value
    assert built.shown_as_failed() == {PIPELINES, STRUCTS}


def test_a_budget_fails_its_check_until_it_is_raised(built):
    for size, passed in ((100, False), (100_000, True)):
        built.workspace.configure(SETTINGS + f"budgets = {{ size = {size} }}\n")
        built.reload()
        check = verdicts(*built.settle())["budgets"]
        assert (check.passed, check.severity) == (passed, dg.AssetCheckSeverity.ERROR)
        assert passed or "over budget: size is" in check.metadata["details"].value


def test_a_breaking_layout_change_is_a_warning_also_when_recorded_in_two_runs(built):
    edit(built.workspace, "scene/lit.frag", "vec4 sun; float gain;", "float gain; vec4 sun;")
    built.run(stages("lit.frag"))
    result = built.run()
    check = verdicts(result)["compatible_layout"]
    assert (result.success, check.passed, check.severity) == (True, False, dg.AssetCheckSeverity.WARN)
    assert "sun" in check.metadata["details"].value
    assert not verdicts(built.run())["compatible_layout"].passed
    assert verdicts(built.run(job="accept_layouts"))["compatible_layout"].passed
    assert verdicts(built.run())["compatible_layout"].passed


def test_a_set_without_arrays_has_its_checks_on_the_report(workspace, instance):
    workspace.write({"a.comp": compute()}).configure("emit = []")
    check = verdicts(Deployment(workspace, instance).run())["shaders_validation"]
    assert (check.asset_key, check.passed) == (key("report"), True)


COUNTING_PASS = """
import posix

def stamp(module):
    module.generator = posix.stat({counter!r}).st_size  # As native code might, unseen.
"""


def test_the_nightly_run_rebuilds_every_target_and_notices_other_bytes(scene, instance):
    (counter := scene.top / "counter").write_text("1")
    rule = '[[sets.scene.rules]]\nmatch = "**/blur.comp"\nedits = ["passes:stamp"]\n'
    clock = '[dagster]\nnightly = "03:30"\ntimezone = "Asia/Tokyo"\n'
    scene.write({"passes.py": COUNTING_PASS.format(counter=str(counter))})
    deployment = Deployment(
        scene.configure(f'targets = ["vulkan1.1", "{TARGET}"]\n{SETTINGS}{rule}{clock}'), instance
    )
    schedule = deployment.defs.resolve_schedule_def("nightly_rebuild")
    assert (schedule.cron_schedule, schedule.execution_timezone) == ("30 3 * * *", "Asia/Tokyo")
    requests = deployment.nightly_requests()
    assert [request.partition_key for request in requests] == ["vulkan1.1", TARGET]

    assert "reproducible" not in verdicts(deployment.run())
    assert verdicts(deployment.run(tags=requests[1].tags))["reproducible"].passed
    counter.write_text("22")
    check = verdicts(deployment.run(tags=requests[1].tags))["reproducible"]
    assert (check.passed, check.metadata["details"].value) == (False, "```\nscene/scene/blur.comp.spv\n```")


def test_a_run_waits_for_a_build_that_holds_the_output_folder(scene, instance):
    deployment, builder = Deployment(scene, instance), Builder(scene.root)

    def waiting():
        return any(
            "Waiting" in e.user_message for run in instance.get_runs() for e in instance.all_logs(run.run_id)
        )

    with ThreadPoolExecutor(1) as threads:
        with builder.session(builder.plan()):
            run = threads.submit(deployment.run)
            wait_for(waiting, 240)
            assert scene.outputs() == {}
        assert run.result().success
    assert scene.outputs() == scene.clean_outputs()


def test_a_command_line_build_while_a_run_records_loses_nothing(scene, instance, monkeypatch):
    deployment, store, finished = Deployment(scene, instance), instance.event_log_storage.store_event, []

    def interrupt(event):
        if event.asset_materialization and event.asset_materialization.partition and not finished:
            assert scene.outputs() == scene.clean_outputs(), "files do not wait for the record"
            edit(scene, "scene/lit.frag", "2.0", "4.0")
            finished.append(scene.cli("build"))
        store(event)

    monkeypatch.setattr(instance.event_log_storage, "store_event", interrupt)
    assert deployment.run().success
    assert finished[0].returncode == 0
    assert scene.outputs() == scene.clean_outputs()
    assert made(*deployment.settle()) == {*stages("lit.frag"), ARRAYS, "report"}
    assert deployment.unsynced() == set()


def test_the_scheduler_setting_sends_the_sensors_and_the_nightly_work_to_a_cluster(scene, instance):
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": str(scene.top)}
    with LocalCluster(n_workers=1, threads_per_worker=1, processes=True, **local) as cluster:
        scene.configure(f'{SETTINGS}[dagster]\nscheduler = "{cluster.scheduler_address}"\n')
        deployment, tasks = Deployment(scene, instance), []
        for _ in range(2):
            edit(scene, "lib/tint.glsl", "0.", "0.1")
            assert all(result.success for result in deployment.settle())
            tasks.append(cluster.scheduler.n_tasks)
        assert verdicts(*deployment.nightly())["reproducible"].passed
        assert 6 <= tasks[0] < tasks[1] < cluster.scheduler.n_tasks
        assert deployment.settle() == [] and deployment.unsynced() == set()
    assert scene.outputs() == scene.clean_outputs()


def test_a_scheduler_that_does_not_answer_fails_the_run_by_name(scene, instance):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        scene.configure(f'{SETTINGS}[dagster]\nscheduler = "{address}"\n')
        [error] = errors(Deployment(scene, instance).run())
    assert f"cannot reach a Dask scheduler at {address}" in error.message
