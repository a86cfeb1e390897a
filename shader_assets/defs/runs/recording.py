"""Makes the Dagster events that record one target's results: materializations, and the results of checks."""

from collections.abc import Collection, Iterable, Iterator, Sequence

import dagster as dg

from shader_assets.defs.assets.graph import NOT_BUILT, Check
from shader_assets.defs.assets.loaded import LoadedProject
from shader_assets.defs.history import failures
from shader_assets.defs.history.event_log import (
    CODE_VERSION,
    DATA_VERSION,
    INPUT_POINTER,
    INPUT_VERSION,
    EventLog,
)
from shader_assets.defs.pages.metadata import Metadata
from shader_assets.defs.runs.results import AssetResult, Results

Event = dg.MaterializeResult[None] | dg.AssetMaterialization | dg.AssetCheckEvaluation


class Recording:
    """Records the results of one target in a run. An op must yield the events that the methods give.

    A build also redoes what the selection needs. Dagster expects no output for those unselected assets, so
    they are recorded by plain events, with the tags that Dagster would give them.
    """

    def __init__(
        self,
        loaded: LoadedProject,
        events: EventLog,
        run: dg.DagsterRun,
        target: str,
        results: Results,
        selected: Iterable[str] = (),
    ) -> None:
        """`selected` are the assets that the run's ops are going to materialize as their outputs."""
        self._loaded, self._events, self._run = loaded, events, run
        self._target, self._results = target, results
        self._expected = {*selected, *results.unselected}
        self._pending = dict(results.unselected)

    def assets(self, names: Sequence[str] = ()) -> Iterator[Event]:
        """Yields the outputs for one op's selected assets, and each unselected one after its inputs."""
        yield from self._unselected()
        for name in names:
            asset = self._results.assets[name]
            shown = asset.metadata
            if asset.version == NOT_BUILT:
                shown = shown or self._not_built(name)
            # Dagster has read the versions of the op's inputs before the op began.
            newer = [dep for dep in self._loaded.graph.assets[name].deps if dep in self._results.unselected]
            yield dg.MaterializeResult(
                asset_key=self._events.names.key(name),
                data_version=dg.DataVersion(asset.version),
                metadata=shown,
                tags=self._tags(asset, newer),
            )
            if any(name in self._loaded.graph.assets[other].deps for other in self._pending):
                yield from self._unselected()
        yield from self._keep_failures(names)

    def checks(self, checks: Collection[Check]) -> Iterator[Event]:
        """Yields the results of these checks. Their pages then show the worst result of any target."""
        for check in checks:
            yield self._results.verdicts[check].evaluation(check, self._events, self._target)
        failures.show_worst_results(self._events, checks, self._loaded.graph.project.targets)

    def _unselected(self) -> Iterator[Event]:
        """Yields the materialization and the checks of each unselected asset whose inputs are recorded."""
        if not self._pending:
            return
        assets, events = self._loaded.graph.assets, self._events
        # The event log knows what the run's other processes have recorded.
        related = {*self._pending, *(dep for name in self._pending for dep in assets[name].deps)}
        last = events.latest(related, self._target)
        waiting = self._expected - {name for name in last if last[name].run == self._run.run_id}
        recorded = []
        for name, asset in self._pending.items():
            if name in waiting and waiting.isdisjoint(assets[name].deps):
                key, inputs = events.names.key(name), (*assets[name].sources, *assets[name].deps)
                tags = {DATA_VERSION: asset.version, **self._tags(asset, inputs)}
                yield dg.AssetMaterialization(key, metadata=asset.metadata, partition=self._target, tags=tags)
                waiting.remove(name)
                recorded.append(name)
        self._pending = {name: asset for name, asset in self._pending.items() if name in waiting}
        yield from self._keep_failures(recorded)
        yield from self.checks(
            [check for check in self._results.unselected_checks if check.asset in recorded]
        )

    def _keep_failures(self, names: Collection[str]) -> Iterator[Event]:
        """Shows again the failures that materializing these assets has hidden, and has not mended."""
        graph, verdicts = self._loaded.graph, self._results.verdicts
        failures.keep_assets_red(self._events, names, self._other_targets())
        unjudged = [
            c for c in graph.checks if c.name == "reproducible" and c.asset in names and c not in verdicts
        ]
        yield from failures.keep_irreproducible(self._events, unjudged, self._target)
        failures.show_worst_results(self._events, unjudged, graph.project.targets)

    def _tags(self, asset: AssetResult, inputs: Collection[str]) -> dict[str, str]:
        """Returns the tags that say with which settings an asset was built, and from which `inputs`."""
        # Settings may have changed since the definitions were loaded.
        tags = {CODE_VERSION: asset.code_version} if asset.code_version else {}
        sources = self._loaded.graph.sources
        last = self._events.latest(name for name in inputs if name in sources)
        last |= self._events.latest((name for name in inputs if name not in sources), self._target)
        for name in inputs:
            key, event = self._events.names.key(name).to_user_string(), last.get(name)
            tags[INPUT_VERSION + key] = (event and event.version) or "INITIAL"
            tags[INPUT_POINTER + key] = str(event.id) if event else "NULL"
        return tags

    def _other_targets(self) -> list[str]:
        """Returns the project's targets, without the one that is being recorded."""
        return [target for target in self._loaded.graph.project.targets if target != self._target]

    def _not_built(self, name: str) -> Metadata:
        """Returns the metadata for an asset that has no steps in this target.

        An asset's page shows its latest materialization of any target, so another target's figures are
        copied. The `reason` comes first, since it says whose they are.
        """
        targets = [other for other in self._other_targets() if self._loaded.graph.steps(name, other)]
        if targets and (last := self._events.fetch(name, targets)) and last.asset_materialization:
            other, copied = last.partition_key, last.asset_materialization.metadata
            reason = f"not built for {self._target}; these are the figures of {other}"
            renamed = {f"reason_for_{other}" if key == "reason" else key: copied[key] for key in copied}
            return {"reason": reason, **renamed}
        return {"reason": "not built for this target"}
