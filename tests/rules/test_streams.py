"""CREATE STREAM, and how messages are read by it."""

import json
from datetime import UTC, datetime

import pytest

from bolts.rules.errors import SqlError
from bolts.rules.streams import Describe, Drop, Show, parse_statement, parse_stream
from tests.rules.trying import attempt, rows

ALL = "SELECT * FROM demo"
COLUMNS = "n BIGINT, x FLOAT, s STRING, b BOOLEAN, raw BYTEA, xs ARRAY(FLOAT), at STRUCT(room STRING)"


def stream(columns="", options=""):
    return f"CREATE STREAM demo ({columns}) WITH ({options})"


def test_a_definition():
    sql = 'create stream Demo (t float, `a b` array(struct(n bigint))) with (datasource="a/#", Shared=true);'
    found = parse_stream(sql)
    assert (found.name, found.options) == ("Demo", {"DATASOURCE": "a/#", "SHARED": "true"})
    inner = {"Type": "struct", "Fields": [{"Name": "n", "FieldType": "bigint"}]}
    assert found.describe_fields() == [
        {"Name": "t", "FieldType": "float"},
        {"Name": "a b", "FieldType": {"Type": "array", "ElementType": inner}},
    ]


def test_the_other_statements():
    statements = ["SHOW STREAMS", "describe stream a", "DROP STREAM `b`"]
    assert list(map(parse_statement, statements)) == [Show(), Describe("a"), Drop("b")]


@pytest.mark.parametrize(
    ("sql", "words"),
    [
        (
            stream("t FLAOT"),
            "column 23, near 'FLAOT) WITH ()': there is no type 'FLAOT'. Did you mean 'FLOAT'?",
        ),
        (stream("t FLOAT, t STRING"), "'t' is declared twice"),
        (stream("t ARRAY"), "ARRAY(FLOAT)"),
        (stream("t " + "ARRAY(" * 3000 + "FLOAT" + ")" * 3000), "nested more than 20 deep"),
        (stream("t FLOAT DEFAULT 'x'"), "holds the text 'x', which is not a FLOAT"),
        (stream(options='DATASORCE="a"'), "Did you mean 'DATASOURCE'?"),
        (stream(options='FORMAT="protobuf"'), "FORMAT cannot be 'protobuf'"),
        (stream(options='FORMAT="delimited"'), "declares its columns"),
        (stream("t FLOAT", 'FORMAT="binary"'), "one BYTEA column"),
        (stream("time BIGINT", 'TIMESTAMP="tim"'), "Did you mean 'time'?"),
        (stream(options='TIMESTAMP_FORMAT="HH:mm"'), "needs a year"),
        ("CREATE TABLE t () WITH ()", "tables are not supported"),
        ("SHOW STREAMS", "Expected CREATE STREAM"),
    ],
    ids=lambda it: it[:40],
)
def test_a_mistake(sql, words):
    with pytest.raises(SqlError) as refusal:
        parse_stream(sql)
    assert words in str(refusal.value)


@pytest.mark.parametrize("wrap", [lambda it: it, lambda it: [it]], ids=["an object", "an array"])
def test_declared_columns_get_their_types_and_others_are_dropped(wrap):
    message = {
        "n": 2**70,
        "x": 3,
        "s": None,
        "raw": "aGk=",
        "xs": [1, None],
        "at": {"room": "a", "z": 1},
        "z": 1,
    }
    [row] = rows(ALL, [wrap(message)], stream(COLUMNS))
    assert row == {"n": 2**70, "x": 3.0, "s": None, "raw": b"hi", "xs": [1.0, None], "at": {"room": "a"}}
    assert type(row["x"]) is float


def test_keys_are_found_however_they_are_escaped():
    found = rows(ALL, [rb'{"\u00e9": 1}', '{"é": 2}'.encode()], stream("é BIGINT"))
    assert found + rows(ALL, [rb'{"\u006e": 3}', b'{"n": 4.0}'], stream("n BIGINT")) == [
        *({"é": 1}, {"é": 2}),
        *({"n": 3}, {"n": 4}),
    ]


