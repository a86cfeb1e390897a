"""The layouts that hosts are taken to be built with, which `compatible_layout` compares against.

They stand in Dagster's own history, as an observation of `report`, so they outlast the cache and the outputs.
"""

import zlib
from collections.abc import Iterable

import dagster as dg
import msgspec

from shader_assets.defs.graph import REPORT, Graph
from shader_assets.defs.names import Names
from shader_assets.engine.step import Step
from shader_assets.kinds import MANIFEST, PIPELINE
from shader_assets.layout import files
from shader_assets.layout.diff import Diff
from shader_assets.layout.verdict import ADDED, Shipped, judge

_ENTRY = "accepted_layouts"
_PAGE = 20


class _Stored(msgspec.Struct):
    version: int
    packed: bytes
    """Each set's `Shipped`, as JSON and compressed."""


def published(graph: Graph, target: str, set_name: str) -> Shipped:
    """A set's manifests and pipelines as they are in the output folder."""
    steps: Iterable[Step] = graph.steps_of_set(set_name, target, MANIFEST, PIPELINE)
    return files.read_readable(graph.project.out, [path for step in steps for path in step.files])


class Accepted:
    """For one target. Use it while the output folder is locked, so that two runs take turns."""

    def __init__(self, instance: dg.DagsterInstance, names: Names, target: str) -> None:
        self._instance, self._key, self._target = instance, names.key(REPORT), target
        self.sets = self._read()
        self._changed: list[str] = []

    def _read(self) -> dict[str, Shipped]:
        wanted, cursor = dg.AssetRecordsFilter(self._key, asset_partitions=[self._target]), None
        while True:
            page = self._instance.fetch_observations(wanted, limit=_PAGE, cursor=cursor)
            for record in page.records:
                if record.asset_observation and (entry := record.asset_observation.metadata.get(_ENTRY)):
                    packed = msgspec.convert(entry.value, _Stored).packed
                    return msgspec.json.decode(zlib.decompress(packed), type=dict[str, Shipped])
            if not page.has_more:
                return {}
            cursor = page.cursor

    def accept(self, set_name: str, layouts: Shipped) -> None:
        if self.sets.get(set_name) != layouts:
            self.sets[set_name] = layouts
            self._changed.append(set_name)

    def judge(self, set_name: str, now: Shipped) -> dict[str, Diff]:
        """New modules and pipelines are accepted, unless something is breaking: undoing a rename mends it."""
        old = self.sets.get(set_name, Shipped())
        verdicts = judge(old, now)
        if ADDED in verdicts.values() and all(each.change != "breaking" for each in verdicts.values()):
            pipelines = {start: each | old.pipelines.get(start, {}) for start, each in now.pipelines.items()}
            self.accept(set_name, Shipped(now.modules | old.modules, pipelines))
        return verdicts

    def save(self) -> None:
        if self._changed:
            stored = _Stored(version=1, packed=zlib.compress(msgspec.json.encode(self.sets)))
            event = dg.AssetObservation(
                self._key,
                description=f"Accepted layouts: {', '.join(dict.fromkeys(self._changed))}.",
                partition=self._target,
                metadata={_ENTRY: dg.MetadataValue.json(msgspec.to_builtins(stored))},
            )
            self._instance.report_runless_asset_event(event)
            self._changed.clear()
