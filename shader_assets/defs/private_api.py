"""The few functions that need a part of Dagster that is not public. Each imports its part when it is called.

Should a release of Dagster move one, the function does without, as its docstring says.
"""

import contextlib
import inspect
import traceback
from collections.abc import Callable, Set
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


def cancel(instance: dg.DagsterInstance, run: dg.DagsterRun, message: str) -> None:
    """Marks a run whose process has gone as cancelled. If Dagster cannot, that is left to the user."""
    with contextlib.suppress(*_MOVED):
        instance.report_run_canceled(run, message)
