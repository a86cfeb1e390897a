"""Tells the sensor about the project's ended runs: which were lost, and what they left undone.

The runs of other jobs in the same Dagster deployment are never read whole.
"""

from collections.abc import Collection, Iterable, Mapping
from enum import Enum, auto

import dagster as dg
from msgspec import Struct

from shader_assets.defs.assets.loaded import PROJECT_TAG, LoadedProject
from shader_assets.defs.history.event_log import EventLog, Materialization
from shader_assets.defs.runs.resource import AT_FAULT

RUN_KEY = "dagster/run_key"
"""The tag in which Dagster's daemon puts the key of the request that a run was made for."""
_FROM_THE_LINEAGE = "__ASSET_JOB"
"""The name of Dagster's implicit job, which runs the assets that a user picks in the UI's lineage view."""
_RUNS_READ = 20
_MOST_ASKED = 200


class Failure(Struct, frozen=True):
    """A failed or cancelled run: its id, its target, when it started, and what it has left undone."""

    run: str
    target: str
    time: float
    assets: frozenset[str]
    """The assets that Dagster shows as failed because of it."""
    with_checks: frozenset[str]
    """If it was cut short, the assets that have checks: it may have recorded one without them."""
    is_cancelled: bool = False


class Loss(Enum):
    """Why a request has come to nothing, through no fault of a shader."""

    ACCIDENT = auto()
    """Its run was never made, or was killed, interrupted or deleted. Another may well succeed."""
    REFUSAL = auto()
    """Someone cancelled its run, or the machine could not build, as when a cluster does not answer."""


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

    def loss(self, instance: dg.DagsterInstance, run_keys: Collection[str]) -> Loss | None:
        """Returns why any of the requests with these keys has come to nothing, or None if none has.

        Call it when no run is alive. A run that failed because of a shader has done its work, and is no loss.
        """
        records = instance.get_run_records(dg.RunsFilter(tags={RUN_KEY: list(run_keys)})) if run_keys else []
        # Dagster's own retries have the key of the first run, and come before it in this list.
        newest = {record.dagster_run.tags[RUN_KEY]: record for record in reversed(records)}
        losses = {_loss(instance, newest[key]) if key in newest else Loss.ACCIDENT for key in run_keys}
        return next((loss for loss in (Loss.REFUSAL, Loss.ACCIDENT) if loss in losses), None)

    def deleted(self, instance: dg.DagsterInstance, run_ids: Collection[str]) -> set[str]:
        """Returns those of these runs that Dagster no longer has."""
        records = instance.get_run_records(dg.RunsFilter(list(run_ids))) if run_ids else []
        return set(run_ids) - {record.dagster_run.run_id for record in records}

    def failures(self, events: EventLog) -> list[Failure]:
        """Returns the project's recent failed and cancelled runs.

        They include a failed run of any job that was the last to plan one of the project's assets, and did
        not build it. `events` knows of those once `by_target` has been called.
        """
        instance, failed = events.instance, [dg.DagsterRunStatus.FAILURE]
        records = self._records(instance, [*failed, dg.DagsterRunStatus.CANCELED], _RUNS_READ)
        if events.unmaterialized:
            records += instance.get_run_records(dg.RunsFilter(list(events.unmaterialized), statuses=failed))
        self._failures = {
            run_id: self._failures.get(run_id) or self._failure(events, record)
            for run_id, record in {record.dagster_run.run_id: record for record in records}.items()
        }
        return list(self._failures.values())

    def _failure(self, events: EventLog, record: dg.RunRecord) -> Failure:
        """Returns what a failed or cancelled run has left undone. That costs several queries."""
        instance, run = events.instance, record.dagster_run
        target = run.tags.get("dagster/partition", "")
        start = record.start_time or record.create_timestamp.timestamp()
        checks = self._loaded.graph.checks if _loss(instance, record) else ()
        with_checks = frozenset(check.asset for check in checks)
        if not run.is_failure:
            return Failure(run.run_id, target, start, frozenset(), with_checks, is_cancelled=True)
        planned = set(events.unmaterialized.get(run.run_id, ()))
        last = events.latest(selected := self._loaded.selected_by(run), target)
        if not selected:  # A check that ran alone is run again with its asset.
            keys = (check.asset_key for check in run.asset_check_selection or ())
            planned.update(self._loaded.names.from_keys(keys))
        others = {name for name in selected if name not in last or last[name].time < start} - planned
        # A subset that is run in process calls itself the whole job. Dagster knows better, but slowly.
        if not run.asset_selection and len(others) <= _MOST_ASKED:
            others = {name for name in others if self._has_failed(instance, name, target)}
        return Failure(run.run_id, target, start, frozenset(planned | others), with_checks)

    def _has_failed(self, instance: dg.DagsterInstance, name: str, target: str) -> bool:
        """Returns whether Dagster shows an asset as failed in one target."""
        key, partitions = self._loaded.names.key(name), self._loaded.partitions
        status = (instance.get_status_by_partition(key, [target], partitions) or {}).get(target)
        return status is not None and status.name == "FAILED"


def _loss(instance: dg.DagsterInstance, record: dg.RunRecord) -> Loss | None:
    """Returns why a run has come to nothing, or None if it succeeded or blamed the project's files."""
    if record.dagster_run.is_success:
        return None
    if not record.dagster_run.is_failure:
        return (
            Loss.REFUSAL
            if _status_change(instance, record, dg.DagsterEventType.RUN_CANCELING)
            else Loss.ACCIDENT
        )
    # A failure that is reported from outside the run, as after a kill, has no data.
    failure = _status_change(instance, record, dg.DagsterEventType.RUN_FAILURE)
    step = (
        failure.job_failure_data.first_step_failure_event if failure and failure.event_specific_data else None
    )
    given = step.step_failure_data.user_failure_data if step else None
    if not given or AT_FAULT not in given.metadata:
        return Loss.ACCIDENT
    return None if given.metadata[AT_FAULT].value == "sources" else Loss.REFUSAL


def _status_change(
    instance: dg.DagsterInstance, record: dg.RunRecord, kind: dg.DagsterEventType
) -> dg.DagsterEvent | None:
    """Returns the event with which a run has changed to some status, such as `RUN_FAILURE`, if it has."""
    end = record.end_time or record.update_timestamp.timestamp()
    start = end if kind is dg.DagsterEventType.RUN_FAILURE else record.create_timestamp.timestamp()
    wanted = dg.RunStatusChangeRecordsFilter(
        kind,  # type: ignore[arg-type]
        after_timestamp=start - 2,
        before_timestamp=end + 2,
    )
    changes = instance.fetch_run_status_changes(wanted, limit=_MOST_ASKED).records
    own = (change for change in changes if change.run_id == record.dagster_run.run_id)
    return next((change.event_log_entry.dagster_event for change in own), None)


def left_undone(failures: Iterable[Failure], target: str, last: Mapping[str, Materialization]) -> set[str]:
    """Returns the assets that a run left failed or unchecked in `target`, and that none has built since.

    `last` has each asset's latest materialization. Undoing a bad edit changes no version, yet these must be
    built again to clear their red status.
    """
    found: set[str] = set()
    for failure in (failure for failure in failures if failure.target == target):
        found.update(name for name in failure.assets if name not in last or last[name].time < failure.time)
        found.update(name for name in failure.with_checks if name in last and last[name].run == failure.run)
    return found
