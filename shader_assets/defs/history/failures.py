"""Keeps a failure in one target on the page of an asset or a check, whatever other runs do after it.

Dagster takes no account of targets there. An asset's page is red if the last run that planned the asset has
failed, and no materialization is newer than that run's end. A check's page shows its last execution.
"""

import math
from collections.abc import Collection, Iterable, Iterator
from typing import Any

import dagster as dg

from shader_assets.defs import private_api
from shader_assets.defs.assets.graph import Check
from shader_assets.defs.history.event_log import EventLog

NOT_CHECKED = "Not checked: "
"""Starts the summary of a check that fails because it could not be tried."""
_NOT_TRIED_SINCE = "When last checked: "


def keep_assets_red(events: EventLog, assets: Collection[str], targets: Iterable[str]) -> None:
    """Makes the pages of newly materialized `assets` red again, if they have failed in one of `targets`."""
    for name, (target, record) in _failed_assets(events, assets, targets).items():
        show_failure(events, [name], target, record)


def show_failure(events: EventLog, assets: Collection[str], target: str, record: dg.RunRecord) -> None:
    """Makes the pages of `assets` show that a run failed to build them. No target's status changes.

    If another target was materialized after that run's start, the figures of `target` are recorded once more:
    for no target, and as of that start. An asset that has none keeps the other target's.
    """
    instance, run = events.instance, record.dagster_run
    start, in_any = record.start_time or record.create_timestamp.timestamp(), events.latest(assets)
    for name in assets:
        key = events.names.key(name)
        if name in in_any and in_any[name].time > start:
            [newest] = instance.fetch_materializations(key, limit=1).records
            shown = (events.fetch(name, [target]) or newest).asset_materialization
            if shown and newest.partition_key != target:
                description = f"Keeps the failure for {target} on this page. Nothing was built."
                metadata: dict[str, Any] = {"failed_for": target, "target": shown.partition, **shown.metadata}
                again = dg.AssetMaterialization(key, description, metadata, tags=in_any[name].tags)
                private_api.report_as_of(instance, again, start)
        if private_api.last_plan(instance, key, None)[1] != run.run_id:
            private_api.plan(instance, key, run, None)


def _failed_assets(
    events: EventLog, assets: Collection[str], targets: Iterable[str]
) -> dict[str, tuple[str, dg.RunRecord]]:
    """Returns those of `assets` whose last run failed in one of `targets`, each with that target and run."""
    instance, found = events.instance, {}
    for target in targets if assets else ():
        wanted = dg.RunsFilter(statuses=[dg.DagsterRunStatus.FAILURE], tags={"dagster/partition": target})
        if not (newest := instance.get_run_records(wanted, limit=1)):
            continue
        ended, last = newest[0].end_time or math.inf, events.latest(assets, target)
        for name in (name for name in assets if name not in last or last[name].time < ended):
            event_id, run_id = private_api.last_plan(instance, events.names.key(name), target)
            if event_id > (last[name].id if name in last else 0):
                record = instance.get_run_record_by_id(run_id)
                if record and record.dagster_run.status is dg.DagsterRunStatus.FAILURE:
                    found[name] = target, record
    return found


def show_worst_results(events: EventLog, checks: Iterable[Check], targets: Collection[str]) -> None:
    """Records each check's worst result in any of `targets` again, if its page shows a better one.

    That execution is for no target, so the status of each target stays as it is.
    """
    by_key = {events.names.check_key(check): check for check in checks}
    if len(targets) < 2 or not by_key:
        return
    results = private_api.last_check_results(events.instance, list(by_key), None)
    shown = {key: _badness(result) for key, (_, result) in results.items() if result.partition}
    for result in sorted(_failed_results(events, by_key, targets), key=_badness, reverse=True):
        if _badness(result) > shown.get(result.asset_check_key, 0):
            shown[result.asset_check_key] = _badness(result)
            built = events.instance.fetch_materializations(result.asset_key, limit=1).records
            again = _repeated(
                result, f"For {result.partition}: {result.description}", next(iter(built), None)
            )
            events.instance.report_runless_asset_event(again)


def keep_irreproducible(
    events: EventLog, checks: Iterable[Check], target: str
) -> Iterator[dg.AssetCheckEvaluation]:
    """Yields the failure of each `reproducible` among `checks` again, if a run that did not try it hides it.

    Dagster clears a check whenever its asset is built, but only another rebuild without the cache can tell
    that the fault is gone. An op must yield the events: outside runs, a target can have only one result.
    """
    for check in (check for check in checks if check.name == "reproducible"):
        history = private_api.check_history(events.instance, events.names.check_key(check), target)
        tried = [pair for pair in history if not (pair[1].description or "").startswith(NOT_CHECKED)]
        if tried and not tried[0][1].passed:
            (time, result), built = tried[0], events.fetch(check.asset, [target])
            if time < max(history[0][0], built.timestamp if built else 0):
                text = _NOT_TRIED_SINCE + (result.description or "").removeprefix(_NOT_TRIED_SINCE)
                yield _repeated(result, text, built, target)


def _repeated(
    failure: dg.AssetCheckEvaluation,
    description: str,
    built: dg.EventLogRecord | None,
    target: str | None = None,
) -> dg.AssetCheckEvaluation:
    """Returns a check's failure with another description, as a result for the materialization `built`."""
    return dg.AssetCheckEvaluation(
        failure.asset_key,
        failure.check_name,
        False,
        failure.metadata,
        target_materialization_data=private_api.checked_materialization(built) if built else None,
        severity=failure.severity,
        description=description,
        blocking=False,
        partition=target,
    )


def _failed_results(
    events: EventLog, checks: dict[dg.AssetCheckKey, Check], targets: Iterable[str]
) -> Iterator[dg.AssetCheckEvaluation]:
    """Yields each check's latest result in each target, if it failed and the asset was not built since."""
    for target in targets:
        results = private_api.last_check_results(events.instance, list(checks), target)
        for key, (time, result) in results.items():
            if not result.passed:
                built = events.fetch(checks[key].asset, [target])
                if not built or built.timestamp <= time:
                    yield result


def _badness(result: dg.AssetCheckEvaluation) -> int:
    """Returns 0 for a check that passed, 1 for a warning and 2 for an error."""
    return 0 if result.passed else 1 if result.severity is dg.AssetCheckSeverity.WARN else 2
