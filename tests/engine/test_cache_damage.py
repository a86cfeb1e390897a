import contextlib
import os
import random
import sqlite3

import pytest

from shader_assets.engine.cache import Cache
from tests.support.projects import compute

FILE = "cache.sqlite"
ENTRIES = {f"key {n}": bytes([n]) * (n * 40) for n in range(1, 30)} | {"long": b"x" * 9000}


def fill(folder, **options):
    """Reads every entry and writes it again, as a build would. Gives the warnings."""
    with contextlib.closing(Cache(folder, **options)) as cache:
        for key, data in ENTRIES.items():
            assert cache.get(key) in (data, None)
            cache.put(key, data)
        cache.flush()
        assert all(cache.get(key) in (data, None) for key, data in ENTRIES.items())
    return [warning.text for warning in cache.warnings]


def is_whole(folder):
    with contextlib.closing(Cache(folder, read_only=True)) as cache:
        return all(cache.get(key) == data for key, data in ENTRIES.items())


def files_of_a_killed_build(folder):
    fill(folder)
    with contextlib.closing(Cache(folder)) as cache:
        cache.put("long", ENTRIES["long"])
        cache.flush()
        return {path.name: path.read_bytes() for path in folder.iterdir()}


def damaged(files, chance):
    """Bits of each byte of the header and the schema, then bits and lengths anywhere."""

    def flipped(data, at, bit):
        return data[:at] + bytes([data[at] ^ 1 << bit]) + data[at + 1 :]

    main = files[FILE]
    schema = main.index(b"tableentries")
    for at in (*range(108), *range(schema - 8, schema + 110)):
        for bit in {7, chance.randrange(7)}:
            yield {FILE: flipped(main, at, bit)}
    for _ in range(150):
        data = files[name := chance.choice(sorted(files))]
        page_start = chance.randrange(len(data) // 4096) * 4096 + chance.randrange(24)
        at = chance.choice([page_start, chance.randrange(len(data))])
        yield files | {name: data[:at] if chance.random() < 0.2 else flipped(data, at, chance.randrange(8))}


def test_no_flipped_bit_or_lost_end_gives_a_wrong_entry_or_outlasts_two_builds(tmp_path):
    files = files_of_a_killed_build(tmp_path)
    assert f"{FILE}-wal" in files
    for number, state in enumerate(damaged(files, random.Random(1))):
        for path in tmp_path.iterdir():
            path.unlink()
        for name, data in state.items():
            (tmp_path / name).write_bytes(data)
        is_whole(tmp_path)
        assert fill(tmp_path, limit=20_000 if number % 4 == 0 else 10**6) + fill(tmp_path) == [], number
        assert is_whole(tmp_path), number


@pytest.mark.parametrize(
    "schema",
    [
        "CREATE TABLE other (x)",
        "CREATE TABLE entries (key, used, data CHECK (0))",
        "CREATE VIEW entries AS WITH RECURSIVE t(key, used, data) AS "
        "(VALUES (0, 0, 0) UNION ALL SELECT * FROM t) SELECT * FROM t",
    ],
)
def test_another_schema_is_started_afresh(tmp_path, schema):
    with contextlib.closing(sqlite3.connect(tmp_path / FILE)) as db:
        db.execute(schema)
    assert fill(tmp_path) == []
    assert is_whole(tmp_path)


@pytest.mark.parametrize("suffix", ["", "-wal", "-shm", "-journal"])
@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir])
def test_something_else_in_a_files_place_is_replaced(tmp_path, make, suffix):
    fill(tmp_path)
    (tmp_path / f"{FILE}{suffix}").unlink(missing_ok=True)
    make(tmp_path / f"{FILE}{suffix}")
    assert not is_whole(tmp_path)
    assert fill(tmp_path) == []
    assert is_whole(tmp_path)


def test_a_file_that_cannot_be_opened_is_a_warning(tmp_path):
    (tmp_path / FILE).symlink_to(FILE)
    (warning,) = fill(tmp_path)
    assert warning.startswith(f"cannot write the cache in {tmp_path}")


@pytest.mark.parametrize("lock", ["BEGIN IMMEDIATE", "PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE"])
def test_a_lock_that_is_never_released_is_a_warning_and_costs_no_entry(tmp_path, lock, monkeypatch):
    monkeypatch.setattr("shader_assets.limits.CACHE_LOCK_SECONDS", 0.1)
    fill(tmp_path)
    with contextlib.closing(sqlite3.connect(tmp_path / FILE)) as db:
        db.executescript(lock)
        assert fill(tmp_path) == [f"cannot write the cache in {tmp_path}: database is locked"]
    assert is_whole(tmp_path)


def test_a_schema_that_is_not_utf8_costs_a_build_nothing(workspace):
    workspace.write({"a.comp": compute()}).build_well()
    file = workspace.cache / FILE
    file.write_bytes(file.read_bytes().replace(b"TABLE entries", b"TA\xc2LE entries"))
    assert workspace.write({"a.comp": compute(2)}).build_well().diagnostics == []
    assert workspace.build_well().compiled == []


def test_the_users_files_outlive_a_build_and_clearing(workspace):
    theirs = [f"../cache/{FILE}/notes", f"../cache/{FILE}.backup"]
    workspace.write({"a.comp": compute()} | dict.fromkeys(theirs, "mine"))
    (workspace.cache / f"{FILE}-wal").symlink_to("nowhere")
    assert workspace.cli("cache").stdout.endswith("0 bytes of at most 2.0 GiB\n")
    (warning,) = workspace.build_well().diagnostics
    assert warning.text.endswith(f"{FILE} is not a file")
    done = workspace.cli("cache", "--clear")
    assert done.returncode == 1
    assert f"cannot remove {workspace.cache / FILE}: Directory not empty" in done.stderr
    assert all((workspace.root / path).read_text() == "mine" for path in theirs)
