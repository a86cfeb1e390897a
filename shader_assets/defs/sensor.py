"""`on_source_change`: compares the project with Dagster's record, and requests the difference."""

import time
from collections.abc import Collection, Sequence
from pathlib import Path

import dagster as dg
import msgspec
from dagster._core.remote_origin import GrpcServerCodeLocationOrigin
from msgspec import Struct, structs

from shader_assets.builder import Builder
from shader_assets.defs.backlog import Backlog, State
from shader_assets.defs.forecast import Forecast
from shader_assets.defs.graph import Graph, short_hash
from shader_assets.defs.names import Names
from shader_assets.defs.record import Latest, Materialization, Recorded
from shader_assets.defs.runs import BROKEN_TAG
from shader_assets.errors import ShaderAssetsError
from shader_assets.kinds import MANIFEST

_SILENT_SECONDS = 120
"""A run that has logged nothing for this long may have been killed, and is not waited for."""
_RETRY_SECONDS = 120
"""When to ask again for what a run left undone through no fault of a shader."""
_FAILURES_READ = 20
UNFINISHED = [dg.DagsterRunStatus[name] for name in ("QUEUED", "NOT_STARTED", "STARTING", "STARTED")]


class _Cursor(Struct, frozen=True):
    settled: str = ""
    """The project and the record at the last tick that found nothing to request."""
    attempted: tuple[str, ...] = ()
    """Tokens of assets that were requested, and have not been recorded since."""
    retry_at: float | None = None
    reloaded: str = ""
    """The shape that a reload was last asked for."""
    requests: int = 0


class _Failure(Struct, frozen=True):
    target: str
    time: float
    keys: frozenset[dg.AssetKey]
    """All that the run planned."""
    by_shader: bool


