"""SqlInsert against a real PostgreSQL: its silent conversions, its constraints and its failures."""

from array import array
from contextlib import closing
from datetime import datetime, time, timedelta, timezone
from decimal import Decimal
from uuid import UUID

import psycopg
import pytest

from bolts.sinks.sql import SqlInsert
from tests.sinks.contract import live, rows
from tests.sinks.databases import failure, store
from tests.sinks.test_sql_contract import TEXTS
from tests.support.postgres import Postgres
from tests.support.waiting import wait_until
from topology import Spout, TopologyBuilder, Unavailable
from topology.api.components import Contents
from topology.connect.sql.database import Refused
from topology.connect.sql.postgres.session import Session
from topology.connect.url import split_url
from topology.testing import Simulation

INFINITY = float("inf")
HOUR = timedelta(hours=1, microseconds=1)
# A type, values that it stores as they are, and values that it would alter or refuse.
TYPES = [
    ("SMALLINT", [-(2**15), 2**15 - 1], [2**15, 1.5]),
    ("REAL", [0.1, 61.25, INFINITY], [0.1 + 0.2, 2**24 + 1, 1e39, 1e-50]),
    ("FLOAT8", [5e-324, 1e22, -INFINITY], []),
    ("NUMERIC", [Decimal("1.000000000000000000000000000000001"), 10**50], ["x", Decimal("1E+999999")]),
    ("NUMERIC(3,-2)", [1200], [1250, 100_000]),
    ("CHAR(2)", ["éé"], ["ab ", "abc"]),
    ("NAME", ["a" * 63], ["a" * 64]),
    ("TEXT", TEXTS, ["a\0", "\ud800"]),
    ("BYTEA", [b"", b"\\x00\0\n"], [1]),
    ("TIMESTAMP(0)", [datetime(1, 1, 1), datetime(9999, 1, 2)], [datetime(2027, 1, 2, 0, 0, 0, 1), "now"]),
    ("TIMESTAMPTZ", [datetime(2027, 1, 2, 3, tzinfo=timezone(timedelta(seconds=3601)))], [0]),
    ("UUID", [UUID(int=1)], ["1"]),
    ("TIME(3)", [time(1, 2, 3, 4000)], [time(1, 2, 3, 4)]),
    ("INTERVAL", [HOUR, timedelta(days=400)], ["a while"]),
    ("JSON", [{"a": "\0'\\\t"}, [], 1.5, True], ["plain", "NaN", {"a": INFINITY}]),
    ("JSONB", [{"a": [None, "é🙂"]}], ['{"a": 1, "a": 2}', {1: 1, "1": 2}, {"a": "\0"}]),
    ("TEXT[]", [TEXTS, [], [None, "{a,b}"]], ["{a}"]),
    ("NUMERIC(3,1)[]", [[Decimal("1.5"), None]], [[1.55]]),
    ("BYTEA[]", [[b'\\"']], []),
    ("BIT(3)", ["101"], ["1011", "1"]),
    ("mood", ["fine"], ["other"]),
    ("small_price", [Decimal("1.5")], [1.55, -1]),
]


@pytest.mark.parametrize("route", ["binary if it can be", "text", "upsert"])
@pytest.mark.parametrize(("type", "kept", "refused"), TYPES, ids=[each[0] for each in TYPES])
def test_a_value_is_stored_as_it_is_or_not_at_all(postgresql, type, kept, refused, route):
    postgresql.run("CREATE TYPE mood AS ENUM ('fine'); CREATE DOMAIN price AS NUMERIC(3,1)")
    postgresql.run("CREATE DOMAIN small_price AS price CHECK (VALUE > 0)")
    postgresql.create(f"id {'NUMERIC' if route == 'text' else 'INT'} PRIMARY KEY, v {type}")
    options = {"key": "id"} if route == "upsert" else {}
    kept = [*kept, None]
    why = store(postgresql, [{"id": n, "v": v} for n, v in enumerate([*kept, *refused])], **options)
    assert dict(postgresql.rows()) == dict(enumerate(kept))
    assert len(why) == len(refused)


def test_a_payload_of_json_is_stored_as_json(postgresql):
    postgresql.create("v JSONB")
    store(postgresql, [{"v": b'{"a": 0.10000000000000000001}'}, {"v": "null"}])
    assert postgresql.run("SELECT v::text FROM t") == [('{"a": 0.10000000000000000001}',), ("null",)]


