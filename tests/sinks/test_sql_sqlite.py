"""SqlInsert against what is particular to SQLite: affinity, conflict clauses, locks and a full disk."""

import os
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from datetime import datetime
from decimal import Decimal
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bolts import SqlLookup
from bolts.sinks.sql import SqlInsert
from tests.sinks.contract import live
from tests.sinks.databases import SqliteFile, job, numbered, reasons, store
from topology import Guarantee, Spout, TopologyBuilder, TopologyFailed
from topology.connect.sql.fitting import fit_column
from topology.connect.sql.sqlite.kinds import kind_of
from topology.connect.sql.tables import TableColumn
from topology.testing import Simulation, run_bolt

ROWS = numbered(10)


class OneWord(Spout):
    """It never finishes, so a batch stays open for its whole time."""

    outputs = ["id"]
    sent = False

    def next_tuple(self):
        if not self.sent:
            self.sent = True
            self.emit(["word"])


def outage(sim):
    return sim.status().components["sink"].outage


@pytest.mark.parametrize(
    ("type", "kept", "refused"),
    [
        ("TEXT", ["007", "1.50"], []),
        ("", ["007", 7, 1.5, b"\xff"], [2**64, float("nan")]),
        ("STRING", ["abc", "7", 7], ["007", "1.50", " 7", "1e3", "9" * 25]),
        ("DATETIME", ["2027-01-02 03:04:05", 1798884000], []),
    ],
)
def test_affinity_rewrites_nothing(sqlite, type, kept, refused):
    table = sqlite.create(f"id INT, v {type}")
    result = run_bolt(SqlInsert(sqlite.url, table), [{"id": n, "v": v} for n, v in enumerate(kept + refused)])
    assert [str(v) for _, v in sqlite.rows()] == list(map(str, kept))
    assert len(result.dead_letters) == len(refused)


NUMBERS = st.integers() | st.floats() | st.decimals(allow_nan=False)
VALUES = [st.integers(), st.floats(), st.text(), st.binary(), st.booleans(), NUMBERS.map(str), st.datetimes()]


@settings(derandomize=True, deadline=None, database=None, max_examples=400)
@given(
    st.sampled_from(["INT", "TEXT", "BLOB", "", "REAL", "BOOLEAN", "NUMERIC", "JSON"]),
    st.one_of(st.lists(each | st.none(), min_size=1, max_size=5) for each in [*VALUES, NUMBERS]),
)
def test_a_fitted_value_is_stored_as_it_is_on_the_fast_path_too(type, values):
    column = TableColumn("v", type, kind_of(type))
    fitted, misfits = fit_column(column, values)
    slowly, slow_misfits = fit_column(column, [*values, Decimal(1), datetime.min])
    assert list(fitted) == slowly[:-2]
    assert misfits == {at: why for at, why in slow_misfits.items() if at < len(values)}
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute(f"CREATE TABLE t (v {type})")
        connection.executemany("INSERT INTO t VALUES (?)", zip(fitted))
        for (stored,), value in zip(connection.execute("SELECT v FROM t"), fitted, strict=True):
            assert stored == value or str(stored) == value


@pytest.mark.parametrize("clause", ["ABORT", "IGNORE", "REPLACE", "FAIL", "ROLLBACK"])
def test_a_conflict_clause_hides_no_row(sqlite, clause):
    table = sqlite.create(f"id INT, k INT UNIQUE ON CONFLICT {clause}")
    rows = [{"id": n, "k": k} for n, k in enumerate([0, 1, 2, 0, 4, 5, 5, 7])]
    assert sorted(reasons(run_bolt(SqlInsert(sqlite.url, table), rows))) == [3, 6]
    assert [id for id, _ in sqlite.rows()] == [0, 1, 2, 4, 5, 7]


@pytest.mark.parametrize("clause", ["IGNORE", "REPLACE"])
@pytest.mark.parametrize("key", ["INTEGER PRIMARY KEY", "TEXT UNIQUE"])
def test_a_table_that_absorbs_repeats_takes_a_replay_but_loses_no_other_row(sqlite, key, clause):
    sqlite.create(f"id {key} ON CONFLICT {clause}, v TEXT COLLATE NOCASE, n REAL")
    rows = [{"id": id, "v": "a", "n": n} for id, n in enumerate([None, 1, 2.5])]
    assert store(sqlite, rows * 2) == {}
    before = sqlite.rows()
    why = store(sqlite, [*rows, rows[0] | {"v": "A"}, rows[1] | {"n": None}, rows[2] | {"id": 3}])
    assert sorted(why) == [3, 4] and "key=" in why[3]
    assert sqlite.rows()[:-1] == before and len(before) == 3


