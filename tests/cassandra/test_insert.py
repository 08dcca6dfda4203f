from contextlib import closing
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from uuid import UUID, uuid1, uuid4

import pytest
from cassandra.util import Date, Duration, Time

from bolts import CassandraInsert
from tests.sinks.contract import live, rows
from tests.sinks.replays import HeldBack, replaying
from topology import TopologyFailed, Unavailable
from topology.connect.cassandra import writer
from topology.connect.cassandra.url import CassandraUrl
from topology.testing import Simulation, run_bolt

NOON = datetime(2027, 1, 2, 12, 0, 0, 123000)
TIME_UUID = uuid1(node=1)
STORED = [
    ("text", b"caf\xc3\xa9", "café"),
    ("text", {"a": [1]}, '{"a":[1]}'),
    ("ascii", "plain", "plain"),
    ("blob", b"\0\xff", b"\0\xff"),
    ("boolean", False, False),
    ("tinyint", -128, -128),
    ("smallint", "12", 12),
    ("int", 7.0, 7),
    ("bigint", 2**63 - 1, 2**63 - 1),
    ("varint", 10**40, 10**40),
    ("float", 0.5, 0.5),
    ("double", 21, 21.0),
    ("decimal", Decimal("1.10"), Decimal("1.10")),
    ("timestamp", NOON + timedelta(microseconds=999), NOON),
    ("timestamp", NOON.replace(hour=21, tzinfo=timezone(timedelta(hours=9))), NOON),
    ("timestamp", "2027-01-02T12:00:00.1234567Z", NOON),
    ("timestamp", round(NOON.replace(tzinfo=UTC).timestamp() * 1000), NOON),
    ("date", date(2027, 1, 2), Date("2027-01-02")),
    ("time", time(1, 2, 3, 4), Time("01:02:03.000004")),
    ("duration", -timedelta(days=1, seconds=1), Duration(0, -1, -(10**9))),
    ("uuid", str(UUID(int=5)), UUID(int=5)),
    ("timeuuid", TIME_UUID, TIME_UUID),
    ("inet", "::1", "::1"),
    ("list<text>", ["a", "a"], ["a", "a"]),
    ("set<int>", [2, 1], {1, 2}),
    ("map<text, frozen<list<int>>>", {"a": [1]}, {"a": [1]}),
    ("tuple<double, text>", [1.5, None], (1.5, None)),
    ("vector<float, 2>", [1, 0.5], [1.0, 0.5]),
    ("frozen<place>", {"floor": 2}, (None, 2)),
]
REFUSED = [
    ("int", 2**31, "out of range"),
    ("int", 1.5, "not a whole number"),
    ("double", "warm", "not a number"),
    ("boolean", "perhaps", "neither true nor false"),
    ("ascii", "é", "not ASCII"),
    ("timestamp", 1_800_000_000, "not a count of milliseconds"),
    ("timeuuid", uuid4(), "version 1"),
    ("inet", "example", "not an IP address"),
    ("list<text>", "abc", "not a list"),
    ("list<int>", [1, None], "null item"),
    ("map<int, int>", {1: 1, "1": 2}, "two keys"),
    ("tuple<int, int>", [1], "1 items, not 2"),
    ("frozen<place>", {"flor": 2}, "'flor'"),
]


def one_column_each(cases):
    """A table's columns, and a row for each case that fills its own."""
    columns = ", ".join(f"c{at} {type}" for at, (type, _, _) in enumerate(cases))
    given = [{"row": {"id": at, f"c{at}": value}} for at, (_, value, _) in enumerate(cases)]
    return f"id int PRIMARY KEY, {columns}", given


@pytest.fixture(scope="module")
def place_type(cassandra, new_table):
    keyspace = new_table("id int PRIMARY KEY").partition(".")[0]
    cassandra.execute(f"CREATE TYPE {keyspace}.place (room text, floor int)")


def insert(cassandra, table, given, **options):
    return run_bolt(CassandraInsert(cassandra.url, table, **options), given).dead_letters


def test_every_type_is_stored(cassandra, new_table, place_type):
    columns, given = one_column_each(STORED)
    table = new_table(columns)
    assert insert(cassandra, table, given) == []
    for at, (type, _, expected) in enumerate(STORED):
        assert cassandra.execute(f"SELECT c{at} FROM {table} WHERE id = {at}") == [(expected,)], type


def test_a_value_that_would_be_altered_is_a_dead_letter(cassandra, new_table, place_type):
    columns, given = one_column_each(REFUSED)
    table = new_table(columns)
    reasons = {it.values["row"]["id"]: it.reason for it in insert(cassandra, table, given)}
    for at, (_, _, cause) in enumerate(REFUSED):
        assert f"'c{at}'" in reasons[at] and cause in reasons[at]
    assert cassandra.execute(f"SELECT id FROM {table}") == []


