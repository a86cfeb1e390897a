"""Reads the latest materializations of a project's assets from Dagster's event log, and records sources.

The log may be behind the output folder, since command-line builds do not write to it.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence

import dagster as dg
from msgspec import Struct

from shader_assets.defs.assets.graph import Graph
from shader_assets.defs.assets.names import Names

# The tags that Dagster puts on a materialization. The last two are followed by an input's key, and give the
# data version and the event id that this input had.
DATA_VERSION = "dagster/data_version"
CODE_VERSION = "dagster/code_version"
INPUT_VERSION = "dagster/input_data_version/"
INPUT_POINTER = "dagster/input_event_pointer/"
_BATCH = 500


class Materialization(Struct, frozen=True):
    """One recorded build of an asset: the event's id, which grows with time, its time, tags and run id."""

    id: int
    time: float
    tags: Mapping[str, str]
    run: str

    @property
    def version(self) -> str | None:
        """The data version that the asset had."""
        return self.tags.get(DATA_VERSION)


def _materialization(record: dg.EventLogRecord) -> Materialization:
    """Returns the parts of Dagster's record of a materialization that this package uses."""
    event = record.asset_materialization
    return Materialization(record.storage_id, record.timestamp, (event and event.tags) or {}, record.run_id)


Memo = dict[str, tuple[Materialization, dict[str | None, Materialization | None]]]
"""For each asset: its newest materialization, and the latest in each target that was asked about."""


class EventLog:
    """Answers what Dagster's event log says about a project's assets, which go by their names.

    `memo` may outlive this object: an asset is asked about again only if it has a newer event.
    """

    def __init__(self, instance: dg.DagsterInstance, names: Names, memo: Memo | None = None) -> None:
        self.instance, self.names = instance, names
        self._memo = {} if memo is None else memo
        self.unmaterialized: dict[str, list[str]] = {}
        """By run id: the assets that this run was the last to plan, and has not materialized. `by_target`
        fills it, for the assets that it is asked about.
        """

    def fetch(self, name: str, targets: Sequence[str], before: int | None = None) -> dg.EventLogRecord | None:
        """Returns Dagster's whole record of an asset's latest materialization in any of `targets`, or None.

        With `before`, only events with a lower id count.
        """
        wanted = dg.AssetRecordsFilter(
            self.names.key(name), asset_partitions=targets, before_storage_id=before
        )
        return next(iter(self.instance.fetch_materializations(wanted, limit=1).records), None)

    def latest(self, assets: Iterable[str], target: str | None = None) -> dict[str, Materialization]:
        """Returns the latest materialization of each asset that has one, in `target` or else in any."""
        return self.by_target(assets, [target])[target]

    def by_target(
        self, assets: Iterable[str], targets: Collection[str | None]
    ) -> dict[str | None, dict[str, Materialization]]:
        """Returns the latest materialization of each asset in each target, by target and then by asset name.

        The target None means any target, and serves for sources. Assets that have none are left out.
        """
        names = {self.names.key(name): name for name in assets if name in self.names.keys}
        keys, found = list(names), {target: dict[str, Materialization]() for target in targets}
        for start in range(0, len(keys), _BATCH):
            for asset_record in self.instance.get_asset_records(keys[start : start + _BATCH]):
                entry = asset_record.asset_entry
                name, last = names[entry.asset_key], entry.last_materialization_record
                if entry.last_run_id and (last is None or last.run_id != entry.last_run_id):
                    self.unmaterialized.setdefault(entry.last_run_id, []).append(name)
                if last is None:
                    continue
                newest = _materialization(last)
                if name not in self._memo or self._memo[name][0] != newest:
                    self._memo[name] = newest, {None: newest, last.partition_key: newest}
                by_target = self._memo[name][1]
                for target in targets:
                    if target not in by_target:
                        record = self.fetch(name, [target]) if target else None
                        by_target[target] = _materialization(record) if record else None
                    if latest := by_target[target]:
                        found[target][name] = latest
        return found

    def version_before(self, name: str, target: str, latest: Materialization, before: int) -> str | None:
        """Returns the data version that an asset had in a target before the event with the id `before`.

        It is None if the asset had not been built by then. `latest` is its latest materialization, which
        often saves a query.
        """
        if latest.id < before:
            return latest.version
        return _materialization(record).version if (record := self.fetch(name, [target], before)) else None

    def update_sources(self, graph: Graph, sources: Iterable[str]) -> dict[str, Materialization]:
        """Records a materialization for each of the assets named in `sources` whose bytes have changed.

        Returns the latest materialization of each of `sources`, by name.
        No run builds a source, so this is how Dagster learns of an edit.
        """
        names = list(dict.fromkeys(sources))
        before, changed = self.latest(names), []
        for name in (name for name in names if name in graph.sources):
            version = graph.source_version(graph.sources[name])
            if name not in before or before[name].version != version:
                event = dg.AssetMaterialization(self.names.key(name), tags={DATA_VERSION: version})
                self.instance.report_runless_asset_event(event)
                changed.append(name)
        return before | self.latest(changed)
