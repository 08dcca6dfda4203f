"""Rows that come as a dict in a lone field `row`, as a Rule emits them."""

import json

import pytest

from bolts.sinks.sql import SqlInsert
from local_cluster import LocalCluster
from tests.sinks.databases import failure, job, store
from topology.testing import Simulation, run_bolt


def wrapped(*rows):
    return [{"row": row} for row in rows]


def test_keys_may_vary_and_an_absent_one_is_null_or_the_default(database):
    database.create("id INT NOT NULL, a VARCHAR(9), b INT DEFAULT 7")
    rows = wrapped({"id": 0, "a": "x", "b": 1}, {"A": "y", "ID": 1}, {"id": 2}, {"id": 3, "b": None})
    assert store(database, rows) == {}
    assert sorted(database.rows()) == [(0, "x", 1), (1, "y", 7), (2, None, 7), (3, None, None)]


def test_a_row_that_has_no_place_is_a_dead_letter_that_names_the_key(database):
    database.create("id INT NOT NULL, a INT")
    why = store(database, wrapped({"id": 0, "aa": 1}, {"id": 1, "ID": 2}, {"a": 1}, {1: 1}, None, {"id": 5}))
    assert "no column 'aa'" in why[0] and "'id' and 'ID'" in why[1] and "NOT NULL" in why[2]
    assert "type int" in why[3] and "no column 'row'" in why[4]
    assert database.rows() == [(5, None)]


def test_an_upsert_replaces_the_whole_row_in_order(database):
    database.create(f"id INT {database.primary_key}, a INT, b INT DEFAULT 7")
    rows = wrapped({"id": 0, "a": 1, "b": 1}, {"id": 0, "a": 2}, {"id": 0, "b": 3}, {"a": 4})
    assert "cannot be a key" in store(database, rows, key="ID")[3]
    assert database.rows() == [(0, None, 3)]


@pytest.mark.parametrize("version", [None, "n"])
def test_an_upsert_spares_a_column_that_no_dict_names(database, version):
    table = database.create(f"id INT {database.primary_key}, n INT, alarm INT, note VARCHAR(9)")
    store(database, [{"id": 0, "n": 0, "note": "kept"}], key="id")
    given = [({"id": 0, "n": 1, "alarm": 1},), ({"id": 0, "n": 2},), ({"id": 0, "note": "", "stray": 1},)]
    sink = SqlInsert(database.url, table, key="id", version=version, batch_size=1)
    with Simulation(job(sink, given, ["row"], parallelism=2)) as sim:
        assert len(sim.run().dead_letters) == 1
    assert database.rows() == [(0, 2, None, "kept")]


def test_a_crash_does_not_make_an_upsert_forget_which_columns_it_feeds(postgresql):
    table = postgresql.create("id INT PRIMARY KEY, alarm INT")
    given = [({"id": 0, "alarm": 1},), *(({"id": n},) for n in range(1, 20)), ({"id": 0},)]
    sink = SqlInsert(postgresql.url, table, key="id")
    with Simulation(job(sink, given, ["row"], max_pending=1)) as sim:
        sim.run_until(lambda: len(postgresql.rows()) > 10)
        sim.kill_worker(0)
        sim.run()
    assert sorted(postgresql.rows()) == [(n, None) for n in range(20)]


def test_a_new_table_has_every_key_of_the_first_batch(database):
    rows = wrapped({"id": 0, "a": "x"}, {"ID": 1, "b": 1.5}, {"id": 2, "": 1})
    assert list(store(database, rows, create=True, key="id")) == [2]
    assert sorted(database.rows()) == [(0, "x", None), (1, None, 1.5)]


def test_a_key_that_is_too_long_for_a_new_column_costs_only_its_row(postgresql):
    assert list(store(postgresql, wrapped({"a" * 64: 1}, {"id": 1}), create=True)) == [0]


def test_columns_picks_keys_or_the_whole_dict(sqlite):
    sqlite.create("v TEXT")
    store(sqlite, wrapped({"a": "x", "other": 1}, {"v": "not chosen"}), columns={"v": "a"})
    store(sqlite, wrapped({"a": 1}), columns={"v": "row"})
    assert sqlite.rows() == [("x",), (None,), (json.dumps({"a": 1}, separators=(",", ":")),)]


def test_a_field_named_row_that_is_no_dict_is_stored_and_tuples_pass_as_they_came(sqlite):
    sink = SqlInsert(sqlite.url, sqlite.create('"row" INT, a INT'))
    assert run_bolt(sink, wrapped(1, {"a": 2})).emitted == [(1,), ({"a": 2},)]
    assert sqlite.rows() == [(1, None), (None, 2)]


def test_a_column_that_is_added_needs_no_restart(postgresql):
    sink = SqlInsert(postgresql.url, postgresql.create("id INT"), batch_size=1)
    with Simulation(job(sink, [({"id": 0},), ({"id": 1, "a": 2},)], ["row"])) as sim:
        sim.run_until(postgresql.rows)
        postgresql.run("ALTER TABLE t ADD COLUMN a INT")
        assert sim.run().dead_letters == []
    assert postgresql.rows() == [(0, None), (1, 2)]


def test_a_key_that_the_table_lacks_stops_the_job(sqlite):
    sink = SqlInsert(sqlite.url, sqlite.create("id INT PRIMARY KEY"), key="idd")
    assert "Did you mean 'id'?" in failure(sink, ["row"])


def test_a_dry_run_prints_the_keys(capsys):
    LocalCluster().run(job(SqlInsert("sqlite:///absent.db", "t"), [({"a": 1},)], ["row"]), dry=True)
    assert "t: a=1\n" in capsys.readouterr().out
