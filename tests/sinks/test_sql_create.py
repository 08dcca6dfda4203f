"""What create=True makes, on every database."""

import json
import threading
from datetime import UTC, date, datetime, time
from decimal import Decimal
from uuid import UUID

import pytest

from bolts.sinks.sql import SqlInsert
from local_cluster import LocalCluster
from tests.sinks.databases import failure, job, numbered, store
from topology.connect.sql import writer

NATIVE = {"Count": 2**62, "level": 0.1 + 0.2, 'a "b", %s': "é🙂" * 2000, "raw": b"\xff\0", "on": True}
RICH = {
    "price": Decimal("12345678901234567.891"),
    "huge": 2**100,
    "naive": datetime(2027, 1, 2, 3, 4, 5, 678901),
    "aware": datetime(2027, 1, 2, 3, 4, 5, tzinfo=UTC),
    "day": date(2027, 1, 2),
    "hour": time(3, 4),
    "uuid": UUID(int=7),
}


def test_each_value_comes_back(database):
    row = NATIVE | RICH | {"nested": {"b": [1, None], "a": "'"}}
    assert store(database, [row, dict.fromkeys(row)], create=True) == {}
    [(*stored, nested), nulls] = database.rows()
    rich = map(str, RICH.values()) if database.name == "sqlite" else RICH.values()
    assert stored == [*NATIVE.values(), *rich]
    assert (nested if isinstance(nested, dict) else json.loads(nested)) == row["nested"]
    assert set(nulls) == {None}


def test_a_column_of_nulls_takes_whatever_comes_later(database):
    later = [0.1 + 0.2, 2**62, "x" * 500, ""]
    assert store(database, [{"v": v} for v in [None, *later]], create=True, batch_size=1) == {}
    assert [v for (v,) in database.rows()] == [
        None,
        *(later if database.name == "sqlite" else map(str, later)),
    ]


def test_the_type_suits_the_whole_batch(database):
    rows = [{"a": 1, "b": 1, "c": 2**53 + 1, "d": "x"}, {"a": 1.5, "b": "one", "c": 0.5, "d": "x" * 70_000}]
    assert store(database, rows, create=True) == {}
    expected = [(1.0, 1, 2**53 + 1), (1.5, "one", 0.5)]
    if database.name != "sqlite":
        expected = [(a, str(b), str(c)) for a, b, c in expected]
    assert database.rows() == [(*each, row["d"]) for each, row in zip(expected, rows, strict=True)]


def test_decimals_among_integers_stay_numbers(postgresql):
    store(postgresql, [{"v": Decimal("1.5")}, {"v": 2}], create=True)
    assert postgresql.rows() == [(Decimal("1.5"),), (2,)]


def test_a_later_value_of_another_type_is_not_rounded(database):
    why = store(database, [{"v": 1}, {"v": 1.5}], create=True, batch_size=1)
    assert database.rows() == [(1,)] and "not a whole number" in why[1]


@pytest.mark.parametrize("versions", [(9, 10), ("9", "10"), ("2027-01-02T12:00+09:00", "2027-01-02T04:00Z")])
def test_the_table_is_fit_for_an_upsert(database, versions):
    old, new = versions
    rows = [{"id": "a", "seen": seen, "n": n} for n, seen in enumerate([None, "soon", old, new, old])]
    assert list(store(database, rows, create=True, key="id", version="seen", batch_size=1)) == [0, 1]
    assert [(id, n) for id, _, n in database.rows()] == [("a", 3)]


def test_an_existing_table_is_left_as_it_is(database):
    table = database.create("other INT")
    assert "no column 'id'" in failure(SqlInsert(database.url, table, create=True))


def test_tasks_that_race_make_one_table(database, monkeypatch):
    def create_together(*arguments, create=writer.create_table):
        all_found_none.wait(30)
        create(*arguments)

    all_found_none = threading.Barrier(3)
    monkeypatch.setattr(writer, "create_table", create_together)
    sink = SqlInsert(database.url, f"{database.schema}.t", create=True, batch_size=50)
    result = LocalCluster().run(job(sink, numbered(900), parallelism=3, max_attempts=1))
    assert result.dead_letters == [] and sorted(database.rows()) == numbered(900)


@pytest.mark.parametrize("kind", ["duck", "postgresql"])
def test_a_missing_schema_is_made_too(request, kind):
    database = request.getfixturevalue(kind)
    database.schema = "test"  # For DuckDB, that is the file's name as well.
    store(database, [{"id": 1}], create=True)
    assert database.run(f"SELECT * FROM {'test.' * (kind == 'duck')}test.t") == [(1,)]


def test_a_name_is_never_cut_short(postgresql):
    assert "63 bytes" in failure(SqlInsert(postgresql.url, "t", {"é" * 32: "id"}, create=True))


@pytest.mark.parametrize("scheme", ["sqlite", "duckdb"])
def test_a_file_is_made_only_when_asked_for_and_in_a_folder_that_exists(tmp_path, scheme):
    assert "Create it with its table" in failure(SqlInsert(f"{scheme}:///{tmp_path}/a.db", "t"))
    assert "Create its folder" in failure(SqlInsert(f"{scheme}:///{tmp_path}/no/a.db", "t", create=True))
    assert not (tmp_path / "a.db").exists()
