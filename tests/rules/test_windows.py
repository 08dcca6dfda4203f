"""Windows, groups and aggregates in SQL. A trial's messages come a millisecond apart."""

import pytest

from tests.rules.trying import TIMED, attempt, in_india, results, rows, values  # noqa: F401

N = None


def events(*pairs):
    return [{"ts": ts, "v": v} for ts, v in pairs]


def spans(window, pairs, where=""):
    sql = f"SELECT window_start(), window_end(), collect(v) FROM demo {where} GROUP BY {window}"
    return [tuple(row.values()) for row in rows(sql, events(*pairs), TIMED, is_event_time=True)]


@pytest.mark.parametrize("keys", ["", "k,"], ids=["kept as it goes", "grouped at the end"])
@pytest.mark.parametrize(
    ("call", "expected", "of_nulls"),
    [
        ("count(*)", 5, 5),
        ("count(v)", 4, 0),
        ("sum(v)", 16, N),
        ("avg(v)", 4, N),
        ("min(v)", 1, N),
        ("max(v)", 7, N),
        ("max(cast(v, 'string'))", "7", N),
        ("avg(cast(v + 1, 'bigint') / 2)", 2, N),
        ("var(v)", 9, N),
        ("vars(v)", 12, N),
        ("stddev(v)", 3, N),
        ("stddevs(v)", 12**0.5, N),
        ("median(v)", 4, N),
        ("percentile_cont(v, 0.5)", 4, N),
        ("percentile_disc(v, 0.5)", 1, N),
        ("percentile_disc(v, 1)", 7, N),
        ("collect(v)", [7, 1, 1, 7, N], [N] * 5),
        ("collect(*)[1]", {"v": 1}, {"v": N}),
        ("last_value(v, true)", 7, N),
        ("last_value(v, false)", N, N),
        ("deduplicate(v, true)", [{"v": 7}, {"v": 1}, {"v": N}], [{"v": N}]),
        ("deduplicate(v, false)", {"v": N}, N),
        ("merge_agg(object_construct(concat('k', v), v))", {"k7": 7, "k1": 1}, {}),
        ("v + count(*)", 12, N),
        ("sum(v - lag(v))", 0, N),
    ],
)
def test_an_aggregate(call, expected, of_nulls, keys):
    messages = [{"v": v} for v in [7, 1, 1, 7, *[N] * 6]]
    assert values(call, messages, rest=f"GROUP BY {keys} CountWindow(5)") == [expected, of_nulls]


def test_a_time_on_a_windows_edge_belongs_to_the_next():
    assert spans("TumblingWindow(ss, 10)", [(1000, 1), (10_000, 100), (30_000, 0)]) == [
        (0, 10_000, [1]),
        (10_000, 20_000, [100]),
        (30_000, 40_000, [0]),
    ]


def test_hopping_windows_overlap():
    assert spans("HoppingWindow(ss, 2, 1)", [(500, 1), (1500, 2)]) == [
        (-1000, 1000, [1]),
        (0, 2000, [1, 2]),
        (1000, 3000, [2]),
    ]


def test_a_sliding_window_fires_for_each_event_and_holds_both_ends():
    pairs = [(1000, 1), (2000, 2), (3001, 3)]
    assert spans("SlidingWindow(ss, 1)", pairs) == [(0, 1000, [1]), (1000, 2000, [1, 2]), (2001, 3001, [3])]
    assert spans("SlidingWindow(ss, 1, 2) OVER (WHEN v = 2)", pairs) == [(1000, 4000, [1, 2, 3])]


def test_a_session_spans_all_keys_and_ends_at_a_gap_or_its_longest():
    pairs = [(1000, 1), (2500, 2), (9000, 3)]
    assert spans("SessionWindow(ss, 60, 2)", pairs) == [(1000, 4500, [1, 2]), (9000, 11_000, [3])]
    assert spans("v, SessionWindow(ss, 60, 2)", pairs)[:2] == [(1000, 4500, [1]), (1000, 4500, [2])]
    busy = spans("SessionWindow(ss, 3, 2)", [(1000 * n, n) for n in range(5)])
    assert [held for _, _, held in busy] == [[0, 1, 2], [3, 4]]


def test_count_windows_fire_only_when_full():
    messages = [{"v": v} for v in range(1, 8)]
    assert values("collect(v)", messages, rest="GROUP BY CountWindow(3)") == [[1, 2, 3], [4, 5, 6]]
    assert values("collect(v)", messages, rest="GROUP BY CountWindow(3, 2)") == [[2, 3, 4], [4, 5, 6]]
    assert values("window_end() - window_start()", messages[:3], rest="GROUP BY v > 0, CountWindow(3)") == [2]


@pytest.mark.parametrize("keys", ["", "k,"])
def test_where_filters_a_full_count_window_and_filter_what_fills_it(keys):
    messages = [{"v": v} for v in (5, 0, 0, 0, 6, 7)]
    assert values("collect(v)", messages, rest=f"WHERE v > 0 GROUP BY {keys} CountWindow(2)") == [[5], [6, 7]]
    assert values("collect(v)", messages, rest=f"GROUP BY {keys} CountWindow(2) FILTER(WHERE v > 0)") == [
        [5, 6]
    ]


def test_an_event_that_where_rejects_still_slides_the_window():
    assert [
        held for _, _, held in spans("SlidingWindow(ss, 5)", [(1, 0), (2, 1), (3, 0)], "WHERE v > 0")
    ] == [
        [1],
        [1],
    ]


