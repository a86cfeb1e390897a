"""A page tells the truth after runs of other targets, of other assets and of checks alone."""

import builtins
import json
from pathlib import Path

import dagster as dg
import pytest
from dagster._core.storage.asset_check_execution_record import AssetCheckExecutionRecordStatus
from msgspec import structs

from shader_assets.defs import private_api
from shader_assets.defs.assets.loaded import PROJECT_TAG
from shader_assets.defs.runs import build
from shader_assets.defs.runs.results import ResultReader
from tests.support.deployment import (
    ARRAYS,
    SETTINGS,
    TARGET,
    Deployment,
    edit,
    errors,
    key,
    made,
    stages,
    verdicts,
)
from tests.support.lost_runs import create

OLD = "vulkan1.1"
TWO_TARGETS = f"""targets = ["{OLD}", "{TARGET}"]
{SETTINGS}[[sets.scene.rules]]
match = "**/blur.comp"
targets = ["{OLD}"]
"""
BLUR, LIT = "scene/scene/blur.comp", "scene/scene/lit.frag"
MOVE = ("scene/lit.frag", "vec4 sun; float gain;", "float gain; vec4 sun;")


@pytest.fixture
def two(scene, instance):
    """A project with two targets, of which only the older has blur.comp."""
    return Deployment(scene.configure(TWO_TARGETS), instance)


def is_red(deployment, name):
    """Returns whether an asset's overview says "Failed in" a run, by the rule in the UI's script."""
    instance = deployment.instance
    run = instance.get_run_record_by_id(instance.get_latest_planned_materialization_info(key(name)).run_id)
    last = instance.get_latest_materialization_event(key(name))
    is_built_since = last and (last.run_id == run.dagster_run.run_id or last.timestamp > run.end_time)
    return run.dagster_run.is_failure and not is_built_since


def latest_execution(deployment, check):
    """Returns the result that the page of a check on the arrays shows."""
    check_key = dg.AssetCheckKey(key(ARRAYS), check)
    return deployment.instance.get_latest_asset_check_evaluation_record(check_key).evaluation


def execute_all(deployment):
    """Runs the checks on the arrays for no target, as the button on the Checks tab does."""
    checks = {check for check in deployment.graph.asset_check_keys if check.asset_key == key(ARRAYS)}
    job = deployment.defs.resolve_implicit_global_asset_job_def().get_subset(
        asset_selection=set(), asset_check_selection=checks
    )
    return job.execute_in_process(instance=deployment.instance, raise_on_error=False)


@pytest.mark.parametrize("order", [(OLD, TARGET), (TARGET, OLD)])
def test_a_run_for_another_target_hides_no_failure(two, order):
    edit(two.workspace, "scene/blur.comp", "3.0", "oops")
    assert {target: two.run(target=target).success for target in order} == {OLD: False, TARGET: True}
    assert all(is_red(two, name) for name in (f"{BLUR}.spv", ARRAYS, "report"))
    assert not is_red(two, f"{LIT}.spv") and two.metadata("report", None)["failed"] == 1
    assert (two.shown_as_failed(TARGET), two.unsynced(TARGET)) == (set(), set())
    assert f"{BLUR}.spv" in two.shown_as_failed(OLD)
    shown = latest_execution(two, "validation")
    assert not shown.passed and "'oops'" in shown.description

    edit(two.workspace, "scene/blur.comp", "oops", "3.0")
    two.settle()
    assert not any(is_red(two, name) for name in (f"{BLUR}.spv", ARRAYS, "report"))
    assert latest_execution(two, "validation").passed


def test_a_failure_shows_also_if_another_targets_run_was_made_and_ended_meanwhile(two, monkeypatch):
    store, others = two.instance.event_log_storage.store_event, [TARGET]

    def interrupt(event):
        store(event)
        if event.dagster_event_type is dg.DagsterEventType.STEP_SUCCESS and others:
            assert two.run(target=others.pop()).success

    monkeypatch.setattr(two.instance.event_log_storage, "store_event", interrupt)
    edit(two.workspace, "scene/blur.comp", "3.0", "oops")
    two.run(target=OLD)
    assert is_red(two, f"{BLUR}.spv") and not latest_execution(two, "validation").passed
    assert two.metadata("report", None)["failed"] == 1


def test_a_cancelled_run_hides_no_failure(two):
    edit(two.workspace, "scene/blur.comp", "3.0", "oops")
    two.settle()
    module = [key(f"{BLUR}.spv")]
    by_hand = dg.RunRequest(
        "by hand",
        partition_key=TARGET,
        tags={PROJECT_TAG: "report"},
        asset_selection=module,
        asset_check_keys=[],
    )
    two.instance.report_run_canceled(create(two, by_hand))
    assert not is_red(two, f"{BLUR}.spv")
    assert [result.success for result in two.settle()] == [False]
    assert is_red(two, f"{BLUR}.spv")


