"""The functions that remember earlier rows."""

import pytest

from tests.rules.trying import attempt, rows, values

N = None
READINGS = [
    {"v": v, "ok": ok} for v, ok in [(N, True), (4, True), (N, True), (4, False), (1, True), (7, False)]
]


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("lag(v)", [N, N, 4, 4, 4, 1]),
        ("lag(v, 2, 0)", [0, 0, 0, 0, 4, 4]),
        ("lag(v, 1, 0, false)", [0, N, 4, N, 4, 1]),
        ("lag(lag(v))", [N, N, N, 4, 4, 4]),
        ("lag(v) OVER (WHEN NOT ok)", [N, N, N, N, 4, 4]),
        ("lag(v) OVER (PARTITION BY ok)", [N, N, 4, N, 4, 4]),
        ("latest(v, -1)", [-1, 4, 4, 4, 1, 7]),
        ("latest(v) OVER (WHEN ok)", [N, 4, 4, 4, 1, 1]),
        ("had_changed(true, v)", [False, True, False, False, True, True]),
        ("had_changed(false, v)", [False, True, True, True, True, True]),
        ("had_changed(true, v, ok)", [True, True, False, True, True, True]),
        ("had_changed(true, v) OVER (WHEN ok)", [False, True, False, False, True, False]),
        ("changed_col(true, v)", [N, 4, N, N, 1, 7]),
        ("acc_sum(v)", [0, 4, 4, 8, 9, 16]),
        ("acc_count(v)", [0, 1, 1, 2, 3, 4]),
        ("acc_avg(v)", [N, 4, 4, 4, 3, 4]),
        ("acc_min(v)", [N, 4, 4, 4, 1, 1]),
        ("acc_max(v) OVER (WHEN ok)", [N, 4, 4, 4, 4, 4]),
    ],
)
def test_an_analytic_function(call, expected):
    assert values(call, READINGS) == expected


def test_changed_cols_gives_the_columns_that_changed():
    messages = [{"a": 1, "b": 1}, {"a": 1, "b": 2}, {"b": 2}]
    expected = [{"new_a": 1, "new_b": 1}, {"new_b": 2}, {}]
    assert rows("SELECT changed_cols('new_', true, a, b) FROM demo", messages) == expected
    assert rows("SELECT changed_cols('new_', true, *) FROM demo", messages) == expected


def test_it_sees_rows_that_where_drops_and_that_or_has_already_decided():
    messages = [{"v": 1}, {"v": 50, "alarm": True}, {"v": 51}, {"v": 53}, {"v": 70}]
    assert values("v", messages, rest="WHERE alarm OR v - lag(v) > 2") == [50, 70]


def test_an_alias_used_twice_is_one_call():
    assert values("acc_count(v)", [{"v": 1}] * 3, rest="WHERE it > 1 AND it < 9") == [2, 3]


def test_partitions_are_told_apart_by_value_and_type():
    keys = [("a", "bc"), ("ab", "c"), (1, N), (True, N), ("1", N), ([1], N), (1.0, N), ([1], N)]
    messages = [{"p": p, "q": q} for p, q in keys]
    assert values("acc_count(1) OVER (PARTITION BY p, q)", messages) == [1, 1, 1, 1, 1, 1, 2, 2]


def outcome(expression, inputs):
    trial = attempt(f"SELECT {expression} AS it FROM demo", [{"v": v} for v in inputs])
    return [row.get("it") for [row] in trial.results], [index for index, _ in trial.failures]


@pytest.mark.parametrize(
    ("expression", "inputs", "results", "failed"),
    [
        ("v - lag(v)", [1, "hot", 3], [N, 2], [1]),
        ("v - lag(v)", ["hot", 1, 3], [N, 2], [0]),
        ("v > lag(v)", [1, "hot", 3, "hot", 2], [False, True, False], [1, 3]),
        ("lag(v) > 0 AND v - 1 > 0", [1, "hot", 3], [False, True], [1]),
        ("acc_sum(v) + 1 / (v - 5)", [4, 5, 6], [3, 11], [1]),
    ],
)
def test_a_message_that_fails_leaves_no_trace(expression, inputs, results, failed):
    assert outcome(expression, inputs) == (results, failed)


@pytest.mark.parametrize(
    ("expression", "inputs", "results", "failed"),
    [
        ("v / lag(v)", [0, 2, 4, 8], [N, 2, 2], [1]),
        ("lag(v / lag(v))", [0, 2, 4, 8], [N, N, 2], [1]),
        ("v > lag(v)", ["hot", 1, 2, 3, 4], [False, True, True], [1, 2]),
    ],
)
def test_a_remembered_value_does_not_fail_messages_for_ever(expression, inputs, results, failed):
    assert outcome(expression, inputs) == (results, failed)
