"""Faults that waiting would never mend: too little time or memory, and a file that has gone."""

import os
from contextlib import closing, suppress

import duckdb
import psycopg
import pytest

from bolts import SqlInsert, SqlLookup
from tests.sinks.contract import live, rows
from tests.sinks.databases import SqliteFile, job, numbered
from tests.support.waiting import wait_until
from topology import Guarantee, TopologyFailed
from topology.connect.sql.duckdb.session import CONFIG, Session
from topology.testing import Simulation, run_bolt

# As statement_timeout does it, but by the count of rows, so that a slow machine changes nothing.
CANCELLING = """
CREATE TABLE t (id INT PRIMARY KEY);
CREATE FUNCTION cancel() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    IF (SELECT count(*) > 4 OR bool_or(id = 13) FROM added) THEN
        PERFORM pg_cancel_backend(pg_backend_pid()), pg_sleep(60);
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER cancel AFTER INSERT ON t REFERENCING NEW TABLE AS added EXECUTE FUNCTION cancel()
"""


@pytest.mark.parametrize("guarantee", [Guarantee.AT_LEAST_ONCE, Guarantee.AT_MOST_ONCE])
@pytest.mark.parametrize("options", [{}, {"key": "id"}], ids=["insert", "upsert"])
def test_a_batch_that_takes_too_long_is_split_and_a_lone_row_waits(postgresql, options, guarantee):
    postgresql.run(CANCELLING)
    sink = SqlInsert(postgresql.url, "t", **options)
    with Simulation(job(sink, numbered(16), guarantee=guarantee, max_attempts=2)) as sim:
        sim.run_until(lambda: "for one row" in str(sim.status().problems))
        sim.advance(10)
        assert sorted(postgresql.rows()) == numbered(13)
        postgresql.run("DROP TRIGGER cancel ON t")
        assert sim.run().dead_letters == []
    assert sorted(postgresql.rows()) == numbered(16)


def test_a_lookup_that_takes_too_long_is_split(postgresql):
    postgresql.run("""
        CREATE FUNCTION slow(id INT) RETURNS INT STABLE LANGUAGE plpgsql AS $$ BEGIN
            PERFORM set_config('test.calls', coalesce(current_setting('test.calls', true), '') || '.', true);
            IF length(current_setting('test.calls')) > 4 THEN
                PERFORM pg_cancel_backend(pg_backend_pid()), pg_sleep(60);
            END IF;
            RETURN id;
        END $$;
        CREATE VIEW t AS SELECT id, slow(id) AS v FROM generate_series(0, 15) AS id
    """)
    result = run_bolt(SqlLookup(postgresql.url, "t", "id", ["v"]), [{"id": n} for n in range(16)])
    assert result.emitted == [(n, n) for n in range(16)]


def test_a_lock_is_an_outage_under_a_statement_timeout_too(postgresql):
    postgresql.create("id INT, text TEXT")
    url = f"{postgresql.url}%20-cstatement_timeout%3D3000"
    with live(SqlInsert(url, "t")) as running:
        with psycopg.connect(postgresql.url) as other:
            other.execute("LOCK t")
            running.feed(rows(1, 2))
            wait_until(lambda: "lock timeout" in (running.status("sink").outage or ""), "the lock's outage")
        running.await_done(2)
    assert sorted(postgresql.rows()) == rows(0, 2)


@pytest.fixture
def little_memory(duck, monkeypatch):
    def limit(columns, memory):
        duck.create(columns)
        duck.close()
        monkeypatch.setitem(CONFIG, "memory_limit", memory)
        monkeypatch.setitem(CONFIG, "threads", 1)
        return SqlInsert(duck.url, "t", batch_seconds=3600)

    return limit


def test_a_batch_that_takes_too_much_memory_is_split(duck, little_memory, monkeypatch):
    given = [(f"{n:05}{'x' * 1000}",) for n in range(20_000)]
    with Simulation(job(little_memory("id TEXT PRIMARY KEY", "20MB"), given, max_attempts=1)) as sim:
        assert sim.run().dead_letters == []
    monkeypatch.undo()
    assert duck.run("SELECT count(*) FROM t") == [(len(given),)]


def test_too_little_memory_for_one_row_stops_the_job(little_memory):
    with pytest.raises(TopologyFailed, match="more memory"):
        run_bolt(little_memory("id TEXT", "4MB"), [{"id": "x" * (6 << 20)}])


def test_a_sequence_that_has_run_out_stops_the_job(duck):
    duck.run("CREATE SEQUENCE s MAXVALUE 2")
    table = duck.create("id INT, serial INT DEFAULT nextval('s')")
    with pytest.raises(TopologyFailed, match="maximum value"):
        run_bolt(SqlInsert(duck.url, table), [{"id": n} for n in range(3)])


@pytest.mark.parametrize("crash", ["CHECKPOINT", "SET checkpoint_threshold = '1B'"])
def test_after_a_fatal_error_an_idle_session_does_not_keep_the_file_broken(duck, crash):
    """The second makes the sink's own commit meet the error, once its row is durable."""
    sink = SqlInsert(duck.url, duck.create("id INT, text TEXT"), batch_seconds=0.01)
    with closing(Session(duck.path.resolve())), live(sink, max_attempts=1) as running:
        with suppress(duckdb.FatalException):
            duck.run(f"SET GLOBAL debug_checkpoint_abort = 'before_header'; {crash}")
        duck.close()
        for n in (1, 2):
            running.feed(rows(n, n + 1))
            running.await_done(n + 1)
    assert sorted(duck.rows()) == rows(0, 3)


@pytest.mark.parametrize("name", ["sqlite", "duck"])
def test_nothing_is_acked_into_a_file_that_was_deleted(request, name):
    file = request.getfixturevalue(name)
    file.create("id INT, text TEXT")
    if name == "sqlite":
        file.run("PRAGMA journal_mode = WAL")  # In other modes, SQLite notices by itself.
    with pytest.raises(TopologyFailed, match="deleted, moved"), live(SqlInsert(file.url, "t")) as running:
        file.path.unlink()
        running.feed(rows(1, 2))
        running.job.wait(60)
    assert running.forwarded == rows(0, 1)


def test_a_lookup_follows_a_sqlite_file_that_is_replaced(sqlite, tmp_path):
    for file, room in [(sqlite, "old"), (newer := SqliteFile(tmp_path / "newer.db"), "new")]:
        file.create("id INT, room TEXT")
        file.run(f"INSERT INTO t VALUES (0, '{room}'), (1, '{room}')")
    with live(SqlLookup(sqlite.url, "t", "id", ["room"])) as running:
        os.replace(newer.path, sqlite.path)
        running.feed(rows(1, 2))
        running.await_done(2)
    assert [room for *_, room in running.forwarded] == ["old", "new"]