def test_groups_having_order_and_limit():
    messages = [{"k": k, "v": v} for k, v in [("a", 1), ("b", 5), (N, 9), ("a", 2), ("c", 0), ("d", 3)]]
    sql = (
        "SELECT k, v AS first, sum(v) AS total FROM demo GROUP BY k, TumblingWindow(mi, 1) HAVING total > 0 "
    )
    assert results(sql + "ORDER BY total, k DESC LIMIT 3", messages) == [
        [
            {"k": "d", "first": 3, "total": 3},
            {"k": "a", "first": 1, "total": 3},
            {"k": "b", "first": 5, "total": 5},
        ]
    ]
    assert [row.get("k") for row in rows(sql + "ORDER BY k DESC", messages)] == ["d", "b", "a", N]
    assert results(sql + "AND count(*) > 5", messages) == []


def test_a_window_with_no_aggregates_gives_its_rows():
    messages = [{"v": 2}, {"v": 3, "w": 1}, {"v": 1}]
    sql = "SELECT *, lag(v) AS before FROM demo GROUP BY TumblingWindow(mi, 1) ORDER BY v"
    assert results(sql, messages) == [[{"v": 1, "before": 3}, {"v": 2}, {"v": 3, "w": 1, "before": 2}]]


def test_a_null_that_was_sent_stays_in_a_windows_row():
    assert rows("SELECT v FROM demo GROUP BY CountWindow(2)", [{"v": N}, {}]) == [{"v": N}, {}]


def test_an_aggregates_alias_may_be_its_columns_name():
    sql = "SELECT max(v) AS v, min(v) AS low FROM demo WHERE v > 1 GROUP BY CountWindow(3) HAVING v > 2"
    assert rows(sql, [{"v": 1}, {"v": 2}, {"v": 3}]) == [{"v": 3, "low": 2}]


@pytest.mark.parametrize(
    ("select", "keys", "expected"),
    [("count(*), avg(v), *", "", [[{"count": 0}]]), ("v", "", [[]]), ("count(*)", "v,", [])],
)
def test_an_empty_window_by_the_clock(select, keys, expected):
    sql = f"SELECT {select} FROM demo WHERE v > 0 GROUP BY {keys} TumblingWindow(ms, 2)"
    assert results(sql, [{"v": 0}] * 3) == expected


def test_late_events_and_those_with_no_time_fail_alone():
    messages = events((5000, 1), (4000, 2), (3999, 4), (N, 8), ("soon", 16), ("1970-01-01T00:00:06Z", 32))
    sql = "SELECT sum(v) FROM demo GROUP BY TumblingWindow(ss, 10)"
    trial = attempt(sql, messages, TIMED, is_event_time=True)
    assert trial.results == [[{"sum": 35}]]
    assert [(index, reason.partition(": ")[2]) for index, reason in trial.failures] == [
        (2, "the event is late: 1 ms behind the watermark."),
        (3, "in the column 'ts', NULL is not a time."),
        (4, "in the column 'ts', the text 'soon' is not a time."),
    ]
    assert rows(sql, messages[:3], TIMED, is_event_time=True, late_tolerance=2000) == [{"sum": 7}]


def test_a_bad_value_fails_its_message_and_not_its_window():
    trial = attempt("SELECT max(v) FROM demo GROUP BY CountWindow(2)", [{"v": "hot"}, {"v": 1}, {"v": 2}])
    assert trial.results == [[{"max": 2}]]
    assert trial.failures == [(0, "the rule 'r1' failed: max() takes a number, not the text 'hot'.")]


def test_a_group_that_fails_costs_no_other():
    trial = attempt("SELECT 1 / sum(v) AS r FROM demo GROUP BY v, CountWindow(2)", [{"v": 0}, {"v": 2}])
    assert trial.results == [[{"r": 0.5}]]
    assert trial.failures == [(None, "the rule 'r1' failed: division by zero.")]


@pytest.mark.usefixtures("in_india")
def test_a_day_ends_at_local_midnight():
    hour = 3_600_000
    assert spans("TumblingWindow(dd, 1)", [(hour, 1)]) == [(-5.5 * hour, 18.5 * hour, [1])]


def test_order_by_knows_a_function_with_no_alias_by_its_name():
    sql = "SELECT k, count(*) FROM demo GROUP BY k, CountWindow(3) ORDER BY count DESC LIMIT 1"
    assert results(sql, [{"k": "a"}, {"k": "b"}, {"k": "b"}]) == [[{"k": "b", "count": 2}]]


@pytest.mark.parametrize("keys", ["", "k, "])
@pytest.mark.parametrize("window", ["TumblingWindow(ss, 10)", "SessionWindow(ss, 10, 1)"])
def test_events_that_come_out_of_order_are_in_a_window_by_their_time(keys, window):
    events = [{"ts": 1500, "v": "c"}, {"ts": 1000, "v": "a"}, {"ts": 1500, "v": "d"}, {"ts": 1200}]
    tail = f"FROM demo GROUP BY {keys}{window}"
    found = rows(f"SELECT v, last_value(v, true), collect(v) {tail}", events, TIMED, is_event_time=True)
    assert found == [{"v": "a", "last_value": "d", "collect": ["a", None, "c", "d"]}]


def test_a_window_with_no_aggregates_gives_its_events_by_their_time():
    events = [{"ts": 1500}, {"ts": 1000}, {"ts": 1200}]
    found = rows("SELECT ts FROM demo GROUP BY TumblingWindow(ss, 10)", events, TIMED, is_event_time=True)
    assert [row["ts"] for row in found] == [1000, 1200, 1500]
