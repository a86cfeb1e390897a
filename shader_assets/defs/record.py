"""What Dagster has recorded. The command line moves the cache and the files on without it."""

from collections.abc import Collection, Iterable, Mapping

import dagster as dg
from msgspec import Struct

from shader_assets.defs.graph import Graph
from shader_assets.defs.names import Names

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

    @property
    def version(self) -> str | None:
        return self.tags.get(DATA_VERSION)


def _materialization(record: dg.EventLogRecord) -> Materialization:
    event = record.asset_materialization
    return Materialization(record.storage_id, record.timestamp, (event and event.tags) or {})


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

    def _fetch(self, name: str, target: str | None, before: int | None = None) -> dg.EventLogRecord | None:
        wanted = dg.AssetRecordsFilter(
            self.names.key(name), asset_partitions=[target] if target else None, before_storage_id=before
        )
        return next(iter(self.instance.fetch_materializations(wanted, limit=1).records), None)

    def latest(self, assets: Iterable[str], target: str | None = None) -> dict[str, Materialization]:
        return self.by_target(assets, [target])[target]

    def by_target(
        self, assets: Iterable[str], targets: Collection[str | None]
    ) -> dict[str | None, dict[str, Materialization]]:
        names = {self.names.key(name): name for name in assets}
        keys, found = list(names), {target: dict[str, Materialization]() for target in targets}
        for start in range(0, len(keys), _BATCH):
            for each in self.instance.get_asset_records(keys[start : start + _BATCH]):
                if (last := each.asset_entry.last_materialization_record) is None:
                    continue
                name, newest = names[each.asset_entry.asset_key], _materialization(last)
                if name not in self._memo or self._memo[name][0] != newest:
                    self._memo[name] = newest, {None: newest, last.partition_key: newest}
                by_target = self._memo[name][1]
                for target in targets:
                    if target not in by_target:
                        by_target[target] = _materialization(r) if (r := self._fetch(name, target)) else None
                    if latest := by_target[target]:
                        found[target][name] = latest
        return found

    def version_before(self, name: str, target: str, latest: Materialization, before: int) -> str | None:
        """The version that an asset, whose latest materialization is given, had before the event `before`."""
        if latest.id < before:
            return latest.version
        return _materialization(record).version if (record := self._fetch(name, target, before)) else None

    def update_sources(self, graph: Graph, sources: Iterable[str]) -> bool:
        """Records those that changed, and tells whether any did."""
        wanted = [graph.sources[name] for name in dict.fromkeys(sources) if name in graph.sources]
        recorded, changed = self.latest(source.name for source in wanted), False
        for source in wanted:
            version = graph.source_version(source)
            if source.name not in recorded or recorded[source.name].version != version:
                event = dg.AssetMaterialization(self.names.key(source.name), tags={DATA_VERSION: version})
                self.instance.report_runless_asset_event(event)
                changed = True
        return changed

    def confirm(self, name: str, target: str, inputs: Mapping[str, Materialization]) -> None:
        """Repeats an asset's last materialization with newer `inputs`, which make no difference to it.

        Dagster would otherwise show it as unsynced: its one graph also has the includes under an `#if`
        that is off, and the edges of other targets.
        """
        record = self._fetch(name, target)
        if record is None or (last := record.asset_materialization) is None:
            return
        tags = dict(last.tags or {})
        for each, latest in inputs.items():
            key = self.names.key(each).to_user_string()
            tags |= {INPUT_VERSION + key: latest.version or "", INPUT_POINTER + key: str(latest.id)}
        reason = f"not rebuilt: for {target} it does not read what changed in {', '.join(inputs)}"
        metadata = {**last.metadata, "reason": dg.MetadataValue.text(reason)}
        event = dg.AssetMaterialization(last.asset_key, metadata=metadata, partition=target, tags=tags)
        self.instance.report_runless_asset_event(event)
