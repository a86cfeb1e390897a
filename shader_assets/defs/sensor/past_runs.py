"""What the sensor needs to know of the project's runs. Other pipelines' runs are never read whole."""

import time
from collections.abc import Iterable, Mapping

import dagster as dg
from msgspec import Struct

from shader_assets.defs.assets.loaded import PROJECT_TAG, Loaded
from shader_assets.defs.history.record import Materialization, Recorded
from shader_assets.defs.runs.run import AT_FAULT

UNFINISHED = [dg.DagsterRunStatus[name] for name in ("QUEUED", "NOT_STARTED", "STARTING", "STARTED")]
_FROM_THE_LINEAGE = "__ASSET_JOB"
_SILENT_SECONDS = 120
"""A run that has recorded nothing for this long may have been killed, and is not waited for."""
_RUNS_READ = 20
_MOST_ASKED = 200


class Failure(Struct, frozen=True):
    target: str
    time: float
    assets: frozenset[str]
    sources_at_fault: bool


class PastRuns:
    def __init__(self, loaded: Loaded) -> None:
        self._loaded = loaded
        self._failures: dict[str, Failure] = {}

    def _records(
        self, instance: dg.DagsterInstance, statuses: list[dg.DagsterRunStatus] | None, limit: int
    ) -> list[dg.RunRecord]:
        tagged = dg.RunsFilter(statuses=statuses, tags={PROJECT_TAG: self._loaded.names.project})
        by_hand = instance.get_run_records(
            dg.RunsFilter(statuses=statuses, job_name=_FROM_THE_LINEAGE), limit
        )
        ours = [each for each in by_hand if self._is_ours(each.dagster_run)]
        return [*instance.get_run_records(tagged, limit), *ours]

    def _is_ours(self, run: dg.DagsterRun) -> bool:
        keys = [*(run.asset_selection or ()), *(check.asset_key for check in run.asset_check_selection or ())]
        return any(self._loaded.names.of_keys(keys))

    def latest(self, instance: dg.DagsterInstance) -> list[tuple[str, str]]:
        """Changes when a run of ours starts or ends."""
        records = self._records(instance, None, 3)
        return [(each.dagster_run.run_id, each.dagster_run.status.value) for each in records]

    def is_active(self, recorded: Recorded) -> bool:
        for record in recorded.instance.get_run_records(dg.RunsFilter(statuses=UNFINISHED)):
            if not (assets := self._loaded.selected_by(record.dagster_run)):
                continue
            if time.time() - record.update_timestamp.timestamp() < _SILENT_SECONDS:
                return True
            made = recorded.latest(assets).values()
            if any(time.time() - each.time < _SILENT_SECONDS for each in made):
                return True
        return False

    def failures(self, recorded: Recorded) -> list[Failure]:
        """Those of our jobs, and of any job that was the last to plan an asset that it then did not make."""
        instance, failed = recorded.instance, [dg.DagsterRunStatus.FAILURE]
        records = self._records(instance, failed, _RUNS_READ)
        if recorded.unmade:
            records += instance.get_run_records(dg.RunsFilter(list(recorded.unmade), statuses=failed))
        self._failures = {
            run_id: self._failures.get(run_id) or self._failure(recorded, record)
            for run_id, record in {each.dagster_run.run_id: each for each in records}.items()
        }
        return list(self._failures.values())

    def _failure(self, recorded: Recorded, record: dg.RunRecord) -> Failure:
        run = record.dagster_run
        target, start = (
            run.tags.get("dagster/partition", ""),
            record.start_time or record.create_timestamp.timestamp(),
        )
        planned = set(recorded.unmade.get(run.run_id, ()))
        last = recorded.latest(selected := self._loaded.selected_by(run) or (), target)
        if not selected:  # A check that ran alone is run again with its asset.
            planned.update(
                self._loaded.names.of_keys(each.asset_key for each in run.asset_check_selection or ())
            )
        others = {name for name in selected if name not in last or last[name].time < start} - planned
        # A subset that is run in process calls itself the whole job. Dagster knows better, but slowly.
        if not run.asset_selection and len(others) <= _MOST_ASKED:
            others = {name for name in others if self._has_failed(recorded.instance, name, target)}
        return Failure(
            target, start, frozenset(planned | others), _at_fault(recorded.instance, record) == "sources"
        )

    def _has_failed(self, instance: dg.DagsterInstance, name: str, target: str) -> bool:
        targets = dg.StaticPartitionsDefinition(self._loaded.graph.project.targets)
        status = (
            instance.get_status_by_partition(self._loaded.names.key(name), [target], targets) or {}
        ).get(target)
        return status is not None and status.name == "FAILED"


def _at_fault(instance: dg.DagsterInstance, record: dg.RunRecord) -> object:
    end = record.end_time or 0
    wanted = dg.RunStatusChangeRecordsFilter(
        dg.DagsterEventType.RUN_FAILURE, after_timestamp=end - 2, before_timestamp=end + 2
    )
    for change in instance.fetch_run_status_changes(wanted, limit=_RUNS_READ).records:
        event = change.event_log_entry.dagster_event
        step = event.job_failure_data.first_step_failure_event if event else None
        if step and change.run_id == record.dagster_run.run_id:
            given = step.step_failure_data.user_failure_data
            return given.metadata[AT_FAULT].value if given and AT_FAULT in given.metadata else None
    return None


def shown_as_failed(
    failures: Iterable[Failure], target: str, last: Mapping[str, Materialization]
) -> set[str]:
    """Undoing a bad edit changes no version, yet must clear these."""
    return {
        name
        for failure in failures
        if failure.target == target
        for name in failure.assets
        if name not in last or last[name].time < failure.time
    }
