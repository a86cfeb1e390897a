"""All that needs a part of Dagster that is not public. Each function imports its part when it is called.

Should a release of Dagster move one, the function does without, as its docstring says.
"""

import contextlib
from collections.abc import Set
from typing import Any

import dagster as dg

_MOVED = (ImportError, AttributeError)


def failure(message: str, metadata: dict[str, Any]) -> dg.Failure:
    """One that the UI shows without a Python stack, or else an ordinary one."""
    try:
        from dagster._core.errors import DagsterUserCodeProcessError
        from dagster_shared.error import SerializableErrorInfo
    except _MOVED:
        return dg.Failure(message, metadata, allow_retries=False)

    class BuildFailure(dg.Failure, DagsterUserCodeProcessError):
        """Dagster records the second kind of error as it is given."""

        def __init__(self) -> None:
            Exception.__init__(self, message)
            self.__dict__ |= dg.Failure(message, metadata, allow_retries=False).__dict__
            self.user_code_process_error_infos = [SerializableErrorInfo(f"{message}\n", [], "BuildFailure")]

    return BuildFailure()


def selected_in_run(context: dg.AssetExecutionContext) -> tuple[Set[dg.AssetKey], Set[dg.AssetCheckKey]]:
    """The assets and checks of all of a run's ops. Or else this op's own, which then builds by itself."""
    with contextlib.suppress(*_MOVED):
        layer = context.job_def.asset_layer
        return layer.selected_asset_keys, layer.asset_graph.asset_check_keys
    return context.selected_asset_keys, context.selected_asset_check_keys


def checked_materialization(record: dg.EventLogRecord) -> Any:
    """Ties a check's result to a materialization. With None, the result is only in the check's history."""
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
    """Asks the code server that runs a sensor to load the definitions again. False if it cannot be asked."""
    with contextlib.suppress(*_MOVED):
        from dagster._core.remote_origin import GrpcServerCodeLocationOrigin

        if isinstance(origin := context.code_location_origin, GrpcServerCodeLocationOrigin):
            origin.reload_location(context.instance).cleanup()
            return True
    return False


def cancel(instance: dg.DagsterInstance, run: dg.DagsterRun, message: str) -> None:
    """Ends a run whose process has gone, or else leaves that to the user."""
    with contextlib.suppress(*_MOVED):
        instance.report_run_canceled(run, message)
