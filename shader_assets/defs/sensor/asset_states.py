"""Decides, for one target, which assets the sensor requests: those that Dagster or the outputs are behind on.

An asset is behind if a build would redo it, or if its latest materialization has another version, other
settings or other inputs than it has now.
"""

from collections.abc import Collection, Mapping
from enum import Enum, auto

from shader_assets.defs.assets.graph import FAILED, Graph, short_hash
from shader_assets.defs.history.event_log import (
    CODE_VERSION,
    INPUT_POINTER,
    INPUT_VERSION,
    EventLog,
    Materialization,
)
from shader_assets.defs.sensor.dry_run import DryRun
from shader_assets.kinds import GPU


class State(Enum):
    """What a tick of the sensor does about an asset. docs/architecture.md has the rules."""

    SYNCED = auto()
    """It is up to date."""
    REQUEST = auto()
    """It is behind, and goes into this tick's run."""
    WAIT = auto()
    """Its shaders go first, and the next tick knows whether they changed."""
    TRIED = auto()
    """It was requested with these very inputs, and is still behind."""


class AssetStates:
    """Compares the project with Dagster's record in one target, to give each asset a `State`.

    Throughout, `attempted` has the fingerprints of the assets that earlier ticks requested.
    """

    def __init__(
        self,
        loaded: Graph,
        graph: Graph,
        target: str,
        dry_run: DryRun,
        last: Mapping[str, Materialization],
        sources: Mapping[str, Materialization],
        cancelled_at: float,
    ) -> None:
        """Computes each asset's fingerprint.

        `loaded` is the graph that Dagster knows, and `graph` the project as it is now. `last` has the latest
        materialization of each built asset in `target`, and `sources` that of each source asset.
        `cancelled_at` is the time of the project's last cancelled run. Dagster then stops showing the
        failures of that run's assets, so what has failed is requested once more.
        """
        self.target, self.last, self._sources = target, last, sources
        self._loaded, self._graph, self._dry_run = loaded, graph, dry_run
        self._ids = {name: [step.id for step in graph.steps(name, target)] for name in graph.assets}
        self._deps = {name: graph.deps_in(name, target) for name in graph.assets}
        self.fingerprints: dict[str, str] = {}
        """By asset: a hash of its inputs and its latest record. While it is the same, asking again is no use.
        """
        inputs: dict[str, str] = {}
        for name, asset in graph.assets.items():
            files = {file for source in asset.sources for file in graph.sources[source].files}
            # Without the missing files, which only a first build comes to know of.
            digests = [
                d for file in sorted(files | self._reads(name)) if (d := graph.planned.files.digest(file))
            ]
            # The sources' events tell an edit from the same edit made again.
            source_events = [sources[source].id for source in asset.sources if source in sources]
            drivers = graph.version_of_drivers if asset.kind is GPU else ""
            of_deps = [inputs[dep] for dep in asset.deps]
            inputs[name] = short_hash([asset.code_version, digests, source_events, drivers, of_deps])
            # If a run has recorded it and it still looks unbuilt, another run would do no better.
            is_built = graph.version(name, target, dry_run.versions) is not None
            record_matters = is_built or not dry_run.missing_outputs.isdisjoint(self._ids[name])
            # Each run that fails records the report anew, which is no reason for another.
            has_record = name in last and last[name].version != FAILED
            record = last[name].id if record_matters and has_record else record_matters
            fingerprint = short_hash([dry_run.tools_hash, target, name, inputs[name], record, cancelled_at])
            self.fingerprints[name] = fingerprint[:10]

    def _is_stale(self, name: str) -> bool:
        """Returns whether a build may redo any step of the asset."""
        return not self._dry_run.stale.isdisjoint(self._ids[name])

    def _reads(self, name: str) -> set[str]:
        """Returns the project files that the asset's steps read, or looked for, when they last ran."""
        records = self._dry_run.records
        return {path for step_id in self._ids[name] if step_id in records for path in records[step_id].reads}

    def _blocked_by(self, causes: Collection[str], attempted: Collection[str]) -> set[str]:
        """Returns the assets among `causes` that were requested in vain, and all assets downstream of them.

        In vain means that their fingerprint is in `attempted`, and they are still stale.
        """
        found: set[str] = set()
        for name in self._graph.assets:
            is_cause = name in causes and self._is_stale(name) and self.fingerprints[name] in attempted
            if is_cause or not found.isdisjoint(self._deps[name]):
                found.add(name)
        return found

    def steps_to_try(self, attempted: Collection[str]) -> list[str]:
        """Returns the stale assets' step ids, less those that failed with these inputs or need such a one.

        `attempted` has the fingerprints of the assets that earlier ticks requested.
        """
        tried = self._blocked_by(self._graph.assets, attempted)
        names = (name for name in self._ids if name not in tried and self._is_stale(name))
        return [step_id for name in names for step_id in self._ids[name]]

    def decide(
        self, events: EventLog, failed: Collection[str], attempted: Collection[str]
    ) -> dict[str, State]:
        """Returns the state of each asset that both Dagster and the project have, in dependency order.

        `failed` are the assets that Dagster shows as failed, and `attempted` the fingerprints of those that
        earlier ticks requested.
        """
        states: dict[str, State] = {}
        blocked = self._blocked_by(failed, attempted)
        for name in (name for name in self._graph.assets if name in self._loaded.assets):
            of_inputs = {states.get(dep) for dep in self._deps[name]}
            may_wait = (
                name in self.last and name not in failed and name not in blocked and self._is_uncertain(name)
            )
            if self.fingerprints[name] in attempted and self._is_stale(name):
                states[name] = State.TRIED
            elif State.WAIT in of_inputs or (
                may_wait and not of_inputs.isdisjoint((State.REQUEST, State.TRIED))
            ):
                states[name] = State.WAIT
            elif (
                name in failed
                or self._is_behind(name)
                or self._has_other_inputs(name, events)
                or self._has_stale_checks(name, states)
            ):
                states[name] = State.TRIED if self.fingerprints[name] in attempted else State.REQUEST
            else:
                states[name] = State.SYNCED
        return states

    def _is_uncertain(self, name: str) -> bool:
        """Returns whether the asset is a whole set's, and changes only if the results of its inputs do."""
        steps = self._graph.steps(name, self.target)
        return any(step.scope == "set" and step.id in self._dry_run.uncertain for step in steps)

    def _has_new_version(self, name: str) -> bool:
        """Returns whether the asset's data version is unknown, or not the one that Dagster recorded."""
        version = self._graph.version(name, self.target, self._dry_run.versions)
        return name not in self.last or self.last[name].version != version

    def _is_behind(self, name: str) -> bool:
        """Returns whether an asset is stale, or Dagster's record of it or of an input is outdated."""
        return (
            self._is_stale(name)
            or self._has_new_version(name)
            or self.last[name].tags.get(CODE_VERSION) != self._graph.assets[name].code_version
            or any(self._has_new_version(dep) for dep in self._deps[name] if dep in self._loaded.assets)
            or self._shows_an_old_layout(name)
        )

    def _shows_an_old_layout(self, name: str) -> bool:
        """Returns whether a `.spv` asset's manifest is built, with a layout that Dagster has not recorded.

        The module's bytes may be the same, as after an edit to a declaration that the compiler drops.
        """
        manifest = self._graph.manifest_of(name)
        if manifest is None or manifest not in self.last:
            return False
        version = self._graph.version(manifest, self.target, self._dry_run.versions)
        return version not in (None, self.last[manifest].version)

    def _has_other_inputs(self, name: str, events: EventLog) -> bool:
        """Returns whether an asset's inputs differ from those of its latest materialization.

        Dagster then shows it as unsynced, even if nothing would be compiled, as for an include under an `#if`
        that is off.
        """
        tags, asset, sources = self.last[name].tags, self._loaded.assets[name], self._sources
        if (asset.deps, asset.sources) != (self._graph.assets[name].deps, self._graph.assets[name].sources):
            return False  # Runs may have newer definitions than these, and then record other inputs for ever.
        parents = (*asset.sources, *asset.deps)
        keys = {parent: events.names.key(parent).to_user_string() for parent in parents}
        if {INPUT_VERSION + key for key in keys.values()} != {t for t in tags if t.startswith(INPUT_VERSION)}:
            return True
        if any(sources[s].version != tags[INPUT_VERSION + keys[s]] for s in asset.sources if s in sources):
            return True
        for dep in asset.deps:
            if latest := self.last.get(dep):
                pointer = tags.get(INPUT_POINTER + keys[dep], "")
                seen = int(pointer) if pointer.isdigit() else 0
                if latest.version != events.version_before(dep, self.target, latest, seen + 1):
                    return True
        return False

    def _has_stale_checks(self, name: str, states: Mapping[str, State]) -> bool:
        """Returns whether an asset's checks examine something that is being requested, or was built later.

        Checks run only with their asset, whose bytes may stay the same while a layout changes. `states` are
        those decided so far.
        """
        own = self.last[name]
        return any(
            states.get(checked) is State.REQUEST
            # A run has one build, in whatever order its ops record it.
            or ((other := self.last.get(checked)) and other.id > own.id and other.run != own.run)
            for checked in self._graph.checked_assets(name)
        )
