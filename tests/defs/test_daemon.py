"""Accidents under a real daemon with a queue, on PostgreSQL, in a home that another pipeline uses too."""

import collections
import contextlib
import os
import random
import subprocess
import sys
import time
from pathlib import Path

import dagster as dg
import psutil
import pytest
import yaml

from shader_assets.builder import Builder
from shader_assets.cli import workspace_file
from tests.support.deployment import Deployment, edit
from tests.support.lost_runs import unfinished
from tests.support.postgres import postgres_url
from tests.support.projects import wait_for
from tests.support.server import PATIENCE

ACCIDENTS = ["killed", "cancelled", "deleted", "queued", "never launched", "killed with its server"]
TURNS = int(os.environ.get("SHADER_ASSETS_TEST_DAEMON_TURNS", "1"))


class Daemon:
    """Dagster's daemon, which ticks the sensor and launches the runs in its queue, one at a time."""

    def __init__(self, scene, home):
        self._top, self._home, self._started = scene.top, home, set()
        (scene.top / "workspace.yaml").write_text(workspace_file.text(str(scene.root)))
        self.start()

    def start(self):
        command = [Path(sys.executable).with_name("dagster-daemon"), "run", "-w", "workspace.yaml"]
        with (self._top / "log").open("a") as log:
            environment = os.environ | {"DAGSTER_HOME": str(self._home)}
            self._process = psutil.Popen(
                command, cwd=self._top, env=environment, stdout=log, stderr=subprocess.STDOUT
            )

    def kill(self, only=None):
        """Kills the daemon and all that it has started, or `only` the one of those with this process id."""
        self._started |= {self._process, *self._process.children(recursive=True)}
        for process in self._started:
            if only in (None, process.pid):
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
        if only is None:
            self._process.wait()


def until(condition):
    """Waits for `condition` to return something true, and asks seldom enough to leave the daemon the CPU."""
    return wait_for(lambda: condition() or time.sleep(0.3), PATIENCE)


def process_id(instance, run):
    """Returns the id of a run's process once that is waiting for the output folder, or else None."""
    log = instance.all_logs(run.run_id)
    if any("Waiting for another build" in entry.user_message for entry in log):
        engine = (e.dagster_event for e in log if e.dagster_event_type is dg.DagsterEventType.ENGINE_EVENT)
        return next(int(data["pid"].value) for e in engine if "pid" in (data := e.engine_event_data.metadata))
    return None


def suffer(accident, daemon, instance, scene):
    """Edits a shader, and lets one of `ACCIDENTS` befall the run that the sensor requests for it."""

    def ours():
        runs = [run for run in unfinished(instance) if run.job_name == "build_shaders"]
        assert len(runs) <= 1, "runs pile up"
        return runs[0] if runs else None

    builder, in_queue = Builder(scene.root), accident in ("queued", "never launched")
    # Another pipeline's run fills the queue's one place, and a build here holds our run at its start.
    if in_queue:
        other = instance.create_run_for_job(other_job, status=dg.DagsterRunStatus.STARTED)
    with builder.session(builder.plan()):
        edit(scene, "scene/lit.frag", "TINT * ", "TINT * 1.5 * ")
        run = until(ours)
        pid = None if in_queue else until(lambda: ours() and process_id(instance, run))
        match accident:
            case "killed":
                daemon.kill(pid)
                until(lambda: instance.get_run_by_id(run.run_id).is_finished)
            case "cancelled":
                instance.run_launcher.terminate(run.run_id)
                until(lambda: instance.get_run_by_id(run.run_id).is_finished)
            case "deleted":
                daemon.kill(pid)
                instance.delete_run(run.run_id)
            case "queued":
                until(lambda: ours() and "queue" in skip_reason(instance))
            case _:
                daemon.kill()
                if accident == "never launched":
                    instance.report_dagster_event(
                        dg.DagsterEvent("PIPELINE_STARTING", run.job_name), run.run_id
                    )
                daemon.start()
    if in_queue:
        instance.report_run_failed(other)


@dg.op
def other_op():
    pass


@dg.job
def other_job():
    other_op()


def ticks(instance):
    """Returns the sensor's ticks, the newest first."""
    states = [
        state for state in instance.all_instigator_state() if state.instigator_name == "on_source_change"
    ]
    return [tick for s in states for tick in instance.get_ticks(s.instigator_origin_id, s.selector_id)]


def skip_reason(instance):
    """Returns why the sensor's last whole tick requested nothing, or an empty text."""
    return next((tick.skip_reason or "" for tick in ticks(instance) if tick.status.name != "STARTED"), "")


@pytest.mark.timeout(600 * TURNS)
def test_every_edit_is_built_whatever_befalls_its_run(scene, tmp_path):
    accidents = [*ACCIDENTS, *random.Random(0).choices(ACCIDENTS, k=TURNS)][:TURNS]
    (home := tmp_path / "home").mkdir()
    with postgres_url() as url:
        settings = {
            "storage": {"postgres": {"postgres_url": url}},
            "run_queue": {"max_concurrent_runs": 1, "dequeue_interval_seconds": 1},
            "telemetry": {"enabled": False},
        }
        (home / "dagster.yaml").write_text(yaml.safe_dump(settings))
        with dg.DagsterInstance.from_config(str(home)) as instance:
            deployment = Deployment(scene, instance)
            assert deployment.run().success
            daemon = Daemon(scene, home)
            try:
                for accident in accidents:
                    suffer(accident, daemon, instance, scene)
                    until(lambda: instance.get_runs(limit=1)[0].is_success)
                    until(lambda: skip_reason(instance) == "Everything is up to date.")
                    assert deployment.unsynced() == deployment.shown_as_failed() == set(), accident
                    assert unfinished(instance) == [] and scene.outputs() == scene.clean_outputs(), accident
            finally:
                daemon.kill()
            assert [tick.error for tick in ticks(instance) if tick.error] == []
            print(
                collections.Counter(accidents),
                collections.Counter(run.status.name for run in instance.get_runs()),
            )
            print(len(ticks(instance)), "ticks")
