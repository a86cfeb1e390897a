"""Accidents for the runs that the sensor requests, on a real Dagster instance without a daemon."""

import time
import types
from unittest import mock

import dagster as dg
from dagster._core.execution.api import create_execution_plan
from dagster._core.remote_origin import RegisteredCodeLocationOrigin, RemoteRepositoryOrigin

from shader_assets.defs.sensor import active_runs, tick
from tests.support.deployment import daemons_tags

Status = dg.DagsterRunStatus
_REPOSITORY = RemoteRepositoryOrigin(RegisteredCodeLocationOrigin("shaders"), "__repository__")
ACCIDENTS = [
    "never made",
    "never submitted",
    "never launched",
    "failed to launch",
    "queued",
    "killed",
    "killed with its server",
    "cancelled",
    "deleted",
]


class Clock:
    """The sensor's clock, which a test can put forward."""

    def __init__(self, monkeypatch):
        self._ahead = 0
        for module in (active_runs, tick):
            monkeypatch.setattr(module, "time", types.SimpleNamespace(time=lambda: time.time() + self._ahead))

    def advance(self, seconds):
        self._ahead += seconds


def unfinished(instance):
    """Returns the runs that Dagster lists as not yet ended."""
    return [run for run in instance.get_runs() if not run.is_finished]


def report(instance, run, kind):
    """Records one of the events with which Dagster changes a run's status, such as `PIPELINE_STARTING`."""
    instance.report_dagster_event(dg.DagsterEvent(kind, run.job_name), run.run_id)


def create(deployment, request, *events):
    """Makes the run for a request, as the daemon does, records these events for it, and returns it."""
    job = deployment.job_for(request)
    run = deployment.instance.create_run_for_job(
        job,
        create_execution_plan(job),
        tags=daemons_tags(request),
        asset_selection=set(request.asset_selection),
        remote_job_origin=_REPOSITORY.get_job_origin(job.name),
    )
    for kind in events:
        report(deployment.instance, run, kind)
    return run


def cut_short(deployment, request, is_last):
    """Runs a request, and returns the run, whose process seems to have died after one of its events.

    That is the first from the run's start on for which `is_last` is true. The run's end is never recorded.
    """
    instance, state = deployment.instance, types.SimpleNamespace(started=False, dead=False)
    handle = instance.handle_new_event

    def record(entry, **options):
        event = entry.dagster_event
        if not state.dead and not (event and (event.is_job_success or event.is_job_failure)):
            handle(entry, **options)
            state.started |= bool(event and event.event_type is dg.DagsterEventType.RUN_START)
            state.dead = state.started and bool(event) and is_last(event)

    with mock.patch.object(instance, "handle_new_event", record):
        return instance.get_run_by_id(deployment.execute(request).run_id)


def befall(deployment, request, accident, events=8):
    """Leaves Dagster as one of `ACCIDENTS` leaves it. A run that starts gets to record so many `events`."""
    instance, countdown = deployment.instance, iter(range(events, -1, -1))
    match accident:
        case "never submitted":
            create(deployment, request)
        case "never launched":
            create(deployment, request, "PIPELINE_STARTING")
        case "failed to launch":
            instance.report_run_failed(create(deployment, request, "PIPELINE_STARTING"))
        case "queued":
            create(deployment, request, "PIPELINE_ENQUEUED")
        case "deleted":
            instance.delete_run(deployment.execute(request).run_id)
        case "killed" | "killed with its server" | "cancelled":
            run = cut_short(deployment, request, lambda _: not next(countdown))
            if accident == "killed":
                instance.report_run_failed(run)
            elif accident == "cancelled":
                instance.report_run_canceling(run)
                instance.report_run_canceled(run)
        case _:
            assert accident == "never made"
