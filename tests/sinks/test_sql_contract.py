"""What SqlInsert promises, on every database."""

from collections import Counter
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from uuid import UUID

import pytest

from bolts.sinks.sql import SqlInsert
from local_cluster import LocalCluster
from spouts import IterableSpout
from tests.sinks.databases import job, numbered, reasons, store
from topology import TopologyBuilder, TopologyFailed
from topology.testing import run_bolt

AN_ID = UUID("12345678-1234-5678-1234-567812345678")
TEXTS = [
    *["", " ", "NULL", "null", "007", " padded ", "'", "''", '"', "|", "\\", "\\\\", "\\.", "\n\\.\n", "\\N"],
    *["a\nb", "a\r\nb", "\r", "\t", "it's | \\n", "%s :name ?", "'); DROP TABLE t; --", "é🙂", "\u2028"],
    "".join(map(chr, range(1, 128))),
]


def load(database, type, values):
    """Loads each value in one batch. Returns what is stored and why the rest is not, both by position."""
    table = database.create(f"id INT, v {type}")
    result = run_bolt(SqlInsert(database.url, table), [{"id": n, "v": v} for n, v in enumerate(values)])
    stored = dict(database.rows())
    assert [n for n, _ in result.emitted] == sorted(stored)
    return stored, reasons(result)


def check(database, type, kept, refused=()):
    """`kept` pairs values with what is stored, and `refused` with a part of their reason."""
    stored, why = load(database, type, [value for value, _ in [*kept, *refused]])
    assert stored == dict(enumerate(expected for _, expected in kept))
    assert sorted(why) == list(range(len(kept), len(kept) + len(refused)))
    for n, (_, cause) in enumerate(refused, len(kept)):
        assert "Column 'v'" in why[n] and cause in why[n]


@pytest.mark.parametrize("encode", [str, str.encode])
def test_text_arrives_unchanged_and_apart_from_null(database, encode):
    check(database, "VARCHAR(200)", [*((encode(text), text) for text in TEXTS), (None, None)])


def test_a_nul_character_cuts_nothing_off(database):
    if database.name == "postgres":
        check(database, "VARCHAR(9)", [("a", "a")], [("a\0b", "NUL")])
    else:
        check(database, "VARCHAR(9)", [("a\0b", "a\0b")])


def test_other_values_become_text(database):
    kept = [
        (61.25, "61.25"),
        (2**70, str(2**70)),
        (True, "true"),
        (Decimal("1.50"), "1.50"),
        (AN_ID, str(AN_ID)),
        (datetime(2027, 1, 2, 3, 4, tzinfo=UTC), "2027-01-02 03:04:00+00:00"),
        ({"é": [1, None, "a|'b'"], "on": date(2027, 1, 2)}, '{"é":[1,null,"a|\'b\'"],"on":"2027-01-02"}'),
        ([], "[]"),
    ]
    refused = [(b"caf\xe9", "not UTF-8"), ({"x": float("nan")}, "as text"), ([b"\xff"], "bytes")]
    check(database, "VARCHAR(200)", kept, refused)


def test_text_is_never_cut(database):
    fitting, long = [("abcd", "abcd"), ("🙂", "🙂")], ["abcde", "abcd ", "ééé"]
    if database.name == "vertica":
        check(database, "VARCHAR(4)", fitting, [(text, "too long") for text in long])
    elif database.name == "postgres":
        check(database, "VARCHAR(4)", [*fitting, ("ééé", "ééé")], [(text, "too long") for text in long[:2]])
    else:
        check(database, "VARCHAR(4)", [*fitting, *zip(long, long, strict=True)])