def test_a_table_named_excluded_is_not_taken_for_the_new_row(sqlite):
    table = sqlite.create("id INT UNIQUE ON CONFLICT IGNORE, v INT", name="excluded")
    result = run_bolt(SqlInsert(sqlite.url, table), [{"id": 0, "v": v} for v in (1, 1, 2)])
    assert [letter.values for letter in result.dead_letters] == [{"id": 0, "v": 2}]


def test_overruling_a_table_leaves_its_triggers_as_they_are(sqlite):
    sqlite.create("id INT UNIQUE ON CONFLICT REPLACE")
    sqlite.create("event TEXT PRIMARY KEY", name="events")
    for event in ("INSERT", "UPDATE"):
        note = f"INSERT OR IGNORE INTO events VALUES ('{event}')"
        sqlite.run(f"CREATE TRIGGER on_{event} AFTER {event} ON t BEGIN {note}; END")
    sqlite.run("CREATE TRIGGER skip BEFORE INSERT ON t WHEN new.id = 9 BEGIN SELECT RAISE(IGNORE); END")
    assert list(store(sqlite, [{"id": n} for n in (0, 1, 0, 9)])) == [3]
    assert (sqlite.rows(), sqlite.rows("events")) == (numbered(2), [("INSERT",)])


@pytest.mark.parametrize("clause", ["IGNORE", "REPLACE"])
def test_an_upsert_loses_no_row_to_a_second_unique_column(sqlite, clause):
    sqlite.create(f"id INT PRIMARY KEY, u INT UNIQUE ON CONFLICT {clause}")
    sqlite.run("INSERT INTO t VALUES (0, 0), (1, 1)")
    assert sorted(store(sqlite, [{"id": 1, "u": 0}, {"id": 2, "u": 0}], key="id")) == [0, 1]
    assert sqlite.rows() == [(0, 0), (1, 1)]


@pytest.mark.parametrize(
    ("check", "good", "bad"),
    [
        ("json_extract('{}', v) IS NULL", "$.a", "a"),
        ("'a' LIKE v", "a", "%" * 60_000),
        ("'a' LIKE 'a' ESCAPE v", "!", "!!"),
    ],
    ids=["path", "pattern", "escape"],
)
def test_whatever_a_function_says_of_a_value_makes_a_dead_letter(sqlite, check, good, bad):
    sqlite.create(f"v TEXT CHECK ({check})")
    assert list(store(sqlite, [{"v": bad}, {"v": good}])) == [0]
    assert sqlite.rows() == [(good,)]


def test_a_table_that_is_dropped_after_a_bad_row_stops_the_job(sqlite):
    sqlite.create("id INT, text TEXT CHECK (id = 0 OR json_extract('{}', '!' || id))")
    with pytest.raises(TopologyFailed, match="no such table"), live(SqlInsert(sqlite.url, "t")) as running:
        running.feed([(1, "bad")])
        running.await_done(2)
        sqlite.run("DROP TABLE t")
        running.feed([(2, "lost")])
        running.await_done(3)


def test_a_file_that_was_moved_is_not_called_read_only(sqlite):
    sqlite.create("id INT, text TEXT")
    with pytest.raises(TopologyFailed, match="deleted, moved"), live(SqlInsert(sqlite.url, "t")) as running:
        sqlite.path.rename(sqlite.path.with_suffix(".old"))
        running.feed([(1, "text")])
        running.await_done(2)


# The limit is for the whole process, and cannot be raised again.
WITH_LITTLE_MEMORY = """
import sqlite3, sys
from bolts import SqlInsert
from topology.testing import run_bolt
sqlite3.connect(":memory:").execute("PRAGMA hard_heap_limit = 8000000")
run_bolt(SqlInsert(sys.argv[1], "t"), [{"id": "x" * 500_000}] * 20)
run_bolt(SqlInsert(sys.argv[1], "t"), [{"id": "x" * 9_000_000}])
"""


def test_a_batch_that_takes_too_much_memory_is_split_and_a_lone_row_stops_the_job(sqlite):
    sqlite.create("id TEXT")
    command = [sys.executable, "-c", WITH_LITTLE_MEMORY, sqlite.url]
    assert (
        "out of memory. That was for one row" in subprocess.run(command, capture_output=True).stderr.decode()
    )
    assert sqlite.run("SELECT count(*) FROM t") == [(20,)]


