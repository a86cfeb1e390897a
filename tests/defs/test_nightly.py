"""The nightly rebuild: when Dagster's scheduler launches it, and what it finds."""

import logging
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import dagster as dg
import pytest
from dagster._core.remote_origin import InProcessCodeLocationOrigin
from dagster._core.run_coordinator import QueuedRunCoordinator
from dagster._core.test_utils import InProcessTestWorkspaceLoadTarget, freeze_time
from dagster._core.types.loadable_target_origin import LoadableTargetOrigin
from dagster._core.workspace.context import WorkspaceProcessContext
from dagster._scheduler.scheduler import launch_scheduled_runs

from tests.support.deployment import (
    ARRAYS,
    SETTINGS,
    TARGET,
    Deployment,
    definitions_file,
    edit,
    made,
    verdicts,
)
from tests.support.lost_runs import unfinished

BERLIN = ZoneInfo("Europe/Berlin")
RANDOM_PASS = """
import secrets

def stamp(module):
    module.generator = secrets.randbits(32)
"""


@pytest.fixture
def scheduler(scene, instance, monkeypatch):
    """A function that runs Dagster's scheduler at a given time, and returns the runs that are then queued."""
    scene.configure(f'{SETTINGS}[dagster]\nnightly = "02:30"\ntimezone = "Europe/Berlin"\n')
    (queue := QueuedRunCoordinator()).register_instance(instance)
    monkeypatch.setattr(instance, "_run_coordinator", queue)
    origin = InProcessCodeLocationOrigin(LoadableTargetOrigin(python_file=str(definitions_file(scene))))
    with WorkspaceProcessContext(instance, InProcessTestWorkspaceLoadTarget(origin)) as workspace:

        def run_at(now):
            with freeze_time(now):
                assert not any(launch_scheduled_runs(workspace, logging.getLogger("scheduler"), now, {}))
            return unfinished(instance)

        yield run_at


@pytest.mark.parametrize(
    ("first_day", "expected"),
    [
        (datetime(2026, 3, 28, tzinfo=BERLIN), ["28 02:30 CET", "29 03:00 CEST", "30 02:30 CEST"]),
        (datetime(2026, 10, 24, tzinfo=BERLIN), ["24 02:30 CEST", "25 02:30 CET", "26 02:30 CET"]),
    ],
    ids=["skipped hour", "repeated hour"],
)
def test_it_runs_once_in_the_night_that_the_clocks_change(scheduler, instance, first_day, expected):
    launched = []
    for day in range(3):
        for half_hours in range(10):
            now = first_day.astimezone(UTC) + timedelta(days=day, minutes=30 * half_hours)
            for run in scheduler(now):
                launched.append(f"{now.astimezone(BERLIN):%d %H:%M %Z}")
                assert (run.tags["shader-assets/verify"], run.tags["dagster/partition"]) == ("true", TARGET)
                instance.report_run_canceled(run)
    assert launched == expected


def test_nightly_runs_do_not_pile_up_in_a_queue(scheduler):
    assert [len(scheduler(datetime(2026, 6, day, tzinfo=UTC))) for day in (1, 2, 3, 4)] == [0, 1, 1, 1]


@pytest.mark.parametrize("edits", [[], ["passes:stamp"]])
def test_with_an_empty_cache_it_builds_twice_to_have_something_to_compare(scene, instance, edits):
    scene.write({"passes.py": RANDOM_PASS}).configure(f"edits = {edits}\n{SETTINGS}")
    [result] = Deployment(scene, instance).nightly()
    assert verdicts(result)["reproducible"].passed == (not edits)


def test_a_pass_that_never_repeats_itself_fails_each_night_and_the_sensor_rests(scene, instance):
    targets = ["vulkan1.1", TARGET]
    rule = '[[sets.scene.rules]]\nmatch = "**/blur.comp"\nedits = ["passes:stamp"]\n'
    scene.write({"passes.py": RANDOM_PASS}).configure(f"targets = {targets}\n{SETTINGS}{rule}")
    deployment = Deployment(scene, instance)
    assert len(deployment.settle()) == 2
    for _ in range(2):
        before = scene.outputs()
        for result in deployment.nightly():
            check = verdicts(result)["reproducible"]
            assert (check.passed, check.severity) == (False, dg.AssetCheckSeverity.ERROR)
            assert check.metadata["details"].value == "```\nscene/scene/blur.comp.spv\n```"
        assert scene.outputs() != before
        assert deployment.settle() == []
        assert {deployment.checks(target)["scene reproducible"] for target in targets} == {"FAILED"}
        assert not any(map(deployment.unsynced, targets))

    # The sensor's trial build and the run must agree on one result, or each would undo the other's.
    edit(scene, "scene/blur.comp", "3.0", "5.0")
    results = deployment.settle()
    assert len(results) == 2 and ARRAYS in made(*results)
    assert not any(map(deployment.unsynced, targets))
    assert scene.build_well().written == []

    # Only another rebuild without the cache can clear the failure.
    assert {deployment.checks(target).get("scene reproducible") for target in targets} == {"FAILED"}
    for old, new in (("5.0", "missing"), ("missing", "6.0")):
        edit(scene, "scene/blur.comp", old, new)
        job = deployment.defs.resolve_implicit_global_asset_job_def()  # It selects the check, as the UI does.
        result = job.execute_in_process(partition_key=TARGET, instance=instance, raise_on_error=False)
        shown = result.get_asset_check_evaluations()
        last = [check.description for check in shown if check.check_name == "reproducible"][-1]
        assert result.success == (new == "6.0") and last.startswith("When last checked: A rebuild gave")
        assert deployment.checks().get("scene reproducible") == "FAILED"
    scene.write({"passes.py": "def stamp(module):\n    pass\n"})
    deployment.settle()
    assert deployment.checks().get("scene reproducible") == "FAILED"
    assert all(verdicts(result)["reproducible"].passed for result in deployment.nightly())
    deployment.run()
    assert "FAILED" not in deployment.checks().values()
