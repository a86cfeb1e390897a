"""Keeps the accepted GPU figures, and the warnings that stand against them.

The check `gpu_cost` compares each build with them, and the job `accept_gpu_figures` renews them. The accepted
figures change seldom, and are one stored value for each target, which outlasts deleted runs. What changes
with each edit is in the metadata of the `.gpu` asset's materialization, with a copy of that asset's accepted
figures. So either can be wiped alone.
"""

from collections.abc import Collection, Mapping, Sequence
from functools import cache
from typing import Any

import dagster as dg
from msgspec import Struct
from msgspec.structs import replace

from shader_assets.defs.assets.graph import MODULES, Graph
from shader_assets.defs.history import removed_assets, stored_values
from shader_assets.defs.history.event_log import EventLog
from shader_assets.gpu.baseline import Reading, Standing
from shader_assets.gpu.model import MeasuredModule, is_worse
from shader_assets.kinds import GPU

_ENTRY = "compared"
"""The key under which a materialization's metadata holds a `_Kept`."""

ByShader = dict[str, list[Standing]]
"""The standings of some shaders of one set, by each shader's path."""


class _LastChange(Struct, frozen=True):
    """What release f69898f kept for a module on a GPU: its latest reading, and the last other one."""

    now: Reading
    before: Reading | None = None


class _Kept(Struct, frozen=True, omit_defaults=True):
    """What a `.gpu` asset's materialization keeps for the next run."""

    target: str
    """The target that it is for. Where a shader is not built, its assets show another target's metadata."""
    shaders: ByShader = {}
    modules: dict[str, _LastChange] = {}
    """What release f69898f kept in place of `shaders`, by a name such as `blur.comp on navi21`."""


def _migrated(modules: Mapping[str, _LastChange], shaders: Collection[str]) -> ByShader:
    """Returns the standings of `shaders` that follow from what release f69898f kept.

    If a module's last change made it worse, the figures before that are the accepted ones.
    """
    found: ByShader = {}
    for name, change in modules.items():
        path, _, gpu = name.rpartition(" on ")
        if change.before and is_worse(change.before.figures, change.now.figures):
            standing = Standing(path, gpu, change.before, worse=change.now)
        else:
            standing = Standing(path, gpu, change.now)
        # A module's path is its shader's, and then any entry point and variant.
        while path and path not in shaders:
            path = path.rpartition(".")[0]
        found.setdefault(path, []).append(standing)
    return found


class AcceptedFigures:
    """The accepted GPU figures of each shader in one target and profile, read from Dagster's event log.

    Changes last only after `save`. Use it while the output folder is locked, so that two runs take turns.
    """

    def __init__(self, events: EventLog, graph: Graph, target: str) -> None:
        self._events, self._graph, self._target = events, graph, target
        self._entry = stored_values.of_profile(_ENTRY, graph)
        entry = stored_values.of_profile("accepted_gpu_figures", graph)
        self._stored = stored_values.StoredValue(events, entry, dict[str, ByShader], target)
        self._sets = self._stored.read() or {}
        self._changed: list[str] = []
        self._present = {(s.name, shader.name) for s in graph.project.sets for shader in s.shaders}
        self._gone = cache(self._find_gone)

    def standings(self, asset: str, shaders: Mapping[str, Sequence[MeasuredModule]]) -> ByShader:
        """Returns how a `.gpu` asset's `shaders`, given with their new results, stood after the last run.

        A new shader has no standings, unless it has the code of one that has gone, and so was renamed or
        moved to this set.
        """
        set_name = self._graph.assets[asset].set
        accepted, found = self._sets.get(set_name, {}), ByShader()
        recorded = self._recorded(self._events.names.key(asset), shaders)
        for shader, modules in shaders.items():
            found[shader] = _merged(accepted.get(shader), recorded.get(shader, []))
            codes = () if found[shader] else (module.code for module in modules if module.code)
            if code := next((code for code in codes if code in self._gone(set_name)), None):
                name, own = self._gone(set_name)[code]
                found[shader] = [replace(old, module=shader + old.module.removeprefix(name)) for old in own]
        return found

    def _recorded(self, key: dg.AssetKey, shaders: Collection[str]) -> ByShader:
        """Returns the standings that the last materialization of the asset of some `shaders` has kept."""
        wanted = dg.AssetRecordsFilter(key, asset_partitions=[self._target])
        for last in self._events.instance.fetch_materializations(wanted, limit=1).records:
            if last.asset_materialization and (entry := last.asset_materialization.metadata.get(self._entry)):
                kept = stored_values.unpack(entry, _Kept)
                if kept.target == self._target:
                    return kept.shaders or _migrated(kept.modules, shaders)
        return {}

    def _find_gone(self, first_set: str) -> dict[str, tuple[str, list[Standing]]]:
        """Returns the path and the standings of each shader that any set has lost, by its modules' codes.

        Of several with the same code, it is the one from `first_set`.
        """
        found: dict[str, tuple[str, list[Standing]]] = {}
        gone = [(name, shader) for name, shaders in self._sets.items() for shader in shaders]
        gone = sorted(set(gone) - self._present, key=lambda pair: (pair[0] == first_set, pair))
        keys = removed_assets.keys_of_removed(self._events) | self._events.names.keys if gone else {}
        recorded = cache(lambda name, key: self._recorded(key, self._sets[name]))
        for name, shader in gone:
            key = keys.get(
                GPU.asset(name, MODULES if self._graph.project.dagster.assets == "set" else shader)
            )
            own = _merged(self._sets[name][shader], recorded(name, key).get(shader, []) if key else [])
            found |= {old.code: (shader, own) for old in own}
        return found

    def update(self, asset: str, standings: ByShader) -> dict[str, dg.MetadataValue[Any]]:
        """Takes the new standings of a `.gpu` asset, and returns the metadata that its page must keep."""
        set_name = self._graph.assets[asset].set
        accepted = self._sets.setdefault(set_name, {})
        for shader, own in standings.items():
            bare = [Standing(found.module, found.gpu, found.accepted) for found in own if not found.is_new]
            if accepted.get(shader) != bare:
                accepted[shader] = bare
                self._changed.append(set_name)
        return {self._entry: stored_values.pack(_Kept(self._target, standings))}

    def drop_removed_shaders(self) -> None:
        """Forgets the accepted figures of the shaders that the project no longer has."""
        for name, shaders in self._sets.items():
            for shader in [shader for shader in shaders if (name, shader) not in self._present]:
                del shaders[shader]
                self._changed.append(name)

    def save(self) -> None:
        """Writes the accepted figures to the event log, if any have changed."""
        if self._changed:
            names = ", ".join(dict.fromkeys(self._changed))
            self._stored.write(self._sets, f"Accepted GPU figures of {names}.")
            self._changed.clear()


def _merged(accepted: Sequence[Standing] | None, recorded: list[Standing]) -> list[Standing]:
    """Returns a shader's standings from its `accepted` figures, and from what its asset last `recorded`.

    The record may be older, so a part of it counts only if it was judged against the same figures.
    """
    if accepted is None:
        return recorded
    last = {(found.module, found.gpu): found for found in recorded}
    merged = {key: found for key, found in last.items() if found.is_new}
    for found in accepted:
        own = last.get((found.module, found.gpu), found)
        merged[found.module, found.gpu] = own if own.accepted == found.accepted else found
    return list(merged.values())
