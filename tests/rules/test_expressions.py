"""Operators, NULL, nested values, and what SELECT makes of a row."""

from functools import partial

import pytest

from bolts.rules.language.operators import ARITHMETIC
from tests.rules.trying import attempt, failure, rows, same, value, values
from topology.api.columns import apply_each

MESSAGE = {
    "seven": 7,
    "two": 2,
    "name": "pump-1",
    "on": True,
    "void": None,
    "xs": [10, 20, 30],
    "site": {"room": {"id": 4}, "tags": [{"k": "a"}, {"k": "b"}]},
}
TYPED = "CREATE STREAM demo (n BIGINT, m BIGINT, x FLOAT, ns ARRAY(BIGINT), s STRUCT(n BIGINT)) WITH ()"


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("1 + 2 * 3 - 4", 3),
        ("(1 + 2) * -two", -6),
        ("10 - 2 - 3", 5),
        ("1 | 6 & 3", 3),
        ("seven ^ two", 5),
        ("2 * site->room->id", 8),
        ("seven / two", 3.5),
        ("7 / 2", 3),
        ("-9 / 4", -2),
        ("7.0 / 2", 3.5),
        ("-seven % two", -1),
        ("seven % 4 * 10 + -seven % 4", 27),
        ("7.5 % -2", 1.5),
        ("9007199254740993 + two", 9007199254740995),
        (".5 + 1e1", 10.5),
        ("missing + 1", None),
        ("void * 2", None),
        ("seven <> two", True),
        ("name >= 'pump'", True),
        ("on = true", True),
        ("true OR false AND false", True),
        ("NOT seven = 7 OR on", True),
        ("seven BETWEEN 2 AND 7", True),
        ("seven NOT BETWEEN two AND 6", True),
        ("seven IN (1, 7.0)", True),
        ("seven IN (two, two + 5)", True),
        ("20 IN xs", True),
        ("25 NOT IN xs", True),
        ("name LIKE 'pump_1'", True),
        ("name LIKE 'Pump%'", False),
        ("name LIKE 'ump%'", False),
        ("name LIKE 'pump.1'", False),
        (r"'50%' LIKE '50\%'", True),
        (r"'500' LIKE '50\%'", False),
        (r"'é\n' LIKE '__'", True),
        ("void IS NULL AND missing IS NULL AND name IS NOT NULL", True),
        ("xs[0] + xs[-1]", 40),
        ("xs[two]", 30),
        ("xs[1:]", [20, 30]),
        ("xs[:-1]", [10, 20]),
        ("xs[1:9]", [20, 30]),
        ("site.tags[1]->k", "b"),
        ("site['room'].id", 4),
        ("site->floor->id", None),
        ("missing[0]", None),
        ("demo.site.room.id", 4),
        ("CASE two WHEN 1 THEN 'one' WHEN 2 THEN 'two' END", "two"),
        ("CASE WHEN seven > 9 THEN 1 END", None),
        ("CASE WHEN on THEN 0 ELSE 1 END", 0),
        ("CASE WHEN two = 2 THEN 1 ELSE 1 / (two - 2) END", 1),
        ("'it''s' = \"it's\"", True),
        (r'"a\tb\u00e9\""', 'a\tbé"'),
        ("1 /* one */ + -- and\n 1", 2),
    ],
)
def test_an_expression(expression, expected):
    assert same(value(expression, **MESSAGE), expected)


@pytest.mark.parametrize(
    "test",
    ["{} = 1", "{} != 1", "{0} = {0}", "{} < 1", "{} IN (1)", "{} BETWEEN 0 AND 2", "{} LIKE '%'", "1 IN {}"],
)
@pytest.mark.parametrize("null", ["missing", "void", "NULL"])
def test_a_comparison_with_null_is_false_and_so_is_its_negation(test, null):
    assert value(test.format(null), void=None) is False
    assert value(f"NOT ({test.format(null)})", void=None) is False


def test_null_does_not_hide_what_the_other_side_decides():
    assert value("missing OR true") is True
    assert value("NOT (missing AND false)") is True
    assert value("1 NOT IN (2, NULL)") is False


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("name > 20", "the text 'pump-1' cannot be compared with the number 20"),
        ("name = 20", "cannot be compared"),
        ("on = 1", "true cannot be compared with the number 1"),
        ("name IN (1, 2)", "cannot be compared"),
        ("xs = xs", "cannot be compared"),
        ("name + name", "+ takes numbers, not the text 'pump-1'"),
        ("name * 1000000000000", "* takes numbers"),
        ("name - missing", "- takes numbers"),
        ("on + 1", "not true"),
        ("1.5 / (two - 2)", "division by zero"),
        ("1.5 % (two - 2)", "division by zero"),
        ("1e308 * seven", "out of range"),
        ("seven / two & 1", "3.5 is not a whole number"),
        ("xs[3]", "the index 3 is out of range for an array of 3"),
        ("name[0]", "is not an array"),
        ("name->x", "is not an object"),
        ("seven AND on", "a condition is true or false, not the number 7"),
        ("seven LIKE '7'", "LIKE takes text"),
    ],
)
def test_a_failure_names_the_rule_and_the_cause(expression, cause):
    reason = failure(expression, **MESSAGE)
    assert "'r1'" in reason
    assert cause in reason


