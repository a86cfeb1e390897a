"""One tick of the sensor: compares the project with Dagster's record, and requests the difference."""

import math
import time
import uuid
import weakref
from collections.abc import Sequence

import dagster as dg
import msgspec
from msgspec import Struct, structs

from shader_assets.defs.assets.graph import GPU_COST, REPORT, Graph, short_hash
from shader_assets.defs.assets.loaded import PROJECT_TAG, LoadedProject
from shader_assets.defs.history.event_log import EventLog, Materialization, Memo
from shader_assets.defs.sensor import server
from shader_assets.defs.sensor.active_runs import ActiveRuns, LastSeen
from shader_assets.defs.sensor.asset_states import AssetStates, State
from shader_assets.defs.sensor.dry_run import DryRun
from shader_assets.defs.sensor.past_runs import Failure, Loss, PastRuns, left_undone
from shader_assets.errors import ShaderAssetsError
from shader_assets.tracking.recorder import Recorder

_RETRY_SECONDS = 120
"""The first pause before a lost request is repeated. It doubles with each further loss, up to an hour."""
_LONGEST_PAUSE = 3600
_KEYS_KEPT = 20
_RELOADED = "Shaders or settings changed, so the definitions were reloaded."

_Answer = list[dg.RunRequest] | str
"""The requests, or why there are none."""


class _Cursor(Struct, frozen=True):
    """What the sensor remembers between ticks. Dagster stores it as JSON, so the fields keep their names."""

    attempted: tuple[str, ...] = ()
    """The fingerprints of the assets that were requested, and are still behind."""
    run_keys: tuple[str, ...] = ()
    """The keys of the latest requests for those assets."""
    losses: int = 0
    """How many requests in a row have come to nothing, through no fault of a shader."""
    retry_at: float | None = None
    """When to repeat a lost request. Until then there is no other, unless `requested_for` changes."""
    requested_for: str = ""
    """A hash of the sources and settings at the last request."""
    last_seen: LastSeen = {}
    shown_error: str = ""
    """A hash of the error in the settings that runs were last requested to show."""


class _Recorded(Struct, frozen=True):
    """What Dagster has recorded about the project, at one moment."""

    runs: list[tuple[str, str]]
    """The id and status of the last few runs."""
    sources: dict[str, Materialization]
    by_target: dict[str | None, dict[str, Materialization]]
    """The latest materialization of each built asset."""
    failures: list[Failure]


