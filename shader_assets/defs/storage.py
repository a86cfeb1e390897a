"""Dagster's SQLite event log, with connections that stay open.

People's dagster.yaml files name this module and class, so both keep their names. The files and their
schema are Dagster's own: its stock storage opens the same folder.
"""

import sqlite3
import threading
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import sqlalchemy as db
from dagster import AssetKey
from dagster._core.event_api import EventHandlerFn
from dagster._core.storage.event_log import SqliteEventLogStorage
from dagster._core.storage.event_log.polling_event_watcher import SqlPollingEventWatcher
from dagster._serdes import ConfigurableClassData
from sqlalchemy.pool import StaticPool

MOST_OPEN = 8
"""How many databases stay open at once. Each run has one of its own."""
_BUSY_SECONDS = 60


class PooledEventLogStorage(SqliteEventLogStorage):
    """Dagster's SQLite event log storage, made faster by keeping connections and a few answers.

    The stock class makes a new engine, and so compiles its SQL again, for every query.
    """

    def __init__(self, base_dir: str, inst_data: ConfigurableClassData | None = None) -> None:
        self._engines: OrderedDict[str, db.Engine] = OrderedDict()
        self._engine_lock = threading.Lock()
        self._present: set[str] = set()
        self._decoded: dict[str, tuple[object, AssetKey | None, Any]] = {}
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

    # The stock class asks the database for its schema at every event. Migrations only ever add to it.

    def has_table(self, table_name: str) -> bool:
        """Returns whether the database has this table. Once it does, the database is not asked again."""
        if table_name not in self._present and super().has_table(table_name):
            self._present.add(table_name)
        return table_name in self._present

    def _has_asset_key_col_on_connection(self, conn: db.Connection, column_name: str) -> bool:
        """Returns whether the table of assets has this column. Once it does, it is not asked again."""
        if column_name not in self._present and super()._has_asset_key_col_on_connection(conn, column_name):
            self._present.add(column_name)
        return column_name in self._present

    # The stock class decodes each asset's last event at every query, and the sensor asks for all of them.

    def _get_latest_materialization_records(self, raw_asset_rows: Any) -> Mapping[AssetKey, Any]:
        """Returns each asset's latest materialization by key, and decodes only the rows that have changed."""
        found, unknown = {}, []
        for row in raw_asset_rows:
            stored, key, record = self._decoded.get(row["asset_key"], (None, None, None))
            if key and record and stored == (row["last_materialization"], row["asset_details"]):
                found[key] = record
            else:
                unknown.append(row)
        if unknown:
            found |= super()._get_latest_materialization_records(unknown)
        for row in (row for row in unknown if row["last_materialization"]):
            if key := AssetKey.from_db_string(row["asset_key"]):
                stored = row["last_materialization"], row["asset_details"]
                self._decoded[row["asset_key"]] = stored, key, found.get(key)
        return found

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
        super().wipe()

    def dispose(self) -> None:
        """Stops polling, and closes the open databases."""
        if self._poller:
            self._poller.close()
            self._poller = None
        self._close_all()
