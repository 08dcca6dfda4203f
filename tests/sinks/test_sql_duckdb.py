"""SqlInsert against what is particular to DuckDB: its casts, its extensions and its one process per file."""

import errno
import os
import platform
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
from topology.connect.sql.duckdb.session import CONFIG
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


def test_lists_of_lists_are_stored_when_a_batch_has_no_inner_list(duck):
    duck.create("id INT, v INT[][]")
    assert store(duck, [{"id": 0, "v": None}, {"id": 1, "v": []}]) == {}
    assert duck.rows() == [(0, None), (1, [])]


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


@pytest.mark.parametrize(
    ("type", "bad", "good"),
    [
        ("INTEGER[2]", [1], (1, 2)),
        ("INTEGER[2][]", [[1, 2], []], [(1, 2)]),
        ("TIMESTAMP_NS", datetime.max, datetime(2027, 1, 2)),
        ("JSON", r'"\ud800"', "1"),
    ],
)
def test_a_value_that_only_the_cast_refuses_is_named_and_takes_no_key(duck, type, bad, good):
    duck.create(f"id INT PRIMARY KEY, v {type} CHECK (v IS NOT NULL)")
    why = store(duck, [{"id": 0, "v": bad}, {"id": 0, "v": good}])
    assert duck.rows() == [(0, good)]
    assert why == {0: f"Column 'v' ({type}): DuckDB cannot convert the value to that type."}


@pytest.mark.parametrize(
    "rest",
    ["v INT, tiny TINYINT AS (v)", "v INT, most INT DEFAULT 9, CHECK (v < most)", "v INT REFERENCES t (id)"],
)
def test_a_row_is_no_duplicate_of_one_that_is_refused(duck, rest):
    duck.create(f"id INT PRIMARY KEY, {rest}")
    why = store(duck, [{"id": 0, "v": 999}, {"id": 0, "v": None}, {"id": 0, "v": None}])
    assert sorted(why) == [0, 2]
    assert duck.run("SELECT id, v FROM t") == [(0, None)]


def test_nor_of_one_that_is_refused_only_beside_another(duck):
    duck.create("id INT PRIMARY KEY, k INT, site INT DEFAULT 1, UNIQUE (k, site)")
    why = store(duck, [{"id": 0, "k": 0}, {"id": 1, "k": 0}, {"id": 1, "k": 1}])
    assert (sorted(why), duck.rows()) == ([1], [(0, 0, 1), (1, 1, 1)])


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
        ("chr(v::INT)", "65", "-1"),
        ("unhex(v)", "ff", "x"),
        ("v::INT", "1", "memory_limit: No space left on device"),
    ],
)
def test_a_row_that_an_index_cannot_take_is_a_dead_letter(duck, expression, good, bad):
    sink = SqlInsert(duck.url, duck.create("id TEXT, v TEXT"))
    duck.run(f"CREATE INDEX i ON t (({expression}))")
    with Simulation(job(sink, [("a", bad), ("b", good)], ["id", "v"])) as sim:
        sim.advance(10)
        assert duck.rows() == [("b", good)]
        assert [letter.values["id"] for letter in sim.run().dead_letters] == ["a"]


# DuckDB calls the first value not implemented, and cuts the second's "é" in half in its message.
AWKWARD_ERRORS = [("date_trunc(v, DATE '2027-01-02')", "year", "timezone"), ("unhex(v)", "ff", "é")]


@pytest.mark.parametrize(("expression", "good", "bad"), AWKWARD_ERRORS)
@pytest.mark.parametrize("place", ["CHECK", "INDEX", "UNIQUE INDEX"])
def test_an_awkward_error_about_a_value_is_a_refusal(duck, place, expression, good, bad):
    if place == "CHECK":
        duck.create(f"v TEXT CHECK ({expression} IS NOT NULL)")
    else:
        duck.create("v TEXT")
        duck.run(f"CREATE {place} i ON t (({expression}))")
    why = store(duck, [{"v": bad}, {"v": good}])
    assert duck.rows() == [(good,)]
    assert "DuckDB refused the row" in why[0]


def test_a_trigger_that_duckdb_cannot_combine_with_an_upsert_stops_the_job(duck):
    duck.create("id INT PRIMARY KEY")
    duck.create("id INT", name="log")
    duck.run("CREATE TRIGGER logs AFTER INSERT ON t FOR EACH ROW INSERT INTO log VALUES (NEW.id)")
    assert "not yet supported" in failure(SqlInsert(duck.url, "t", key="id"))


