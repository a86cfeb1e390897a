"""Does the one build of a run. It publishes every file first, and the ops then report what it found."""

import contextlib
import pickle
import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import dagster as dg

from shader_assets.builder import Session
from shader_assets.defs import private_api
from shader_assets.defs.assets.graph import FAILED, REPORT, Graph, short_hash
from shader_assets.defs.assets.loaded import LoadedProject
from shader_assets.defs.history import accepted_layouts, removed_assets
from shader_assets.defs.history.event_log import DATA_VERSION, EventLog
from shader_assets.defs.pages import text
from shader_assets.defs.pages.metadata import Metadata
from shader_assets.defs.runs import build_history, checks
from shader_assets.defs.runs.results import ResultReader, Results, Selection
from shader_assets.engine.files import replace_files
from shader_assets.engine.step import Step
from shader_assets.errors import ShaderAssetsError, printable
from shader_assets.kinds import MANIFEST
from shader_assets.layout.verdict import BuildLayouts
from shader_assets.planning import plan

_SHARED_SECONDS = 24 * 60 * 60
"""How long a file with a run's results is kept for that run's other processes."""


def build(
    loaded: LoadedProject,
    graph: Graph,
    selection: Selection,
    events: EventLog,
    run: dg.DagsterRun,
    log: dg.DagsterLogManager,
    is_shared: bool = False,
) -> Results:
    """Builds and publishes what a run selects, and returns what its ops are to report.

    `graph` is the project as it is now. A failing shader is in the results. Only a build that cannot be done
    at all, or cannot remove an old output, raises. `is_shared` is for ops in separate processes: all calls
    for one run then get the results of the first.
    """
    notice = cache(lambda: log.info("Waiting for another build of this output folder to end."))
    steps = _steps(graph, selection)
    force = "a rebuild without the cache was asked for" if selection.verify else ""
    shared = graph.bookkeeping / "runs" / short_hash([run.run_id, selection])
    initial_layouts = _initial_layouts(graph, selection.target, events)
    with (
        loaded.project.builder(graph.project.dagster.scheduler) as builder,
        builder.session(graph.planned, verify=selection.verify, on_wait=notice) as session,
    ):
        if is_shared and shared.exists():
            results: Results = pickle.loads(shared.read_bytes())
            return results
        outcomes = {outcome.step.id: outcome for outcome in session.executor.run(steps, force)}
        build_history.save(graph, session)
        _log_messages(graph, session, log)
        if unremoved := session.outputs.unremoved.values():
            raise ShaderAssetsError("\n".join(diagnostic.text for diagnostic in unremoved))
        removed_assets.mark_removed(events, graph)
        results = ResultReader(graph, selection, outcomes, session, events, initial_layouts).read()
        if REPORT in results.errors:
            _record_failed_report(results.report, selection.target, events, run)
        if is_shared:
            _save_for_other_ops(shared, results)
        return results


def _log_messages(graph: Graph, session: Session, log: dg.DagsterLogManager) -> None:
    """Logs what concerns no asset: the project's warnings, and the files that were removed or left behind."""
    outputs = session.outputs
    if lines := [*(f"removed {printable(path)}" for path in outputs.removed), *map(str, outputs.notes)]:
        log.info(text.lines(lines))
    if warnings := [*graph.project.warnings, *session.cache.warnings]:
        log.warning(text.lines(map(str, warnings)))


def _record_failed_report(page: Metadata, target: str, events: EventLog, run: dg.DagsterRun) -> None:
    """Puts the link and the figures of a report that counts failures on its asset's page, and leaves it red.

    A page shows only a materialization's metadata, and is red while a later plan is left unfulfilled.
    """
    key, tags = events.names.key(REPORT), {DATA_VERSION: FAILED}
    events.instance.report_runless_asset_event(dg.AssetMaterialization(key, None, page, target, tags))
    private_api.plan(events.instance, key, run, target)


def _save_for_other_ops(path: Path, results: Results) -> None:
    """Writes a run's results to `path` for its other processes, and deletes those of runs over a day old."""
    for old in path.parent.glob("*"):
        with contextlib.suppress(OSError):
            if time.time() - old.stat().st_mtime > _SHARED_SECONDS:
                old.unlink()
    replace_files({str(path): pickle.dumps(results)}, drafts_in=str(path.parent.parent.parent))


def _initial_layouts(graph: Graph, target: str, events: EventLog) -> dict[str, BuildLayouts]:
    """Returns the layouts to accept for each set, if Dagster has recorded builds but no accepted layouts.

    They are those in the output folder, so call it before the build. In any other case the result is empty.
    """
    if accepted_layouts.AcceptedLayouts(events, graph, target).sets:
        return {}
    manifests = [name for name, asset in graph.assets.items() if asset.kind is MANIFEST]
    sets = {graph.assets[name].set for name in events.latest(manifests, target)}
    return {name: accepted_layouts.published(graph, target, name) for name in sorted(sets)}


def _steps(graph: Graph, selection: Selection) -> list[Step]:
    """Returns the steps that a run builds, in dependency order.

    An asset that stands for many shaders is built whole or not at all, since only then can it be recorded.
    """
    wanted = [step.id for step in _wanted_steps(graph, selection)]
    needed = {step.id for step in plan.with_needs(graph.planned.steps, wanted)}
    for name in (name for name, asset in graph.assets.items() if len(asset.members) > 1):
        own = [step.id for step in graph.steps(name, selection.target)]
        wanted += () if needed.isdisjoint(own) else own
    return plan.with_needs(graph.planned.steps, wanted)


def _wanted_steps(graph: Graph, selection: Selection) -> Iterator[Step]:
    """Yields the steps that a run's assets and checks ask for, with repeats and without what they need.

    The report asks for all steps of the target.
    """
    if REPORT in selection.assets:
        yield from (step for step in graph.planned.steps if step.partition == selection.target)
    for name in selection.assets:
        yield from graph.steps(name, selection.target)
    for check in selection.checks:
        if check.name != "reproducible" or selection.verify:
            yield from checks.steps(check, graph, selection.target)
