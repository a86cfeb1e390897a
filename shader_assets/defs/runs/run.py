"""The body of every op: the first to run builds all that the run selects, and each records its own part."""

from collections.abc import Iterator

import dagster as dg

from shader_assets.defs import private_api
from shader_assets.defs.assets.graph import NOT_BUILT, Graph
from shader_assets.defs.assets.loaded import VERIFY_TAG, Loaded
from shader_assets.defs.history.record import CODE_VERSION, Recorded
from shader_assets.defs.pages import text
from shader_assets.defs.pages.metadata import Metadata
from shader_assets.defs.runs import checks
from shader_assets.defs.runs.build import Built, Selection, build
from shader_assets.defs.runs.shares import Shares
from shader_assets.errors import ShaderAssetsError

AT_FAULT = "at_fault"
"""In a failure's metadata: `sources` if only an edit can mend it."""
_IN_PROCESS = ("in_process", "execute_in_process_executor")

Event = dg.MaterializeResult[None] | dg.AssetCheckResult | dg.AssetCheckEvaluation | dg.Output[None]


class Run:
    """A resource, so that it is made before any op has read the versions of its sources."""

    def __init__(self, loaded: Loaded, context: dg.InitResourceContext) -> None:
        assert context.instance and context.run
        self._loaded, self._run = loaded, context.run
        self._recorded = Recorded(context.instance, loaded.names)
        self._built: dict[Selection, tuple[Built, Shares]] = {}
        self._graph: Graph | ShaderAssetsError | OSError
        try:
            self._graph = loaded.plan()
        except (ShaderAssetsError, OSError) as error:
            self._graph = error
            return
        assets = loaded.selected_by(context.run) or loaded.graph.assets
        sources = (source for name in assets for source in loaded.graph.assets[name].sources)
        self._recorded.update_sources(self._graph, sources)

    def execute(self, context: dg.AssetExecutionContext, op: str) -> Iterator[Event]:
        selection = self._selection(context)
        if selection not in self._built:
            built = self._build(selection, context)
            self._built[selection] = (
                built,
                Shares(self._loaded, selection, built, self._run.step_keys_to_execute),
            )
        built, shares = self._built[selection]
        for name in shares.assets.get(op, ()):
            made = built.made[name]
            yield dg.MaterializeResult(
                asset_key=self._loaded.names.key(name),
                data_version=dg.DataVersion(made.version),
                metadata=made.metadata
                if made.version != NOT_BUILT
                else self._not_built(name, selection.target),
                # Settings may have changed since the definitions were loaded.
                tags={CODE_VERSION: made.code_version} if made.code_version else None,
            )
        for check in shares.checks.get(op, ()):
            if self._loaded.names.check_key(check) in context.selected_asset_check_keys:
                yield built.verdicts[check].result(check, self._recorded)
            else:
                yield built.verdicts[check].evaluation(check, self._recorded, selection.target)
        # Dagster would print a line about each check that is left for the nightly run.
        for check in selection.checks:
            if check not in built.verdicts and self._loaded.ops[check.asset] == op:
                yield dg.Output(None, check.dagster_name)
        if op in shares.raised:
            at_fault = "sources" if built.sources_at_fault else "machine"
            raise private_api.failure(text.lines(shares.raised[op]), {AT_FAULT: at_fault, **built.links})
        if op in shares.logged:
            context.log.error(text.lines(shares.logged[op]))

    def _selection(self, context: dg.AssetExecutionContext) -> Selection:
        loaded, run = self._loaded, self._run
        if not context.has_partition_key:
            targets = ", ".join(loaded.graph.project.targets)
            raise private_api.failure(
                f"a run builds one target: give it one of {targets} as its partition key", {}
            )
        keys, check_keys = private_api.selected_in_run(context)
        chosen = set(loaded.names.of_keys(keys))
        assets = [name for name in loaded.graph.assets if name in chosen]
        selected = [check for check in loaded.graph.checks if loaded.names.check_key(check) in check_keys]
        is_asked = not assets and any(check.name == "reproducible" for check in selected)
        verify = is_asked or run.tags.get(VERIFY_TAG, "").lower() == "true"
        nightly = (
            c for c in loaded.graph.checks if verify and c.name == "reproducible" and c.asset in chosen
        )
        return Selection(
            context.partition_key, tuple(assets), tuple(dict.fromkeys([*selected, *nightly])), verify
        )

    def _build(self, selection: Selection, context: dg.AssetExecutionContext) -> Built:
        problem = self._graph
        if isinstance(problem, Graph):
            # Where each op has a process, they share one build through a file.
            shared_as = None if context.job_def.executor_def.name in _IN_PROCESS else self._run.run_id
            try:
                return build(self._loaded, problem, selection, self._recorded, context.log, shared_as)
            except (ShaderAssetsError, OSError) as error:
                problem = error
        verdicts = {check: checks.without_a_build(check, str(problem)) for check in selection.checks}
        errors = dict.fromkeys(selection.assets, str(problem))
        return Built({}, errors, verdicts, sources_at_fault=problem is self._graph)

    def _not_built(self, name: str, target: str) -> Metadata:
        """An asset's page shows its latest materialization of any target, so the figures are handed on."""
        graph = self._graph
        if not isinstance(graph, Graph) or name not in graph.assets:
            return {"reason": "removed: the project no longer has it"}
        targets = [each for each in graph.project.targets if each != target and graph.steps(name, each)]
        if targets and (last := self._recorded.fetch(name, targets)) and last.asset_materialization:
            reason = f"not built for {target}; these are the figures of {last.partition_key}"
            return {**last.asset_materialization.metadata, "reason": reason}
        return {"reason": "not built for this target"}