def test_rows_that_the_node_or_the_driver_refuses_harm_no_other(cassandra, new_table):
    table = new_table("id text PRIMARY KEY, text text")
    given = [("a", ""), ("", ""), (None, ""), ("k" * 70_000, ""), ("huge", "x" * (17 << 20)), ("b", "")]
    letters = insert(cassandra, table, [{"id": id, "text": text} for id, text in given])
    reasons = [letter.reason for letter in sorted(letters, key=lambda letter: letter.position)]
    for reason, cause in zip(reasons, ["empty", "cannot be a key", "65535", "MiB"], strict=True):
        assert cause in reason
    assert sorted(cassandra.execute(f"SELECT id FROM {table}")) == [("a",), ("b",)]


def test_a_row_that_always_fails_on_its_replica_ends_as_a_dead_letter(cassandra, new_table):
    """The index cannot take the cosine of a zero vector."""
    table = new_table("id int PRIMARY KEY, v vector<float, 2>")
    cassandra.execute(f"CREATE INDEX ON {table} (v) USING 'sai'")
    given = [{"id": id, "v": [float(id != 1), 0.0]} for id in range(3)]
    (letter,) = insert(cassandra, table, given)
    assert letter.values["id"] == 1 and "failed to write" in letter.reason
    assert {(0,), (2,)} <= set(cassandra.execute(f"SELECT id FROM {table}"))


def test_a_missing_value_writes_no_tombstone(cassandra, new_table):
    table = new_table("id int, at int, text text, tags list<text>, PRIMARY KEY (id, at)")
    cassandra.execute(f"INSERT INTO {table} (id, at, text) VALUES (0, 0, 'kept')")
    assert insert(cassandra, table, [{"id": 0, "at": at, "text": None} for at in range(50)]) == []
    read = cassandra.session.execute(f"SELECT text FROM {table} WHERE id = 0", trace=True)
    assert list(read) == [("kept",), *[(None,)] * 49]
    steps = [event.description for event in read.get_query_trace(max_wait_sec=60).events]
    assert "Read 50 live rows and 0 tombstone cells" in steps


def test_of_rows_with_one_key_the_last_stays(cassandra, new_table):
    """On equal timestamps Cassandra keeps the greater value, so these fall."""
    table = new_table("id int PRIMARY KEY, level int")
    insert(cassandra, table, [{"id": level % 3, "level": level} for level in reversed(range(900))])
    assert sorted(cassandra.execute(f"SELECT id, level FROM {table}")) == [(0, 0), (1, 1), (2, 2)]


def test_a_replayed_row_does_not_replace_a_later_one_but_fills_what_that_left(cassandra, new_table):
    table = new_table("id int PRIMARY KEY, text text")
    given = [(1, "old"), (2, "old"), (1, "new"), (2, None)]
    with Simulation(replaying(given, HeldBack(times=2), CassandraInsert(cassandra.url, table))) as sim:
        assert len(sim.run().emitted("sink")) == 4
    assert sorted(cassandra.execute(f"SELECT * FROM {table}")) == [(1, "new"), (2, "old")]


def test_a_replayed_row_sets_only_the_cells_that_no_later_one_has(cassandra, new_table):
    table = new_table("id int PRIMARY KEY, note text, text text")
    given = [(1, "only here", "old"), (1, None, "new")]
    sink = CassandraInsert(cassandra.url, table)
    with Simulation(replaying(given, HeldBack(times=1), sink, ["id", "note", "text"])) as sim:
        assert len(sim.run().emitted("sink")) == 2
    assert cassandra.execute(f"SELECT id, note, text FROM {table}") == [(1, "only here", "new")]


def test_columns_are_matched_by_name_or_as_told(cassandra, new_table):
    table = new_table('id int PRIMARY KEY, "Mixed" text, "select" text')
    keyspace, name = table.split(".")
    sink = CassandraInsert(f"{cassandra.url}/{keyspace}", name.upper())
    run_bolt(sink, [{"ID": 1, "mixed": "a", "select": "b"}])
    insert(cassandra, table, [{"n": 2, "word": "c", "other": 0}], columns={"id": "n", "select": "word"})
    assert sorted(cassandra.execute(f"SELECT * FROM {table}")) == [(1, "a", "b"), (2, None, "c")]


