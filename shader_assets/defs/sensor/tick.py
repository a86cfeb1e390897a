"""One tick of the sensor: compares the project with Dagster's record, and requests the difference."""

import time
import weakref
from collections.abc import Collection, Sequence

import dagster as dg
import msgspec
from msgspec import Struct, structs

from shader_assets.defs.assets.graph import GPU_COST, REPORT, Graph, short_hash
from shader_assets.defs.assets.loaded import PROJECT_TAG, LoadedProject
from shader_assets.defs.history.event_log import EventLog, Memo
from shader_assets.defs.sensor import server
from shader_assets.defs.sensor.asset_states import AssetStates, State
from shader_assets.defs.sensor.dry_run import DryRun
from shader_assets.defs.sensor.past_runs import PastRuns, shown_as_failed
from shader_assets.errors import ShaderAssetsError
from shader_assets.tracking.recorder import Recorder

_RETRY_SECONDS = 120
"""When to ask again for what a run left undone through no fault of a shader."""
_TRUSTED_SECONDS = 60
"""How long Dagster's record is taken to be unchanged while no run of the project starts or ends. A wipe
leaves no such sign.
"""

_Answer = list[dg.RunRequest] | str
"""The requests, or why there are none."""


class _Cursor(Struct, frozen=True):
    """What the sensor remembers between ticks. Dagster stores it as JSON, so the fields keep their names."""

    settled: str = ""
    """A hash of the project and its runs at the last tick that found nothing to request."""
    settled_at: float = 0
    attempted: tuple[str, ...] = ()
    """The fingerprints of the assets that were requested, and are still behind."""
    retry_at: float | None = None
    """When to request those assets again, unless their sources are at fault."""
    reloaded: str = ""
    """The `Graph.version_of_shape` that a reload was last asked for."""
    requests: int = 0
    """How many runs were requested so far. It makes each request's key unique."""
    shown_error: str = ""
    """A hash of the error in the settings that runs were last requested to show."""


