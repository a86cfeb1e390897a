"""Stores values that must outlast the cache and the outputs in Dagster's event log.

They are compressed JSON, in the metadata of observations of the asset `report`.
"""

import zlib
from typing import Any, Generic, TypeVar

import dagster as dg
import msgspec

from shader_assets.defs.assets.graph import REPORT, Graph
from shader_assets.defs.history.event_log import EventLog

T = TypeVar("T")
_PAGE = 4
"""How many observations to fetch at a time."""


class _Packed(msgspec.Struct):
    """The JSON object in a metadata entry: the number of its format, and the value."""

    version: int
    packed: bytes
    """JSON, compressed."""


def pack(value: object) -> dg.MetadataValue[Any]:
    """Returns a metadata entry that holds any value which msgspec can encode, as compressed JSON."""
    stored = _Packed(version=1, packed=zlib.compress(msgspec.json.encode(value)))
    return dg.MetadataValue.json(msgspec.to_builtins(stored))


def unpack(entry: dg.MetadataValue[Any], kind: type[T]) -> T:
    """Returns the value that `pack` put in a metadata entry, decoded as the type `kind`."""
    return msgspec.json.decode(zlib.decompress(msgspec.convert(entry.value, _Packed).packed), type=kind)


def of_profile(entry: str, graph: Graph) -> str:
    """Returns the name of a metadata entry that each profile has for itself."""
    return f"{entry} ({graph.project.profile.lower()})" if graph.project.profile else entry


class StoredValue(Generic[T]):
    """A variable of the type `kind` that lives in the event log, for the project or for one target.

    The newest observation of `report` with the metadata entry named `entry` holds its value.
    """

    def __init__(self, events: EventLog, entry: str, kind: type[T], target: str | None = None) -> None:
        self._instance, self._key = events.instance, events.names.key(REPORT)
        self._entry, self._kind, self._target = entry, kind, target

    def read(self) -> T | None:
        """Returns the value that was last written, or None if there is none."""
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
        """Stores a new value, as an observation that the UI lists with `description`."""
        self._instance.report_runless_asset_event(
            dg.AssetObservation(self._key, description, {self._entry: pack(value)}, partition=self._target)
        )