@pytest.mark.parametrize("type", ["MONEY", "INTERVAL YEAR", "INTERVAL(0)[]"])
def test_a_type_that_rounds_by_its_own_rules_stops_the_job(postgresql, type):
    assert "could alter values" in failure(SqlInsert(postgresql.url, postgresql.create(f"id {type}")))


def test_the_exact_spelling_of_a_name_wins(postgresql):
    postgresql.create("other INT", name="T")
    postgresql.create('"ID" INT, id INT')
    store(postgresql, [{"id": 1}])
    assert postgresql.rows() == [(None, 1)]


def test_deferred_constraints_and_triggers_hide_no_row(postgresql):
    postgresql.run("""
        CREATE TABLE parent (id INT PRIMARY KEY); INSERT INTO parent VALUES (1), (2), (3);
        CREATE TABLE t (k INT UNIQUE, id INT REFERENCES parent INITIALLY DEFERRED);
        CREATE FUNCTION picky() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            IF NEW.id = 2 THEN RETURN NULL; ELSIF NEW.id = 3 THEN RAISE 'not three'; END IF; RETURN NEW;
        END $$;
        CREATE TRIGGER picky BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION picky()
    """)
    why = store(postgresql, [{"k": k, "id": id} for k, id in [(0, 9), (0, 1), (2, 2), (3, 3), (4, 1)]])
    assert "foreign key" in why[0] and "skipped" in why[2] and "not three" in why[3]
    assert postgresql.rows() == [(0, 1), (4, 1)]


def test_a_bad_row_costs_few_loads_and_all_take_one_commit(postgresql, monkeypatch):
    def counted(session, load, fit, copy=Session.copy):
        loads.append(len(load))
        return copy(session, load, fit)

    loads = []
    monkeypatch.setattr(Session, "copy", counted)
    postgresql.create("id INT UNIQUE")
    assert len(store(postgresql, [{"id": 0 if n % 100 == 50 else n} for n in range(10_000)])) == 100
    assert len(loads) <= 500
    assert postgresql.run("SELECT count(*), count(DISTINCT xmin::text) FROM t") == [(9900, 1)]


@pytest.mark.parametrize("type", ["FLOAT8", "INT", "TEXT"])
def test_a_column_that_changes_type_meanwhile_is_not_misread(postgresql, type):
    with live(
        SqlInsert(postgresql.url, postgresql.create("id BIGINT, text TEXT"), batch_seconds=0.01)
    ) as running:
        postgresql.run(f"ALTER TABLE t ALTER id TYPE {type}")
        running.feed(rows(1, 3))
        running.await_done(3)
    assert [(float(id), text) for id, text in postgresql.rows()] == rows(0, 3)


def test_a_deadlock_is_tried_again(postgresql):
    postgresql.create("id INT PRIMARY KEY, text TEXT")
    url = f"{postgresql.url}%20-cdeadlock_timeout%3D500"
    with (
        live(SqlInsert(url, "t", key="id"), max_attempts=1) as running,
        psycopg.connect(postgresql.url) as other,
    ):
        other.execute("SET deadlock_timeout = '1min'; INSERT INTO t VALUES (2, 'other')")
        running.feed(rows(1, 3))
        wait_until(lambda: postgresql.run("SELECT 1 FROM pg_locks WHERE NOT granted"), "the sink to wait")
        other.execute("INSERT INTO t VALUES (1, 'other')")  # It returns once the sink has lost.
        other.commit()
        running.await_done(3)
        assert running.job.dead_letters() == []
    assert sorted(postgresql.rows()) == rows(0, 3)


def test_rows_sent_before_during_and_after_a_stop_are_all_stored():
    with Postgres(tls=False) as server:
        server.execute("CREATE TABLE t (id INT, text TEXT)")
        with live(SqlInsert(server.url(), "t"), max_attempts=1) as running:
            with server.stopped():
                running.feed(rows(1, 2))
                running.await_outage()
                assert f"127.0.0.1:{server.port}" in running.status("sink").outage
                assert not running.job.status().healthy
            running.feed(rows(2, 3))
            running.await_done(3)
            wait_until(lambda: running.job.status().healthy, "the status to recover")
        with psycopg.connect(server.url()) as connection:
            assert connection.execute("SELECT * FROM t ORDER BY id").fetchall() == rows(0, 3)
        assert "does not support SSL" in failure(SqlInsert(f"{server.url()}?sslmode=require", "t"))


