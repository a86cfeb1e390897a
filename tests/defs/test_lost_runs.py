"""The sensor outlives every run, waits for each that is alive, and makes good what a lost one left undone."""

import time

import dagster as dg
import pytest
from dagster._core.run_coordinator import DefaultRunCoordinator

from shader_assets.defs.sensor import server
from tests.support.deployment import ARRAYS, edit, key, made, stages, verdicts
from tests.support.lost_runs import Clock, Status, befall, create, cut_short, report, unfinished

WHOLE_EDIT = {*stages("lit.frag"), ARRAYS, "report"}
DAY = 24 * 3600


@pytest.fixture
def clock(monkeypatch):
    return Clock(monkeypatch)


def save(deployment):
    """Edits a function's body, and returns the sensor's request."""
    edit(deployment.workspace, "scene/lit.frag", "TINT * ", "TINT * 1.5 * ")
    [request] = deployment.tick()
    return request


def assert_recovers(deployment):
    assert [result.success for result in deployment.settle()] == [True], deployment.skip_message
    assert deployment.unsynced() == deployment.shown_as_failed() == set()
    assert set(deployment.checks().values()) == {"SUCCEEDED"}, deployment.checks()
    assert unfinished(deployment.instance) == []
    assert deployment.skip_message == "Everything is up to date."


def test_a_lost_run_is_made_good_at_the_next_tick(built):
    for accident in ("failed to launch", "killed", "never made", "never submitted", "deleted"):
        befall(built, save(built), accident)
        assert_recovers(built)
    assert built.workspace.outputs() == built.workspace.clean_outputs()


def test_a_run_that_dies_between_an_asset_and_its_checks_has_them_run_again(built):
    def is_last(event):
        return event.is_step_materialization and event.asset_key == key("report")

    built.instance.report_run_failed(cut_short(built, save(built), is_last))
    assert_recovers(built)


def test_a_queued_run_is_waited_for_as_long_as_there_is_a_queue(built, clock, monkeypatch):
    befall(built, save(built), "queued")
    for _ in range(3):
        edit(built.workspace, "scene/blur.comp", "3.0", "3.0 + 1.0")
        assert (built.tick(), built.skip_message) == ([], "A build is in Dagster's queue.")
        clock.advance(DAY)
    monkeypatch.setattr(built.instance, "_run_coordinator", DefaultRunCoordinator())
    with monkeypatch.context() as moved:  # If Dagster stops telling, there is taken to be a queue.
        moved.setattr(type(built.instance), "run_coordinator", property())
        assert (built.tick(), built.skip_message) == ([], "A build is in Dagster's queue.")
    assert_recovers(built)


def test_a_run_is_alive_however_long_it_takes_from_one_event_to_the_next(built, clock, monkeypatch):
    request, store, answers = save(built), built.instance.event_log_storage.store_event, set()

    def store_slowly(event):
        if event.dagster_event_type is dg.DagsterEventType.STEP_START:
            clock.advance(DAY)
            answers.add((len(built.tick()), built.skip_message))
        store(event)

    monkeypatch.setattr(built.instance.event_log_storage, "store_event", store_slowly)
    assert built.execute(request).success
    assert answers == {(0, "A build is running.")}


def test_a_run_with_no_process_is_cancelled_after_a_minute(built, clock):
    run = create(built, save(built), "PIPELINE_STARTING", "PIPELINE_START")
    assert (built.tick(), built.skip_message) == ([], "A build is running.")
    clock.advance(61)
    assert_recovers(built)
    assert built.instance.get_run_by_id(run.run_id).status is Status.CANCELED


def test_a_launch_outlasts_a_reload_and_ends_with_a_restart_or_after_minutes(built, clock, monkeypatch):
    befall(built, save(built), "never launched")
    clock.advance(5)
    built.reload()
    assert (built.tick(), built.skip_message) == ([], "A build is running.")
    with monkeypatch.context() as restarted:
        restarted.setattr(server, "start_time", lambda: time.time() + 5)
        [again] = built.tick()
    befall(built, again, "never launched")
    for _ in range(3):
        assert (built.tick(), built.skip_message) == ([], "A build is running.")
        clock.advance(130)
    assert built.tick() == unfinished(built.instance) == []
    clock.advance(121)
    assert_recovers(built)


def test_a_run_that_was_queued_before_a_restart_may_be_launched_after_it(built, monkeypatch):
    run = create(built, save(built), "PIPELINE_ENQUEUED")
    time.sleep(1.1)  # SQLite has the run's age in whole seconds.
    restart = time.time()
    monkeypatch.setattr(server, "start_time", lambda: restart)
    report(built.instance, run, "PIPELINE_STARTING")
    assert (built.tick(), built.skip_message) == ([], "A build is running.")
    assert built.instance.get_run_by_id(run.run_id).status is Status.STARTING


def test_a_teams_dead_run_is_left_alone_and_holds_up_nothing(built, clock):
    own = dg.Definitions(jobs=[dg.define_asset_job("own", [key(ARRAYS)])])
    job = dg.Definitions.merge(built.defs, own).resolve_job_def("own")
    run = built.instance.create_run_for_job(job, asset_selection={key(ARRAYS)})
    assert (built.tick(), built.skip_message) == ([], "A build is running.")
    clock.advance(181)
    assert made(built.execute(save(built))) == WHOLE_EDIT
    assert [left.run_id for left in unfinished(built.instance)] == [run.run_id]


def test_runs_that_are_always_lost_get_ever_rarer_and_an_edit_does_not_wait(built, clock):
    befall(built, save(built), "failed to launch")
    minutes = []
    for minute in range(16):
        for request in built.tick():
            minutes.append(minute)
            befall(built, request, "failed to launch")
            assert built.tick() == []
        clock.advance(60)
    assert minutes == [0, 2, 6, 14]
    edit(built.workspace, "scene/blur.comp", "3.0", "5.0")
    assert_recovers(built)


def test_a_run_that_someone_cancelled_is_not_started_again_at_once(built, clock):
    befall(built, save(built), "cancelled")
    assert built.tick() == []
    assert built.skip_message.endswith("The next starts in 2 min, or after an edit.")
    clock.advance(120)
    assert_recovers(built)


def test_a_broken_shader_fails_again_when_its_run_is_deleted(built):
    edit(built.workspace, "scene/lit.frag", "2.0", "oops")
    [failed] = built.settle()
    built.instance.delete_run(failed.run_id)
    assert [result.success for result in built.settle()] == [False]
    assert stages("lit.frag") <= built.shown_as_failed()


def test_a_wipe_is_noticed_at_the_next_tick(built):
    assert built.settle() == []
    built.instance.wipe_assets([key("report")])
    assert made(*built.settle()) == {"report"}


def test_after_a_wipe_the_published_layouts_stand_in_for_the_accepted_ones(built):
    built.instance.wipe_assets([key("report")])
    assert "had no accepted layouts" in verdicts(built.run([ARRAYS]))["compatible_layout"].description
    built.instance.wipe_assets([key("report")])
    edit(built.workspace, "scene/lit.frag", "vec4 sun; float gain;", "float gain; vec4 sun;")
    assert not verdicts(built.run([ARRAYS]))["compatible_layout"].passed
