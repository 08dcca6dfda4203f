"""SqlInsert against what is particular to DuckDB: its casts, its extensions and its one process per file."""

import subprocess
import sys
from datetime import datetime, timedelta
from decimal import Decimal
from uuid import UUID

import duckdb
import pytest

from bolts import SqlLookup
from bolts.sinks.sql import SqlInsert
from spouts import IterableSpout
from tests.sinks.databases import failure, job, numbered, store
from topology import Config, GraphError, TopologyBuilder, TopologyFailed
from topology.connect.sql.duckdb.database import DuckDb
from topology.testing import Simulation

# A type, values that it stores as they are, and values that a cast would alter or refuse.
TYPES = [
    ("TINYINT", [-128, 127], [128, 1.5, "1.5"]),
    ("UBIGINT", [2**64 - 1], [-1, 2**64]),
    ("HUGEINT", [2**127 - 1], [2**127]),
    ("FLOAT", [61.25], [0.1 + 0.2, 2**24 + 1]),
    ("DECIMAL(38,2)", [Decimal("9" * 36 + ".99"), 0], [1.005]),
    ("TIMESTAMP_S", [datetime(2027, 1, 2)], [datetime(2027, 1, 2, 0, 0, 0, 1)]),
    ("TIMESTAMP_NS", [datetime(2027, 1, 2, 0, 0, 0, 1)], [datetime(9999, 1, 1)]),
    ("TIMESTAMP[]", [[datetime.min, datetime.max]], []),
    ("INTERVAL", [timedelta(days=-400, microseconds=1)], ["1.5 months", timedelta.max]),
    ("JSON", ['{"a": 1}'], ["plain", "[1,]", "NaN"]),
    ("ENUM('a', 'it''s')", ["it's"], ["other"]),
    ("INTEGER[][]", [[[1, None], None, []], []], [[[1.5]], "[[1]]"]),
    ("UUID[2]", [(UUID(int=1), UUID(int=2))], [[UUID(int=1)]]),
]


@pytest.mark.parametrize(("type", "kept", "refused"), TYPES, ids=[each[0] for each in TYPES])
def test_a_value_is_stored_as_it_is_or_not_at_all(duck, type, kept, refused):
    duck.create(f"id INT, v {type}")
    kept = [None, *kept]
    why = store(duck, [{"id": n, "v": v} for n, v in enumerate([*kept, *refused])])
    assert dict(duck.rows()) == dict(enumerate(kept))
    assert len(why) == len(refused)


def test_a_type_whose_casts_are_not_checked_stops_the_job(duck):
    assert "could alter values" in failure(SqlInsert(duck.url, duck.create("id STRUCT(a INT)")))


def test_one_bad_row_in_a_hundred_costs_two_loads(duck, monkeypatch):
    def counted(database, load, rows, insert=DuckDb._insert):
        loads.append(len(load))
        insert(database, load, rows)

    loads = []
    monkeypatch.setattr(DuckDb, "_insert", counted)
    duck.run("CREATE TABLE parent (id INT PRIMARY KEY); INSERT INTO parent VALUES (1)")
    duck.create("id INT PRIMARY KEY, k INT, v INT CHECK (v >= 0), p INT REFERENCES parent (id)")
    duck.run("CREATE UNIQUE INDEX by_k ON t (k)")
    faults = {50: {"id": 0}, 150: {"k": 0}, 250: {"v": -1}, 350: {"p": 2}, 351: {"p": None}}
    why = store(duck, [{"id": n, "k": n, "v": 1, "p": 1} | faults.get(n % 400, {}) for n in range(10_000)])
    assert "(id)" in why[50] and "(k)" in why[150] and "v >= 0" in why[250] and "parent" in why[350]
    assert (loads, len(duck.rows())) == ([10_000, 9900], 9900)


def test_extensions_are_neither_installed_nor_loaded(duck):
    settings = (
        "current_setting('autoinstall_known_extensions') OR current_setting('autoload_known_extensions')"
    )
    duck.create(f"id INT, automatic BOOLEAN DEFAULT ({settings})")
    duck.close()
    store(duck, [{"id": 1}])
    assert duck.rows() == [(1, False)]


def test_a_file_of_another_kind_stops_the_job(tmp_path):
    for name, message in [("a.csv", "is a data file"), ("a.db", "not a valid DuckDB")]:
        (tmp_path / name).write_text("id\n1\n" * 2000)
        assert message in failure(SqlInsert(f"duckdb:///{tmp_path / name}", "t", create=True))


def test_tasks_in_several_workers_are_refused(duck, monkeypatch):
    sink = SqlInsert(duck.url, duck.create("id INT"))
    with pytest.raises(GraphError, match="Only one process"):
        job(sink, numbered(3), parallelism=2, workers=2)
    monkeypatch.setenv("DATABASE_URL", duck.url)
    spread = job(SqlInsert("${DATABASE_URL}", "t"), numbered(3), parallelism=2, workers=2)
    with pytest.raises(TopologyFailed, match="one process only"), Simulation(spread) as sim:
        sim.run()
    with Simulation(job(sink, numbered(3), workers=2)) as sim:
        sim.run()
    assert duck.rows() == numbered(3)


def test_components_that_share_a_file_across_workers_are_refused():
    builder = TopologyBuilder("store", Config(workers=2))
    builder.set_spout("rows", IterableSpout(numbered(1), outputs=["id"]))
    builder.set_bolt("find", SqlLookup("duckdb:///./a.duckdb", "u", "id", ["v"])).shuffle_grouping("rows")
    builder.set_bolt("sink", SqlInsert("duckdb:///a.duckdb", "t")).shuffle_grouping("find")
    with pytest.raises(GraphError, match=r"a\.duckdb.*workers=1"):
        builder.create_topology()


def test_a_connection_with_other_settings_is_named(duck):
    with duckdb.connect(duck.path, config={"autoinstall_known_extensions": False, "threads": 1}):
        assert "with other settings" in failure(SqlInsert(duck.url, "t"))


def test_a_file_that_another_process_has_open_is_an_outage(duck):
    sink = SqlInsert(duck.url, duck.create("id INT"))
    duck.close()
    hold = "import duckdb, sys; held = duckdb.connect(sys.argv[1]); print(flush=True); sys.stdin.read()"
    command = [sys.executable, "-c", hold, duck.path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        with Simulation(job(sink, numbered(3), max_attempts=1)) as sim:
            sim.advance(5)
            assert "open in another process" in sim.status().components["sink"].outage
            other.communicate()
            sim.run()
    assert duck.rows() == numbered(3)


def test_keys_that_only_the_database_calls_equal_do_not_let_an_older_row_win(duck):
    duck.create("id FLOAT PRIMARY KEY, v INT")
    store(duck, [{"id": 0.1, "v": 1}, {"id": 0.10000000149011612, "v": 2}], key="id", version="v")
    assert duck.run("SELECT v FROM t") == [(2,)]
    duck.create("v INT, id VARCHAR PRIMARY KEY COLLATE NOCASE", name="names")
    assert "has a collation" in failure(SqlInsert(duck.url, "names", key="id"))
