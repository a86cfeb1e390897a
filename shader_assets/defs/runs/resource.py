"""Executes the ops of a run: the first builds all that the run selects, and each reports its own part."""

from collections.abc import Iterator, Sequence

import dagster as dg
from msgspec import Struct

from shader_assets.defs import private_api
from shader_assets.defs.assets.graph import Graph
from shader_assets.defs.assets.loaded import VERIFY_TAG, LoadedProject
from shader_assets.defs.history import failures
from shader_assets.defs.history.event_log import EventLog
from shader_assets.defs.pages import report, text
from shader_assets.defs.runs import checks, recording, run_lock
from shader_assets.defs.runs.build import build
from shader_assets.defs.runs.op_reports import OpReports
from shader_assets.defs.runs.results import Results, Selection
from shader_assets.errors import ShaderAssetsError

AT_FAULT = "at_fault"
"""The key, in a failure's metadata, whose value is `sources` if only an edit can help, or else `machine`."""
_IN_PROCESS = ("in_process", "execute_in_process_executor")

Event = recording.Event | dg.AssetCheckResult | dg.Output[None]


class _Build(Struct, frozen=True):
    """A run's build of one target: what was asked, what came of it, and which op reports each part."""

    selection: Selection
    results: Results
    reports: OpReports
    recording: recording.Recording


def for_run(loaded: LoadedProject, context: dg.InitResourceContext) -> Iterator["RunResource"]:
    """Plans the project, records its changed sources, and yields what a run's ops share until the run ends.

    It is a Dagster resource, since those are made before any op has read the versions of its sources.
    """
    assert context.instance and context.run
    events = EventLog(context.instance, loaded.names)
    try:
        graph = loaded.plan()
    except (ShaderAssetsError, OSError) as error:
        yield RunResource(loaded, events, context.run, error)
        return
    with run_lock.held(graph.bookkeeping):
        assets = loaded.selected_by(context.run) or loaded.graph.assets
        events.update_sources(
            graph, (source for name in assets for source in loaded.graph.assets[name].sources)
        )
        yield RunResource(loaded, events, context.run, graph)


class RunResource:
    """The state that the ops of one run share: the project's plan, and the results of its build."""

    def __init__(
        self, loaded: LoadedProject, events: EventLog, run: dg.DagsterRun, graph: Graph | Exception
    ) -> None:
        """`graph` is the project as it is now, or the error in it, which the ops are to report."""
        self._loaded, self._events, self._run, self._graph = loaded, events, run, graph
        self._builds: dict[Selection, _Build] = {}

    def execute(self, context: dg.AssetExecutionContext, op: str) -> Iterator[Event]:
        """Yields the materializations and check results that the op named `op` reports, as that op's body.

        The first call does the build. At the end it logs or raises the errors that fall to this op.
        """
        builds = [self._built(selection, context) for selection in self._selections(context)]
        for built in builds:
            yield from built.recording.assets(built.reports.assets.get(op, ()))
        yield from self._check_events(context, op, builds)
        if raised := [error for built in builds for error in built.reports.raised.get(op, ())]:
            target, results = builds[0].selection.target, builds[0].results
            record = self._events.instance.get_run_record_by_id(self._run.run_id)
            if record and len(self._loaded.graph.project.targets) > 1:
                # A run for another target may have been made after this one, and be on the pages already.
                failures.show_failure(self._events, results.errors, target, record)
            at_fault = "sources" if results.sources_at_fault else "machine"
            raise private_api.failure(
                text.lines(raised), {AT_FAULT: at_fault, **report.links(results.report)}
            )
        if logged := builds[0].reports.logged.get(op):
            context.log.error(text.lines(logged))

    def _check_events(
        self, context: dg.AssetExecutionContext, op: str, builds: Sequence[_Build]
    ) -> Iterator[Event]:
        """Yields the results of the checks that one op reports, for each of the run's targets."""
        loaded, first = self._loaded, builds[0]
        reported = first.reports.checks.get(op, ())
        for check in reported:
            verdicts = {built.selection.target: built.results.verdicts[check] for built in builds}
            # A run with no target has an output for the check too, which would show as skipped.
            if is_output := loaded.names.check_key(check) in context.selected_asset_check_keys:
                worst = min(verdicts.values(), key=lambda verdict: (verdict.passed, verdict.is_warning))
                yield worst.result(check, self._events)
            if not (is_output and context.has_partition_key):
                for target, verdict in verdicts.items():
                    yield verdict.evaluation(check, self._events, target)
        for built in builds:
            yield from failures.keep_irreproducible(self._events, reported, built.selection.target)
        failures.show_worst_results(self._events, reported, loaded.graph.project.targets)
        # Dagster would print a line about each check that is left for the nightly run.
        for check in first.selection.checks:
            if check not in first.results.verdicts and loaded.ops[check.asset] == op:
                yield dg.Output(None, check.dagster_name)

    def _built(self, selection: Selection, context: dg.AssetExecutionContext) -> _Build:
        """Returns the run's build of one target, which the first call does."""
        if selection not in self._builds:
            loaded, run, results = self._loaded, self._run, self._build(selection, context)
            reports = OpReports(loaded, selection, results, run.step_keys_to_execute)
            outputs = (name for names in reports.assets.values() for name in names)
            recorded = recording.Recording(loaded, self._events, run, selection.target, results, outputs)
            self._builds[selection] = _Build(selection, results, reports, recorded)
        return self._builds[selection]

    def _selections(self, context: dg.AssetExecutionContext) -> list[Selection]:
        """Returns the assets and checks of the whole run, for its target.

        A run of checks alone that names no target is for every target, and any other such run fails.
        A run verifies if it has the tag for that, or selects `reproducible` and no asset.
        """
        loaded, run = self._loaded, self._run
        keys, check_keys = private_api.selected_in_run(context)
        assets = loaded.assets_among(keys)
        targets = [context.partition_key] if context.has_partition_key else loaded.graph.project.targets
        if assets and not context.has_partition_key:
            message = f"a run builds one target: give it one of {', '.join(targets)} as its partition key"
            raise private_api.failure(message)
        selected = [check for check in loaded.graph.checks if loaded.names.check_key(check) in check_keys]
        is_asked = not assets and any(check.name == "reproducible" for check in selected)
        verify = is_asked or run.tags.get(VERIFY_TAG, "").lower() == "true"
        if verify:
            selected += [c for c in loaded.graph.checks if c.name == "reproducible" and c.asset in assets]
        return [
            Selection(target, tuple(assets), tuple(dict.fromkeys(selected)), verify) for target in targets
        ]

    def _build(self, selection: Selection, context: dg.AssetExecutionContext) -> Results:
        """Builds the selection, and returns the results.

        If the project cannot be read or the build cannot be done, every asset and check fails with the
        message.
        """
        problem = self._graph
        if isinstance(problem, Graph):
            # Where each op has a process, they share one build through a file.
            is_shared = context.job_def.executor_def.name not in _IN_PROCESS
            try:
                return build(
                    self._loaded, problem, selection, self._events, self._run, context.log, is_shared
                )
            except (ShaderAssetsError, OSError) as error:
                problem = error
        verdicts = {check: checks.without_a_build(check, str(problem)) for check in selection.checks}
        errors = dict.fromkeys(selection.assets, str(problem))
        return Results({}, errors, verdicts, sources_at_fault=problem is self._graph)
