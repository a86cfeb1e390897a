"""The few functions that need a part of Dagster that is not public. Each imports its part when it is called.

Should a release of Dagster move one, the function does without, as its docstring says.
"""

import contextlib
import inspect
import traceback
from collections.abc import Callable, Sequence, Set
from typing import Any

import dagster as dg

_MOVED = (ImportError, AttributeError)


def failure(message: str, metadata: dict[str, Any] | None = None) -> dg.Failure:
    """Returns the exception with which an op fails, such that the UI shows `message` without a Python stack.

    If Dagster has moved the classes for that, it is an ordinary `Failure`. Neither kind is retried.
    """
    plain = dg.Failure(message, metadata, allow_retries=False)
    try:
        from dagster._core.errors import DagsterUserCodeProcessError
        from dagster_shared.error import SerializableErrorInfo
    except _MOVED:
        return plain

    class BuildFailure(dg.Failure, DagsterUserCodeProcessError):
        """A failure that also counts as a user process's error, which Dagster records as it is given."""

        def __init__(self) -> None:
            Exception.__init__(self, message)
            self.__dict__ |= plain.__dict__
            self.user_code_process_error_infos = [SerializableErrorInfo(f"{message}\n", [], "BuildFailure")]

    return BuildFailure()


def selected_in_run(context: dg.AssetExecutionContext) -> tuple[Set[dg.AssetKey], Set[dg.AssetCheckKey]]:
    """Returns the keys of the assets and of the checks that the whole run selects, over all of its ops.

    If Dagster does not tell, they are only the calling op's, and each op then builds by itself.
    """
    with contextlib.suppress(*_MOVED):
        layer = context.job_def.asset_layer
        return layer.selected_asset_keys, layer.asset_graph.asset_check_keys
    return context.selected_asset_keys, context.selected_asset_check_keys


def checked_materialization(record: dg.EventLogRecord) -> Any:
    """Returns the reference that ties a check's result to the materialization in `record`.

    If Dagster has moved that class, it returns None, and the result is only in the check's history.
    """
    try:
        from dagster._core.definitions.asset_checks.asset_check_evaluation import (
            AssetCheckEvaluationTargetMaterializationData,
        )
    except _MOVED:
        return None
    return AssetCheckEvaluationTargetMaterializationData(
        storage_id=record.storage_id, run_id=record.run_id, timestamp=record.timestamp
    )


def reload_location(context: dg.SensorEvaluationContext) -> bool:
    """Asks the code server that runs a sensor to load the definitions again, and returns whether it did.

    `dagster api grpc` accepts the request and does nothing. A server that has reloaded has a new id.
    """
    with contextlib.suppress(*_MOVED):
        from dagster._core.remote_origin import GrpcServerCodeLocationOrigin

        if isinstance(origin := context.code_location_origin, GrpcServerCodeLocationOrigin):
            client = origin.create_client()
            before = client.get_server_id()
            client.reload_code(timeout=context.instance.code_server_reload_timeout)
            return client.get_server_id() != before
    return False


def start_runs_with(make_context: Callable[[], object]) -> bool:
    """Gives the code server that is loading the definitions another `multiprocessing` context for its runs.

    It returns False if no code server is the caller, or if Dagster has moved that part. Each run then starts
    a new interpreter, as usual.
    """
    with contextlib.suppress(*_MOVED):
        from dagster._grpc.server import DagsterApiServer

        for frame, _ in traceback.walk_stack(inspect.currentframe()):
            if isinstance(server := frame.f_locals.get("self"), DagsterApiServer) and server._mp_ctx:
                vars(server)["_mp_ctx"] = make_context()
                return True
    return False


def has_queue(instance: dg.DagsterInstance) -> bool:
    """Returns whether queued runs get launched. They do not once dagster.yaml has turned the queue off.

    If Dagster does not tell, they are taken to be launched.
    """
    coordinator = type(getattr(instance, "run_coordinator", None)).__name__
    return coordinator not in ("DefaultRunCoordinator", "SyncInMemoryRunCoordinator")


def cancel(instance: dg.DagsterInstance, run: dg.DagsterRun, message: str) -> None:
    """Marks a run whose process has gone as cancelled. If Dagster cannot, that is left to the user."""
    with contextlib.suppress(*_MOVED):
        instance.report_run_canceled(run, message)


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


def check_history(
    instance: dg.DagsterInstance, key: dg.AssetCheckKey, partition: str
) -> list[tuple[float, dg.AssetCheckEvaluation]]:
    """Returns the time and the result of a check's last executions in `partition`, newest first.

    An execution that has no result is left out, and so are all if Dagster does not tell.
    """
    with contextlib.suppress(*_MOVED):
        from dagster._core.event_api import PartitionKeyFilter

        wanted = PartitionKeyFilter(key=partition)
        found = instance.event_log_storage.get_asset_check_execution_history(key, 20, partition_filter=wanted)
        return [
            (record.event.timestamp, record.evaluation)
            for record in found
            if record.event and isinstance(record.evaluation, dg.AssetCheckEvaluation)
        ]
    return []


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