def test_a_row_that_makes_a_function_fail_is_a_dead_letter(sqlite):
    table = sqlite.create("id INT, body TEXT, kind TEXT AS (json_extract(body, '$.kind')) STORED")
    result = run_bolt(
        SqlInsert(sqlite.url, table), [{"id": 0, "body": "{"}, {"id": 1, "body": {"kind": "a"}}]
    )
    assert "malformed JSON" in reasons(result)[0]
    assert sqlite.rows() == [(1, '{"kind":"a"}', "a")]


def test_a_value_that_names_the_clock_is_a_dead_letter_and_a_table_that_does_stops_the_job(sqlite):
    sqlite.create("id INT, at TEXT CHECK (datetime(at) IS NOT NULL)")
    assert list(store(sqlite, [{"id": 0, "at": "Now"}, {"id": 1, "at": "2027-01-02"}])) == [0]
    sqlite.create("id INT, at TEXT CHECK (at < datetime('now'))", name="past")
    with pytest.raises(TopologyFailed, match="non-deterministic"):
        store(sqlite, [{"id": 1, "at": "2027-01-02"}], "past")


def test_an_upsert_leaves_a_trigger_its_own_conflict_clause(sqlite):
    sqlite.create("id INT PRIMARY KEY, room TEXT")
    sqlite.create("room TEXT PRIMARY KEY", name="rooms")
    sqlite.run(
        "CREATE TRIGGER note AFTER INSERT ON t BEGIN INSERT OR IGNORE INTO rooms VALUES (new.room); END"
    )
    assert store(sqlite, [{"id": n, "room": "hall"} for n in range(2)], key="id") == {}
    assert sqlite.rows("rooms") == [("hall",)]


def test_a_version_is_compared_with_a_stored_unix_time(sqlite):
    sqlite.create("id INT PRIMARY KEY, at DATETIME")
    sqlite.run("INSERT INTO t VALUES (0, 1700000000), (1, 1900000000), (2, 1798848000)")
    store(sqlite, [{"id": n, "at": datetime(2027, 1, 2)} for n in range(3)], key="id", version="at")
    assert sqlite.rows() == [(0, "2027-01-02 00:00:00+00:00"), (1, 1900000000), (2, 1798848000)]


def test_a_comment_does_not_hide_a_conflict_clause(sqlite):
    sqlite.create("id INT PRIMARY KEY, u INT UNIQUE ON /* any */ CONFLICT IGNORE, v INT")
    rows = [{"id": n, "u": 0, "v": 0} for n in range(2)]
    assert list(store(sqlite, rows, key="id", version="v")) == [1]


@pytest.mark.parametrize(("options", "stored"), [("STRICT", [("007",)]), ("", [])])
def test_any_keeps_text_as_it_is_only_in_a_strict_table(sqlite, options, stored):
    sqlite.run(f"CREATE TABLE t (strict ANY) {options}")
    store(sqlite, [{"strict": "007"}])
    assert sqlite.rows() == stored


def test_a_view_that_fails_is_not_taken_for_one_without_the_row(sqlite):
    sqlite.create("body TEXT", name="raw")
    sqlite.run("INSERT INTO raw VALUES ('{'), ('[1]')")
    sqlite.run("CREATE VIEW t AS SELECT json_extract(body, '$[0]') AS id, body FROM raw")
    result = run_bolt(SqlLookup(sqlite.url, "t", "id", ["body"], required=False), [{"id": 1}])
    assert result.emitted == [] and "malformed JSON" in reasons(result)[1]


def test_one_bad_row_in_a_hundred_costs_one_commit(sqlite):
    def commits():
        return int.from_bytes(sqlite.path.read_bytes()[24:28])  # The file's change counter.

    table, before = sqlite.create("id INT, k INT UNIQUE"), commits()
    rows = [{"id": n, "k": 0 if n % 100 == 50 else n} for n in range(100_000)]
    result = run_bolt(SqlInsert(sqlite.url, table, batch_size=100_000, batch_seconds=60), rows)
    assert sorted(reasons(result)) == list(range(50, 100_000, 100))
    assert (len(sqlite.rows()), commits() - before) == (99_000, 1)


