"""What Dagster has recorded. The command line moves the cache and the files on without it."""

from collections.abc import Collection, Iterable, Mapping, Sequence

import dagster as dg
from msgspec import Struct

from shader_assets.defs.assets.graph import Graph
from shader_assets.defs.assets.names import Names

DATA_VERSION = "dagster/data_version"
CODE_VERSION = "dagster/code_version"
INPUT_VERSION = "dagster/input_data_version/"
INPUT_POINTER = "dagster/input_event_pointer/"
_BATCH = 500


class Materialization(Struct, frozen=True):
    """One materialization."""

    id: int
    time: float
    tags: Mapping[str, str]
    run: str

    @property
    def version(self) -> str | None:
        return self.tags.get(DATA_VERSION)


def _materialization(record: dg.EventLogRecord) -> Materialization:
    event = record.asset_materialization
    return Materialization(record.storage_id, record.timestamp, (event and event.tags) or {}, record.run_id)


Latest = dict[str | None, Materialization | None]
"""An asset's latest materialization by target. A source's is under None."""


class Recorded:
    """`memo` may outlive this object: an asset is asked about again only if it has a newer event."""

    def __init__(
        self,
        instance: dg.DagsterInstance,
        names: Names,
        memo: dict[str, tuple[Materialization, Latest]] | None = None,
    ) -> None:
        self.instance, self.names = instance, names
        self._memo = {} if memo is None else memo
        self.unmade: dict[str, list[str]] = {}
        """By run: the assets, of those asked about, that it was the last to plan and has not materialized."""

    def fetch(self, name: str, targets: Sequence[str], before: int | None = None) -> dg.EventLogRecord | None:
        """The latest materialization in any of these targets."""
        wanted = dg.AssetRecordsFilter(
            self.names.key(name), asset_partitions=targets, before_storage_id=before
        )
        return next(iter(self.instance.fetch_materializations(wanted, limit=1).records), None)

    def latest(self, assets: Iterable[str], target: str | None = None) -> dict[str, Materialization]:
        return self.by_target(assets, [target])[target]

    def by_target(
        self, assets: Iterable[str], targets: Collection[str | None]
    ) -> dict[str | None, dict[str, Materialization]]:
        names = {self.names.key(name): name for name in assets if name in self.names.keys}
        keys, found = list(names), {target: dict[str, Materialization]() for target in targets}
        for start in range(0, len(keys), _BATCH):
            for each in self.instance.get_asset_records(keys[start : start + _BATCH]):
                entry = each.asset_entry
                name, last = names[entry.asset_key], entry.last_materialization_record
                if entry.last_run_id and (last is None or last.run_id != entry.last_run_id):
                    self.unmade.setdefault(entry.last_run_id, []).append(name)
                if last is None:
                    continue
                newest = _materialization(last)
                if name not in self._memo or self._memo[name][0] != newest:
                    self._memo[name] = newest, {None: newest, last.partition_key: newest}
                by_target = self._memo[name][1]
                for target in targets:
                    if target not in by_target:
                        by_target[target] = (
                            _materialization(r) if (r := target and self.fetch(name, [target])) else None
                        )
                    if latest := by_target[target]:
                        found[target][name] = latest
        return found

    def version_before(self, name: str, target: str, latest: Materialization, before: int) -> str | None:
        """The version that an asset, whose latest materialization is given, had before the event `before`."""
        if latest.id < before:
            return latest.version
        return _materialization(record).version if (record := self.fetch(name, [target], before)) else None

    def update_sources(self, graph: Graph, sources: Iterable[str]) -> dict[str, Materialization]:
        """Records those that changed, and gives the latest materialization of each."""
        names = list(dict.fromkeys(sources))
        recorded, changed = self.latest(names), []
        for name in (each for each in names if each in graph.sources):
            version = graph.source_version(graph.sources[name])
            if name not in recorded or recorded[name].version != version:
                event = dg.AssetMaterialization(self.names.key(name), tags={DATA_VERSION: version})
                self.instance.report_runless_asset_event(event)
                changed.append(name)
        return recorded | self.latest(changed)
