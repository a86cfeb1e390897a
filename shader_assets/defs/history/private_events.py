"""Reads and writes the events for which Dagster has no public call, such as a run's plans.

Should a release of Dagster move a part, the function does without, as its docstring says.
"""

import contextlib
from collections.abc import Sequence

import dagster as dg

_MOVED = (ImportError, AttributeError)


def plan(instance: dg.DagsterInstance, key: dg.AssetKey, run: dg.DagsterRun, partition: str | None) -> None:
    """Records that `run` is to materialize an asset, as Dagster does for a run's selection when it is made.

    Without a `partition`, no partition's status changes. If Dagster has moved the event, nothing is recorded.
    """
    with contextlib.suppress(*_MOVED):
        from dagster._core.events import AssetMaterializationPlannedData

        data = AssetMaterializationPlannedData(key, partition)
        kind = dg.DagsterEventType.ASSET_MATERIALIZATION_PLANNED.value
        message = f"The page of {key.to_user_string()} shows the status of this run."
        event = dg.DagsterEvent(kind, run.job_name, event_specific_data=data, message=message)
        instance.report_dagster_event(event, run.run_id, "DEBUG")


def report_as_of(instance: dg.DagsterInstance, event: dg.AssetMaterialization, time: float) -> None:
    """Records a materialization that belongs to no run, with an earlier `time` than now.

    If Dagster has moved the event, nothing is recorded.
    """
    with contextlib.suppress(*_MOVED):
        from dagster._core.events import StepMaterializationData

        kind = dg.DagsterEventType.ASSET_MATERIALIZATION.value
        wrapped = dg.DagsterEvent(kind, "", event_specific_data=StepMaterializationData(event))
        entry = dg.EventLogEntry(None, "INFO", "", "", time, dagster_event=wrapped)  # type: ignore[no-untyped-call]
        instance.handle_new_event(entry)


def last_plan(instance: dg.DagsterInstance, key: dg.AssetKey, partition: str | None) -> tuple[int, str]:
    """Returns the event id and the run id of the latest plan to materialize an asset, in `partition` or any.

    They are 0 and empty if there is no such plan, or Dagster does not tell.
    """
    with contextlib.suppress(*_MOVED):
        if found := instance.get_latest_planned_materialization_info(key, partition):
            return found.storage_id, found.run_id
    return 0, ""


def last_check_results(
    instance: dg.DagsterInstance, keys: Sequence[dg.AssetCheckKey], partition: str | None
) -> dict[dg.AssetCheckKey, tuple[float, dg.AssetCheckEvaluation]]:
    """Returns the time and the result of each check's latest execution, in `partition` or any.

    An execution that has no result yet is left out, and so are all if Dagster does not tell.
    """
    with contextlib.suppress(*_MOVED):
        from dagster._core.event_api import PartitionKeyFilter

        wanted = PartitionKeyFilter(key=partition) if partition else None
        found = instance.event_log_storage.get_latest_asset_check_execution_by_key(keys, wanted)
        return {
            key: (record.event.timestamp, record.evaluation)
            for key, record in found.items()
            if record.event and isinstance(record.evaluation, dg.AssetCheckEvaluation)
        }
    return {}