def test_a_lone_row_is_unwrapped(cassandra, new_table):
    table = new_table("id int PRIMARY KEY, text text")
    given = [{"id": 1, "text": "a"}, {"id": 2}, {"id": 3, "txt": "c"}, {"id": 4, "ID": 5}, {}, "no dict"]
    reasons = [letter.reason for letter in insert(cassandra, table, [{"row": row} for row in given])]
    for reason, cause in zip(reasons, ["mean 'text'", "Two keys", "'id'", "no column 'row'"], strict=True):
        assert cause in reason
    assert insert(cassandra, table, [{"row": {"n": 6, "other": 0}}], columns={"id": "n"}) == []
    assert sorted(cassandra.execute(f"SELECT * FROM {table}")) == [(1, "a"), (2, None), (6, None)]


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ("id int PRIMARY KEY, test text", "", "no column 'text'. Did you mean 'test'"),
        ("id int, day int, text text, PRIMARY KEY (id, day)", "", "'day' is in the primary key"),
        ("id int PRIMARY KEY, text text", "?tls=on", "does not speak TLS"),
        ("id int PRIMARY KEY, text counter", "", "Counters cannot be inserted"),
        ("id int PRIMARY KEY, text text", "?datacenter=dc1", "no datacenter 'dc1'.*'datacenter1'"),
    ],
)
def test_a_wrong_setting_stops(cassandra, new_table, columns, options, message):
    with pytest.raises(TopologyFailed, match=message):
        run_bolt(CassandraInsert(cassandra.url + options, new_table(columns)), [{"id": 1, "text": "a"}])


def test_too_few_replicas_are_an_outage(cassandra):
    keyspace = cassandra.new_keyspace()
    table = f"{keyspace}.t"
    cassandra.execute(f"CREATE TABLE {table} (id int PRIMARY KEY, text text)")
    strategy = "{'class': 'SimpleStrategy', 'replication_factor': %s}"
    replicas = f"ALTER KEYSPACE {keyspace} WITH replication = {strategy}"
    with live(CassandraInsert(cassandra.url, table), max_attempts=1) as running:
        cassandra.execute(replicas, [3])
        running.feed(rows(1, 20))
        running.await_outage()
        assert "1 of the 2 replicas that LOCAL_QUORUM needs" in running.status("sink").outage
        cassandra.execute(replicas, [1])
        running.await_done(20)
        assert running.forwarded == rows(0, 20)


def test_a_table_that_is_dropped_stops_the_job_and_makes_no_dead_letters(cassandra, new_table):
    table = new_table("id int PRIMARY KEY, text text")
    with (
        pytest.raises(TopologyFailed, match="has no table"),
        live(CassandraInsert(cassandra.url, table)) as running,
    ):
        cassandra.execute(f"DROP TABLE {table}")
        running.feed(rows(1, 20))
        running.job.wait(60)
    assert running.job.status().components["rows"].counters.acked == 1


@pytest.mark.parametrize("target", ["newer.t (id)", "{keyspace}.newer (id)", "{table} (newer)"])
def test_a_name_that_has_yet_to_reach_a_node_is_an_outage(cassandra, new_table, tmp_path, target):
    table = new_table("id int PRIMARY KEY")
    keyspace = table.partition(".")[0]
    with (
        closing(CassandraUrl("test", cassandra.url).client(tmp_path)) as client,
        pytest.raises(Unavailable, match=r"differ on the schema.*newer") as outage,
    ):
        client.prepare(f"INSERT INTO {target.format(keyspace=keyspace, table=table)} VALUES (?)", keyspace)
    assert outage.value.nothing_written


def test_dropping_a_column_that_is_not_fed_loses_no_row(cassandra, new_table):
    table = new_table("id int PRIMARY KEY, text text, spare int")
    with live(CassandraInsert(cassandra.url, table), max_attempts=1) as running:
        cassandra.execute(f"ALTER TABLE {table} DROP spare")
        running.feed(rows(1, 20))
        running.await_done(20)
        assert running.forwarded == rows(0, 20)
    assert sorted(cassandra.execute(f"SELECT * FROM {table}")) == rows(0, 20)


def test_a_table_that_is_made_again_with_other_types_gets_values_of_those(cassandra, new_table, monkeypatch):
    monkeypatch.setattr(writer, "TRUSTED_SECONDS", 0)
    table = new_table("id bigint PRIMARY KEY, text text")
    with live(CassandraInsert(cassandra.url, table)) as running:
        cassandra.execute(f"DROP TABLE {table}")
        cassandra.execute(f"CREATE TABLE {table} (id double PRIMARY KEY, text text)")
        running.feed(rows(1, 2))
        running.await_done(2)
    assert cassandra.execute(f"SELECT * FROM {table}") == [(1.0, "text 1")]
