"""`on_source_change`: compares the project with Dagster's record, and requests the difference."""

import time
import weakref
from collections.abc import Collection, Sequence

import dagster as dg
import msgspec
from msgspec import Struct, structs

from shader_assets.defs.assets.graph import GPU_COST, REPORT, Graph, short_hash
from shader_assets.defs.assets.loaded import PROJECT_TAG, Loaded
from shader_assets.defs.history.record import Latest, Materialization, Recorded
from shader_assets.defs.runs.forecast import Forecast
from shader_assets.defs.sensor import server
from shader_assets.defs.sensor.backlog import Backlog, State
from shader_assets.defs.sensor.past_runs import PastRuns, shown_as_failed
from shader_assets.errors import ShaderAssetsError
from shader_assets.tracking.recorder import Recorder

_RETRY_SECONDS = 120
"""When to ask again for what a run left undone through no fault of a shader."""
_TRUSTED_SECONDS = 60
"""How long the record is taken to stand while no run of ours starts or ends. A wipe leaves no such sign."""

_Answer = list[dg.RunRequest] | str
"""The requests, or why there are none."""


class _Cursor(Struct, frozen=True):
    settled: str = ""
    """The project and the runs at the last tick that found nothing to request."""
    settled_at: float = 0
    attempted: tuple[str, ...] = ()
    """Tokens of assets that were requested, and are still behind."""
    retry_at: float | None = None
    reloaded: str = ""
    """The shape that a reload was last asked for."""
    requests: int = 0
    shown_error: str = ""
    """Stands for the error in the settings that runs were last requested to show."""


class Sensor:
    def __init__(self, loaded: Loaded) -> None:
        self._loaded, self._runs = loaded, PastRuns(loaded)
        self._builder = loaded.project.builder()
        weakref.finalize(self, self._builder.__exit__)
        self._memo: dict[str, tuple[Materialization, Latest]] = {}
        self._record = Recorder(dict(loaded.graph.planned.files.recorder.seen))

    def tick(self, context: dg.SensorEvaluationContext) -> list[dg.RunRequest] | dg.SkipReason:
        try:
            cursor = msgspec.json.decode(context.cursor or "{}", type=_Cursor)
        except msgspec.DecodeError:  # The UI lets people edit it.
            cursor = _Cursor()
        found: _Answer = ""
        with server.workers(self._builder):
            for _ in server.looks(lambda: self._record):
                found, cursor = self._look(context, cursor)
                if not isinstance(found, str) or cursor.reloaded:
                    break
        context.update_cursor(msgspec.json.encode(cursor).decode())
        return dg.SkipReason(found) if isinstance(found, str) else found

    def _look(self, context: dg.SensorEvaluationContext, cursor: _Cursor) -> tuple[_Answer, _Cursor]:
        recorded = Recorded(context.instance, self._loaded.names, self._memo)
        if self._runs.is_active(recorded):
            return "A build is running.", cursor
        try:
            graph = self._loaded.plan()
            self._record = graph.planned.files.recorder
            forecast = Forecast(graph, self._builder)
        except (ShaderAssetsError, OSError) as error:
            return self._show_error(str(error), cursor)
        if graph.version_of_shape == self._loaded.graph.version_of_shape:
            cursor = structs.replace(cursor, reloaded="")
        elif graph.version_of_shape != cursor.reloaded and server.reload(context):
            # A run that started during the change may have failed to load, so ask for its assets again.
            cursor = structs.replace(cursor, reloaded=graph.version_of_shape, retry_at=0)
            return "Shaders or settings changed, so the definitions were reloaded.", cursor
        files = [graph.source_version(source) for source in graph.sources.values()]
        runs = self._runs.latest(context.instance)
        shapes = [self._loaded.graph.version_of_shape, graph.version_of_shape]
        state = short_hash([shapes, graph.version_of_drivers, files, forecast.state, runs])
        retry = cursor.retry_at is not None and time.time() > cursor.retry_at
        if not retry and cursor.settled == state and time.time() - cursor.settled_at < _TRUSTED_SECONDS:
            return _idle(cursor.attempted), cursor
        requests, cursor = self._catch_up(recorded, graph, forecast, cursor, retry)
        cursor = structs.replace(
            cursor, settled="" if requests else state, settled_at=time.time(), shown_error=""
        )
        return requests or _idle(cursor.attempted), cursor

    def _show_error(self, message: str, cursor: _Cursor) -> tuple[_Answer, _Cursor]:
        """A skipped tick is grey. So the assets with a set's checks get a run, which shows the message."""
        graph = self._loaded.graph
        token = short_hash([message, graph.version_of_shape])
        if token == cursor.shown_error:
            return message, cursor
        assets = list(dict.fromkeys([*(c.asset for c in graph.checks if c.name != GPU_COST), REPORT]))
        requests = [
            self._request(target, assets, [cursor.requests, token]) for target in graph.project.targets
        ]
        return requests, _Cursor(requests=cursor.requests + len(requests), shown_error=token)

    def _catch_up(
        self, recorded: Recorded, graph: Graph, forecast: Forecast, cursor: _Cursor, retry: bool
    ) -> tuple[list[dg.RunRequest], _Cursor]:
        loaded = self._loaded.graph
        sources = recorded.update_sources(graph, loaded.sources)
        targets = [target for target in graph.project.targets if target in loaded.project.targets]
        last = recorded.by_target(loaded.assets, targets)
        backlogs = [Backlog(loaded, graph, target, forecast, last[target], sources) for target in targets]
        failures, attempted = self._runs.failures(recorded), set(cursor.attempted)
        for backlog in backlogs if retry else ():
            asked_at = (cursor.retry_at or 0) - _RETRY_SECONDS
            done = {name for name, each in backlog.last.items() if each.time > asked_at > 0}
            done |= shown_as_failed([f for f in failures if f.sources_at_fault], backlog.target, backlog.last)
            attempted -= {token for name, token in backlog.tokens.items() if name not in done}
        forecast.try_out([step_id for backlog in backlogs for step_id in backlog.open_steps(attempted)])

        requests, pending = [], list[str]()
        for backlog in backlogs:
            failed = shown_as_failed(failures, backlog.target, backlog.last)
            states = backlog.settle(recorded, failed, attempted)
            pending += [
                backlog.tokens[name] for name in states if states[name] in (State.REQUEST, State.TRIED)
            ]
            if wanted := [name for name in states if states[name] is State.REQUEST]:
                tokens = [backlog.tokens[name] for name in wanted]
                requests.append(self._request(backlog.target, wanted, [cursor.requests, tokens]))
        retry_at = cursor.retry_at if pending and not retry else None
        return requests, structs.replace(
            cursor,
            attempted=tuple(pending),
            retry_at=time.time() + _RETRY_SECONDS if requests else retry_at,
            requests=cursor.requests + len(requests),
        )

    def _request(self, target: str, assets: Sequence[str], occasion: object) -> dg.RunRequest:
        names, chosen = self._loaded.names, set(assets)
        checks = (c for c in self._loaded.graph.checks if c.asset in chosen and c.name != "reproducible")
        return dg.RunRequest(
            short_hash([target, occasion]),
            partition_key=target,
            tags={PROJECT_TAG: names.project},
            asset_selection=[names.key(name) for name in assets],
            asset_check_keys=[names.check_key(check) for check in checks],
        )


def _idle(attempted: Collection[str]) -> str:
    return "What failed waits for its inputs to change." if attempted else "Everything is up to date."
