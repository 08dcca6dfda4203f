"""Seeded random rules give what DuckDB gives, where the two dialects agree."""

from random import Random

import duckdb
import pyarrow
import pytest

from tests.rules.trying import STREAM, TIMED, rows

COLUMNS = "id BIGINT, ts BIGINT, a FLOAT, b FLOAT, s STRING, ok BOOLEAN"
TYPED = f'CREATE STREAM demo ({COLUMNS}) WITH (TIMESTAMP="ts")'
# N is a number, S text and C a condition. The first forms of each hold no other expression.
FORMS = {
    "N": (
        ["a", "b", "a", "b", "2.5", "0.0", "(-3.0)"],
        [
            *("(N + N)", "(N - N)", "(N * N)", "N + N * N", "(-a)", "(N / 4.0)", "(N % 3.0)", "abs(N)"),
            *("floor(N)", "ceil(N)", "round(N)", "sign(N)", "coalesce(N, N)", "sqrt(abs(a) * abs(a))"),
            *("CASE WHEN C THEN N ELSE N END", "CASE a WHEN N THEN N END", "length(coalesce(S, ''))"),
        ],
    ),
    "S": (
        ["s", "s", "'ab'", "''", "'B_'"],
        ["upper(S)", "lower(S)", "trim(S)", "concat(S, S)", "coalesce(S, S)", "md5(S)"],
    ),
    "C": (
        ["ok", "a > 0", "b IS NULL", "s IS NOT NULL", "a IN (1, 2.5, -3)", "s NOT IN ('ab', 'b')"],
        [
            *("(C AND C)", "(C OR C)", "C OR C AND C", "NOT (C)", "NOT (C)", "N = N", "N <> N", "N < N"),
            *("N >= N", "S <= S", "N BETWEEN N AND N", "a NOT BETWEEN -1 AND 2", "N NOT IN (N, N)"),
            *("S LIKE S", "S NOT LIKE '%b%'", "S LIKE '_b'", "regexp_matches(coalesce(S, ''), '^a|B$')"),
        ],
    ),
}
AGGREGATES = {
    **{name: name for name in ("count", "sum", "avg", "min", "max", "median")},
    "stddev": "stddev_pop",
    "stddevs": "stddev_samp",
    "var": "var_pop",
    "vars": "var_samp",
}


def written(dice, kind, depth=3):
    leaves, branches = FORMS[kind]
    form = dice.choice(branches if depth and dice.random() < 0.8 else leaves)
    words = form.replace("(", "( ").replace(")", " )").replace(",", " ,").split(" ")
    return " ".join(written(dice, word, depth - 1) if word in FORMS else word for word in words)


@pytest.fixture(scope="module")
def duck():
    with duckdb.connect(config={"threads": 1}) as connection:
        yield connection


@pytest.fixture(params=range(10))
def dice(request):
    return Random(request.param)


@pytest.fixture
def messages(dice, duck):
    """Quarters add and multiply exactly, so rounding cannot tip a comparison."""
    choices = {
        "a": [None, *(n / 4 for n in range(-12, 13, 2))],
        "b": [None, 0.0, 1.25, -2.0, 2.5],
        "s": [None, "", "ab", "b", " aB ", "B%"],
        "ok": [None, True, False],
    }
    full = [
        {
            "id": n,
            "ts": n * 300 + dice.randrange(900),
            **{key: dice.choice(it) for key, it in choices.items()},
        }
        for n in range(40)
    ]
    duck.register("demo", pyarrow.Table.from_pylist(full))
    return [{key: it for key, it in row.items() if it is not None or dice.random() < 0.5} for row in full]


def assert_same(ours, duck, sql):
    theirs = duck.execute(sql).fetchall()
    assert len(ours) == len(theirs), sql
    for row, expected in zip(ours, theirs, strict=True):
        plain = [it if isinstance(it, str | None) else float(it) for it in expected]
        assert list(row.values()) == pytest.approx(plain), sql


def test_filters_and_projections(dice, duck, messages):
    for _ in range(12):
        number, text, where = (written(dice, kind) for kind in "NSC")
        sql = f"SELECT id, {number} AS n, {text} AS t FROM demo WHERE {where}"
        ours = rows(sql, messages, dice.choice([STREAM, TYPED]), send_nil_field=True)
        assert_same(ours, duck, sql + " ORDER BY id")


def test_analytic_functions(dice, duck, messages):
    for _ in range(3):
        number, back, part = written(dice, "N", 2), dice.randint(1, 3), dice.choice(["s", "ok", "s, ok"])
        pairs = {
            f"lag({number}, {back}, NULL, false)": f"lag({number}, {back})",
            f"lag({number})": f"lag({number} IGNORE NULLS)",
            f"latest({number})": f"last_value({number} IGNORE NULLS)",
            **{f"acc_{name}({number})": f"{name}({number})" for name in ("count", "avg", "min", "max")},
        }
        ours = ", ".join(f"{call} OVER (PARTITION BY {part}) AS c{at}" for at, call in enumerate(pairs))
        theirs = ", ".join(f"{call} OVER (PARTITION BY {part} ORDER BY id)" for call in pairs.values())
        found = rows(f"SELECT {ours} FROM demo", messages, send_nil_field=True)
        assert_same(found, duck, f"SELECT {theirs} FROM demo ORDER BY id")


@pytest.mark.parametrize(
    ("window", "spans"),
    [
        ("TumblingWindow(ss, 3)", "range(3000, 20000, 3000) w(stop) WHERE ts >= stop - 3000 AND ts < stop"),
        ("HoppingWindow(ss, 5, 2)", "range(2000, 20000, 2000) w(stop) WHERE ts >= stop - 5000 AND ts < stop"),
        (
            "SlidingWindow(ss, 2)",
            "(SELECT ts, id FROM demo) w(stop, _) WHERE ts BETWEEN stop - 2000 AND stop",
        ),
        ("CountWindow(9, 4)", "range(12, 41, 4) w(stop) WHERE id >= stop - 9 AND id < stop"),
    ],
    ids=["tumbling", "hopping", "sliding", "count"],
)
def test_windows(dice, duck, messages, window, spans):
    number, where, keys = written(dice, "N", 2), written(dice, "C", 1), dice.choice(["", "s,"])
    # Times 1.0, since DuckDB's average of whole numbers is not whole.
    ours = ", ".join(f"{name}(({number}) * 1.0)" for name in AGGREGATES)
    theirs = ", ".join(f"{name}(({number})::DOUBLE)" for name in AGGREGATES.values())
    found = rows(
        f"SELECT {keys} {ours}, percentile_disc({number}, 0.3), percentile_cont({number}, 0.3) FROM demo "
        f"WHERE {where} GROUP BY {keys} {window} HAVING count(*) > 1 ORDER BY {keys} count(*)",
        messages,
        TIMED,
        is_event_time="Count" not in window,
        send_nil_field=True,
    )
    assert_same(
        found,
        duck,
        f"SELECT {keys} {theirs}, quantile_disc({number}, 0.3), quantile_cont(({number})::DOUBLE, 0.3) "
        f"FROM demo, {spans} AND ({where}) GROUP BY {keys} stop, w HAVING count(*) > 1 "
        f"ORDER BY stop, w, {keys} count(*)",
    )
