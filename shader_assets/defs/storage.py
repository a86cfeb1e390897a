"""Dagster's SQLite event log, with connections that stay open.

People's dagster.yaml files name this module and class, so both keep their names. The files and their
schema are Dagster's own: its stock storage opens the same folder.
"""

import sqlite3
import threading
from collections import OrderedDict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import sqlalchemy as db
from dagster import AssetKey, DagsterEventType, EventLogEntry, EventLogRecord, deserialize_value
from dagster._core.event_api import EventHandlerFn
from dagster._core.storage.event_log import SqliteEventLogStorage
from dagster._core.storage.event_log.polling_event_watcher import SqlPollingEventWatcher
from dagster._serdes import ConfigurableClassData
from sqlalchemy.pool import StaticPool

MOST_OPEN = 8
"""How many databases stay open at once. Each run has one of its own."""
_BUSY_SECONDS = 60
_LATEST_TAG = """
SELECT value FROM asset_event_tags
WHERE key = :tag AND event_id = (
    SELECT max(id) FROM event_logs
    WHERE asset_key = :asset AND dagster_event_type = :type AND partition = :partition
) AND (SELECT asset_details IS NULL FROM asset_keys WHERE asset_key = :asset)
"""
"""Selects a tag of an asset's latest event in one partition, if the asset was never wiped."""
_COMMONEST = (
    DagsterEventType.ASSET_MATERIALIZATION_PLANNED,
    DagsterEventType.STEP_OUTPUT,
    DagsterEventType.ASSET_MATERIALIZATION,
)
_ADD_EVENT = """
INSERT INTO event_logs (run_id, event, dagster_event_type, timestamp, step_key, asset_key, partition)
VALUES (:run_id, :event, :dagster_event_type, :timestamp, :step_key, :asset_key, :partition)
"""
_ADD_TAG = """
INSERT INTO asset_event_tags (event_id, asset_key, key, value, event_timestamp)
VALUES (:id, :asset_key, :key, :value, :timestamp)
"""
_UPDATE_ASSET = """
INSERT INTO asset_keys (asset_key, last_materialization, last_run_id, last_materialization_timestamp)
VALUES (:asset_key, :record, :run_id, :timestamp)
ON CONFLICT (asset_key) DO UPDATE SET
    last_materialization = coalesce(:record, last_materialization),
    last_run_id = :run_id,
    last_materialization_timestamp = :timestamp
"""
_RECORD = '{{"__class__": "EventLogRecord", "event_log_entry": {event}, "storage_id": {id}}}'
"""An `EventLogRecord` as Dagster serializes it, around an event that is serialized already."""
_decoded: dict[str, tuple[str, AssetKey | None, object]] = {}
"""By an asset's stored key: its last materialization as text, its key, and that materialization decoded.

It outlives a storage, since the sensor gets a new one at each tick.
"""