def test_runs_keep_their_own_results_if_dagster_moves_its_private_events(two, monkeypatch):
    real_import = builtins.__import__

    def without_dagsters_core(name, scope=None, *arguments, **options):
        if name.startswith("dagster._core") and scope is vars(private_api):
            raise ImportError(name)
        return real_import(name, scope, *arguments, **options)

    monkeypatch.setattr(builtins, "__import__", without_dagsters_core)
    edit(two.workspace, "scene/blur.comp", "3.0", "oops")
    assert [two.run(target=target).success for target in (OLD, TARGET)] == [False, True]
    assert f"{BLUR}.spv" in two.shown_as_failed(OLD) and two.checks(OLD)["scene validation"] == "FAILED"
    assert two.metadata("report", OLD)["failed"] == 1 and not is_red(two, f"{BLUR}.spv")


def test_a_run_for_another_target_hides_no_warning_and_accepting_clears_every_page(two):
    two.settle()
    edit(two.workspace, "scene/blur.comp", "binding = 0", "binding = 1")
    assert two.run(target=OLD).success
    assert two.run([ARRAYS]).success and two.run([f"{BLUR}.json", ARRAYS]).success
    shown = latest_execution(two, "compatible_layout")
    assert (shown.passed, shown.severity) == (False, dg.AssetCheckSeverity.WARN)
    assert shown.description.startswith(f"For {OLD}: Breaking: scene/blur.comp")
    assert two.metadata(f"{BLUR}.json", None)["layout_change"] == "breaking"

    assert f"{LIT}.json" not in made(two.run(job="accept_layouts", target=None))
    page = two.metadata(f"{BLUR}.json", None)
    assert page["layout_change"] == "none" and "layout_diff" not in page
    assert latest_execution(two, "compatible_layout").passed
    assert two.unsynced(OLD) == set()


def test_checks_that_run_without_a_target_check_every_target(two):
    result = execute_all(two)
    assert result.success
    for target in (OLD, TARGET):
        for check in ("validation", "compatible_layout", "reproducible"):
            assert two.checks(target)[f"scene {check}"] == "SUCCEEDED"
    check_key = dg.AssetCheckKey(key(ARRAYS), "validation")
    history = two.instance.event_log_storage.get_asset_check_execution_history(check_key, limit=9)
    assert {record.status for record in history} == {AssetCheckExecutionRecordStatus.SUCCEEDED}

    edit(two.workspace, "scene/blur.comp", "3.0", "oops")
    assert errors(execute_all(two))[0].message.startswith("scene/blur.comp:9: error: ")
    assert [two.checks(target)["scene validation"] for target in (OLD, TARGET)] == ["FAILED", "SUCCEEDED"]
    assert not latest_execution(two, "validation").passed


@pytest.mark.parametrize("selection", [[ARRAYS], ["report"], [f"{BLUR}.compiled", f"{BLUR}.json"]])
def test_what_a_run_rewrites_is_recorded_though_it_is_not_selected(built, selection):
    edit(built.workspace, "scene/blur.comp", "3.0", "3.0 * values[1]")
    before = built.metadata(f"{BLUR}.spv")["size_bytes"]
    recorded = made(built.run(selection))
    assert stages("blur.comp") <= recorded and recorded.isdisjoint(stages("lit.frag"))
    page = built.metadata(f"{BLUR}.spv")
    assert page["size_bytes"] == Path(page["path"]).stat().st_size > before
    assert built.metadata(f"{BLUR}.compiled")["reason"] == "scene/blur.comp changed"
    assert built.unsynced().isdisjoint(recorded)
    assert made(*built.settle()).isdisjoint(stages("blur.comp"))


def test_a_modules_page_follows_its_manifest_though_its_bytes_stay_the_same(workspace, instance):
    unused = "cbuffer Spare { float before; }\n"
    workspace.write({"a.slang": unused + '[shader("compute")] [numthreads(1, 1, 1)] void main() {}\n'})
    deployment, module = Deployment(workspace, instance), "shaders/a.slang.spv"
    deployment.run([module])
    version = deployment.version(module)
    edit(workspace, "a.slang", "before", "after")
    deployment.run(["shaders/a.slang.json"])
    assert deployment.version(module) == version
    assert "after" in str(deployment.metadata(module)["dagster/column_schema"])