class Sensor:
    def __init__(self, root: Path, loaded: Graph, names: Names, jobs: Collection[str]) -> None:
        self._root, self._loaded, self._names, self._jobs = root, loaded, names, jobs
        self._keys = {names.key(name) for name in loaded.assets}
        self._memo: dict[str, tuple[Materialization, Latest]] = {}
        self._failures: dict[str, _Failure] = {}

    def tick(self, context: dg.SensorEvaluationContext) -> list[dg.RunRequest] | dg.SkipReason:
        try:
            cursor = msgspec.json.decode(context.cursor or "{}", type=_Cursor)
        except msgspec.DecodeError:  # The UI lets people edit it.
            cursor = _Cursor()
        try:
            found, cursor = self._evaluate(context, cursor)
        except (ShaderAssetsError, OSError) as error:
            found = str(error)
        context.update_cursor(msgspec.json.encode(cursor).decode())
        return dg.SkipReason(found) if isinstance(found, str) else found

    def _evaluate(
        self, context: dg.SensorEvaluationContext, cursor: _Cursor
    ) -> tuple[list[dg.RunRequest] | str, _Cursor]:
        instance = context.instance
        if self._run_is_active(instance):
            return "A build is running.", cursor
        graph = Graph(Builder(self._root).plan())
        if graph.shape == self._loaded.shape:
            cursor = structs.replace(cursor, reloaded="")
        elif graph.shape != cursor.reloaded and _reload(context):
            # A run that started during the change may have failed to load, so ask for its assets again.
            cursor = structs.replace(cursor, reloaded=graph.shape, retry_at=0)
            return "Shaders or settings changed, so the definitions were reloaded.", cursor
        forecast = Forecast(graph)
        retry = cursor.retry_at is not None and time.time() > cursor.retry_at
        if not retry and cursor.settled == self._state(instance, graph, forecast):
            return _idle(cursor.attempted), cursor
        return self._catch_up(instance, graph, forecast, cursor, retry)

    def _state(self, instance: dg.DagsterInstance, graph: Graph, forecast: Forecast) -> str:
        """Far cheaper than reading the record."""
        files = [graph.source_version(source) for source in graph.sources.values()]
        last_event = instance.event_log_storage.get_maximum_record_id()
        return short_hash([self._loaded.shape, graph.shape, files, forecast.state, last_event])

    def _catch_up(
        self, instance: dg.DagsterInstance, graph: Graph, forecast: Forecast, cursor: _Cursor, retry: bool
    ) -> tuple[list[dg.RunRequest] | str, _Cursor]:
        recorded = Recorded(instance, self._names, self._memo)
        recorded.update_sources(graph, self._loaded.sources)
        state = self._state(instance, graph, forecast)
        targets = [target for target in graph.project.targets if target in self._loaded.project.targets]
        materializations = recorded.by_target(self._loaded.assets, targets)
        sources, failures = recorded.latest(self._loaded.sources), self._read_failures(instance)
        attempted, backlogs = set(cursor.attempted), []
        for target in targets:
            if retry:
                tokens = Backlog(self._loaded, graph, target, forecast, materializations[target], ()).tokens
                broken = self._failed(target, materializations[target], [f for f in failures if f.by_shader])
                attempted -= {token for name, token in tokens.items() if name not in broken}
            backlogs.append(
                Backlog(self._loaded, graph, target, forecast, materializations[target], attempted)
            )
        forecast.try_out([step_id for backlog in backlogs for step_id in backlog.open_steps()])

        requests, pending = [], list[str]()
        for backlog in backlogs:
            own = materializations[backlog.target]
            failed = self._failed(backlog.target, own, failures)
            states = backlog.settle(recorded, self._names, sources, failed)
            pending += [
                backlog.tokens[name] for name in states if states[name] in (State.REQUEST, State.TRIED)
            ]
            if wanted := [name for name in states if states[name] is State.REQUEST]:
                requests.append(self._request(backlog, wanted, cursor.requests))
        retry_at = (
            time.time() + _RETRY_SECONDS if requests else None if retry or not pending else cursor.retry_at
        )
        cursor = _Cursor(
            "" if requests else state,
            tuple(pending),
            retry_at,
            cursor.reloaded,
            cursor.requests + len(requests),
        )
        return requests or _idle(pending), cursor

    def _request(self, backlog: Backlog, wanted: Sequence[str], number: int) -> dg.RunRequest:
        assets = [self._loaded.assets[name] for name in wanted]
        # A layout can change while the optimised bytes, and so the asset that has the checks, do not.
        relaid = {asset.set for asset in assets if asset.kind is MANIFEST and backlog.changes(asset.name)}
        checks = [
            self._names.check_key(check)
            for check in self._loaded.checks
            if check.name != "reproducible"
            and (check.asset in wanted or (check.set in relaid and backlog.can_check(check)))
        ]
        return dg.RunRequest(
            short_hash([number, [backlog.tokens[name] for name in wanted]]),
            partition_key=backlog.target,
            asset_selection=[self._names.key(name) for name in wanted],
            asset_check_keys=checks,
        )

    def _ours(self, run: dg.DagsterRun) -> bool:
        if not run.asset_selection:
            return run.job_name in self._jobs
        return not self._keys.isdisjoint(run.asset_selection)

    def _run_is_active(self, instance: dg.DagsterInstance) -> bool:
        for run in instance.get_runs(dg.RunsFilter(statuses=UNFINISHED)):
            if self._ours(run):
                last = instance.get_records_for_run(run.run_id, limit=1, ascending=False).records
                if last and time.time() - last[0].timestamp < _SILENT_SECONDS:
                    return True
        return False

    def _read_failures(self, instance: dg.DagsterInstance) -> list[_Failure]:
        runs = instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.FAILURE]), limit=_FAILURES_READ)
        self._failures = {
            run.run_id: self._failures.get(run.run_id) or _failure(instance, run)
            for run in runs
            if not run.asset_selection or self._ours(run)
        }
        return list(self._failures.values())

    def _failed(
        self, target: str, materializations: dict[str, Materialization], failures: Sequence[_Failure]
    ) -> set[str]:
        """What Dagster shows as failed. Undoing a bad edit changes no version, yet must clear that."""
        return {
            name
            for failure in failures
            if failure.target == target
            for name in self._loaded.assets
            if self._names.key(name) in failure.keys
            and (name not in materializations or materializations[name].time < failure.time)
        }


def _failure(instance: dg.DagsterInstance, run: dg.DagsterRun) -> _Failure:
    kind = dg.DagsterEventType.ASSET_MATERIALIZATION_PLANNED
    planned = instance.get_records_for_run(run.run_id, of_type=kind).records
    return _Failure(
        run.tags.get("dagster/partition", ""),
        planned[0].timestamp if planned else 0,
        frozenset(each.asset_key for each in planned if each.asset_key),
        BROKEN_TAG in run.tags,
    )


def _idle(attempted: Collection[str]) -> str:
    return "What failed waits for its inputs to change." if attempted else "Everything is up to date."


def _reload(context: dg.SensorEvaluationContext) -> bool:
    """Asks the code server that runs this sensor to load the definitions again, as the UI's button does."""
    origin = context.code_location_origin
    if not isinstance(origin, GrpcServerCodeLocationOrigin):
        return False
    origin.reload_location(context.instance).cleanup()
    return True