def test_triggers_that_duckdb_cannot_chain_stop_the_job(duck):
    duck.run("CREATE TABLE t (id INT); CREATE TABLE u (id INT); CREATE TABLE v (id INT)")
    for table, log in ("tu", "uv"):
        duck.run(
            f"CREATE TRIGGER logs AFTER INSERT ON {table} FOR EACH ROW INSERT INTO {log} VALUES (NEW.id)"
        )
    assert "not yet supported" in failure(SqlInsert(duck.url, "t"))


def test_a_commit_that_fails_for_an_unknown_cause_stops_the_job(duck):
    duck.create("id INT PRIMARY KEY")
    duck.run("CREATE TABLE other (v TEXT); CREATE INDEX i ON other (lower(v)); CREATE INDEX j ON t (id)")
    duck.run("SET GLOBAL debug_force_commit_failure = true")
    storing = job(SqlInsert(duck.url, "t"), numbered(3))
    with pytest.raises(TopologyFailed, match="Forced commit failure"), Simulation(storing) as sim:
        sim.advance(60)


def test_a_fatal_error_that_comes_back_stops_the_job(duck, monkeypatch):
    def commit(database, commit=DuckDb.commit):
        database.query("SET GLOBAL debug_force_commit_failure = true")
        database.query("SET GLOBAL debug_force_commit_revert_failure = true")
        commit(database)

    storing = job(SqlInsert(duck.url, duck.create("id INT")), numbered(3))
    duck.close()
    monkeypatch.setattr(DuckDb, "commit", commit)
    with pytest.raises(TopologyFailed, match="keeps failing"), Simulation(storing) as sim:
        sim.advance(60)


def test_a_row_that_another_connection_is_changing_is_an_outage(duck):
    sink = SqlInsert(duck.url, duck.create("id INT PRIMARY KEY, v INT"), key="id")
    duck.run("INSERT INTO t VALUES (0, 0); BEGIN; UPDATE t SET v = 1")
    with Simulation(job(sink, [(0, 2)], ["id", "v"], max_attempts=1)) as sim:
        sim.advance(10)
        assert "Conflict on update" in sim.status().components["sink"].outage
        duck.run("COMMIT")
        sim.run()
    assert duck.rows() == [(0, 2)]


@pytest.fixture
def before_the_first_commit(duck, monkeypatch):
    """Statements for another connection, which come between the sink's INSERT and its COMMIT."""

    def commit(database, commit=DuckDb.commit):
        while statements:
            duck.run(statements.pop())
        commit(database)

    statements = []
    monkeypatch.setattr(DuckDb, "commit", commit)
    return statements


def test_a_key_that_another_connection_commits_first_is_a_dead_letter(duck, before_the_first_commit):
    duck.create("id INT PRIMARY KEY")
    before_the_first_commit.append("INSERT INTO t VALUES (1)")
    assert list(store(duck, [{"id": n} for n in range(3)])) == [1]
    assert sorted(duck.rows()) == numbered(3)


def test_a_table_that_is_altered_before_the_commit_is_an_outage(duck, before_the_first_commit):
    sink = SqlInsert(duck.url, duck.create("id INT"))
    before_the_first_commit.append("ALTER TABLE t ADD COLUMN v INT")
    with Simulation(job(sink, numbered(1), max_attempts=1)) as sim:
        assert sim.run().dead_letters == []
    assert duck.rows() == [(0, None)]


def test_a_commit_that_lacks_memory_is_split_and_a_lone_row_stops_the_job(duck, monkeypatch):
    sink = SqlInsert(duck.url, duck.create("id INT"))
    duck.run("CREATE INDEX i ON t (repeat('x', id))")  # It is not unique, so it is filled in the commit.
    duck.close()
    monkeypatch.setitem(CONFIG, "memory_limit", "8MB")
    monkeypatch.setitem(CONFIG, "threads", 1)
    with pytest.raises(TopologyFailed, match=r"Failed to commit.*more memory"):
        run_bolt(sink, [{"id": id} for id in (1, 2, 10_000_000)])
    assert duck.rows() == [(1,), (2,)]


def test_a_bad_row_takes_no_row_with_it_that_a_collation_lets_in(duck):
    duck.create("id TEXT COLLATE NOCASE UNIQUE, v TEXT COLLATE NOCASE CHECK (v = 'on'), n INT CHECK (n > 0)")
    duck.run("INSERT INTO t VALUES ('a', 'on', 1)")
    rows = [("A", "on", 1), ("b", "ON", 1), ("c", "on", 0), ("a", "on", 1), ("d", "off", 1)]
    assert sorted(store(duck, [dict(zip(["id", "v", "n"], row, strict=True)) for row in rows])) == [2, 3, 4]