@pytest.mark.parametrize("name", ["n", "é", 'a"b', "a\\b", "a\tb", "a/b"])
def test_a_rule_finds_its_column_among_those_that_it_skips(name):
    messages = [{"other": [1], name: 1}, json.dumps({name: 2}, ensure_ascii=False).encode()]
    messages.append(b'{"%s": 3}' % "".join(f"\\u{ord(it):04x}" for it in name).encode())
    assert rows(f"SELECT `{name}` AS v FROM demo", messages) == [{"v": 1}, {"v": 2}, {"v": 3}]


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ({"x": "3"}, "the column 'x' holds the text '3', which is not a FLOAT"),
        ({"n": 1.5}, "not a BIGINT"),
        ({"n": True}, "not a BIGINT"),
        ({"b": 1}, "not a BOOLEAN"),
        ({"xs": [1, "a"]}, "'xs[1]'"),
        ({"at": {"room": 1}}, "'at.room'"),
        ([{"x": 1}, 5], "the number 5 where a JSON object should be"),
        (b"null", "NULL where a JSON object should be"),
        (b"", "empty"),
        (b'{"x": NaN}', "not a JSON number"),
        (b'{"s": "\xff"}', "not UTF-8"),
    ],
)
def test_a_message_that_does_not_fit_fails_alone(message, cause):
    trial = attempt(ALL, [{"x": 1}, message, {"x": 2}], stream(COLUMNS))
    assert trial.results == [[{"x": 1}], [{"x": 2}]]
    [(index, reason)] = trial.failures
    assert index == 1
    assert cause in reason


def test_payloads_as_devices_send_them():
    messages = [b'\xef\xbb\xbf{"v": 1}\r\n\0', b'{"v": 2}\n{"v": 3}\n', b"[]", b'[{"v": 4}, {}]', b"{}"]
    assert rows(ALL, messages) == [{"v": 1}, {"v": 2}, {"v": 3}, {"v": 4}, {}, {}]


def test_strict_validation_fills_in_defaults_and_wants_the_rest():
    columns = "a FLOAT DEFAULT -1, b STRING"
    trial = attempt(ALL, [{"b": "x"}, {"a": 1}], stream(columns, 'STRICT_VALIDATION="true"'))
    assert trial.results == [[{"a": -1, "b": "x"}]]
    assert trial.failures == [(1, "the column 'b' is missing, and has no DEFAULT.")]
    assert rows(ALL, [{"b": "x"}], stream(columns)) == [{"b": "x"}]


def test_times():
    moment = datetime(2001, 9, 9, 1, 46, 40, tzinfo=UTC)
    found = rows(ALL, [{"t": 10**12}, {"t": "2001-09-09T02:46:40+01:00"}], stream("t DATETIME"))
    assert found == [{"t": moment}] * 2
    formatted = stream("t DATETIME", 'TIMESTAMP="t", TIMESTAMP_FORMAT="dd/MM/yyyy HH:mm:ssZ"')
    sql = "SELECT t, event_time() FROM demo"
    assert rows(sql, [{"t": "09/09/2001 01:46:40+0000"}], formatted, is_event_time=True) == [
        {"t": moment, "event_time": 10**12}
    ]


def test_binary_payloads():
    assert rows(ALL, [b"\xff"], stream(options='FORMAT="BINARY"')) == [{"self": b"\xff"}]
    assert rows(ALL, [b"\xff"], stream("image BYTEA", 'FORMAT="binary"')) == [{"image": b"\xff"}]


def test_delimited_payloads():
    delimited = stream("id STRING, t FLOAT", 'FORMAT="delimited", DELIMITER=";"')
    trial = attempt(ALL, [b'"a;b";1.5', b"c;", b"d;hot", b"t;id\r\n2;e\r\n"], delimited)
    assert trial.results == [[{"id": "a;b", "t": 1.5}], [{"id": "c"}], [{"id": "e", "t": 2}]]
    assert [index for index, _ in trial.failures] == [2]
