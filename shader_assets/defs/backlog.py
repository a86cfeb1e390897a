"""For one target: the assets that Dagster's record, or the output folder, is behind on."""

from collections.abc import Collection, Mapping
from enum import Enum, auto

from shader_assets.defs.forecast import Forecast
from shader_assets.defs.graph import Asset, Check, Graph, short_hash
from shader_assets.defs.names import Names
from shader_assets.defs.record import CODE_VERSION, INPUT_POINTER, INPUT_VERSION, Materialization, Recorded


class State(Enum):
    """What a tick of the sensor does about an asset. docs/architecture.md has the rules."""

    SYNCED = auto()
    CONFIRM = auto()
    """Dagster shows it as behind, for inputs that make no difference. Its last event is repeated."""
    REQUEST = auto()
    WAIT = auto()
    """Its shaders go first, and the next tick knows whether they changed."""
    TRIED = auto()
    """It was requested with these very inputs, and is still behind."""
    BLOCKED = auto()
    """It needs an asset that was tried, or the loaded definitions do not have it yet."""


class Backlog:
    """`loaded` is the graph that Dagster knows, and `graph` the project as it is now."""

    def __init__(
        self,
        loaded: Graph,
        graph: Graph,
        target: str,
        forecast: Forecast,
        recorded: Mapping[str, Materialization],
        attempted: Collection[str],
    ) -> None:
        self._loaded, self._graph, self.target, self._forecast = loaded, graph, target, forecast
        self._recorded, self._attempted = recorded, attempted
        self._ids = {name: [step.id for step in graph.steps(name, target)] for name in graph.assets}
        self.tokens: dict[str, str] = {}
        """Stands for an asset's inputs and its record. While it is the same, asking again is no use."""
        self.blocked: set[str] = set()
        """Assets that have failed with these inputs, and those that need them."""
        inputs: dict[str, str] = {}
        for name, asset in graph.assets.items():
            deps, redone = graph.deps_in(name, target), self._redone(name)
            files = {file for source in asset.sources for file in graph.sources[source].files}
            digests = [graph.planned.files.digest(file) for file in sorted(files | self._reads(name))]
            inputs[name] = short_hash([asset.code_version, digests, [inputs[dep] for dep in deps]])
            last = recorded[name].id if name in recorded else None
            self.tokens[name] = short_hash([forecast.salt, target, name, inputs[name], last, redone])[:10]
            if (redone and self.tokens[name] in attempted) or not self.blocked.isdisjoint(deps):
                self.blocked.add(name)

    def _redone(self, name: str) -> bool:
        return not self._forecast.redone.isdisjoint(self._ids[name])

    def _reads(self, name: str) -> set[str]:
        records = self._forecast.records
        return {path for step_id in self._ids[name] if step_id in records for path in records[step_id].reads}

    def open_steps(self) -> list[str]:
        """The steps to be redone that are worth trying."""
        names = (name for name in self._ids if name not in self.blocked and self._redone(name))
        return [step_id for name in names for step_id in self._ids[name]]

    def settle(
        self,
        recorded: Recorded,
        names: Names,
        sources: Mapping[str, Materialization],
        failed: Collection[str],
    ) -> dict[str, State]:
        """Decides about every asset, and confirms those that only look stale."""
        states: dict[str, State] = {}
        for name, asset in self._graph.assets.items():
            tried = self.tokens[name] in self._attempted
            if name in self.blocked or name not in self._loaded.assets:
                states[name] = State.TRIED if tried else State.BLOCKED
                continue
            deps = self._graph.deps_in(name, self.target)
            above = {states[dep] for dep in deps}
            moved = self._moved_inputs(name, recorded, names, sources)
            may_wait = moved is not None and name not in failed and self._in_doubt(asset)
            if State.WAIT in above or (may_wait and State.REQUEST in above):
                states[name] = State.WAIT
            elif name in failed or moved is None or self._behind(asset) or self._matters(asset, moved, deps):
                states[name] = State.TRIED if tried else State.REQUEST
            elif moved:
                states[name] = State.CONFIRM
                recorded.confirm(name, self.target, moved)
            else:
                states[name] = State.SYNCED
        return states

    def _in_doubt(self, asset: Asset) -> bool:
        """Whether it is a set's own asset that may or may not change."""
        steps = self._graph.steps(asset.name, self.target)
        return any(step.scope == "set" and step.id in self._forecast.doubtful for step in steps)

    def version(self, name: str) -> str | None:
        return self._graph.version(name, self.target, self._forecast.versions)

    def changes(self, name: str) -> bool:
        return name not in self._recorded or self._recorded[name].version != self.version(name)

    def can_check(self, check: Check) -> bool:
        """Whether a check may run without its asset, which must not retry a broken shader."""
        return check.name in ("compatible_layout", "budgets") and check.asset not in self.blocked

    def _behind(self, asset: Asset) -> bool:
        return (
            self._redone(asset.name)
            or self.changes(asset.name)
            or self._recorded[asset.name].tags.get(CODE_VERSION) != asset.code_version
        )

    def _moved_inputs(
        self, name: str, recorded: Recorded, names: Names, sources: Mapping[str, Materialization]
    ) -> dict[str, Materialization] | None:
        """The inputs for which Dagster shows it as unsynced. None if it was not made from these."""
        if (previous := self._recorded.get(name)) is None:
            return None
        asset = self._loaded.assets[name]
        keys = {each: names.key(each).to_user_string() for each in (*asset.sources, *asset.deps)}
        if {INPUT_VERSION + key for key in keys.values()} != {
            t for t in previous.tags if t.startswith(INPUT_VERSION)
        }:
            return None
        moved = {
            each: sources[each]
            for each in asset.sources
            if each in sources and sources[each].version != previous.tags[INPUT_VERSION + keys[each]]
        }
        for dep in asset.deps:
            if latest := self._recorded.get(dep):
                pointer = previous.tags.get(INPUT_POINTER + keys[dep], "")
                seen = int(pointer) if pointer.isdigit() else 0
                if latest.version != recorded.version_before(dep, self.target, latest, seen + 1):
                    moved[dep] = latest
        return moved

    def _matters(self, asset: Asset, moved: Collection[str], deps: Collection[str]) -> bool:
        """Whether something that it really reads has changed, or is about to."""
        reads, sources = self._reads(asset.name), self._graph.sources
        return any(dep in moved or self.changes(dep) for dep in deps) or any(
            not reads.isdisjoint(sources[name].files) for name in moved if name in sources
        )
