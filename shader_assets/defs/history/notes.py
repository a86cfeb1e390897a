"""Data that has to outlast the cache and the outputs. It stands in observations of the asset `report`."""

import zlib
from typing import Any, Generic, TypeVar

import dagster as dg
import msgspec

from shader_assets.defs.assets.graph import REPORT
from shader_assets.defs.assets.names import Names

T = TypeVar("T")
_PAGE = 4


class _Stored(msgspec.Struct):
    version: int
    packed: bytes
    """JSON, compressed."""


def pack(value: object) -> dg.MetadataValue[Any]:
    stored = _Stored(version=1, packed=zlib.compress(msgspec.json.encode(value)))
    return dg.MetadataValue.json(msgspec.to_builtins(stored))


def unpack(entry: dg.MetadataValue[Any], kind: type[T]) -> T:
    return msgspec.json.decode(zlib.decompress(msgspec.convert(entry.value, _Stored).packed), type=kind)


class Note(Generic[T]):
    """The newest observation with the metadata `entry` holds its value."""

    def __init__(
        self, instance: dg.DagsterInstance, names: Names, entry: str, kind: type[T], target: str | None = None
    ) -> None:
        self._instance, self._key = instance, names.key(REPORT)
        self._entry, self._kind, self._target = entry, kind, target

    def read(self) -> T | None:
        wanted = dg.AssetRecordsFilter(self._key, asset_partitions=[self._target] if self._target else None)
        cursor = None
        while True:
            page = self._instance.fetch_observations(wanted, limit=_PAGE, cursor=cursor)
            for record in page.records:
                if record.asset_observation and (entry := record.asset_observation.metadata.get(self._entry)):
                    return unpack(entry, self._kind)
            if not page.has_more:
                return None
            cursor = page.cursor

    def write(self, value: T, description: str) -> None:
        self._instance.report_runless_asset_event(
            dg.AssetObservation(self._key, description, {self._entry: pack(value)}, partition=self._target)
        )