def test_a_time_zone_that_python_lacks_stops_a_lookup(duck):
    duck.run("CREATE TABLE t AS SELECT 0 AS id, now() AS seen; SET GLOBAL TimeZone = 'PST'")
    with pytest.raises(TopologyFailed, match="tzdata"):
        run_bolt(SqlLookup(duck.url, "t", "id", ["seen"]), [{"id": 0}])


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


def test_a_value_that_python_cannot_hold_fails_only_its_own_lookup(duck):
    duck.create("id INT, v INTERVAL")
    duck.run("INSERT INTO t VALUES (0, '2000000000 days'), (1, '1 day')")
    result = run_bolt(SqlLookup(duck.url, "t", "id", ["v"]), [{"id": 0}, {"id": 1}])
    assert result.emitted == [(1, timedelta(1))] and list(reasons(result)) == [0]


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
ON_A_DISK_THAT_FILLS = """
limits = resource.getrlimit(resource.RLIMIT_FSIZE)
resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
with Simulation(storing) as sim:
    sim.advance(60)
    assert "Failed to commit" in sim.status().components["sink"].outage
    resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    sim.run()
"""
WITH_TOO_MANY_FILES = """
limits = resource.getrlimit(resource.RLIMIT_NOFILE)
with Simulation(storing) as sim:
    resource.setrlimit(resource.RLIMIT_NOFILE, (0, limits[1]))
    sim.advance(2)
    assert "Too many open files" in sim.status().components["sink"].outage
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    sim.run()
"""
# A seccomp filter answers fcntl's F_GETLK and F_SETLK as a file system with no locks does.
WITHOUT_LOCKS = """
import ctypes, fcntl, platform, struct
LOAD, IF_EQUAL, RETURN, FAIL, ALLOW = 0x20, 0x15, 0x06, 0x5_0000, 0x7FFF_0000
steps = [
    (LOAD, 0, 0, 0),
    (IF_EQUAL, 0, 4, {"x86_64": 72, "aarch64": 25}[platform.machine()]),
    (LOAD, 0, 0, 24),
    (IF_EQUAL, 1, 0, fcntl.F_GETLK),
    (IF_EQUAL, 0, 1, fcntl.F_SETLK),
    (RETURN, 0, 0, FAIL | int(sys.argv[3])),
    (RETURN, 0, 0, ALLOW),
]
program = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
prctl, NO_NEW_PRIVILEGES, SECCOMP, FILTER = ctypes.CDLL(None).prctl, 38, 22, 2
assert not prctl(NO_NEW_PRIVILEGES, 1, 0, 0, 0)
assert not prctl(SECCOMP, FILTER, struct.pack("HP", len(steps), ctypes.addressof(program)))
with Simulation(storing) as sim:
    sim.advance(10)
"""


def in_a_process(code, *arguments):
    command = [sys.executable, "-c", WITH_A_SINK + code, *arguments]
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


def test_a_disk_that_is_too_full_for_a_commit_is_an_outage(duck):
    duck.create("id INT")
    duck.run("CREATE INDEX i ON t ((id + 1))")
    duck.close()
    process = in_a_process(ON_A_DISK_THAT_FILLS, f"{duck.url}.other", duck.url)
    assert process.returncode == 0, process.stderr
    assert duck.rows() == [(1,)]


def test_too_many_open_files_are_an_outage(duck):
    process = in_a_process(WITH_TOO_MANY_FILES, f"{duck.url}.other", duck.url)
    assert process.returncode == 0, process.stderr
    assert duck.rows() == [(1,)]


@pytest.mark.skipif(
    sys.platform != "linux" or platform.machine() not in ("x86_64", "aarch64"),
    reason="needs seccomp, and the number of a system call",
)
@pytest.mark.parametrize("answer", ["ENOTSUP", "ENOSYS", "ENOLCK"])
def test_a_file_system_without_locks_stops_the_job(duck, answer):
    said = in_a_process(WITHOUT_LOCKS, f"{duck.url}.other", duck.url, str(getattr(errno, answer))).stderr
    assert "BadSetting" in said and "Could not set lock" in said
    assert not duck.path.exists()  # An empty one would stop the next start too.
