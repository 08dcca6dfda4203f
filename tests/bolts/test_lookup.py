"""SqlLookup, on every database."""

from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import UUID

import pytest

from bolts.lookup import SqlLookup
from tests.sinks.conftest import database, duck, postgresql, sqlite, stand_in  # noqa: F401
from tests.sinks.databases import failure, job, store
from tests.sinks.test_sql_contract import TEXTS
from topology import GraphError, Guarantee, Spout, TopologyBuilder
from topology.connect.sql.sqlite.database import Sqlite
from topology.testing import Simulation, run_bolt

# ruff: noqa: F811
SQLITE = "sqlite:///unused.db"


class Asking(Spout):
    """Emits the ids that the test appends to `pending`."""

    outputs = ["id"]
    pending = ()

    def next_tuple(self):
        ids, self.pending = self.pending, ()
        for id in ids:
            self.emit([id])


def asking(lookup):
    builder = TopologyBuilder("asking")
    builder.set_spout("ids", Asking())
    builder.set_bolt("lookup", lookup).shuffle_grouping("ids")
    return Simulation(builder.create_topology())


def ask(sim, *ids):
    before = len(sim.emitted("lookup"))
    sim.component("ids").pending = ids
    sim.advance(1)
    return [name for _, name in sim.emitted("lookup")[before:]]


def look_up(database, ids, columns=("name",), table="t", **options):
    lookup = SqlLookup(database.url, f"{database.schema}.{table}", "id", columns, **options)
    result = run_bolt(lookup, [{"id": id} for id in ids])
    return result.emitted, {int(letter.position): letter.reason for letter in result.dead_letters}


def fill(database, rows, columns="id INT, name VARCHAR(200)"):
    table = database.create(columns)
    assert store(database, [{"id": id, "name": name} for id, name in rows]) == {}
    return table


@pytest.fixture
def queries(monkeypatch):
    """The number of keys in each query to SQLite."""

    def counted(database, keys, *rest, select=Sqlite.select):
        sizes.append(len(keys))
        return select(database, keys, *rest)

    sizes = []
    monkeypatch.setattr(Sqlite, "select", counted)
    return sizes


def test_tuples_keep_their_order_and_their_own_values(database):
    fill(database, [(1, "a"), (2, None), (3, "")])
    ids = [3, "1", b"2", 1.0, 3]
    assert look_up(database, ids) == (list(zip(ids, ["", "a", None, "a", ""], strict=True)), {})


def test_any_text_is_a_key_and_stays_text(database):
    rows = [(text, text) for text in TEXTS]
    fill(database, rows, "id VARCHAR(200), name VARCHAR(200)")
    emitted, why = look_up(database, [*TEXTS, "' OR ''='", "%"])
    assert emitted == rows and len(why) == 2


def test_no_key_is_a_part_of_a_statement(stand_in):
    stand_in.create_table("t", "id VARCHAR, name VARCHAR")
    run_bolt(SqlLookup(stand_in.url, "t", "id", ["name"]), [{"id": "needle"}])
    assert "JOIN" in str(stand_in.statements) and "needle" not in str(stand_in.statements)


def test_a_key_of_several_columns_and_values_of_several_types(database):
    row = {"Day": date(2027, 1, 2), 'a "%s"': 7, "level": 0.1, "raw": b"\0\\\xff", "price": Decimal("1.5")}
    row |= {"at": datetime(2027, 1, 2, 3, tzinfo=UTC), "uuid": UUID(int=5)}
    store(database, [row, row | {'a "%s"': 8, "level": 0.2}], create=True)
    added = {"level": "humidity", "raw": "raw", "price": "price", "at": "at", "uuid": "uuid"}
    lookup = SqlLookup(database.url, f"{database.schema}.t", {"day": "on", 'a "%s"': "n"}, added)
    expected = list(row.values())[2:]
    if database.name == "sqlite":
        expected[2:] = map(str, expected[2:])
    assert run_bolt(lookup, [{"on": "2027-01-02", "n": 7}]).emitted == [("2027-01-02", 7, *expected)]


def test_a_key_with_no_row_or_several_is_a_dead_letter(database):
    fill(database, [(1, "a"), (2, "b"), (2, "c"), (None, "null"), *[(3, "many")] * 100])
    ids = [2, 1, 9, None, "x", 3, [1]]
    emitted, why = look_up(database, ids)
    assert emitted == [(1, "a")]
    assert all("several rows with this id" in why[n] for n in (0, 5))
    assert all("no row with this id" in why[n] for n in (2, 3, 4, 6)) and "not a number" in why[4]

    emitted, why = look_up(database, ids, required=False)
    assert emitted == [(1, "a"), (9, None), (None, None), ("x", None), ([1], None)] and list(why) == [0, 5]


def test_the_database_says_what_is_equal_and_a_view_will_do(sqlite):
    fill(sqlite, [("Abc", "a")], "id TEXT COLLATE NOCASE, name TEXT")
    sqlite.run("CREATE VIEW v AS SELECT * FROM t")
    assert look_up(sqlite, ["ABC", "abc"], table="v") == ([("ABC", "a"), ("abc", "a")], {})


def test_what_postgresql_cannot_parse_or_python_cannot_hold_fails_alone(postgresql):
    postgresql.create("id INET, name CIDR, day DATE")
    postgresql.run("INSERT INTO t VALUES ('::1', '10.0.0.0/8', NULL), ('::2', NULL, 'infinity')")
    emitted, why = look_up(postgresql, ["nowhere", "0::1", "::2"], ["name", "day"])
    assert emitted == [("0::1", "10.0.0.0/8", None)] and list(why) == [0, 2]


