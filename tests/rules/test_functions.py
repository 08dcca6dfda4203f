"""The scalar functions."""

import math
import time
from datetime import UTC, datetime
from uuid import UUID

import pytest

from tests.rules.trying import failure, in_india, rows, same, value  # noqa: F401

PEOPLE = {"all": [{"name": "Ann", "age": 70}, {"name": "Bo", "age": 30}, {"name": "Cy"}], "a.b": 1}


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("abs(-2.5)", 2.5),
        ("ceil(1.2) + ceiling(-1.2) + floor(-1.2)", -1),
        ("floor(7.5) / 2", 3.5),
        ("round(2.5)", 3),
        ("round(-2.5)", -3),
        ("round(0.49999999999999994)", 0),
        ("round(1.375, 2)", 1.38),
        ("round(1250, -2)", 1300),
        ("round(1e300, 200)", 1e300),
        ("trunc(3.14659, 2)", 3.15),
        ("trunc((62.1 + 62.3) / 2, 2)", 62.2),
        ("trunc(15.5, -1)", 16),
        ("sign(-0.1)", -1),
        ("sqrt(9) + power(2, 3) + pow(4, 0.5)", 13),
        ("ln(exp(2))", 2),
        ("log(1000) + log(2, 8)", 6),
        ("mod(-7, 2)", -1),
        ("sin(0) + cos(0) + tan(0) + pi()", 1 + math.pi),
        ("bitand(6, 3) * 100 + bitor(6, 3) * 10 + bitxor(6, 3.0)", 275),
        ("concat('a', missing, 1, 2.0, 0.5, true)", "a120.5true"),
        ("length('né') + length(people.all) + length(missing)", 5),
        ("concat(lower('A'), upper('b'), trim(' c '), ltrim(' d '), rtrim(' e '))", "aBcd  e"),
        ("substring('héllo', 1, 3)", "él"),
        ("substring('abc', 9)", ""),
        ("indexof('abc', 'c')", 2),
        ("indexof(missing, 'c')", -1),
        ("startswith('abc', 'ab') AND endswith('abc', 'bc')", True),
        ("startswith(missing, '') OR endswith(missing, '') OR regexp_matches(missing, '')", False),
        (r"regexp_matches('t-12', '\d+$')", True),
        (r"regexp_substr('é t-12', '\\d+')", "12"),
        (r"regexp_replace('a=1, b=2', '(\w)=(?P<v>\d)', '${v}$$$1')", "1$a, 2$b"),
        ("regexp_replace('éxb', 'x*', '-')", "-é-b-"),
        ("split_value('a/b/c', '/', 1)", "b"),
        ("concat(lpad('a', 2), rpad('b', 1))", "  ab "),
        ("cast(-7.9, 'bigint')", -7),
        ("cast('9007199254740993', 'BIGINT')", 9007199254740993),
        ("cast(' 2.5 ', 'float')", 2.5),
        ("cast(1e21, 'string')", "1000000000000000000000"),
        ("cast('0', 'boolean')", False),
        ("cast(2, 'boolean')", True),
        ("cast(1500, 'datetime')", datetime(1970, 1, 1, 0, 0, 1, 500_000, UTC)),
        ("cast(cast('1970-01-01T01:00:02+01:00', 'datetime'), 'bigint')", 2000),
        ("cast(1500, 'datetime') > '1970-01-01T00:00:01Z'", True),
        ("cast('é', 'bytea')", "é".encode()),
        ("coalesce(missing, 0, 1)", 0),
        ("isnull(missing)", True),
        ("to_json(object_construct('a', people.all[2], 'b', missing))", '{"a":{"name":"Cy"}}'),
        ("parse_json('{\"a\": [1]}')->a[0]", 1),
        ("encode('hi', 'base64')", "aGk="),
        ("cast(decode('aGk=', 'base64'), 'string')", "hi"),
        ("md5('abc')", "900150983cd24fb0d6963f7d28e17f72"),
        ("substring(sha256('abc'), 0, 16)", "ba7816bf8f01cfea"),
        ("rule_id()", "r1"),
        ("cardinality(people.all) + cardinality(missing)", 3),
        ("array_contains(parse_json('[1, 2]'), 2.0)", True),
        ("array_contains(parse_json('[1, 2]'), true) OR array_contains(missing, 1)", False),
        ("json_path_query(people, '$.all[-1].name')", "Cy"),
        ("json_path_query(people, \"$['a.b']\")", 1),
        ("json_path_query(people, '$.all[*].age')", [70, 30]),
        ("json_path_query(people, '$.all[:2].name')", ["Ann", "Bo"]),
        ("json_path_query(people, '$.all[? @.age > 60 || @.name == \"Cy\"].name')", ["Ann", "Cy"]),
        ("json_path_query_first(people, '$.all[?(@.age && @.age < 60)].name')", "Bo"),
        ("json_path_exists(people, '$.all[2].age')", False),
        ("json_path_exists('{\"a\": 0}', '$.a')", True),
    ],
)
def test_a_function(call, expected):
    assert same(value(call, people=PEOPLE), expected)


