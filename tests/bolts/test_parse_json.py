import json
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from itertools import product
from typing import Annotated, Any
from uuid import UUID

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bolts import Filter, ParseJson
from spouts import IterableSpout
from topology import Contents, GraphError, Rows, Stream, TopologyBuilder
from topology.testing import Simulation, run_bolt

READING = {"id": str, "level": float}
CLEAN = b'{"id": "a", "level": 61.25}'
MOMENT = datetime(2027, 1, 2, 10, 15, 30, tzinfo=UTC)
SOME_UUID = "12345678-1234-5678-1234-567812345678"


def parse(schema, *payloads):
    result = run_bolt(ParseJson(schema), [{"value": payload} for payload in payloads])
    return result.emitted, [letter.reason for letter in result.dead_letters]


def transform(bolt, payloads):
    return bolt.transform(Rows(Stream("source", "default", ("value",)), [payloads]))


@pytest.mark.parametrize(
    "payload",
    [
        CLEAN.decode(),
        b"\xef\xbb\xbf" + CLEAN,
        "\ufeff" + CLEAN.decode(),
        b"\r\n" + CLEAN + b"\r\n\r\n",
        CLEAN + b"\0",
        b'{"id": "a", "level": "61.25"}',
        b'{"id": "a", "level": " 61,25 "}',
        b'{"level": 6.125e1, "extra": {"level": [1]}, "id": "a"}',
        b'{"ID": "a", "Level": 61.25}',
        b'{"id": "a", "LEVEL": 0, "level": 61.25}',
        b"[" + CLEAN + b"]",
    ],
)
def test_untidy_messages_give_the_same_row_as_a_clean_one(payload):
    assert parse(READING, payload) == ([("a", 61.25)], [])
    assert parse(READING, CLEAN, payload, CLEAN) == ([("a", 61.25)] * 3, [])


@pytest.mark.parametrize("payload", [b"", "", b" \r\n", b"\xef\xbb\xbf", b"\0"])
def test_an_empty_message_is_a_dead_letter(payload):
    assert parse(READING, CLEAN, payload) == ([("a", 61.25)], ["the message is empty."])


def test_an_array_of_no_readings_gives_nothing():
    assert parse(READING, b"[]") == ([], [])


def test_numbers_as_spreadsheets_print_them():
    written = ["\u22121207.5", "-1\xa0207,5", "-1 207.5", "-1'207.5", "-1,2075E+03"]
    assert parse({"n": float}, *(json.dumps({"n": each}) for each in written)) == ([(-1207.5,)] * 5, [])


def test_arrays_and_json_lines_give_a_row_per_record_in_order_with_their_kept_fields():
    payloads = [b'{"n": 1}', b'[{"n": 2}, {"N": 3}]', b"", b'{"n": 4}\r\n\r\n{"n": 5}\n', b"?", b'{"n": 6}']
    rows = [{"value": payload, "offset": at} for at, payload in enumerate(payloads)]
    result = run_bolt(ParseJson({"n": int}, keep=["offset"]), rows)
    assert result.emitted == [(1, 0), (2, 1), (3, 1), (4, 3), (5, 3), (6, 5)]
    assert [letter.values["offset"] for letter in result.dead_letters] == [2, 4]


@pytest.mark.parametrize(
    ("payload", "cause"),
    [
        (b'{"id": "a", "level": NaN}', "NaN at byte 21, after the key 'level'"),
        (b'{"id": "a", "level": -Infinity}', "-Infinity"),
        (b'{"id": "a", "level": "NaN"}', "'level' holds \"NaN\", which is not a number"),
        (b'{"id": "a", "level": 1e999}', "'level' holds 1e999, which is too large"),
        (b'{"id": "a", "level": 6', "cut short at byte 22, after the key 'level'"),
        (b'{"id": "caf\xe9", "level": 1}', "not UTF-8 at byte 11, after the key 'id'"),
        (b'{"id": "a", "level": 1, "unused": "\xff"}', "not UTF-8"),
        (CLEAN.decode().encode("utf-16"), "not UTF-8"),
        (b'{"id": "a"}', "'level' is missing"),
        (b'{"id": "a", "level": null}', "'level' is null"),
        (b'{"id": "a", "Level": 1, "LEVEL": 2}', "'level' is ambiguous"),
        (b"[" + CLEAN + b', {"id": "b"}]', "'level' of record 2 is missing"),
        (b"[", "indented file"),
        (b"{'id': 'a'}", "not JSON"),
        (CLEAN + b" and more", "not JSON"),
        (b"null", "`null`"),
        (b"61.25", "Expected `object"),
        (None, "'value' is null"),
        ({"id": "a"}, "not JSON as bytes or text"),
        pytest.param(b"[" * 10_000 + b"]" * 10_000, "more than 200 levels", id="deep"),
        pytest.param(
            CLEAN[:-1] + b', "unused": ' + b'{"a":' * 100_000, "more than 200 levels", id="deep key"
        ),
    ],
)
def test_a_bad_message_is_a_dead_letter_with_its_cause_and_harms_no_other(payload, cause):
    rows, (reason,) = parse(READING, CLEAN, payload, CLEAN)
    assert rows == [("a", 61.25)] * 2
    assert cause in reason