def test_many_tuples_take_few_queries(sqlite, queries):
    fill(sqlite, [(n, str(n)) for n in range(5000)], "id INTEGER PRIMARY KEY, name TEXT")
    emitted, _ = look_up(sqlite, [n % 5000 for n in range(20_000)], cache_seconds=60)
    assert emitted == [(n % 5000, str(n % 5000)) for n in range(20_000)]
    assert sum(queries) == 5000 and len(queries) < 50


def test_a_row_is_remembered_until_it_expires_and_an_absence_is_not(database):
    table = fill(database, [(1, "old")])
    with asking(SqlLookup(database.url, table, "id", ["name"], required=False, cache_seconds=10)) as sim:
        assert ask(sim, 1, 2) == ["old", None]
        database.run(f"DROP TABLE {table}")
        fill(database, [(1, "new"), (2, "added")])
        assert ask(sim, 1, 2) == ["old", "added"]
        sim.advance(10)
        assert ask(sim, 1) == ["new"]


def test_by_default_a_changed_row_is_seen_at_once(postgresql):
    with asking(SqlLookup(postgresql.url, fill(postgresql, [(1, "old")]), "id", ["name"])) as sim:
        assert ask(sim, 1) == ["old"]
        postgresql.run("UPDATE t SET name = 'new'")
        assert ask(sim, 1) == ["new"]


@pytest.mark.parametrize(("limit", "again"), [({"cache_size": 3, "cache_seconds": 60}, 7), ({}, 10)])
def test_the_cache_is_bounded(sqlite, queries, limit, again):
    with asking(
        SqlLookup(sqlite.url, fill(sqlite, [(n, "a") for n in range(10)]), "id", ["name"], **limit)
    ) as sim:
        assert ask(sim, *range(10)) == ["a"] * 10
        queries.clear()
        assert ask(sim, *range(10)) == ["a"] * 10
    assert again <= sum(queries) <= 10


@pytest.mark.parametrize("guarantee", Guarantee)
def test_an_outage_waits(stand_in, guarantee):
    stand_in.create_table("t", "id INT, name VARCHAR")
    stand_in.table("t").rows += [(1, "a"), (2, "b")]
    stand_in.max_containers = 0  # It connects, but cannot be given keys.
    lookup = SqlLookup(stand_in.url, "t", "id", ["name"], required=False)
    with Simulation(job(lookup, [(1,), (2,)], guarantee=guarantee, max_attempts=1)) as sim:
        sim.advance(10)
        stand_in.stop()
        sim.advance(60)
        assert sim.status().components["sink"].outage and sim.emitted("sink") == []
        stand_in.max_containers = 1024
        stand_in.start()
        sim.run()
        assert sim.emitted("sink") == [(1, "a"), (2, "b")]


def test_a_wrong_name_stops_the_job(database):
    table = database.create("id INT, name INT")
    assert "Did you mean 'name'" in failure(SqlLookup(database.url, table, "id", ["nme"]))
    assert "no table" in failure(SqlLookup(database.url, "absent", "id", ["name"]))


@pytest.mark.parametrize(
    ("key", "columns", "options", "message"),
    [
        ("id", "name", {}, "columns is like"),
        ([], ["name"], {}, "key is like"),
        ("id", ["name"], {"cache_size": 0}, "cache_size"),
        ("id", ["name"], {"cache_seconds": -1}, "cache_seconds"),
        ("idd", ["name"], {}, "Did you mean 'id'"),
        ("id", ["id"], {}, "has a field 'id' already"),
    ],
)
def test_wrong_arguments_are_refused(key, columns, options, message):
    with pytest.raises(GraphError, match=message):
        job(SqlLookup(SQLITE, "t", key, columns, **options), [])


def test_a_key_that_the_server_cannot_parse_has_no_row(postgresql):
    postgresql.run("CREATE TYPE room AS ENUM ('hall')")
    fill(postgresql, [("hall", "a")], "id room, name TEXT")
    assert look_up(postgresql, ["attic", "hall"], required=False) == ([("attic", None), ("hall", "a")], {})


def test_a_postgresql_view_that_fails_is_not_taken_for_one_without_the_row(postgresql):
    postgresql.run("CREATE TABLE raw AS SELECT 'one' AS name")
    postgresql.run("CREATE VIEW t AS SELECT name::int AS id, name FROM raw")
    emitted, why = look_up(postgresql, [1], required=False)
    assert emitted == [] and '"one"' in why[0]


def test_stored_text_that_is_not_utf8_costs_only_its_tuple(sqlite):
    fill(sqlite, [(1, "a")])
    sqlite.run("INSERT INTO t VALUES (2, CAST(x'ff' AS TEXT))")
    emitted, why = look_up(sqlite, [2, 1], required=False)
    assert emitted == [(1, "a")] and "UTF-8" in why[0]


def test_times_are_read_whatever_the_date_style_of_postgresql(postgresql):
    noon = datetime(2027, 1, 2, 12, tzinfo=UTC)
    fill(postgresql, [(1, noon)], "id INT, name TIMESTAMPTZ")
    postgresql.url += "%20-cDateStyle%3DGerman"
    assert look_up(postgresql, [1]) == ([(1, noon)], {})
