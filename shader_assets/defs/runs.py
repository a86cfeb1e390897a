"""The body of every op: the first to run builds all that the run selects, and each records its own part."""

import threading
from collections.abc import Iterator, Mapping
from pathlib import Path

import dagster as dg

from shader_assets.builder import Builder
from shader_assets.defs import text
from shader_assets.defs.build import Built, Selection, build
from shader_assets.defs.graph import Check, Graph
from shader_assets.defs.names import Names
from shader_assets.defs.record import CODE_VERSION, Recorded
from shader_assets.errors import ShaderAssetsError

VERIFY_TAG = "shader-assets/verify"
"""On a run: rebuild without the cache, and compare."""
ACCEPT_TAG = "shader-assets/accept-layouts"
"""On a run: the layouts that it builds become those that later ones are compared with."""
BROKEN_TAG = "shader-assets/broken"
"""On a run that failed because a shader did, and not because it was stopped or could not build."""
_RUNS_KEPT = 4

Event = dg.MaterializeResult[None] | dg.AssetCheckResult | dg.AssetCheckEvaluation


class _Run:
    """Shares a build out among the ops. `ops` names the op of each asset."""

    def __init__(self, graph: Graph, ops: Mapping[str, str], selection: Selection, built: Built) -> None:
        self.selection, self.built = selection, built
        self.recordable: set[str] = set()
        self.logs: dict[str, list[str]] = {}
        self.skipped: set[str] = set()
        selected = set(selection.assets)
        below: dict[str, dict[str, None]] = {}
        for name in selection.assets:
            op = ops[name]
            outer = [dep for dep in graph.assets[name].deps if dep in selected and ops[dep] != op]
            if any(dep not in self.recordable for dep in outer):
                self.skipped.add(op)
            elif name in built.made:
                self.recordable.add(name)
                for dep in outer:
                    below.setdefault(ops[dep], {})[op] = None
            else:
                self.logs.setdefault(op, []).append(built.errors[name])
        # Dagster abandons every op below one that raises, also those that need only its good assets.
        # So an op with such work below it only logs its errors, and the end of that work raises them.
        self.raises: dict[str, list[str]] = {}
        for op, errors in self.logs.items():
            while op in below:
                op = next(iter(below[op]))
            self.raises.setdefault(op, []).extend(errors)


class Runs:
    def __init__(self, root: Path, graph: Graph, names: Names, ops: Mapping[str, str]) -> None:
        self._root, self._graph, self._names, self._ops = root, graph, names, ops
        self._runs: dict[str, _Run] = {}
        self._lock = threading.Lock()

    def execute(self, context: dg.AssetExecutionContext, op: str) -> Iterator[Event]:
        with self._lock:
            run = self._runs.get(context.run.run_id)
            if first := run is None:
                run = self._runs[context.run.run_id] = self._start(context)
                for old in list(self._runs)[:-_RUNS_KEPT]:
                    del self._runs[old]
        assert run
        for name in run.selection.assets:
            if self._ops[name] == op and name in run.recordable:
                made, fresh = run.built.made[name], run.built.graph.assets.get(name)
                # Settings may have changed since the definitions were loaded.
                yield dg.MaterializeResult(
                    asset_key=self._names.key(name),
                    data_version=dg.DataVersion(made.version),
                    metadata=made.metadata,
                    tags={CODE_VERSION: fresh.code_version} if fresh else None,
                )
        for check, verdict in run.built.verdicts.items():
            if self._ops[check.asset] == op:
                yield verdict._replace(asset_key=self._names.key(check.asset), check_name=check.dagster_name)
            elif first and self._ops[check.asset] in run.skipped:
                yield self._evaluation(check, verdict, run.selection.target)
        if op in run.raises:
            raise text.BuildFailure(text.lines(run.raises[op]))
        if op in run.logs:
            context.log.error(text.lines(run.logs[op]))

    def _evaluation(self, check: Check, verdict: dg.AssetCheckResult, target: str) -> dg.AssetCheckEvaluation:
        """For a check whose own op will not run."""
        return dg.AssetCheckEvaluation(
            self._names.key(check.asset),
            check.dagster_name,
            verdict.passed,
            verdict.metadata,
            severity=verdict.severity,
            description=verdict.description,
            blocking=False,
            partition=target,
        )

    def _selection(self, context: dg.AssetExecutionContext) -> Selection:
        if not context.has_partition_key:
            targets = ", ".join(self._graph.project.targets)
            raise text.BuildFailure(f"a run builds one target: give it one of {targets} as its partition key")
        layer = context.job_def.asset_layer
        keys, check_keys = layer.selected_asset_keys, layer.asset_graph.asset_check_keys
        assets = [name for name in self._graph.assets if self._names.key(name) in keys]
        checks = [check for check in self._graph.checks if self._names.check_key(check) in check_keys]
        asked = not assets and any(check.name == "reproducible" for check in checks)
        verify = asked or context.run.tags.get(VERIFY_TAG, "").lower() == "true"
        return Selection(
            context.partition_key, assets, checks, verify, accept=context.run.tags.get(ACCEPT_TAG) == "true"
        )

    def _start(self, context: dg.AssetExecutionContext) -> _Run:
        selection, recorded = self._selection(context), Recorded(context.instance, self._names)
        try:
            built = build(Graph(Builder(self._root).plan()), selection, recorded, context.log)
        except (ShaderAssetsError, OSError) as error:
            raise text.BuildFailure(str(error)) from None
        if built.warnings:
            context.log.warning(built.warnings)
        if built.errors:
            context.instance.add_run_tags(context.run.run_id, {BROKEN_TAG: "true"})
        sources = (source for name in selection.assets for source in self._graph.assets[name].sources)
        if recorded.update_sources(built.graph, sources):
            # Dagster read this op's input versions before it started.
            context.get_step_execution_context().fetch_external_input_asset_version_info()
        return _Run(self._graph, self._ops, selection, built)