@pytest.mark.parametrize("schema", [None, {"n": Any}])
@pytest.mark.parametrize(
    "pieces",
    [(b'{"n": [1', b"2]}"), (b'{"n": "a', b'b"}'), (b'{"n": "\xc3', b'\xa9"}'), (b'{"n":1},{"n":2}', b",")],
)
def test_messages_never_run_into_each_other(schema, pieces):
    rows, reasons = parse(schema, *pieces)
    assert (rows, len(reasons)) == ([], 2)


@pytest.mark.parametrize(
    ("declared", "written", "expected"),
    [
        (str, "61.250", "61.250"),
        (str, "true", "true"),
        (str, '" \\"é\\n\\ud83d\\ude00"', ' "é\n😀'),
        (str | None, '""', ""),
        (str | None, '"null"', "null"),
        (int, '"007"', 7),
        (int, "3.0", 3),
        (int, '"1,234,567"', 1234567),
        (int, str(2**70 + 1), 2**70 + 1),
        (int, f'"{2**70 + 1}"', 2**70 + 1),
        (int, '"9007199254740993.0"', 2**53 + 1),
        (int | None, '""', None),
        (float, "3", 3.0),
        (float, '"1.234,5"', 1234.5),
        (float | None, "null", None),
        (bool, '"False"', False),
        (bool, "1", True),
        (Decimal, "0.10000000000000000000001", Decimal("0.10000000000000000000001")),
        (Decimal, '"1.50"', Decimal("1.50")),
        (UUID, f'"{SOME_UUID}"', UUID(SOME_UUID)),
        (date, '"2027-01-02"', date(2027, 1, 2)),
        (date, '"2027-01-02T00:00:00"', date(2027, 1, 2)),
        (date, '"2027/1/2"', date(2027, 1, 2)),
        (date, '"January 2, 2027"', date(2027, 1, 2)),
        (datetime, '"2 Jan 2027 10:15:30 +0000"', MOMENT),
        (datetime, '"20270102T101530Z"', MOMENT),
        (Annotated[date, "%Y%m%d"], "20270102", date(2027, 1, 2)),
        (datetime, '"2027-01-02T10:15:30Z"', MOMENT),
        (datetime, '"2027-01-02 12:15:30+0200"', MOMENT.astimezone(timezone(timedelta(hours=2)))),
        (datetime, '"2027-01-02T10:15"', datetime(2027, 1, 2, 10, 15)),
        (datetime, '"2027-01-02T24:00:00"', datetime(2027, 1, 3)),
        (datetime, '"31 Dec 2027 24:00Z"', datetime(2028, 1, 1, tzinfo=UTC)),
        (datetime, "1798884930", MOMENT),
        (datetime, '"1798884930"', MOMENT),
        (datetime, "1798884930.123456", MOMENT.replace(microsecond=123456)),
        (datetime, "1798884930123", MOMENT.replace(microsecond=123000)),
        (datetime, "1798884930123456789", MOMENT.replace(microsecond=123456)),
        (Annotated[datetime, "ms"] | None, "-1000", datetime(1969, 12, 31, 23, 59, 59, tzinfo=UTC)),
        ("%d-%b-%Y-%H-%M-%S-%f", '"02-Jan-2027-10-15-30-123456"', datetime(2027, 1, 2, 10, 15, 30, 123456)),
        (list, '[1, "a"]', [1, "a"]),
        (list[float | None], '[1, "2.5", null]', [1.0, 2.5, None]),
        (dict[str, list[datetime]], '{"a": [1798884930]}', {"a": [MOMENT]}),
        (Any, '{"a": [1.5]}', {"a": [1.5]}),
        (Any, "null", None),
    ],
)
@pytest.mark.parametrize("key", ["x", "X"])
def test_values_get_their_declared_type(key, declared, written, expected):
    # By repr, which tells 3 from 3.0, and one zone or precision from another.
    assert repr(parse({"x": declared}, f'{{"{key}": {written}}}')) == repr(([(expected,)], []))