class PooledEventLogStorage(SqliteEventLogStorage):
    """Dagster's SQLite event log storage, made faster by keeping connections and a few answers.

    The stock class makes a new engine, and so compiles its SQL again, for every query.
    """

    def __init__(self, base_dir: str, inst_data: ConfigurableClassData | None = None) -> None:
        self._engines: OrderedDict[str, db.Engine] = OrderedDict()
        self._engine_lock = threading.Lock()
        self._present: set[str] = set()
        self._poller: SqlPollingEventWatcher | None = None
        super().__init__(base_dir, inst_data)

    @classmethod
    def from_config_value(
        cls, inst_data: ConfigurableClassData | None, config_value: Any
    ) -> "PooledEventLogStorage":
        """Returns the storage that the `config` of a dagster.yaml describes."""
        return cls(inst_data=inst_data, **config_value)

    def _engine(self, shard: str) -> db.Engine:
        """Returns the open SQLAlchemy engine of one database file, a shard: a run's, or the index of all.

        Beyond `MOST_OPEN`, the one that was used longest ago is closed.
        """
        if shard not in self._engines:
            if len(self._engines) == MOST_OPEN:
                self._engines.popitem(last=False)[1].dispose()

            def connect() -> sqlite3.Connection:
                """Opens the database file for use from any thread."""
                path = self.path_for_shard(shard)
                connection = sqlite3.connect(path, _BUSY_SECONDS, check_same_thread=False)
                # With a write-ahead log, a power cut can then lose the last events but damages nothing.
                connection.execute("PRAGMA synchronous = NORMAL")
                return connection

            self._engines[shard] = db.create_engine("sqlite://", creator=connect, poolclass=StaticPool)
        self._engines.move_to_end(shard)
        return self._engines[shard]

    @contextmanager
    def _connect(self, shard: str) -> Iterator[db.Connection]:
        """Yields the kept connection to one database file, in a transaction and for one thread at a time."""
        if shard not in self._initialized_dbs:
            with super()._connect(shard):  # Makes the tables.
                pass
        with self._engine_lock, self._engine(shard).begin() as connection:
            yield connection

    # The stock class builds and analyses new SQL for every event, and a run has three events for each asset.

    def store_event(self, event: EventLogEntry) -> None:
        """Stores an event in the same rows as the stock class. The commonest kinds go by ready-made SQL."""
        if event.dagster_event_type not in _COMMONEST or not self.has_table("asset_event_tags"):
            super().store_event(event)
            return
        row = self._event_to_row(event)
        row["timestamp"] = row["timestamp"].isoformat(" ", "microseconds")
        with self.run_connection(event.run_id) as connection:
            connection.exec_driver_sql(_ADD_EVENT, row)
        if event.dagster_event_type is DagsterEventType.STEP_OUTPUT:
            return
        with self.index_connection() as connection:
            row |= {"id": connection.exec_driver_sql(_ADD_EVENT, row).lastrowid, "record": None}
            if tags := [
                row | {"key": key, "value": v} for key, v in self._tags_for_asset_event(event).items()
            ]:
                connection.exec_driver_sql(_ADD_TAG, tags)
            if materialization := event.asset_materialization:
                row["record"] = _RECORD.format_map(row)
                record = EventLogRecord(row["id"], event)
                _decoded[row["asset_key"]] = row["record"], materialization.asset_key, record
            connection.exec_driver_sql(_UPDATE_ASSET, row)

    # The stock class asks the database for its schema at every event. Migrations only ever add to it.

    def has_table(self, table_name: str) -> bool:
        """Returns whether the database has this table. Once it does, the database is not asked again."""
        if table_name not in self._present and super().has_table(table_name):
            self._present.add(table_name)
        return table_name in self._present

    def has_secondary_index(self, name: str) -> bool:
        """Returns whether a migration of the data is done. Once it is, the database is not asked again."""
        if name not in self._present and super().has_secondary_index(name):
            self._present.add(name)
        return name in self._present

    def _has_asset_key_col_on_connection(self, conn: db.Connection, column_name: str) -> bool:
        """Returns whether the table of assets has this column. Once it does, it is not asked again."""
        if column_name not in self._present and super()._has_asset_key_col_on_connection(conn, column_name):
            self._present.add(column_name)
        return column_name in self._present

    # The stock class decodes each asset's last event at every query, and the sensor asks for all of them.

    def _get_latest_materialization_records(self, raw_asset_rows: Any) -> Mapping[AssetKey, Any]:
        """Returns each asset's latest materialization by key, and decodes only the rows that have changed."""
        found, others = {}, []
        for row in raw_asset_rows:
            name, text = row["asset_key"], row["last_materialization"]
            known = _decoded.get(name)
            if text and (known is None or known[0] != text):
                known = _decoded[name] = text, AssetKey.from_db_string(name), deserialize_value(text)
            if (
                text
                and known
                and known[1]
                and isinstance(known[2], EventLogRecord)
                and not row["asset_details"]
            ):
                found[known[1]] = known[2]
            else:  # Never built, wiped at some time, or in an old form.
                others.append(row)
        return {**found, **super()._get_latest_materialization_records(others)} if others else found

    # The stock class makes two queries for the data version of each input of an op, and a set has hundreds.

    def get_latest_tags_by_partition(
        self,
        asset_key: AssetKey,
        event_type: DagsterEventType,
        tag_keys: Sequence[str],
        asset_partitions: Sequence[str] | None = None,
        before_cursor: int | None = None,
        after_cursor: int | None = None,
    ) -> Mapping[str, Mapping[str, str]]:
        """Returns tags of an asset's latest event in each partition. Asking for one of each is quick."""
        if (
            asset_partitions
            and len(asset_partitions) == len(tag_keys) == 1
            and before_cursor is after_cursor is None
        ):
            [tag], [partition] = tag_keys, asset_partitions
            wanted = {
                "asset": asset_key.to_string(),
                "type": event_type.value,
                "partition": partition,
                "tag": tag,
            }
            with self.index_connection() as connection:
                if row := connection.exec_driver_sql(_LATEST_TAG, wanted).first():
                    return {partition: {tag: row[0]}}
        return super().get_latest_tags_by_partition(
            asset_key, event_type, tag_keys, asset_partitions, before_cursor, after_cursor
        )

    # The stock class waits for a run's file to change, which happens only when its last connection closes.

    def watch(self, run_id: str, cursor: str | None, callback: EventHandlerFn) -> None:
        """Has `callback` called for each event of a run after `cursor`, by polling the database."""
        self._poller = self._poller or SqlPollingEventWatcher(self)
        self._poller.watch_run(run_id, cursor, callback)

    def end_watch(self, run_id: str, handler: EventHandlerFn) -> None:
        """Stops calling a handler that was given to `watch`."""
        if self._poller:
            self._poller.unwatch_run(run_id, handler)

    def _close_all(self) -> None:
        """Closes the connections of every database engine that is kept open, and forgets the engines."""
        with self._engine_lock:
            while self._engines:
                self._engines.popitem()[1].dispose()

    def wipe(self) -> None:
        """Closes the open databases, and deletes all events."""
        self._close_all()
        self._present.clear()
        super().wipe()

    def dispose(self) -> None:
        """Stops polling, and closes the open databases."""
        if self._poller:
            self._poller.close()
            self._poller = None
        self._close_all()
