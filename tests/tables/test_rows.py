from datetime import date
from decimal import Decimal

import pytest

from bolts.tables.rows import make_rows
from bolts.tables.spec import read_spec
from tests.tables.specs import NOON, by_id, column, message

NESTED = b'{"a": {"b": [10, {"c": "deep"}], "d.e": 1}, "a.x": "flat", "nil": null, "km [h]": 5}'


def value_of(declared, body=b"", **properties):
    """The column's value, or the reason why the message makes no row."""
    fields = {field: [value] for field, value in message(0, body, **properties).items()}
    columns, errors = make_rows(read_spec(by_id("t", declared)), fields)
    return errors.get(0) or columns["v"][0]


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("a.b[1].c", "deep"),
        ("$.a.b[0]", "10"),
        ("a.b.0", "10"),
        ("a['d.e']", "1"),
        ("a.x", "flat"),
        ("km [h]", "5"),
        ("a.b[1]", '{"c": "deep"}'),
        *((absent, None) for absent in ("A", "z", "z.y", "a.b[2]", "nil", "nil.y")),
    ],
)
def test_paths(path, expected):
    assert value_of(column("v", path=path), NESTED) == expected


@pytest.mark.parametrize(
    ("type", "written", "expected"),
    [
        ("text", r'"say \"hi\""', 'say "hi"'),
        ("text", "1.50", "1.50"),
        ("text", '""', ""),
        ("double", '" 21.5 "', 21.5),
        ("double", '""', None),
        ("float", "21.123456789", 21.123457),
        ("int", "7.0", 7),
        ("bigint", "9007199254740993", 9007199254740993),
        ("decimal", "0.10000000000000000001", Decimal("0.10000000000000000001")),
        ("boolean", '"True"', True),
        ("timestamp", '"2027-01-02 13:00:00+01:00"', NOON),
        ("timestamp", '"2027-01-02T12:00:00"', NOON),
        ("timestamp", str(int(NOON.timestamp())), NOON),
        ("timestamp", str(int(NOON.timestamp()) * 1000), NOON),
        ("tuple<double, text>", '["1.5", null]', (1.5, None)),
        ("list<int>", '"[1, 2]"', (1, 2)),
        ("map<int, double>", '{"1": 2, "3": null}', {1: 2.0}),
    ],
)
def test_json_takes_the_columns_type(type, written, expected):
    assert value_of(column("v", type, path="v"), b'{"v": %b}' % written.encode()) == expected


@pytest.mark.parametrize(
    ("type", "body", "cause"),
    [
        ("double", b'{"v": "warm"}', '"warm" is not a number'),
        ("double", b'{"v": true}', "true is not a number"),
        ("int", b'{"v": 1.5}', "not a whole number"),
        ("int", b'{"v": 3000000000}', "out of range"),
        ("float", b'{"v": 1e39}', "too large for a float"),
        ("timestamp", b'{"v": "01/02/2027"}', "neither an ISO 8601 time"),
        ("tuple<int, int>", b'{"v": [1]}', "has 1 items, not 2"),
        ("list<int>", b'{"v": [1, "x"]}', "has an item that is not a number"),
        ("list<int>", b'{"v": 1}', "is not an array"),
        ("text", b"hello", "the message is not JSON"),
        ("text", b"", "the message is empty"),
        ("text", b'{"v": "caf\xe9"}', "not UTF-8"),
        ("text", b'[{"v": 1}]', "the message is not an object"),
        ("text", b'{"v": 1}\n{"v": 2}', "several JSON documents"),
        ("text", b"[" * 5000, "nested more than"),
    ],
)
def test_what_cannot_be_read_names_the_column_and_the_cause(type, body, cause):
    reason = str(value_of(column("v", type, path="v"), body))
    assert reason.startswith(f"Column 'v' ({type}) of iot.t: ") and cause in reason


def test_a_key_needs_a_value():
    assert "it is a key" in str(value_of(column("v", path="v", key="Clustering"), b"{}"))


def test_a_byte_order_mark_or_a_closing_nul_changes_nothing():
    assert value_of(column("v", "int", path="v"), b'\xef\xbb\xbf{"v": 1}\r\n\0') == 1


def test_the_whole_body():
    assert value_of(column("v", "double"), b"21.5\n") == 21.5
    assert value_of(column("v", "blob"), b"\xff") == b"\xff"
    assert "A blob would hold it" in str(value_of(column("v"), b"\xff"))


def test_properties():
    assert value_of(column("v", source="Properties"), room="it's", n="1") == '{"room":"it\'s","n":"1"}'
    assert value_of(column("v", "map<text, text>", "Properties"), n="1") == {"n": "1"}
    assert value_of(column("v", "timestamp", "Properties", "time"), time="2027-01-02T12:00:00Z") == NOON
    assert value_of(column("v", "int", "Properties", "absent")) is None


@pytest.mark.parametrize(
    ("type", "expected"),
    [("date", date(2027, 1, 2)), ("bigint", 1798891200000), ("text", "2027-01-02T12:00:00.000+00:00")],
)
def test_the_time_received_in_other_types(type, expected):
    assert value_of(column("v", type, "Received")) == expected