def test_integers(database):
    kept = [(2**63 - 1, 2**63 - 1), (1 - 2**63, 1 - 2**63), (3.0, 3), ("-42", -42), (b"42", 42), (True, 1)]
    refused = [(2.5, "whole"), ("2.5", "whole"), (2**63, "range"), (1e30, "range"), ("007", "leading zeros")]
    refused += [(bad, "number") for bad in ("", "1_000", "٣", float("nan"), float("inf"), [1])]
    check(database, "BIGINT", [*kept, (Decimal("7.00"), 7), (None, None)], refused)


def test_the_lowest_integer_does_not_become_null(database):
    lowest = -(2**63)
    if database.name == "vertica":
        check(database, "BIGINT", [(1, 1)], [(lowest, "range")])
    else:
        check(database, "BIGINT", [(1, 1), (lowest, lowest)])


def test_floats(database):
    kept = [(0.1, 0.1), (1e300, 1e300), (7, 7.0), ("61.25", 61.25), (Decimal("0.1"), 0.1), (None, None)]
    refused = [
        (2**53 + 1, "digits"),
        ("0.12345678901234567890", "digits"),
        ("1e999", "range"),
        ("x", "number"),
    ]
    check(database, "DOUBLE PRECISION", [*kept, (float("-inf"), float("-inf")), (2**60, 2.0**60)], refused)


def test_nan_does_not_become_null(database):
    stored, why = load(database, "DOUBLE PRECISION", [1.5, float("nan")])
    if database.name != "sqlite":
        assert str(stored[1]) == "nan"
    else:
        assert stored == {0: 1.5} and "NaN" in why[1]


def test_decimals_are_never_rounded(database):
    kept = [(61.25, 61.25), ("61.250", 61.25), (Decimal("-999.5"), -999.5), (7, 7), (Decimal("1E+2"), 100)]
    refused = [(Decimal("0.12345678901234567890"), ""), (Decimal("NaN"), "finite")]
    if database.name != "sqlite":
        kept += [(0.1, Decimal("0.10")), (Decimal("0E+9"), 0)]
        refused += [(61.255, "rounded"), (1000, "range")]
    check(database, "NUMERIC(5,2)", kept, refused)


def test_booleans(database):
    check(database, "BOOLEAN", [(True, True), (0, False), ("TRUE", True)], [(2, "true"), ("maybe", "true")])


def test_bytes(database):
    every = bytes(range(256))
    check(database, "VARBINARY(256)", [(every, every), (b"", b""), (None, None)], [(5, "bytes")])


def test_uuids(database):
    expected = AN_ID if database.name != "sqlite" else str(AN_ID)
    check(database, "UUID", [(AN_ID, expected), (str(AN_ID), expected)])


@pytest.mark.parametrize("type", ["TIMESTAMP", "TIMESTAMPTZ"])
def test_an_aware_time_stays_the_same_instant(database, type):
    moment = datetime(2027, 1, 2, 10, 15, 30, 123456, timezone(timedelta(hours=2)))
    stored, _ = load(
        database, type, [moment, moment.isoformat(), moment.astimezone(UTC).replace(tzinfo=None)]
    )
    times = [datetime.fromisoformat(str(each)) for each in stored.values()]
    assert [each.replace(tzinfo=each.tzinfo or UTC) for each in times] == [moment] * 3


def test_null_in_a_required_column(database):
    check(database, "INT NOT NULL", [(1, 1)], [(None, "NOT NULL")])


def test_a_row_of_one_null_is_stored(database):
    table = database.create("id VARCHAR(9)")
    run_bolt(SqlInsert(database.url, table), [{"id": each} for each in [None, "a", "", None]])
    assert Counter(database.rows()) == {(None,): 2, ("a",): 1, ("",): 1}


def test_a_message_is_stored_as_text_and_passed_on_whole(database):
    sink = SqlInsert(database.url, database.create("id VARCHAR(80)"), columns={"id": "value"})
    result = run_bolt(sink, [{"value": "Zürich".encode(), "offset": 7}])
    assert database.rows() == [("Zürich",)]
    assert result.emitted == [("Zürich".encode(), 7)]


