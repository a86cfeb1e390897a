"""Executes the ops of a run: the first builds all that the run selects, and each reports its own part."""

from collections.abc import Iterator

import dagster as dg

from shader_assets.defs import private_api
from shader_assets.defs.assets.graph import NOT_BUILT, Graph
from shader_assets.defs.assets.loaded import VERIFY_TAG, LoadedProject
from shader_assets.defs.history.event_log import CODE_VERSION, EventLog
from shader_assets.defs.pages import text
from shader_assets.defs.pages.metadata import Metadata
from shader_assets.defs.runs import checks
from shader_assets.defs.runs.build import build
from shader_assets.defs.runs.op_reports import OpReports
from shader_assets.defs.runs.results import Results, Selection
from shader_assets.errors import ShaderAssetsError

AT_FAULT = "at_fault"
"""The key, in a failure's metadata, whose value is `sources` if only an edit can help, or else `machine`."""
_IN_PROCESS = ("in_process", "execute_in_process_executor")

Event = dg.MaterializeResult[None] | dg.AssetCheckResult | dg.AssetCheckEvaluation | dg.Output[None]


class RunResource:
    """The state that the ops of one run share: the project's plan, and the results of its build.

    It is a Dagster resource, since those are made before any op has read the versions of its sources.
    """

    def __init__(self, loaded: LoadedProject, context: dg.InitResourceContext) -> None:
        """Plans the project and records its changed sources. An error is kept for the ops to report."""
        assert context.instance and context.run
        self._loaded, self._run = loaded, context.run
        self._events = EventLog(context.instance, loaded.names)
        self._results: dict[Selection, tuple[Results, OpReports]] = {}
        self._graph: Graph | ShaderAssetsError | OSError
        try:
            self._graph = loaded.plan()
        except (ShaderAssetsError, OSError) as error:
            self._graph = error
            return
        assets = loaded.selected_by(context.run) or loaded.graph.assets
        sources = (source for name in assets for source in loaded.graph.assets[name].sources)
        self._events.update_sources(self._graph, sources)

    def execute(self, context: dg.AssetExecutionContext, op: str) -> Iterator[Event]:
        """Yields the materializations and check results that the op named `op` reports, as that op's body.

        The first call does the build. At the end it logs or raises the errors that fall to this op.
        """
        selection = self._selection(context)
        if selection not in self._results:
            results = self._build(selection, context)
            reports = OpReports(self._loaded, selection, results, self._run.step_keys_to_execute)
            self._results[selection] = results, reports
        results, reports = self._results[selection]
        for name in reports.assets.get(op, ()):
            asset = results.assets[name]
            shown = self._not_built(name, selection.target) if asset.version == NOT_BUILT else asset.metadata
            yield dg.MaterializeResult(
                asset_key=self._loaded.names.key(name),
                data_version=dg.DataVersion(asset.version),
                metadata=shown,
                # Settings may have changed since the definitions were loaded.
                tags={CODE_VERSION: asset.code_version} if asset.code_version else None,
            )
        for check in reports.checks.get(op, ()):
            if self._loaded.names.check_key(check) in context.selected_asset_check_keys:
                yield results.verdicts[check].result(check, self._events)
            else:
                yield results.verdicts[check].evaluation(check, self._events, selection.target)
        # Dagster would print a line about each check that is left for the nightly run.
        for check in selection.checks:
            if check not in results.verdicts and self._loaded.ops[check.asset] == op:
                yield dg.Output(None, check.dagster_name)
        if op in reports.raised:
            at_fault = "sources" if results.sources_at_fault else "machine"
            raise private_api.failure(text.lines(reports.raised[op]), {AT_FAULT: at_fault, **results.links})
        if op in reports.logged:
            context.log.error(text.lines(reports.logged[op]))

    def _selection(self, context: dg.AssetExecutionContext) -> Selection:
        """Returns the target, assets and checks of the whole run. It fails the op if the run names no target.

        A run verifies if it has the tag for that, or selects `reproducible` and no asset.
        """
        loaded, run = self._loaded, self._run
        if not context.has_partition_key:
            targets = ", ".join(loaded.graph.project.targets)
            message = f"a run builds one target: give it one of {targets} as its partition key"
            raise private_api.failure(message)
        keys, check_keys = private_api.selected_in_run(context)
        assets = loaded.assets_among(keys)
        selected = [check for check in loaded.graph.checks if loaded.names.check_key(check) in check_keys]
        is_asked = not assets and any(check.name == "reproducible" for check in selected)
        verify = is_asked or run.tags.get(VERIFY_TAG, "").lower() == "true"
        if verify:
            selected += [c for c in loaded.graph.checks if c.name == "reproducible" and c.asset in assets]
        return Selection(context.partition_key, tuple(assets), tuple(dict.fromkeys(selected)), verify)

    def _build(self, selection: Selection, context: dg.AssetExecutionContext) -> Results:
        """Builds the selection, and returns the results.

        If the project cannot be read or the build cannot be done, every asset and check fails with the
        message.
        """
        problem = self._graph
        if isinstance(problem, Graph):
            # Where each op has a process, they share one build through a file.
            shared_as = None if context.job_def.executor_def.name in _IN_PROCESS else self._run.run_id
            try:
                return build(self._loaded, problem, selection, self._events, context.log, shared_as)
            except (ShaderAssetsError, OSError) as error:
                problem = error
        verdicts = {check: checks.without_a_build(check, str(problem)) for check in selection.checks}
        errors = dict.fromkeys(selection.assets, str(problem))
        return Results({}, errors, verdicts, sources_at_fault=problem is self._graph)

    def _not_built(self, name: str, target: str) -> Metadata:
        """Returns the metadata for an asset that has no steps in `target`, or that the project no longer has.

        An asset's page shows its latest materialization of any target, so another target's figures are
        copied.
        """
        graph = self._graph
        if not isinstance(graph, Graph) or name not in graph.assets:
            return {"reason": "removed: the project no longer has it"}
        targets = [other for other in graph.project.targets if other != target and graph.steps(name, other)]
        if targets and (last := self._events.fetch(name, targets)) and last.asset_materialization:
            reason = f"not built for {target}; these are the figures of {last.partition_key}"
            return {**last.asset_materialization.metadata, "reason": reason}
        return {"reason": "not built for this target"}
