"""Tells the sensor about the project's runs: whether one is active, and what the failed ones left unbuilt.

The runs of other jobs in the same Dagster deployment are never read whole.
"""

import time
from collections.abc import Iterable, Mapping

import dagster as dg
from msgspec import Struct

from shader_assets.defs.assets.loaded import PROJECT_TAG, LoadedProject
from shader_assets.defs.history.event_log import EventLog, Materialization
from shader_assets.defs.runs.resource import AT_FAULT

UNFINISHED = [dg.DagsterRunStatus[name] for name in ("QUEUED", "NOT_STARTED", "STARTING", "STARTED")]
_FROM_THE_LINEAGE = "__ASSET_JOB"
"""The name of Dagster's implicit job, which runs the assets that a user picks in the UI's lineage view."""
_SILENT_SECONDS = 120
"""A run that has recorded nothing for this long may have been killed, and is not waited for."""
_RUNS_READ = 20
_MOST_ASKED = 200


class Failure(Struct, frozen=True):
    """A failed run: its target, when it started, and the assets that it should have built and did not."""

    target: str
    time: float
    assets: frozenset[str]
    sources_at_fault: bool
    """Whether only an edit can help, so that trying again is no use."""


class PastRuns:
    """Queries Dagster for one project's runs, and remembers what it has worked out about the failed ones."""

    def __init__(self, loaded: LoadedProject) -> None:
        self._loaded = loaded
        self._failures: dict[str, Failure] = {}

    def _records(
        self, instance: dg.DagsterInstance, statuses: list[dg.DagsterRunStatus] | None, limit: int
    ) -> list[dg.RunRecord]:
        """Returns the project's latest runs with one of `statuses`, or with any status for None.

        It asks for up to `limit` runs of the project's jobs, and as many that were launched from the lineage
        view.
        """
        tagged = dg.RunsFilter(statuses=statuses, tags={PROJECT_TAG: self._loaded.names.project})
        by_hand = dg.RunsFilter(statuses=statuses, job_name=_FROM_THE_LINEAGE)
        ours = [r for r in instance.get_run_records(by_hand, limit) if self._is_ours(r.dagster_run)]
        return [*instance.get_run_records(tagged, limit), *ours]

    def _is_ours(self, run: dg.DagsterRun) -> bool:
        """Returns whether a run selects any asset or check of this project."""
        keys = [*(run.asset_selection or ()), *(check.asset_key for check in run.asset_check_selection or ())]
        return any(self._loaded.names.from_keys(keys))

    def latest(self, instance: dg.DagsterInstance) -> list[tuple[str, str]]:
        """Returns the id and status of the project's last few runs, to tell when one starts or ends."""
        records = self._records(instance, None, 3)
        return [(record.dagster_run.run_id, record.dagster_run.status.value) for record in records]

    def is_active(self, events: EventLog) -> bool:
        """Returns whether an unfinished run of the project has been active in the last two minutes."""
        for record in events.instance.get_run_records(dg.RunsFilter(statuses=UNFINISHED)):
            if not (assets := self._loaded.selected_by(record.dagster_run)):
                continue
            if time.time() - record.update_timestamp.timestamp() < _SILENT_SECONDS:
                return True
            made = events.latest(assets).values()
            if any(time.time() - event.time < _SILENT_SECONDS for event in made):
                return True
        return False

    def failures(self, events: EventLog) -> list[Failure]:
        """Returns the project's recent failed runs.

        They include a failed run of any job that was the last to plan one of the project's assets, and did
        not build it. `events` knows of those once `by_target` has been called.
        """
        instance, failed = events.instance, [dg.DagsterRunStatus.FAILURE]
        records = self._records(instance, failed, _RUNS_READ)
        if events.unmaterialized:
            records += instance.get_run_records(dg.RunsFilter(list(events.unmaterialized), statuses=failed))
        self._failures = {
            run_id: self._failures.get(run_id) or self._failure(events, record)
            for run_id, record in {record.dagster_run.run_id: record for record in records}.items()
        }
        return list(self._failures.values())

    def _failure(self, events: EventLog, record: dg.RunRecord) -> Failure:
        """Works out which project assets a failed run left unbuilt, and whether sources are at fault.

        It costs several queries, so `failures` keeps the answer.
        """
        instance, run = events.instance, record.dagster_run
        target = run.tags.get("dagster/partition", "")
        start = record.start_time or record.create_timestamp.timestamp()
        planned = set(events.unmaterialized.get(run.run_id, ()))
        last = events.latest(selected := self._loaded.selected_by(run), target)
        if not selected:  # A check that ran alone is run again with its asset.
            keys = (check.asset_key for check in run.asset_check_selection or ())
            planned.update(self._loaded.names.from_keys(keys))
        others = {name for name in selected if name not in last or last[name].time < start} - planned
        # A subset that is run in process calls itself the whole job. Dagster knows better, but slowly.
        if not run.asset_selection and len(others) <= _MOST_ASKED:
            others = {name for name in others if self._has_failed(instance, name, target)}
        return Failure(target, start, frozenset(planned | others), _sources_at_fault(instance, record))

    def _has_failed(self, instance: dg.DagsterInstance, name: str, target: str) -> bool:
        """Returns whether Dagster shows an asset as failed in one target."""
        key, partitions = self._loaded.names.key(name), self._loaded.partitions
        status = (instance.get_status_by_partition(key, [target], partitions) or {}).get(target)
        return status is not None and status.name == "FAILED"


def _sources_at_fault(instance: dg.DagsterInstance, record: dg.RunRecord) -> bool:
    """Returns whether the first op that failed in a run blamed the project's files, and not the machine."""
    end = record.end_time or 0
    wanted = dg.RunStatusChangeRecordsFilter(
        dg.DagsterEventType.RUN_FAILURE, after_timestamp=end - 2, before_timestamp=end + 2
    )
    for change in instance.fetch_run_status_changes(wanted, limit=_RUNS_READ).records:
        event = change.event_log_entry.dagster_event
        step = event.job_failure_data.first_step_failure_event if event else None
        if step and change.run_id == record.dagster_run.run_id:
            given = step.step_failure_data.user_failure_data
            return bool(given and AT_FAULT in given.metadata and given.metadata[AT_FAULT].value == "sources")
    return False


def shown_as_failed(
    failures: Iterable[Failure], target: str, last: Mapping[str, Materialization]
) -> set[str]:
    """Returns the assets that a failed run left unbuilt in `target`, and that have not been built since.

    `last` has each asset's latest materialization. Undoing a bad edit changes no version, yet these must be
    built again to clear their red status.
    """
    return {
        name
        for failure in failures
        if failure.target == target
        for name in failure.assets
        if name not in last or last[name].time < failure.time
    }
