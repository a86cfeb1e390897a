"""Decides whether the sensor must wait for a run, and ends the runs whose process has gone.

Dagster lists a run as unfinished until some process reports its end. After a power cut, or if the server was
killed with the run, none ever does.
"""

import time
from collections.abc import Collection
from pathlib import Path

import dagster as dg
from dagster import DagsterRunStatus as Status

from shader_assets.defs import private_api
from shader_assets.defs.assets.loaded import PROJECT_TAG, LoadedProject
from shader_assets.defs.history.event_log import EventLog
from shader_assets.defs.runs import run_lock
from shader_assets.defs.sensor import server
from shader_assets.defs.sensor.past_runs import RUN_KEY

UNFINISHED = [Status.QUEUED, Status.NOT_STARTED, Status.STARTING, Status.STARTED, Status.CANCELING]
"""The statuses of a run whose end no process has reported yet."""
_SILENT_SECONDS = 60
"""How long a started run may go without holding the lock of `run_lock` or recording an asset."""
_LAUNCH_SECONDS = 180
"""How long a run's process may take to start. It is the default of Dagster's own run monitoring."""
_GIVEN_UP = 0.0

LastSeen = dict[str, float]
"""For each unfinished run, by its id and status: when it last gave a sign of life, or `_GIVEN_UP`."""


class ActiveRuns:
    """Tells a project's live runs from those that Dagster only lists as unfinished."""

    def __init__(self, loaded: LoadedProject) -> None:
        self._loaded = loaded

    def check(
        self, events: EventLog, folder: Path, last_seen: LastSeen, run_keys: Collection[str], losses: int
    ) -> tuple[str, LastSeen]:
        """Returns the reason to wait, which is empty if no run is alive, and `last_seen` for the next call.

        `folder` is `Graph.bookkeeping`. `run_keys` are those of the sensor's latest requests, and `losses`
        says how many requests in a row have come to nothing. A dead run of the project's jobs is cancelled,
        so that it frees its place in Dagster's queue and cannot start late. A team's own runs are left alone.
        """
        reason, seen, now = "", LastSeen(), time.time()
        for record in events.instance.get_run_records(dg.RunsFilter(statuses=UNFINISHED)):
            run = record.dagster_run
            if not (assets := self._loaded.selected_by(run)):
                continue
            is_our_job = run.tags.get(PROJECT_TAG) == self._loaded.names.project
            key, is_requested = f"{run.run_id} {run.status.value}", run.tags.get(RUN_KEY) in run_keys
            if (since := last_seen.get(key, now)) == _GIVEN_UP:
                is_alive = False
            elif run.status is Status.QUEUED:
                is_alive = private_api.has_queue(events.instance)
            elif record.start_time is None:
                is_stranded = is_requested and _is_stranded(record)
                is_alive = not is_stranded and now - since < _LAUNCH_SECONDS * (losses + 1)
            else:
                if run_lock.is_held(folder):
                    since = now
                elif now - since > _SILENT_SECONDS:
                    since = max(since, self._last_recorded(events, assets))
                is_alive = now - since <= _SILENT_SECONDS
            seen[key] = since if is_alive else _GIVEN_UP
            if is_alive:
                is_queued = run.status is Status.QUEUED
                reason = reason or ("A build is in Dagster's queue." if is_queued else "A build is running.")
            elif is_requested or (is_our_job and record.start_time):
                private_api.cancel(events.instance, run, "This run has no process. The sensor takes over.")
        return reason, seen

    def _last_recorded(self, events: EventLog, assets: Collection[str]) -> float:
        """Returns when one of these assets, or any source, was last materialized."""
        recorded = events.latest([*assets, *self._loaded.graph.sources])
        return max((event.time for event in recorded.values()), default=0)


def _is_stranded(record: dg.RunRecord) -> bool:
    """Returns whether the launch of a run that the sensor requested has been broken off.

    The daemon submits a tick's runs before it starts the next tick, and a launch ends with its server.
    """
    # The last update is the start of the launch, which may follow a long wait in the queue. SQLite rounds it.
    is_older_than_server = record.update_timestamp.timestamp() + 1 < server.start_time()
    return record.dagster_run.status is Status.NOT_STARTED or is_older_than_server