def test_wrong_connection_settings_stop_the_job(postgres):
    assert '"other" does not exist' in failure(SqlInsert(postgres.url("other"), "t"))
    assert "invalid sslmode" in failure(SqlInsert(f"{postgres.url()}?sslmode=required", "t"))
    assert "root certificate" in failure(SqlInsert(f"{postgres.url()}?sslrootcert=/absent.pem", "t"))


def test_an_upsert_finds_all_its_bad_rows_at_once(postgresql, monkeypatch):
    def counted(session, sql, *arrays, change=Session.change):
        upserts.append(sql)
        return change(session, sql, *arrays)

    upserts = []
    monkeypatch.setattr(Session, "change", counted)
    postgresql.run("CREATE TYPE mood AS ENUM ('fine')")
    postgresql.create(
        'id INT PRIMARY KEY, faults INT UNIQUE, "c0 $$\'\\{}" INT CHECK ("c0 $$\'\\{}" > 0), m mood'
    )
    odd = "c0 $$'\\{}"
    faults = {50: {"faults": 0}, 150: {odd: -1}, 250: {"m": "other"}}
    given = [{"id": n, "faults": n, odd: 1, "m": "fine"} | faults.get(n % 300, {}) for n in range(3000)]
    why = store(postgresql, given, key="id", batch_seconds=60)
    assert "(faults)=(0)" in why[50] and "check constraint" in why[150] and '"other"' in why[250]
    assert (len(why), len(upserts), len(postgresql.rows())) == (30, 2, 2970)


def test_a_misfit_late_in_a_batch_undoes_what_was_sent_before_it(postgresql):
    postgresql.create("id INT")
    assert list(store(postgresql, [{"id": n} for n in [*range(2500), "x"]], batch_seconds=60)) == [2500]
    assert postgresql.run("SELECT count(*), count(DISTINCT id) FROM t") == [(2500, 2500)]


def test_an_upsert_on_a_deferrable_key_stops_the_job(postgresql):
    table = postgresql.create("id INT PRIMARY KEY DEFERRABLE")
    assert "deferrable" in failure(SqlInsert(postgresql.url, table, key="id"))


def test_half_a_surrogate_pair_in_a_column_of_numbers_costs_only_its_row(postgresql):
    postgresql.create("id INT")
    assert "not a number" in store(postgresql, [{"id": "\ud800"}, {"id": 1}])[0]


@pytest.mark.parametrize("options", [{}, {"key": "id"}], ids=["insert", "upsert"])
def test_a_value_with_a_syntax_error_costs_only_its_row(postgresql, options):
    postgresql.create("id INT PRIMARY KEY, words TSVECTOR")
    why = store(postgresql, [{"id": 0, "words": "a:b"}, {"id": 1, "words": "a:1"}], **options)
    assert "syntax error" in why[0] and postgresql.rows() == [(1, "'a':1")]


@pytest.mark.parametrize(("code", "kind"), [("45000", Refused), ("U0001", Refused), ("40001", Unavailable)])
def test_a_trigger_may_refuse_a_row_under_a_code_of_its_own(postgresql, code, kind):
    with closing(Session(split_url(postgresql.url))) as session, pytest.raises(kind, match="not today"):
        session.run(f"DO $$ BEGIN RAISE 'not today' USING ERRCODE = '{code}'; END $$")


@pytest.mark.parametrize("column", [range(3), array("q", range(3))], ids=["range", "array"])
def test_a_column_that_is_no_list_is_stored_at_the_first_attempt(postgresql, column):
    class Offsets(Spout):
        outputs = ["id"]

        def next_tuple(self):
            self.emit_columns([column], contents=Contents.SCALARS)
            self.finish()

    builder = TopologyBuilder("offsets")
    builder.set_spout("offsets", Offsets())
    sink = SqlInsert(postgresql.url, postgresql.create("id INT PRIMARY KEY"), key="id")
    builder.set_bolt("sink", sink).shuffle_grouping("offsets")
    with Simulation(builder.create_topology()) as sim:
        assert not sim.run().status().components["sink"].counters.failed
    assert postgresql.rows() == [(0,), (1,), (2,)]