@pytest.mark.parametrize(
    ("declared", "written", "cause"),
    [
        (int, "1.5", "not a whole number"),
        (int, '"1.5"', "not a whole number"),
        (int, "true", "not a number"),
        (int, "1e999999999", "digits"),
        (float, '"1,234"', "ambiguous"),
        (float, '""', "not a number"),
        (float | None, '"nan"', "not a number"),
        (list[float], '[1, "inf"]', 'at [1] holds "inf"'),
        (Decimal, '"NaN"', "not a number"),
        (bool, "2", "neither true nor false"),
        (str, "[1]", "not a single value"),
        (UUID, '"abc"', "not a UUID"),
        (date, '"2027-01-02T10:15:30"', "time of day"),
        (datetime, '"01/02/2027"', "format"),
        (datetime, '"01.02.03"', "format"),
        (datetime, '"2027-01-02-10-15"', "format"),
        (datetime, '"2027-01-02 10.15"', "format"),
        (datetime, "20270102", "ambiguous"),
        (datetime, '"20270102101530"', "ambiguous"),
        (Annotated[datetime, "s"], "1798884930123", "out of range"),
        ("%d/%m/%Y", '"2027-01-02"', "%d/%m/%Y"),
        (list, "{}", "not an array"),
        (dict, "[]", "not an object"),
    ],
)
def test_a_value_that_does_not_fit_is_never_guessed(declared, written, cause):
    rows, (reason,) = parse({"x": declared}, f'{{"x": {written}}}')
    assert rows == []
    assert "the field 'x'" in reason
    assert cause in reason


def test_an_optional_field_is_none_only_if_no_spelling_of_it_has_a_value():
    payloads = ["{}", '{"SensorID": null}', '{"sensorid": 1}', '{"sensor_id": 2}', '{"_SensorID": 3}']
    assert parse({"SensorID": int | None}, *payloads) == ([(None,), (None,), (1,), (2,), (None,)], [])


def test_fields_that_differ_only_in_case_never_take_each_others_value():
    rows, (reason,) = parse({"ab": int | None, "AB": int | None}, '{"ab": 1}', '{"AB": 2}', '{"Ab": 3}')
    assert rows == [(1, None), (None, 2)]
    assert "ambiguous" in reason


def test_a_path_reaches_into_nested_objects():
    payloads = [
        '{"a": {"b": {"c": 1}}}',
        '{"A": {"B": {"C": "2"}}}',
        '{"a.b.c": 3}',
        '{"a": null}',
        '{"a": 5}',
    ]
    rows, (reason,) = parse({"a.b.c": int | None}, *payloads)
    assert rows == [(1,), (2,), (3,), (None,)]
    assert "'a.b.c' cannot be read, since 'a' is not an object" in reason


@pytest.mark.parametrize(
    "name", ["temp °C", "class", "1st", "_fields", 'say "hi"', "back\\slash", "", "field1"]
)
def test_any_name_will_do_for_a_field(name):
    assert parse({name: int, "n": int}, json.dumps({"n": 2, name: 1})) == ([(1, 2)], [])


def test_with_no_schema_the_whole_document_is_one_field():
    rows, reasons = parse(None, b'\xef\xbb\xbf{"a": "1"}', b"[1, 2]", b"", b"0", b"null", b"1-2")
    assert rows == [({"a": "1"},), ([1, 2],), (0,)]
    assert len(reasons) == 3


def test_nesting_is_allowed_up_to_the_limit_and_brackets_in_text_do_not_count():
    deepest, wide, text = "[" * 200 + "]" * 200, json.dumps([[]] * 500), json.dumps('"' + "[" * 500)
    rows, (reason,) = parse(None, *(each.encode() for each in (deepest, wide, text, f"[{deepest}]")))
    assert rows == [(json.loads(each),) for each in (deepest, wide, text)]
    assert "200 levels" in reason


def test_it_vouches_only_for_what_it_knows():
    assert transform(ParseJson(READING, keep=["value"]), [CLEAN]).contents is Contents.SCALARS
    assert transform(ParseJson({"id": Any}), [CLEAN]).contents is Contents.SENDABLE
    assert transform(ParseJson(), [CLEAN]).contents is Contents.SENDABLE
    tagged = Rows(Stream("source", "default", ("value", "tags")), [[CLEAN], [["a list"]]])
    assert ParseJson(READING, keep=["tags"]).transform(tagged).contents is Contents.ANY


TYPES = [str, int, float, bool, Decimal, UUID, date, datetime, Any, list[int], Annotated[datetime, "ms"]]
LITERALS = [
    *("0", "1", "-7", "1.0", "1.50", "1e3", "1e30", "1e999", "1_0", "007", "+1", ".5", "nan", "1,5"),
    *("true", "TRUE", "null", "NULL", "", " ", "[1]", "{}", "1798884930", "1798884930123", "9" * 25),
    *("2027-01-02", "2027-01-02T10:15:30.1234567Z", "2027-01-02t10:15:30z", SOME_UUID),
]
MESSAGES = st.builds(
    str.format,
    st.sampled_from(['{{"x": {}}}', '{{"x": "{}"}}', '{{"X": {}}}', '[{{"x": {0}}}, {{"x": "{0}"}}]']),
    st.sampled_from(LITERALS),
).map(str.encode)