class Sensor:
    """The sensor of one project. It keeps a builder and what it has read from Dagster from tick to tick."""

    def __init__(self, loaded: LoadedProject) -> None:
        self._loaded, self._runs = loaded, PastRuns(loaded)
        self._builder = loaded.project.builder()
        weakref.finalize(self, self._builder.__exit__)
        self._memo: Memo = {}
        self._recorder = Recorder(dict(loaded.graph.planned.files.recorder.observations))

    def tick(self, context: dg.SensorEvaluationContext) -> list[dg.RunRequest] | dg.SkipReason:
        """Returns a run request for each target that has assets out of date, or else the reason for none.

        It reads and updates the cursor in `context`. Under `dev` it waits for a save until the next tick is
        due.
        """
        try:
            cursor = msgspec.json.decode(context.cursor or "{}", type=_Cursor)
        except msgspec.DecodeError:  # The UI lets people edit it.
            cursor = _Cursor()
        found: _Answer = ""
        with server.workers(self._builder):
            for _ in server.until_next_tick(lambda: self._recorder):
                found, cursor = self._evaluate(context, cursor)
                if not isinstance(found, str) or cursor.reloaded:
                    break
        context.update_cursor(msgspec.json.encode(cursor).decode())
        return dg.SkipReason(found) if isinstance(found, str) else found

    def _evaluate(self, context: dg.SensorEvaluationContext, cursor: _Cursor) -> tuple[_Answer, _Cursor]:
        """Examines the project once. Returns the run requests or the reason for none, and the new cursor.

        It requests nothing while a run is active, or if nothing has changed since a tick that found no work.
        If assets or settings have changed, it has the definitions reloaded first.
        """
        events = EventLog(context.instance, self._loaded.names, self._memo)
        if self._runs.is_active(events):
            return "A build is running.", cursor
        try:
            graph = self._loaded.plan()
            self._recorder = graph.planned.files.recorder
            dry_run = DryRun(graph, self._builder)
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
        state = short_hash([shapes, graph.version_of_drivers, files, dry_run.state, runs])
        retry = cursor.retry_at is not None and time.time() > cursor.retry_at
        if not retry and cursor.settled == state and time.time() - cursor.settled_at < _TRUSTED_SECONDS:
            return _idle_message(cursor.attempted), cursor
        requests, cursor = self._request_what_is_behind(events, graph, dry_run, cursor, retry)
        cursor = structs.replace(
            cursor, settled="" if requests else state, settled_at=time.time(), shown_error=""
        )
        return requests or _idle_message(cursor.attempted), cursor

    def _show_error(self, message: str, cursor: _Cursor) -> tuple[_Answer, _Cursor]:
        """Returns requests for runs that show why the project cannot be read, and the new cursor.

        A tick that only skips is grey in the UI. So the report and the assets with a set's checks get a run
        in each target, which fails with `message`. That happens once for each error; after that, the message
        is returned as the reason to skip.
        """
        graph = self._loaded.graph
        error_hash = short_hash([message, graph.version_of_shape])
        if error_hash == cursor.shown_error:
            return message, cursor
        assets = list(dict.fromkeys([*(c.asset for c in graph.checks if c.name != GPU_COST), REPORT]))
        requests = [
            self._request(target, assets, [cursor.requests, error_hash]) for target in graph.project.targets
        ]
        return requests, _Cursor(requests=cursor.requests + len(requests), shown_error=error_hash)

    def _request_what_is_behind(
        self, events: EventLog, graph: Graph, dry_run: DryRun, cursor: _Cursor, retry: bool
    ) -> tuple[list[dg.RunRequest], _Cursor]:
        """Returns a run request for each target that has assets to build, and the new cursor.

        It first records the changed sources. With `retry`, assets that an earlier run left undone through no
        fault of their sources are requested again.
        """
        loaded = self._loaded.graph
        sources = events.update_sources(graph, loaded.sources)
        targets = [target for target in graph.project.targets if target in loaded.project.targets]
        last = events.by_target(loaded.assets, targets)
        by_target = [AssetStates(loaded, graph, target, dry_run, last[target], sources) for target in targets]
        failures, attempted = self._runs.failures(events), set(cursor.attempted)
        for assets in by_target if retry else ():
            asked_at = (cursor.retry_at or 0) - _RETRY_SECONDS
            done = {name for name, event in assets.last.items() if event.time > asked_at > 0}
            done |= shown_as_failed([f for f in failures if f.sources_at_fault], assets.target, assets.last)
            attempted -= {assets.fingerprints[name] for name in assets.fingerprints.keys() - done}
        dry_run.build_in_memory(
            [step_id for assets in by_target for step_id in assets.steps_to_try(attempted)]
        )

        requests, pending = [], list[str]()
        for assets in by_target:
            failed = shown_as_failed(failures, assets.target, assets.last)
            states = assets.decide(events, failed, attempted)
            pending += [
                assets.fingerprints[name] for name in states if states[name] in (State.REQUEST, State.TRIED)
            ]
            if wanted := [name for name in states if states[name] is State.REQUEST]:
                fingerprints = [assets.fingerprints[name] for name in wanted]
                requests.append(self._request(assets.target, wanted, [cursor.requests, fingerprints]))
        retry_at = cursor.retry_at if pending and not retry else None
        return requests, structs.replace(
            cursor,
            attempted=tuple(pending),
            retry_at=time.time() + _RETRY_SECONDS if requests else retry_at,
            requests=cursor.requests + len(requests),
        )

    def _request(self, target: str, assets: Sequence[str], occasion: object) -> dg.RunRequest:
        """Returns a run request for some assets in one target, with all their checks but the nightly one.

        `occasion` is hashed into the run key: Dagster launches only one run for each key.
        """
        names, chosen = self._loaded.names, set(assets)
        checks = (c for c in self._loaded.graph.checks if c.asset in chosen and c.name != "reproducible")
        return dg.RunRequest(
            short_hash([target, occasion]),
            partition_key=target,
            tags={PROJECT_TAG: names.project},
            asset_selection=[names.key(name) for name in assets],
            asset_check_keys=[names.check_key(check) for check in checks],
        )


def _idle_message(attempted: Collection[str]) -> str:
    """Returns the reason that the UI shows for a tick with no request, given the assets still behind."""
    return "What failed waits for its inputs to change." if attempted else "Everything is up to date."