def test_only_the_message_at_fault_is_lost():
    trial = attempt("SELECT t FROM demo WHERE t > 20", [{"t": 25}, {"t": "30"}, b"{oops", {"t": 31}])
    assert trial.results == [[{"t": 25}], [{"t": 31}]]
    assert [index for index, _ in trial.failures] == [1, 2]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("n / m", 3),
        ("n / 2.0", 3.5),
        ("x / m", 3.5),
        ("ns[0] / s.n", 3),
        ("abs(-n) / m", 3),
        ("cast(x, 'bigint') / 2", 3),
        ("coalesce(n, 0) / 2", 3),
        ("CASE WHEN x > 0 THEN n END / 2", 3),
    ],
)
def test_declared_integers_divide_toward_zero(expression, expected):
    assert values(expression, [{"n": 7, "m": 2, "x": 7, "ns": [7], "s": {"n": 2}}], TYPED) == [expected]


@pytest.mark.parametrize(
    ("select", "expected"),
    [
        (
            "a, demo.b, ABS(a), a + 1, c->d",
            {"a": 1, "b": 2, "abs": 1, "kuiper_field_0": 2, "kuiper_field_1": 3},
        ),
        ("missing, void + 1", {}),
        ("void, void AS other", {"void": None, "other": None}),
        ("* EXCEPT(c, void) REPLACE(a * 10 AS a)", {"a": 10, "b": 2}),
        ("5 AS a, * EXCEPT(c, void)", {"a": 5, "b": 2}),
        ("* EXCEPT(c, void) REPLACE(missing + 1 AS a)", {"b": 2}),
        ("demo.*", {"a": 1, "b": 2, "c": {"d": 3}, "void": None}),
        ("twice + 1 AS next, a * 2 AS twice", {"next": 3, "twice": 2}),
        ("a + 10 AS a, a AS new, demo.a AS old", {"a": 11, "new": 11, "old": 1}),
        ("a AS `from-x`, b AS order_id", {"from-x": 1, "order_id": 2}),
    ],
)
def test_the_columns_of_a_row(select, expected):
    assert rows(f"SELECT {select} FROM demo", [{"a": 1, "b": 2, "c": {"d": 3}, "void": None}]) == [expected]


def test_aliases_of_the_stream_and_of_columns_work_in_where():
    assert rows("select d.t * 2 as f from demo as d where f > 5;", [{"t": 2}, {"t": 3}]) == [{"f": 6}]


def test_unnest_gives_a_row_for_each_element():
    messages = [{"id": 1, "xs": [5, {"k": 6}, 7]}, {"id": 2, "xs": []}, {"id": 3}]
    assert rows("SELECT id, unnest(xs) FROM demo LIMIT 2", messages) == [
        {"id": 1, "unnest": 5},
        {"id": 1, "k": 6},
    ]


def test_unnest_will_not_repeat_a_long_array_for_each_of_its_elements():
    message = {"xs": [1] * 10_000}
    [(_, reason)] = attempt("SELECT *, unnest(xs) FROM demo", [message]).failures
    assert "more than 64 MiB" in reason
    assert rows("SELECT * EXCEPT(xs), unnest(xs) AS x FROM demo", [message]) == [{"x": 1}] * 10_000


def test_metadata():
    sql = "SELECT meta(topic) AS a, mqtt(messageId) AS b, meta(*) AS c, meta(key) AS d FROM demo"
    metadata = {"topic": "a/b", "message_id": 9}
    assert rows(sql, [{}], metadata=metadata) == [{"a": "a/b", "b": 9, "c": metadata}]


def test_the_options_that_change_rows():
    sql = "SELECT a + 1 AS b FROM demo"
    assert rows(sql, [{}], send_nil_field=True) == [{"b": None}]
    assert rows(sql, [{}], metadata={"qos": 1}, send_meta_to_sink=True) == [{"__meta": {"qos": 1}}]
    trial = attempt(sql, [{"a": "x"}, b"["], send_error=True)
    assert trial.results == [[{"error": reason}] for _, reason in trial.failures]
    assert len(trial.failures) == 2


@pytest.mark.parametrize("symbol", "+-*/%")
def test_arithmetic_is_the_same_with_a_literal_with_floats_and_in_general(symbol):
    lefts = [7, -7, 2.5, -2.5, 0, -0.0, 1e149, 1.7e308, -1.7e308, 10**400, None, True, "1"]
    for right in (2, 0.5, -3, 1e-149, 1e149, 1.7e308):
        expected = [apply_each(partial(ARITHMETIC[symbol], left), [right]) for left in lefts]
        for written in (f"({right})", "b"):
            sql = f"SELECT a {symbol} {written} AS it FROM demo"
            trial = attempt(sql, [{"a": left, "b": right} for left in lefts])
            # As text, since Python takes 0, 0.0 and -0.0 for the same.
            assert [repr(row.get("it")) for [row] in trial.results] == [
                repr(it) for [it], failed in expected if not failed
            ]
            assert [at for at, _ in trial.failures] == [
                at for at, (_, failed) in enumerate(expected) if failed
            ]