@pytest.mark.parametrize("guarantee", Guarantee)
@pytest.mark.parametrize("lock", ["BEGIN EXCLUSIVE", "BEGIN IMMEDIATE", "BEGIN; SELECT * FROM t"])
def test_a_locked_file_is_an_outage(sqlite, lock, guarantee):
    sink = SqlInsert(f"{sqlite.url}?timeout=0.01", sqlite.create("id INT"))
    with closing(sqlite3.connect(sqlite.path, isolation_level=None)) as other:
        other.executescript(lock)
        with Simulation(job(sink, ROWS, guarantee=guarantee, max_attempts=1)) as sim:
            sim.advance(60)
            assert "locked" in outage(sim) and sim.emitted("sink") == []
            other.rollback()
            sim.run()
    assert sqlite.rows() == ROWS


@pytest.mark.parametrize("guarantee", Guarantee)
def test_a_full_disk_is_an_outage(sqlite, monkeypatch, guarantee):
    def connect_with_quota(*args, connect=sqlite3.connect, **options):
        connection = connect(*args, **options)
        if sqlite.path.name in str(args[0]):
            connection.execute("PRAGMA max_page_count = 2")  # Past it, SQLite fails as on a full disk.
        return connection

    rows = [("x" * 5000,)] * 3
    sink = SqlInsert(sqlite.url, sqlite.create("id TEXT"))
    with monkeypatch.context() as quota:
        quota.setattr(sqlite3, "connect", connect_with_quota)
        with Simulation(job(sink, rows, guarantee=guarantee, max_attempts=1)) as sim:
            sim.advance(60)
            assert "disk is full" in outage(sim)
            quota.undo()
            sim.run()
    assert sqlite.rows() == rows


def test_a_column_that_is_changed_meanwhile_is_read_again(sqlite):
    sink = SqlInsert(sqlite.url, sqlite.create("id INT"), batch_seconds=10)
    builder = TopologyBuilder("altered")
    builder.set_spout("rows", OneWord())
    builder.set_bolt("sink", sink).shuffle_grouping("rows")
    with Simulation(builder.create_topology()) as sim:
        sim.advance(1)
        sqlite.run("DROP TABLE t")
        sqlite.create("id TEXT")
        sim.advance(20)
    assert sqlite.rows() == [("word",)]


@pytest.mark.parametrize("deferral", ["", "DEFERRABLE INITIALLY DEFERRED"])
def test_a_foreign_key_is_enforced(sqlite, deferral):
    sqlite.run("CREATE TABLE parent (id INTEGER PRIMARY KEY)")
    sqlite.run("INSERT INTO parent VALUES (1)")
    sqlite.create(f"id INT REFERENCES parent {deferral}")
    assert "FOREIGN KEY" in store(sqlite, [{"id": 1}, {"id": 2}, {"id": None}])[1]
    assert sqlite.rows() == [(1,), (None,)]


AS_ANOTHER_USER = """
import os, sys
from bolts.sinks.sql import SqlInsert
from topology.testing import run_bolt
run_bolt(SqlInsert(sys.argv[1], "t", create=True), [{"id": 0}])  # It imports all that it will need.
if not os.getuid():
    os.setuid(65534)
run_bolt(SqlInsert(sys.argv[2], "t"), [{"id": 1}])
"""


@pytest.mark.parametrize(
    ("file_mode", "folder_mode", "message"),
    [(0o000, 0o777, "read and write {}/a.db."), (0o666, 0o555, "read and write {}."), (0o666, 0, "denied")],
)
def test_a_missing_permission_stops_the_job(sqlite, file_mode, folder_mode, message):
    with tempfile.TemporaryDirectory() as name:  # Another user cannot enter tmp_path.
        file = SqliteFile((folder := Path(name).resolve()) / "a.db")
        file.create("id INT")
        os.chmod(file.path, file_mode)
        os.chmod(folder, folder_mode)
        command = [sys.executable, "-c", AS_ANOTHER_USER, sqlite.url, file.url]
        said = subprocess.run(command, stderr=subprocess.PIPE, text=True).stderr
    assert "BadSetting" in said and message.format(folder) in said


def test_several_processes_write_to_one_file(sqlite):
    sqlite.create("id INT")
    code = (
        "import sys; from bolts.sinks.sql import SqlInsert; from topology.testing import run_bolt;"
        "rows = [{'id': n} for n in range(int(sys.argv[2]), 9000, 3)];"
        "run_bolt(SqlInsert(sys.argv[1], 't', batch_size=50), rows)"
    )
    writers = [subprocess.Popen([sys.executable, "-c", code, sqlite.url, str(n)]) for n in range(3)]
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    assert sorted(sqlite.rows()) == numbered(9000)
