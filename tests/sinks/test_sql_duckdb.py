"""SqlInsert against what is particular to DuckDB: its casts, its extensions and its one process per file."""

import os
import subprocess
import sys
import tempfile
from datetime import datetime, timedelta
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import duckdb
import pytest

from bolts import SqlLookup
from bolts.sinks.sql import SqlInsert
from spouts import IterableSpout
from tests.sinks.databases import DuckDbFile, failure, job, numbered, reasons, store
from topology import Config, GraphError, TopologyBuilder, TopologyFailed
from topology.connect.sql.duckdb.database import DuckDb
from topology.testing import Simulation, run_bolt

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


@pytest.mark.parametrize("type", ["UBIGINT", "HUGEINT"])
def test_the_widest_integers_can_be_versions(duck, type):
    duck.create(f"id INT PRIMARY KEY, v {type}")
    for version in (9, 10, 8):
        store(duck, [{"id": 0, "v": version}], key="id", version="v")
    assert duck.rows() == [(0, 10)]


@pytest.mark.parametrize(
    ("expression", "good", "bad"),
    [
        ("v::INT", "1", "x"),
        ("v::DATE", "2027-01-02", "x"),
        ("v::TIMESTAMP", "2027-01-02", "2020-13-45"),
        ("v::JSON", "1", "{x"),
        ("v::DOUBLE::DECIMAL(4,1)", "1", "99999"),
        ("v::INT * 2", "1", "2000000000"),
        ("v::INT::TINYINT", "1", "200"),
        ("strptime(v, '%Y')", "2027", "x"),
    ],
)
def test_a_row_that_an_index_cannot_take_is_a_dead_letter(duck, expression, good, bad):
    sink = SqlInsert(duck.url, duck.create("id TEXT, v TEXT"))
    duck.run(f"CREATE INDEX i ON t (({expression}))")
    with Simulation(job(sink, [("a", bad), ("b", good)], ["id", "v"])) as sim:
        sim.advance(10)
        assert duck.rows() == [("b", good)]
        assert [letter.values["id"] for letter in sim.run().dead_letters] == ["a"]


def test_a_row_may_refer_to_an_earlier_one_of_its_batch(duck):
    duck.create("id INT PRIMARY KEY, parent INT REFERENCES t (id)")
    rows = [{"id": n, "parent": parent} for n, parent in enumerate([None, 0, 1, 9, 2, 4])]
    assert list(store(duck, rows)) == [3]
    assert len(duck.rows()) == 5


def test_a_view_that_fails_is_not_taken_for_one_without_the_row(duck):
    duck.run("CREATE TABLE raw AS FROM (VALUES ('x', 'a'), ('1', 'b')) AS _(id, v)")
    duck.run("CREATE VIEW t AS SELECT id::INT AS id, v FROM raw")
    result = run_bolt(SqlLookup(duck.url, "t", "id", ["v"], required=False), [{"id": 1}])
    assert result.emitted == [] and "Could not convert" in reasons(result)[1]


def test_a_key_beyond_the_range_of_its_column_has_no_row(duck):
    lookup = SqlLookup(duck.url, duck.create("id TIMESTAMP_NS, v INT"), "id", ["v"], required=False)
    assert run_bolt(lookup, [{"id": datetime.max}]).emitted == [(datetime.max, None)]


def test_a_file_that_was_cut_short_stops_the_job(duck):
    duck.run("CREATE TABLE t AS SELECT range AS id, md5(range::TEXT) AS v FROM range(100000)")
    duck.close()
    os.truncate(duck.path, duck.path.stat().st_size // 2)
    lookup = job(SqlLookup(duck.url, "t", "id", ["v"]), numbered(100_000)[::5000])
    with pytest.raises(TopologyFailed, match="enough bytes"), Simulation(lookup) as sim:
        sim.advance(10)


# The limits that these tests set would outlast them, so each has a process.
WITH_A_SINK = """
import os, resource, sys
from bolts import SqlInsert
from tests.sinks.databases import job
from topology.testing import Simulation, run_bolt
run_bolt(SqlInsert(sys.argv[1], "t", create=True), [{"id": 0}])  # It imports all that it will need.
storing = job(SqlInsert(sys.argv[2], "t", create=True), [(1,)], max_attempts=1)
"""
AS_ANOTHER_USER = """
if not os.getuid():
    os.setuid(65534)
with Simulation(storing) as sim:
    sim.advance(10)
"""
ON_A_FULL_DISK = """
limits = resource.getrlimit(resource.RLIMIT_FSIZE)
resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
with Simulation(storing) as sim:
    sim.advance(2)
    assert "Could not write" in sim.status().components["sink"].outage
    resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    sim.run()
"""


def in_a_process(code, *urls):
    command = [sys.executable, "-c", WITH_A_SINK + code, *urls]
    return subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])


def test_a_folder_that_takes_no_log_stops_the_job(duck):
    with tempfile.TemporaryDirectory() as folder:  # Another user cannot enter tmp_path.
        file = DuckDbFile(Path(folder) / "a.duckdb")
        file.create("id INT")
        file.close()
        os.chmod(file.path, 0o666)
        os.chmod(folder, 0o555)
        said = in_a_process(AS_ANOTHER_USER, duck.url, file.url).stderr
    assert "BadSetting" in said and '.wal": Permission denied' in said


def test_a_disk_that_is_too_full_for_a_new_file_is_an_outage(duck):
    process = in_a_process(ON_A_FULL_DISK, f"{duck.url}.other", duck.url)
    assert process.returncode == 0, process.stderr
    assert duck.rows() == [(1,)]