def outcomes(bolt, payloads):
    result = transform(bolt, payloads)
    parents = range(len(payloads)) if result.parents is None else result.parents
    assert list(parents) == sorted(parents)
    found = [[] for _ in payloads]
    for parent, value in zip(parents, result.columns[0], strict=True):
        found[parent].append(value)
    return [repr(result.errors.get(at, values)) for at, values in enumerate(found)]


@settings(derandomize=True, deadline=None, max_examples=400, database=None)
@given(
    st.sampled_from(TYPES), st.booleans(), st.lists(MESSAGES | st.binary(max_size=6), min_size=1, max_size=12)
)
def test_a_messages_result_does_not_depend_on_its_neighbours(declared, optional, payloads):
    bolt = ParseJson({"x": declared | None if optional else declared})
    assert outcomes(bolt, payloads) == [outcomes(bolt, [payload])[0] for payload in payloads]


@pytest.mark.parametrize("declared", [*TYPES, *(each | None for each in TYPES)], ids=str)
def test_the_bulk_and_the_one_by_one_conversions_agree(declared):
    bolt = ParseJson({"x": declared})
    forces_one_by_one = b'{"X": [1e999]}'
    for literal in LITERALS:
        for written in (literal, f'"{literal}"'):
            payload = f'{{"x": {written}}}'.encode()
            thorough = outcomes(bolt, [b"[" + payload + b"]", forces_one_by_one])[0]
            assert "after the key" in thorough or outcomes(bolt, [payload]) == [thorough], written


@pytest.mark.parametrize(
    ("arguments", "slip"),
    [
        ({"schema": ["id"]}, "maps names to types"),
        ({"schema": {}}, "maps names to types"),
        ({"schema": {"id": "str"}}, "Use str, int"),
        ({"schema": {"id": int | str}}, "Use str, int"),
        ({"schema": {"id": dict[int, str]}}, "Use str, int"),
        ({"schema": {"a": {"b": int}}}, "by its path"),
        ({"schema": {"at": "%H:%M"}}, "with a year"),
        ({"schema": {"at": "%Y-%Q"}}, "strptime"),
        ({"schema": {"at": Annotated[datetime, "millis"]}}, "'ms'"),
        ({"keep": "topic"}, "is a list"),
        ({"schema": READING, "keep": ["id"]}, "two fields named 'id'"),
    ],
)
def test_wrong_arguments_are_refused_at_once(arguments, slip):
    with pytest.raises(GraphError, match=slip):
        ParseJson(**arguments)


@pytest.mark.parametrize(("fields", "missing"), [(["payload", "topic"], "value"), (["value"], "topic")])
def test_a_missing_input_field_is_refused_when_the_graph_is_built(fields, missing):
    builder = TopologyBuilder("parsing")
    builder.set_spout("source", IterableSpout([], outputs=fields))
    builder.set_bolt("parse", ParseJson(keep=["topic"])).shuffle_grouping("source")
    with pytest.raises(GraphError, match=f"'parse'.*'{missing}'.*'source'"):
        builder.create_topology()


@pytest.mark.parametrize("name", ["count", "two words", "_source", "_ticket", "__class__"])
def test_the_next_bolts_get_tuples_that_name_their_sender_and_any_field(name):
    builder, seen = TopologyBuilder("test"), []
    payloads = [json.dumps({"_ticket": 7, "n": n, name: n}) for n in range(3)]
    builder.set_spout("lines", IterableSpout([payload.encode() for payload in payloads]))
    builder.set_bolt("parse", ParseJson({name: int, "n": int})).shuffle_grouping("lines")
    for step, source in [("first", "parse"), ("second", "first")]:
        note = Filter(lambda t: seen.append((t._source, t._asdict(), t._ticket)) or t.n != 1)
        builder.set_bolt(step, note).shuffle_grouping(source)
    with Simulation(builder.create_topology()) as sim:
        sim.run()
        assert sim.emitted("second") == [(0, 0), (2, 2)]
    assert sorted(seen, key=lambda it: it[0]) == [
        (source, {name: n, "n": n}, None)
        for source, n in [("first", 0), ("first", 2), *product(["parse"], range(3))]
    ]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.text('[]{}"\\ ', max_size=8), st.integers(198, 203))
def test_brackets_and_escapes_in_text_do_not_count_as_nesting(text, depth):
    payload = f"[{json.dumps(text)}, " * depth + "0" + "]" * depth
    assert (parse(None, payload)[1] == []) == (depth <= 200)
