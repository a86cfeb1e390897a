import contextlib
import shutil
import sqlite3
from pathlib import Path

import dagster as dg
import psutil
from dagster._core.storage.event_log import SqliteEventLogStorage

from shader_assets.defs.storage import MOST_OPEN, PooledEventLogStorage
from tests.support.deployment import ARRAYS, Deployment, edit, made, stages
from tests.support.postgres import postgres_url
from tests.support.projects import wait_for

EXAMPLE = Path(__file__).parents[2] / "docs" / "examples" / "dagster.yaml"
PLANNED = dg.DagsterEventType.ASSET_MATERIALIZATION_PLANNED


def log(instance, run_id, text):
    instance.report_engine_event(text, job_name="job", run_id=run_id)


def test_dagsters_stock_storage_opens_the_same_history(built):
    assert type(built.instance.event_log_storage) is PooledEventLogStorage
    (home := Path(built.instance.root_directory)).joinpath("dagster.yaml").write_text(
        "telemetry: {enabled: false}"
    )
    with dg.DagsterInstance.from_config(str(home)) as stock:
        assert type(stock.event_log_storage) is not PooledEventLogStorage
        reopened = Deployment(built.workspace, stock)
        assert reopened.unsynced() == set()
        [run] = stock.get_runs()
        assert stock.all_logs(run.run_id) == built.instance.all_logs(run.run_id) != []


def test_events_are_stored_in_the_same_rows_as_by_the_stock_storage(built, tmp_path):
    [run] = built.instance.get_runs()
    events = [*built.instance.all_logs(""), *built.instance.all_logs(run.run_id)]
    plans = [event for event in events if event.dagster_event_type is PLANNED]
    # Second materializations, a plan after those, and a time with no fraction of a second.
    events += [*(event for event in events if event.asset_materialization), plans[0]._replace(timestamp=1e9)]

    def rows(storage_class):
        storage = storage_class(str(folder := tmp_path / storage_class.__name__))
        for event in events:
            storage.store_event(event)
        storage.dispose()
        found = {}
        for path in folder.glob("*.db"):
            with contextlib.closing(sqlite3.connect(path)) as database:
                for table in ("event_logs", "asset_event_tags", "asset_keys"):
                    cursor = database.execute(f"SELECT * FROM {table}")
                    columns = [column[0] for column in cursor.description]
                    found[path.name, table] = [
                        dict(zip(columns, row, strict=True), create_timestamp=None) for row in cursor
                    ]
        return found

    stock = rows(SqliteEventLogStorage)
    assert stock["index.db", "asset_event_tags"]
    assert rows(PooledEventLogStorage) == stock


def test_latest_versions_and_records_are_the_stock_ones_also_after_a_wipe(instance):
    storage, key, tag = instance.event_log_storage, dg.AssetKey("module"), "dagster/data_version"

    def record(target, version):
        instance.report_runless_asset_event(
            dg.AssetMaterialization(key, partition=target, tags={tag: version})
        )

    def versions():
        rows = storage._fetch_raw_asset_rows([key])[0]
        assert storage._get_latest_materialization_records(rows) == (
            SqliteEventLogStorage._get_latest_materialization_records(storage, rows)
        )
        made = dg.DagsterEventType.ASSET_MATERIALIZATION
        found = [storage.get_latest_tags_by_partition(key, made, [tag], [target]) for target in "abc"]
        return {target: tags[tag] for answer in found for target, tags in answer.items()}

    record("a", "1")
    assert versions() == {"a": "1"}
    record("a", "2")
    record("b", "3")
    assert versions() == {"a": "2", "b": "3"}
    instance.wipe_assets([key])
    assert versions() == {}
    record("b", "4")
    assert versions() == {"b": "4"}


def test_only_a_few_databases_stay_open_and_none_after_the_end(instance):
    def open_databases():
        paths = [Path(file.path) for file in psutil.Process().open_files()]
        return [p for p in paths if p.suffix == ".db" and p.is_relative_to(instance.root_directory)]

    for number in range(MOST_OPEN + 3):
        log(instance, f"run{number}", f"event {number}")
    assert len(open_databases()) == MOST_OPEN
    assert [event.message for event in instance.all_logs("run0")] == ["event 0"]
    instance.event_log_storage.dispose()
    assert open_databases() == []


def test_a_watcher_gets_events_while_the_writer_stays_connected(instance):
    seen = []
    log(instance, "run", "first")
    instance.watch_event_logs("run", None, lambda event, _: seen.append(event.message))
    wait_for(lambda: seen)
    log(instance, "run", "second")
    wait_for(lambda: seen == ["first", "second"])


def test_wiped_history_stays_wiped_and_the_storage_usable(instance):
    log(instance, "run", "old")
    instance.wipe()
    log(instance, "run", "new")
    assert [event.message for event in instance.all_logs("run")] == ["new"]


def test_the_documented_postgresql_settings_work(scene, tmp_path, monkeypatch):
    (home := tmp_path / "home").mkdir()
    shutil.copy(EXAMPLE, home)
    with postgres_url() as url:
        monkeypatch.setenv("DAGSTER_POSTGRES_URL", url)
        with dg.DagsterInstance.from_config(str(home)) as instance:
            assert type(instance.event_log_storage).__name__ == "PostgresEventLogStorage"
            assert Deployment(scene, instance).run().success
        with dg.DagsterInstance.from_config(str(home)) as instance:
            deployment = Deployment(scene, instance)
            assert deployment.settle() == []
            edit(scene, "scene/lit.frag", "vec4 sun; float gain;", "float gain; vec4 sun;")
            assert made(*deployment.settle()) >= {*stages("lit.frag"), ARRAYS, "report"}
            assert len(deployment.nightly_requests()) == 1
            assert deployment.checks()["scene compatible_layout"] == "FAILED"
            for old, new in (("2.0", "oops"), ("oops", "2.0")):
                edit(scene, "scene/lit.frag", old, new)
                assert [result.success for result in deployment.settle()] == [new == "2.0"]
            assert deployment.unsynced() == deployment.shown_as_failed() == set()
    assert not list(home.rglob("*.db"))
