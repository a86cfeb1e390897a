"""For one target: the assets that Dagster's record, or the output folder, is behind on."""

from collections.abc import Collection, Mapping
from enum import Enum, auto

from shader_assets.defs.assets.graph import Asset, Graph, short_hash
from shader_assets.defs.history.record import (
    CODE_VERSION,
    INPUT_POINTER,
    INPUT_VERSION,
    Materialization,
    Recorded,
)
from shader_assets.defs.runs.forecast import Forecast
from shader_assets.kinds import GPU


class State(Enum):
    """What a tick of the sensor does about an asset. docs/architecture.md has the rules."""

    SYNCED = auto()
    REQUEST = auto()
    WAIT = auto()
    """Its shaders go first, and the next tick knows whether they changed."""
    TRIED = auto()
    """It was requested with these very inputs, and is still behind."""


class Backlog:
    """`loaded` is the graph that Dagster knows, and `graph` the project as it is now."""

    def __init__(
        self,
        loaded: Graph,
        graph: Graph,
        target: str,
        forecast: Forecast,
        last: Mapping[str, Materialization],
        sources: Mapping[str, Materialization],
    ) -> None:
        self.target, self.last, self._sources = target, last, sources
        self._loaded, self._graph, self._forecast = loaded, graph, forecast
        self._ids = {name: [step.id for step in graph.steps(name, target)] for name in graph.assets}
        self._deps = {name: graph.deps_in(name, target) for name in graph.assets}
        self.tokens: dict[str, str] = {}
        """Stands for an asset's inputs and its record. While it is the same, asking again is no use."""
        inputs: dict[str, str] = {}
        for name, asset in graph.assets.items():
            files = {file for source in asset.sources for file in graph.sources[source].files}
            digests = [graph.planned.files.digest(file) for file in sorted(files | self._reads(name))]
            # The sources' events tell an edit from the same edit made again.
            events = [sources[each].id for each in asset.sources if each in sources]
            drivers = graph.version_of_drivers if asset.kind is GPU else ""
            inputs[name] = short_hash(
                [asset.code_version, digests, events, drivers, [inputs[dep] for dep in asset.deps]]
            )
            # If a run has recorded it and it still looks unbuilt, another run would do no better.
            is_built = graph.version(name, target, forecast.versions) is not None
            is_news = is_built or not forecast.lost.isdisjoint(self._ids[name])
            record = last[name].id if is_news and name in last else is_news
            self.tokens[name] = short_hash([forecast.salt, target, name, inputs[name], record])[:10]

    def _redone(self, name: str) -> bool:
        return not self._forecast.redone.isdisjoint(self._ids[name])

    def _reads(self, name: str) -> set[str]:
        records = self._forecast.records
        return {path for step_id in self._ids[name] if step_id in records for path in records[step_id].reads}

    def _below(self, causes: Collection[str], attempted: Collection[str]) -> set[str]:
        """Those of `causes` that were tried with these inputs and are unbuilt, and all that need them."""
        found: set[str] = set()
        for name in self._graph.assets:
            is_cause = name in causes and self._redone(name) and self.tokens[name] in attempted
            if is_cause or not found.isdisjoint(self._deps[name]):
                found.add(name)
        return found

    def open_steps(self, attempted: Collection[str]) -> list[str]:
        """The steps to be redone that are worth trying."""
        tried = self._below(self._graph.assets, attempted)
        names = (name for name in self._ids if name not in tried and self._redone(name))
        return [step_id for name in names for step_id in self._ids[name]]

    def settle(
        self,
        recorded: Recorded,
        failed: Collection[str],
        attempted: Collection[str],
    ) -> dict[str, State]:
        """Decides about every asset that both graphs have."""
        states: dict[str, State] = {}
        blocked = self._below(failed, attempted)
        names = [name for name in self._graph.assets if name in self._loaded.assets]
        for name in names:
            asset = self._graph.assets[name]
            above = {states.get(dep) for dep in self._deps[name]}
            may_wait = (
                name in self.last and name not in failed and name not in blocked and self._in_doubt(name)
            )
            if self.tokens[name] in attempted and self._redone(name):
                states[name] = State.TRIED
            elif State.WAIT in above or (may_wait and not above.isdisjoint((State.REQUEST, State.TRIED))):
                states[name] = State.WAIT
            elif (
                name in failed
                or self._is_behind(asset)
                or self._has_other_inputs(name, recorded)
                or self._has_stale_checks(name, states)
            ):
                states[name] = State.TRIED if self.tokens[name] in attempted else State.REQUEST
            else:
                states[name] = State.SYNCED
        return states

    def _in_doubt(self, name: str) -> bool:
        """Whether it is a set's own asset that may or may not change."""
        steps = self._graph.steps(name, self.target)
        return any(step.scope == "set" and step.id in self._forecast.doubtful for step in steps)

    def _changes(self, name: str) -> bool:
        version = self._graph.version(name, self.target, self._forecast.versions)
        return name not in self.last or self.last[name].version != version

    def _is_behind(self, asset: Asset) -> bool:
        return (
            self._redone(asset.name)
            or self._changes(asset.name)
            or self.last[asset.name].tags.get(CODE_VERSION) != asset.code_version
            or any(self._changes(dep) for dep in self._deps[asset.name] if dep in self._loaded.assets)
        )

    def _has_other_inputs(self, name: str, recorded: Recorded) -> bool:
        """Whether Dagster shows it as unsynced, which may be for an include under an `#if` that is off."""
        tags, asset, sources = self.last[name].tags, self._loaded.assets[name], self._sources
        if (asset.deps, asset.sources) != (self._graph.assets[name].deps, self._graph.assets[name].sources):
            return False  # Runs may have newer definitions than these, and then record other inputs for ever.
        keys = {each: recorded.names.key(each).to_user_string() for each in (*asset.sources, *asset.deps)}
        if {INPUT_VERSION + key for key in keys.values()} != {t for t in tags if t.startswith(INPUT_VERSION)}:
            return True
        if any(sources[s].version != tags[INPUT_VERSION + keys[s]] for s in asset.sources if s in sources):
            return True
        for dep in asset.deps:
            if latest := self.last.get(dep):
                pointer = tags.get(INPUT_POINTER + keys[dep], "")
                seen = int(pointer) if pointer.isdigit() else 0
                if latest.version != recorded.version_before(dep, self.target, latest, seen + 1):
                    return True
        return False

    def _has_stale_checks(self, name: str, states: Mapping[str, State]) -> bool:
        """Checks run with their asset, whose bytes may stay the same while a layout changes."""
        own = self.last[name]
        return any(
            states.get(each) is State.REQUEST
            # A run has one build, in whatever order its ops record it.
            or ((other := self.last.get(each)) and other.id > own.id and other.run != own.run)
            for each in self._graph.judged_by(name)
        )