def test_an_unselected_asset_is_recorded_with_its_checks(built):
    edit(built.workspace, *MOVE)
    assert ARRAYS in made(built.run(["report"]))
    assert built.checks()["scene compatible_layout"] == "FAILED"


def test_an_asset_for_a_whole_set_is_recorded_if_a_run_needs_some_of_it(scene, instance):
    deployment = Deployment(scene.configure(SETTINGS + '[dagster]\nassets = "set"\n'), instance)
    deployment.run(["scene/scene_pipelines.json"])
    sizes = [path.stat().st_size for path in scene.out.rglob("*.spv")]
    assert deployment.metadata("scene/modules.spv")["size_bytes"] == sum(sizes) and len(sizes) == 3


def test_the_report_has_its_link_and_counts_failures_from_the_first_run(scene, instance, monkeypatch):
    monkeypatch.setenv("SHADER_ASSETS_REPORT_URL", "http://127.0.0.1:1")
    deployment = Deployment(scene, instance)
    for old, new, failed in (("3.0", "oops", 1), ("oops", "3.0", 0), ("3.0", "oops", 1), ("oops", "3.0", 0)):
        edit(scene, "scene/blur.comp", old, new)
        deployment.settle()
        page = deployment.metadata("report", None)
        assert (page["failed"], page["page"]) == (failed, f"http://127.0.0.1:1/{TARGET}.html")
        assert is_red(deployment, "report") == ("report" in deployment.shown_as_failed()) == bool(failed)


@pytest.mark.parametrize("sources", [["scenes/**"], ["scene/*.vert", "scene/*.farg"]])
def test_a_glob_that_matches_nothing_is_named_by_the_checks(scene, instance, sources):
    settings = SETTINGS.partition("pipelines")[0]
    deployment = Deployment(scene.configure(settings), instance)
    deployment.settle()
    scene.configure(settings.replace('["scene/**"]', json.dumps(sources)))
    deployment.reload()
    results = deployment.settle()
    found = {name.removeprefix("scene_"): result for name, result in verdicts(*results).items()}
    cause = f"shaders.toml:4: warning: sets.scene.sources[{len(sources) - 1}]: no shader matches"
    for name in ("validation", "compatible_layout"):
        assert (found[name].passed, found[name].severity) == (False, dg.AssetCheckSeverity.WARN)
        assert cause in found[name].description
    assert all(result.success for result in results)
    scene.configure(settings)
    deployment.reload()
    deployment.settle()
    assert set(deployment.checks().values()) == {"SUCCEEDED"}


def test_a_spare_glob_warns_until_it_is_taken_out(built):
    for settings, status in (
        (SETTINGS.replace('"scene/**"', '"scene/**", "none/**"'), "FAILED"),
        (SETTINGS, "SUCCEEDED"),
    ):
        built.workspace.configure(settings)
        built.reload()
        built.settle()
        assert built.checks()["scene validation"] == status


def test_no_page_stays_red_for_a_target_that_was_taken_out(scene, instance):
    edit(scene, "scene/blur.comp", "GL_GOOGLE_include_directive", "GL_KHR_shader_subgroup_arithmetic")
    edit(scene, "scene/blur.comp", "3.0", "subgroupAdd(3.0)")
    deployment = Deployment(scene.configure(f'targets = ["vulkan1.0", "{TARGET}"]\n{SETTINGS}'), instance)
    assert {r.dagster_run.tags["dagster/partition"] for r in deployment.settle() if not r.success} == {
        "vulkan1.0"
    }
    names = [*stages("blur.comp"), ARRAYS, "report"]
    assert all(is_red(deployment, name) for name in names)
    scene.configure(f'targets = ["{TARGET}"]\n{SETTINGS}')
    deployment.reload()
    deployment.settle()
    assert [name for name in names if is_red(deployment, name)] == []
    assert latest_execution(deployment, "validation").passed
    assert deployment.skip_message == "Everything is up to date."


def test_a_failure_that_only_runs_meet_is_not_requested_for_ever(built, monkeypatch):
    def without_results(graph, selection, outcomes, *others):
        lost = {step.id for name in (*stages("blur.comp"), ARRAYS) for step in graph.steps(name, TARGET)}
        failed = {name: structs.replace(outcomes[name], status="failed", record=None) for name in lost}
        return ResultReader(graph, selection, outcomes | failed, *others)

    with monkeypatch.context() as patch:
        patch.setattr(build, "ResultReader", without_results)
        assert not built.run().success
        assert [result.success for result in built.settle()] == [False]
    assert is_red(built, "report")
    edit(built.workspace, "scene/blur.comp", "3.0", "5.0")
    built.settle()
    assert built.shown_as_failed() == set()