class Sensor:
    """The sensor of one project. It keeps a builder and what it has read from Dagster from tick to tick."""

    def __init__(self, loaded: LoadedProject) -> None:
        self._loaded, self._runs, self._active = loaded, PastRuns(loaded), ActiveRuns(loaded)
        self._builder = loaded.project.builder()
        weakref.finalize(self, self._builder.__exit__)
        self._memo: Memo = {}
        self._recorder = Recorder(dict(loaded.graph.planned.files.recorder.observations))
        self._folder = loaded.graph.bookkeeping
        self._recorded: _Recorded | None = None
        """Read once a tick, and again if a run has come or gone, so that a save need not wait for it."""
        self._settled: tuple[_Recorded, _Cursor, Recorder] | None = None
        """All that the last decision rested on, if it was to request nothing."""
        self._reloaded = ""
        """The `Graph.version_of_shape` that a reload was last done for.

        It is not in the cursor: if the files change during a reload, the new sensor must ask again.
        """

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
        self._recorded = None
        with server.workers(self._builder):
            for _ in server.until_next_tick(lambda: self._recorder):
                found, cursor = self._evaluate(context, cursor)
                if not isinstance(found, str) or found == _RELOADED:
                    break
        context.update_cursor(msgspec.json.encode(cursor).decode())
        return dg.SkipReason(found) if isinstance(found, str) else found

    def _evaluate(self, context: dg.SensorEvaluationContext, cursor: _Cursor) -> tuple[_Answer, _Cursor]:
        """Examines the project once. Returns the run requests or the reason for none, and the new cursor.

        It requests nothing while a run is active, or if nothing has changed since a tick that found no work.
        If assets or settings have changed, it has the definitions reloaded first.
        """
        events = EventLog(context.instance, self._loaded.names, self._memo)
        busy, last_seen = self._active.check(
            events, self._folder, cursor.last_seen, cursor.run_keys, cursor.losses
        )
        cursor = structs.replace(cursor, last_seen=last_seen)
        if busy:
            return busy, cursor
        cursor = _after_loss(cursor, self._runs.loss(context.instance, cursor.run_keys))
        recorded, settled, self._settled = self._read(events), self._settled, None
        if settled and settled[:2] == (recorded, cursor) and not settled[2].changes():
            self._settled = settled
            return _idle_message(cursor), cursor
        try:
            graph = self._loaded.plan()
            self._recorder, self._folder = graph.planned.files.recorder, graph.bookkeeping
            dry_run = DryRun(graph, self._builder)
        except (ShaderAssetsError, OSError) as error:
            return self._show_error(str(error), cursor)
        is_loaded = graph.version_of_shape == self._loaded.graph.version_of_shape
        if not is_loaded and graph.version_of_shape != self._reloaded and server.reload(context):
            self._reloaded = graph.version_of_shape
            return _RELOADED, cursor
        requests, cursor = self._request_what_is_behind(events, recorded, graph, dry_run, cursor)
        if requests:
            return requests, cursor
        if is_loaded:
            self._settled = recorded, cursor, Recorder(dict(self._recorder.observations))
        elif graph.version_of_shape != self._reloaded:
            return "Shaders or settings changed, and this server cannot reload: restart it.", cursor
        return _idle_message(cursor), cursor

    def _read(self, events: EventLog) -> _Recorded:
        """Returns Dagster's record of the project, without the materializations of deleted runs."""
        graph, runs = self._loaded.graph, self._runs.latest(events.instance)
        if not self._recorded or self._recorded.runs != runs:
            by_target = events.by_target(graph.assets, graph.project.targets)
            # Dagster's summary of an asset keeps such a materialization, although its history has lost it.
            run_ids = {event.run for last in by_target.values() for event in last.values() if event.run}
            deleted = self._runs.deleted(events.instance, run_ids)
            by_target = {
                target: {name: event for name, event in last.items() if event.run not in deleted}
                for target, last in by_target.items()
            }
            self._recorded = _Recorded(
                runs, events.latest(graph.sources), by_target, self._runs.failures(events)
            )
        return self._recorded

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
        requests = [self._request(target, assets) for target in graph.project.targets]
        run_keys = tuple(str(request.run_key) for request in requests)
        return requests, structs.replace(
            cursor, attempted=(), run_keys=run_keys, requested_for="", shown_error=error_hash
        )

    def _request_what_is_behind(
        self, events: EventLog, recorded: _Recorded, graph: Graph, dry_run: DryRun, cursor: _Cursor
    ) -> tuple[list[dg.RunRequest], _Cursor]:
        """Records the changed sources. Returns a request for each target with work, and the new cursor."""
        loaded, sources = self._loaded.graph, recorded.sources
        versions = {name: graph.source_version(source) for name, source in graph.sources.items()}
        edited = [
            name
            for name in loaded.sources
            if name in versions and (name not in sources or sources[name].version != versions[name])
        ]
        sources.update(events.update_sources(graph, edited))
        project_hash = short_hash([loaded.version_of_shape, graph.version_of_shape, versions])
        if cursor.retry_at is not None and project_hash != cursor.requested_for:
            cursor = structs.replace(cursor, attempted=(), retry_at=None)
        attempted = set(cursor.attempted)
        cancelled_at = max((failure.time for failure in recorded.failures if failure.is_cancelled), default=0)
        by_target = [
            AssetStates(loaded, graph, target, dry_run, recorded.by_target[target], sources, cancelled_at)
            for target in graph.project.targets
            if target in recorded.by_target
        ]
        dry_run.build_in_memory(
            [step_id for assets in by_target for step_id in assets.steps_to_try(attempted)]
        )

        requests, pending = [], list[str]()
        for assets in by_target:
            failed = left_undone(recorded.failures, assets.target, assets.last)
            states = assets.decide(events, failed, attempted)
            pending += [
                assets.fingerprints[name] for name in states if states[name] in (State.REQUEST, State.TRIED)
            ]
            if wanted := [name for name in states if states[name] is State.REQUEST]:
                requests.append(self._request(assets.target, wanted))
        if not pending:
            return [], _Cursor(last_seen=cursor.last_seen)
        if cursor.retry_at is not None:
            return [], cursor
        run_keys = (*cursor.run_keys[-_KEYS_KEPT:], *(str(request.run_key) for request in requests))
        return requests, structs.replace(
            cursor, attempted=tuple(pending), run_keys=run_keys, requested_for=project_hash, shown_error=""
        )

    def _request(self, target: str, assets: Sequence[str]) -> dg.RunRequest:
        """Returns the request for a run of some assets in one target, with all checks but the nightly one."""
        names, chosen = self._loaded.names, set(assets)
        checks = (c for c in self._loaded.graph.checks if c.asset in chosen and c.name != "reproducible")
        return dg.RunRequest(
            uuid.uuid4().hex,
            partition_key=target,
            tags={PROJECT_TAG: names.project},
            asset_selection=[names.key(name) for name in assets],
            asset_check_keys=[names.check_key(check) for check in checks],
        )


def _after_loss(cursor: _Cursor, loss: Loss | None) -> _Cursor:
    """Returns the cursor with a retry planned if requests were lost, and with one that is due set going.

    The first accident is made good at once. After that the pauses grow, since the cause may last.
    """
    now = time.time()
    if loss:
        pauses = cursor.losses + (loss is Loss.REFUSAL)
        pause = min(_RETRY_SECONDS * 2 ** (pauses - 1), _LONGEST_PAUSE) if pauses else 0
        cursor = structs.replace(cursor, run_keys=(), losses=cursor.losses + 1, retry_at=now + pause)
    elif cursor.run_keys:
        cursor = structs.replace(cursor, losses=0)
    if cursor.retry_at is not None and now >= cursor.retry_at:
        return structs.replace(cursor, attempted=(), shown_error="", retry_at=None)
    return cursor


def _idle_message(cursor: _Cursor) -> str:
    """Returns the reason that the UI shows for a tick with no request."""
    if cursor.retry_at is not None:
        minutes = math.ceil((cursor.retry_at - time.time()) / 60)
        return f"The last run did not finish its work. The next starts in {minutes} min, or after an edit."
    if cursor.attempted:
        return "Some assets have failed. They will be built again when their inputs change."
    return "Everything is up to date."