@pytest.mark.parametrize(
    "call", ["abs(x)", "round(1, x)", "upper(x)", "cast(x, 'string')", "md5(x)", "to_json(x)"]
)
def test_null_in_gives_null_out(call):
    assert value(call) is None


@pytest.mark.parametrize(
    ("call", "x", "cause"),
    [
        ("sqrt(x)", -1, "sqrt() has no result for the number -1"),
        ("ln(x)", 0, "ln() has no result"),
        ("pow(x, 9999)", 9, "pow() has no result"),
        ("round(1.5, x)", 10**9, "round() has no result"),
        ("abs(x)", "1", "abs() takes a number, not the text '1'"),
        ("abs(x)", True, "abs() takes a number"),
        ("upper(x)", 1, "upper() takes text"),
        ("substring('abc', x)", -1, "a start of 0 or more"),
        ("split_value('a/b', '/', x)", 2, "no part 2"),
        ("cast(x, 'bigint')", "many", "the text 'many' cannot be cast to bigint"),
        ("cast(x, 'bigint')", "1e999999999", "cannot be cast"),
        ("cast(x, 'float')", "NaN", "cannot be cast"),
        ("cast(x, 'datetime')", "soon", "is not a time"),
        ("parse_json(x)", "{", "parse_json() cannot read"),
        ("parse_json(x)", "[" * 5000, "nested more than"),
        ("decode(x, 'base64')", "?", "is not base64"),
        ("regexp_matches('a', x)", "(", "is not a regular expression"),
        ("lpad('a', x)", 10**12, "more than 16,777,216 characters"),
    ],
    ids=lambda it: str(it)[:20],
)
def test_a_function_that_fails(call, x, cause):
    assert cause in failure(call, x=x)


@pytest.mark.usefixtures("in_india")
def test_times_are_written_and_read_in_the_local_zone():
    pattern = "yyyy-MM-dd'T'HH:mm:ss.SSSXXX, EEE d MMM, h a"
    assert value(f'format_time(t, "{pattern}")', t=1234) == "1970-01-01T05:30:01.234+05:30, Thu 1 Jan, 5 AM"
    assert value("cast(t, 'datetime')", t="2001-01-01 05:30:00") == datetime(2001, 1, 1, tzinfo=UTC)


def test_the_clock():
    before = time.time() * 1000 - 60_000
    [row] = rows("SELECT tstamp(), event_time(), now() FROM demo", [{}])
    assert before <= row["tstamp"] == row["event_time"] <= time.time() * 1000
    assert datetime.fromisoformat(row["now"]).timestamp() == row["tstamp"] // 1000


def test_a_uuid_is_new_for_each_row_and_the_same_within_it():
    first, second = rows("SELECT newuuid() AS id, id AS again FROM demo", [{}, {}])
    assert UUID(first["id"]) == UUID(first["again"]) != UUID(second["id"])
