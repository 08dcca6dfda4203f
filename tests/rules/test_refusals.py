"""Mistakes, limits, and text that must stay text."""

import contextlib
import re
from random import Random

import pytest

from bolts.rules.checking import check_rule, stream_of
from bolts.rules.errors import SqlError
from bolts.rules.language.calls import FUNCTION_NAMES
from bolts.rules.language.compiler import compile_rule
from bolts.rules.settings import RuleOptions, RuleSpec
from bolts.rules.streams import parse_stream
from tests.rules.trying import STREAM, attempt, failure, rows, value

TYPED = (
    'CREATE STREAM demo (temp FLOAT, name STRING, at STRUCT(room STRING), ts BIGINT) WITH (TIMESTAMP="ts")'
)
WINDOW = "GROUP BY TumblingWindow(ss, 1)"


def refusal(sql, stream=TYPED, **options):
    with pytest.raises(SqlError) as refused:
        check_rule(RuleSpec("r", sql, RuleOptions(**options)), parse_stream(stream), ["topic"])
    return refused.value


@pytest.mark.parametrize(
    ("marked", "words"),
    [
        ("SELECT temp ^FORM demo", "Did you mean FROM"),
        ("SELECT temp FROM demo WERE ^temp > 1", "Did you mean WHERE"),
        ("SELECT temp FROM demo WHERE temp > 1 ^android", "not 'android'"),
        ("SELECT temp, FROM ^demo", "a comma before FROM"),
        ("SELECT temp FROM demo WHERE^", "expected an expression"),
        ("SELECT ^'temp FROM demo", "never closed"),
        ("SELECT ^\u201ca\u201d FROM demo", "typographic quote"),
        ("SELECT cast(temp ^AS int) FROM demo", 'cast(x, "bigint")'),
        ("SELECT DISTINCT ^temp FROM demo", "DISTINCT is not supported"),
        ("SELECT * FROM demo LEFT ^JOIN b ON x", "JOIN is not supported"),
        ("SELECT temp FROM ^dem", "Did you mean 'demo'?"),
        ("SELECT temp\nFROM demo\n  WHERE ^Temp > 1", "no column 'Temp'. Did you mean 'temp'?"),
        ("SELECT * EXCEPT(^nam) FROM demo", "Did you mean 'name'?"),
        ("SELECT at.^rom FROM demo", "Did you mean 'room'?"),
        ("SELECT meta(^topik) FROM demo", "Did you mean 'topic'?"),
        ("SELECT ^uper(name) FROM demo", "Did you mean 'upper'?"),
        ("SELECT ^round() FROM demo", "round() takes 1 to 2 arguments, not 0"),
        ("SELECT abs(^name) FROM demo", "name is a STRING"),
        ("SELECT abs(^*) FROM demo", "* cannot stand here"),
        ("SELECT cast(temp, ^'bigin') FROM demo", "Did you mean 'bigint'?"),
        ("SELECT cast(temp, ^name) FROM demo", "must be a literal"),
        ("SELECT name ^+ 1 FROM demo", "+ takes numbers"),
        ("SELECT temp ^/ 0 FROM demo", "division by zero"),
        ("SELECT temp^[0] FROM demo", "a FLOAT is not an array"),
        ("SELECT * FROM demo WHERE temp ^> '20'", "temp is a FLOAT"),
        ("SELECT * FROM demo WHERE ^temp", "true or false"),
        ("SELECT regexp_matches(name, ^'(a)\\1') FROM demo", "not a regular expression"),
        ("SELECT format_time(ts, ^'yyy') FROM demo", "Did you mean 'YYYY'?"),
        ("SELECT json_path_query(at, ^'$..a') FROM demo", "JSON path goes wrong"),
        ("SELECT name AS temp, demo^.temp FROM demo", "two columns are named 'temp'"),
        ("SELECT name AS temp, ^temp AS name FROM demo", "write demo.temp"),
        ("SELECT lag(temp, ^0) FROM demo", "1 to 1,000"),
        ("SELECT 1 + ^unnest(at) FROM demo", "stands by itself"),
        ("SELECT ^avg(temp) FROM demo", "needs a window"),
        ("SELECT ^window_end() FROM demo", "needs a window"),
        ("SELECT name FROM demo GROUP BY ^name", "GROUP BY needs a window"),
        ("SELECT name FROM demo HAVING temp ^> 1", "HAVING needs a window"),
        (f"SELECT avg(^max(temp)) FROM demo {WINDOW}", "in no other aggregate"),
        (f"SELECT avg(temp) AS mean FROM demo WHERE ^mean > 1 {WINDOW}", "Test it in HAVING"),
        (f"SELECT ^avg(temp) OVER (PARTITION BY name) FROM demo {WINDOW}", "takes no OVER"),
        (f"SELECT percentile_cont(temp, ^95) FROM demo {WINDOW}", "from 0 to 1"),
        (f"SELECT temp FROM demo {WINDOW} ORDER BY ^1", "name the column"),
        (f"SELECT temp FROM demo {WINDOW}, ^CountWindow(2)", "only one window"),
        ("SELECT * FROM demo GROUP BY ^TumbleWindow(ss, 1)", "Did you mean 'TumblingWindow'?"),
        ("SELECT * FROM demo GROUP BY ^StateWindow(temp > 1, temp < 1)", "StateWindow is not supported"),
        ("SELECT * FROM demo GROUP BY TumblingWindow(^s, 1)", "ms, ss, mi, hh, dd"),
        ("SELECT * FROM demo GROUP BY TumblingWindow(ss, ^0)", "a whole number from 1"),
        ("SELECT * FROM demo GROUP BY HoppingWindow(ss, 1, ^2)", "would skip rows"),
        ("SELECT * FROM demo GROUP BY HoppingWindow(ms, 86400000, ^1)", "more than 10,000 windows"),
        ("SELECT * FROM demo LIMIT ^0", "LIMIT takes"),
    ],
)
def test_a_mistake_is_refused_with_its_place(marked, words):
    before, after = marked.split("^")
    lines = before.split("\n")
    message = str(refusal(before + after))
    assert message.startswith(f"Line {len(lines)}, column {len(lines[-1]) + 1}, ")
    assert words in message


