"""What key= and version= promise, on every database."""

import random
from datetime import UTC, datetime, timedelta, timezone

import pytest

from bolts.sinks.sql import SqlInsert
from local_cluster import LocalCluster
from tests.sinks.databases import failure, job, store
from topology import TopologyFailed

VERSIONED = {"key": "id", "version": "seen"}


def create(database, seen="BIGINT", note="VARCHAR(20)"):
    return database.create(f"id INT {database.primary_key}, seen {seen}, note {note}")


def rows(*values):
    return [dict(zip(["id", "seen", "note"], each, strict=True)) for each in values]


@pytest.mark.parametrize("batch_size", [1, 100])
def test_without_a_version_the_sources_last_row_wins(database, batch_size):
    create(database)
    given = rows((1, 9, "a"), (2, 1, "b"), ("1", 3, None), (3, 1, ""))
    assert store(database, given, key="id", batch_size=batch_size) == {}
    assert sorted(database.rows()) == [(1, 3, None), (2, 1, "b"), (3, 1, "")]


@pytest.mark.parametrize("batch_size", [1, 100])
def test_an_older_or_equal_version_overwrites_nothing(database, batch_size):
    create(database)
    given = rows((1, 9, "old"), (1, "10", "new"), (1, 9, "old"), (1, 10, "tie"), (2, 1, "other"))
    assert store(database, given, **VERSIONED, batch_size=batch_size) == {}
    assert sorted(database.rows()) == [(1, 10, "new"), (2, 1, "other")]


@pytest.mark.parametrize("batch_size", [1, 100])
def test_times_are_compared_as_instants(database, batch_size):
    create(database, seen="TIMESTAMPTZ")
    noon, tick = datetime(2027, 1, 2, 12, tzinfo=UTC), timedelta(microseconds=1)
    east = noon.astimezone(timezone(timedelta(hours=9))).isoformat()
    given = rows((1, east, "old"), (1, noon + tick, "new"), (1, east, "old"), (1, noon, "old"))
    assert store(database, given, **VERSIONED, batch_size=batch_size) == {}
    assert [note for _, _, note in database.rows()] == ["new"]


def test_sqlite_reads_the_times_that_others_have_stored(sqlite):
    create(sqlite, seen="TEXT")
    sqlite.run("INSERT INTO t VALUES (1, '2027-01-02T12:00:00+09:00', ''), (2, '2027-01-02T12:00:00Z', '')")
    store(sqlite, rows((1, "2027-01-02 04:00", "new"), (2, "2027-01-02 04:00", "old")), **VERSIONED)
    assert [note for _, _, note in sqlite.rows()] == ["new", ""]


def test_a_null_key_or_version_is_a_dead_letter_and_a_stored_null_is_oldest(database):
    create(database, seen="DOUBLE PRECISION")
    store(database, rows((1, None, "unversioned"), (2, 5.0, "kept")))
    given = rows((None, 1.0, "x"), (2, None, "x"), (2, float("nan"), "x"), (1, -1.0, "new"))
    why = store(database, given, **VERSIONED)
    assert "cannot be a key" in why[0] and "cannot be a version" in why[1] and "'seen'" in why[2]
    assert sorted(database.rows()) == [(1, -1.0, "new"), (2, 5.0, "kept")]


def test_an_older_row_steps_in_for_a_refused_one(database):
    create(database, note="VARCHAR(20) CHECK (note <> 'bad')")
    assert list(store(database, rows((1, 1, "a"), (1, 2, "b"), (1, 3, "bad"), (2, 1, "c")), **VERSIONED)) == [
        2
    ]
    assert sorted(database.rows()) == [(1, 2, "b"), (2, 1, "c")]


def test_another_unique_column_still_refuses_rows(database):
    create(database, note=f"VARCHAR(20) {database.primary_key.replace('PRIMARY KEY', 'UNIQUE')}")
    store(database, rows((1, 1, "a")))
    assert list(store(database, rows((1, 2, "a"), (2, 1, "a"), (3, 1, "b"), (4, 1, "b")), **VERSIONED)) == [
        1,
        3,
    ]
    assert sorted(database.rows()) == [(1, 2, "a"), (3, 1, "b")]


def test_a_key_of_several_renamed_fields_leaves_other_columns_alone(database):
    key = database.primary_key.replace("KEY", 'KEY ("a ""b""", "Order")')
    database.create(f'"a ""b""" VARCHAR(9), "Order" INT, v INT, note VARCHAR(9), {key}')
    store(database, [{'a "b"': "'|\\\n", "order": 1, "v": 1, "note": "kept"}])
    given = [{"x": "'|\\\n", "y": y, "z": 2} for y in (1, 2)]
    assert store(database, given, columns={'a "b"': "x", "order": "y", "v": "z"}, key=["x", "y"]) == {}
    assert sorted(database.rows()) == [("'|\\\n", 1, 2, "kept"), ("'|\\\n", 2, 2, None)]


def test_a_row_that_is_all_key_is_stored_once(database):
    database.create(f"id INT {database.primary_key}")
    assert store(database, [{"id": n % 3} for n in range(8)], key="id", batch_size=4) == {}
    assert sorted(database.rows()) == [(0,), (1,), (2,)]


def test_a_key_with_no_unique_constraint(database):
    table = database.create("id INT")
    if database.name != "vertica":
        message = failure(SqlInsert(database.url, table, key="id"))
        database.run(message.rpartition("Add one: ")[2])
    assert store(database, [{"id": 1}] * 3, key="id", batch_size=2) == {}
    assert database.rows() == [(1,)]


def test_a_version_column_must_have_an_order(database):
    create(database, seen="BOOLEAN" if database.name == "sqlite" else "VARCHAR(9)")
    with pytest.raises(TopologyFailed, match="cannot be the version"):
        store(database, rows((1, 1, "")), **VERSIONED)


def test_parallel_tasks_leave_the_newest_of_each_key(database):
    given = [(id, seen, f"{id}/{seen}") for id in range(50) for seen in range(40)]
    random.Random(0).shuffle(given)
    sink = SqlInsert(database.url, create(database), **VERSIONED, batch_size=100)
    result = LocalCluster().run(job(sink, given, ["id", "seen", "note"], parallelism=4, max_attempts=1))
    assert result.dead_letters == []
    assert sorted(database.rows()) == [(id, 39, f"{id}/39") for id in range(50)]