def test_names_are_quoted_and_match_in_any_case(database):
    table = database.create('"Order" INT, "a ""b"", c%s" INT', name='Odd "t". it\'s')
    run_bolt(SqlInsert(database.url, table.upper()), [{"ORDER": 1, 'A "b", c%s': 2}])
    assert database.rows('Odd "t". it\'s') == [(1, 2)]


def test_columns_that_no_field_feeds_get_their_defaults(database):
    table = database.create(f"n {database.generated_key}, id INT, kind INT NOT NULL DEFAULT 5, note INT")
    run_bolt(SqlInsert(database.url, table), [{"id": 1}])
    assert [row[1:] for row in database.rows()] == [(1, 5, None)]


def test_inputs_with_different_fields_share_a_batch(database):
    table = database.create(f"id INT {database.primary_key}, note VARCHAR(9)")
    builder = TopologyBuilder("two")
    builder.set_spout("plain", IterableSpout([(1,), ("x",), (1,)], outputs=["id"]))
    builder.set_spout("noted", IterableSpout([("b", 2), ("c", 2.5)], outputs=["note", "id"]))
    builder.set_bolt("sink", SqlInsert(database.url, table)).shuffle_grouping("plain").shuffle_grouping(
        "noted"
    )
    assert set(reasons(LocalCluster().run(builder.create_topology()))) == {"x", 1, 2.5}
    assert sorted(database.rows()) == [(1, None), (2, "b")]


def test_rows_that_break_a_constraint_are_set_aside(database):
    table = database.create(f"id INT, k INT {database.primary_key}, v INT CHECK (v >= 0)")
    run_bolt(SqlInsert(database.url, table), [{"id": -1, "k": 100, "v": 0}])
    rows = [(0, 1, 1), (1, 100, 1), (2, 2, -1), (3, 1, 1), (4, 2, 1), (5, 3, None)]
    result = run_bolt(SqlInsert(database.url, table), [{"id": id, "k": k, "v": v} for id, k, v in rows])
    assert sorted(id for id, _, _ in database.rows()) == [-1, 0, 4, 5]
    why = reasons(result)
    assert sorted(why) == [1, 2, 3]
    assert "check" in why[2].lower() and all("(k)" in why[n] or "t.k" in why[n] for n in (1, 3))


@pytest.mark.parametrize("options", [{}, {"key": "id"}], ids=["insert", "upsert"])
def test_one_bad_row_in_a_hundred_leaves_the_rest_stored(database, options):
    database.create(f"id INT {database.primary_key}, v INT CHECK (v >= 0)")
    rows = [{"id": n, "v": {50: -1, 150: "x"}.get(n % 200, n)} for n in range(2000)]
    assert sorted(store(database, rows, **options)) == list(range(50, 2000, 100))
    assert sorted(database.rows()) == [(n, n) for n in range(2000) if n % 100 != 50]


def test_several_tasks_write_to_one_table(database):
    sink = SqlInsert(database.url, database.create("id INT"), batch_size=500)
    LocalCluster().run(job(sink, numbered(10_000), parallelism=4))
    assert sorted(database.rows()) == numbered(10_000)


@pytest.mark.parametrize(
    ("table", "fields", "message"),
    [
        ("reading", ["id"], r"no table .*Create it.*Did you mean '\w+\.readings'"),
        ("readings", ["id", "humidty"], r"no column 'humidty'.*Did you mean 'humidity'\?.*columns="),
        ("readings", ["humidity"], r"'id' .* is NOT NULL .* no field feeds it"),
    ],
)
def test_a_wrong_name_stops_the_job(database, table, fields, message):
    database.create("id INT NOT NULL, humidity FLOAT", name="readings")
    sink = SqlInsert(database.url, f"{database.schema}.{table}")
    with pytest.raises(TopologyFailed, match=message):
        LocalCluster().run(job(sink, [[1] * len(fields)], fields))
    assert database.rows("readings") == []