def test_a_column_of_one_letter_is_not_taken_for_a_misspelt_keyword():
    assert "Did you mean" not in str(refusal("SELECT a b FROM demo"))


def test_syntax_is_told_from_meaning():
    assert refusal("SELECT FROM").is_syntax
    assert not refusal("SELECT x FROM demo").is_syntax
    assert stream_of("SELECT x FROM `my stream` s") == "my stream"


def test_event_time_needs_a_timestamp_and_a_window_of_time():
    assert "TIMESTAMP" in str(refusal(f"SELECT * FROM demo {WINDOW}", STREAM, is_event_time=True))
    assert "event time" in str(refusal("SELECT * FROM demo GROUP BY CountWindow(2)", is_event_time=True))


DOUBLINGS = ", ".join(f"a{n} + a{n} AS a{n + 1}" for n in range(30))


@pytest.mark.parametrize(
    ("select", "words"),
    [
        ("1 + " * 20_000 + "1", "the limit is 65,536"),
        ("1 + " * 10_000 + "1", "nested more than 100"),
        ("abs(" * 5000 + "1" + ")" * 5000, "nested more than 100"),
        ("NOT " * 5000 + "true", "nested more than 100"),
        ("lag(" * 5000 + "1" + ")" * 5000, "nested more than 100"),
        (DOUBLINGS, "over 20,000 parts"),
        (re.sub(r"(a\d+) \+ a\d+", r"latest(object_construct('a', \1, 'b', \1))", DOUBLINGS), "20,000 parts"),
        (f"{'CASE ' * 30} x {'WHEN 1 THEN 1 WHEN 2 THEN 2 END ' * 30} AS y", "over 20,000 parts"),
        ("'\ud800'", "surrogate"),
        ("9" * 5000, "too large"),
        (f"a LIKE '{'%' * 1001}'", "the limit is 1,000"),
        (", ".join(f"a{n}" for n in range(1001)), "up to 1,000 columns"),
        (f"coalesce({', '.join(['lag(a)'] * 501)})", "up to 500 aggregates and analytic functions"),
    ],
    ids=range(13),
)
def test_a_rule_past_a_limit_is_refused(select, words):
    assert words in str(refusal(f"SELECT {select} FROM demo", STREAM))


def test_long_flat_rules_are_within_the_limits():
    assert value(" OR ".join(f"x = {n}" for n in range(2000)), x=1999) is True
    assert value(f"CASE x {' '.join(f'WHEN {n} THEN {-n}' for n in range(1000))} END", x=999) == -999
    assert value("(" * 5000 + "x" + ")" * 5000, x=1) == 1
    assert value("lag(" * 98 + "x" + ")" * 98, x=1) is None


def test_patterns_that_would_backtrack_for_ever_return():
    assert value("regexp_matches(s, '^(a+)+$')", s="a" * 50_000 + "!") is False
    assert value(f"s LIKE '{'%a' * 40}%b'", s="a" * 50_000) is False
    assert "too long for this pattern" in failure("regexp_replace(s, 'a.*b|a', '')", s="a" * 1_000_000)


def test_values_cannot_grow_without_end():
    squares = ", ".join(f"a{n} * a{n} AS a{n + 1}" for n in range(10))
    doubles = ", ".join(f"concat(a{n}, a{n}, a{n}) AS a{n + 1}" for n in range(6))
    assert "out of range" in attempt(f"SELECT {squares} FROM demo", [{"a0": 10**9}]).failures[0][1]
    assert "more than" in attempt(f"SELECT {doubles} FROM demo", [{"a0": "x" * 10**5}]).failures[0][1]


def test_names_and_literals_never_become_code():
    odd = '\'); import os #\n__import__("os") {0} %s row KEY \\'
    text = odd.replace("\\", "\\\\").replace("'", "''")
    sql = f"SELECT `{odd}`, '{text}' AS at, row->__class__ AS c, lag(keep) AS `{odd}2` FROM demo WHERE KEY"
    assert rows(sql, [{odd: 1, "row": {}, "KEY": True}]) == [{odd: 1, "at": odd}]
    code = compile_rule(RuleSpec("r", sql), STREAM).loop.function.__code__
    assert all(re.fullmatch(r"k\d+|get|type|Exception", name) for name in code.co_names)
    assert not any(isinstance(constant, str) for constant in code.co_consts)


ARGUMENTS = [
    *("n", "x", "s", "xs", "o", "void", "big", "on", "*", "NULL", "1", "0", "-1", "0.5", "true", "''"),
    *("'base64'", "'bigint'", "'datetime'", "'$.a'", "'yyyy'", "cast(s, 'bytea')", "cast(n, 'datetime')"),
]
ODD = {"n": 3, "x": -1e308, "s": "é\0%", "xs": [1, "a", None], "o": {"a": []}, "big": 10**400, "on": False}


@pytest.mark.parametrize("function", sorted(FUNCTION_NAMES))
def test_any_call_is_refused_or_gives_a_result_or_a_worded_failure(function):
    dice = Random(function)
    for _ in range(25):
        arguments = ", ".join(dice.choices(ARGUMENTS, k=dice.choice([0, 1, 1, 1, 2, 2, 3])))
        window = dice.choice(["", "GROUP BY CountWindow(2)", "GROUP BY s, CountWindow(2)"])
        with contextlib.suppress(SqlError):
            for _, reason in attempt(
                f"SELECT {function}({arguments}) FROM demo {window}", [ODD] * 2
            ).failures:
                assert not re.search(r"failed: \w+Error", reason), arguments
