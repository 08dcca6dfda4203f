"""A batch is sifted by columns, and must give exactly what its rule's loop gives on every record."""

from random import Random

import pytest

from bolts.rules.language.compiler import compile_rule
from bolts.rules.running.reader import Reader
from bolts.rules.settings import RuleSpec
from tests.rules.trying import STREAM, payloads
from topology.api.tuples import DEFAULT_STREAM, Rows, Stream

TYPED = "CREATE STREAM demo (a FLOAT, b BIGINT, s STRING, raw BYTEA, xs ARRAY(FLOAT)) WITH ({})"
STREAMS = [STREAM, TYPED.format(""), TYPED.format('STRICT_VALIDATION="true"')]
ITEMS = ["*", "a, b, s, raw, xs", "b AS a, meta(topic)", "a / b, unnest(xs)"]
TESTS = [
    *("a > 1", "a <= 0", "demo.a = 2.5", "a != 0", "a BETWEEN -1 AND 2", "a NOT IN (0, 2.5)", "b < 0.5"),
    *("b = 9007199254740992", "b > 9007199254740992.0", "a < 9007199254740993", "b >= 9007199254740991"),
    *("s = 'x'", "s = 'x\\u0000'", "s < 'x'", "s IN ('', 'y')", "s NOT BETWEEN 'a' AND 'x'", "s != ''"),
    *("a * 1.8 + 32 > 33.8", "a % 2 = -1.5", "b % 2 != 1", "b / 2 = 1", "(b - 1) / 2 < -0.5"),
    *("b + 9007199254740990 - 9007199254740990 = 3", "b * 3002399751580331 % 2 = 1", "a - 1 IN (0, 1.5)"),
    *("a / 1e-300 > 1", "a / b > 0", "a > b", "s IS NULL", "a IN (1, NULL)"),
]
REGULAR = {
    "a": ["-1.5", "0", "1", "2.5", "2", "null", "9007199254740992.0"],
    "b": ["-1", "0", "3", "null", "9007199254740993", "9007199254740992"],
    "s": ['"x"', '"y"', '""', '"x\\u0000"', '"é"', "null"],
    "raw": ['"AAE="'],
    "xs": ["[]", "[1, 2.5]"],
}
ODD = ["true", '"1"', "7", "[1]", '{"a": 1}', "1" + "0" * 400]
UNTIDY = [b"", b'{"a": 2', b"7", b"\xff", b'{"a": 1e999}', b'[{"a": 2}, {"a": 0}]', b'{"a": 2}\n{"s": "x"}']


def condition(dice, depth=2):
    if not depth or dice.random() < 0.3:
        return dice.choice(TESTS)
    form = dice.choice(["NOT ({})", "({} OR {})", "{} AND {}", "{} AND {} AND {}"])
    return form.format(*(condition(dice, depth - 1) for _ in range(3)))


def payload(dice, missing, odd, untidy):
    if dice.random() < untidy:
        return dice.choice(UNTIDY)
    keys = [key for key in (*REGULAR, dice.choice("abs")) if dice.random() >= missing]
    members = (f'"{key}": {dice.choice(ODD if dice.random() < odd else REGULAR[key])}' for key in keys)
    return b"{%b}" % ", ".join(['"A": 5', *members]).encode()


def as_rows(messages):
    stream = Stream("source", DEFAULT_STREAM, ("value", "topic"))
    return Rows(stream, [payloads(messages), list(map(str, range(len(messages))))])


def shown(records, outcome):
    """As text, since Python takes 1, 1.0 and true for the same."""
    return repr([outcome, records.parents.tolist(), sorted(records.errors.items())])


@pytest.mark.parametrize("seed", range(8))
def test_sifting_changes_no_row_and_no_failure(seed):
    dice = Random(seed)
    for _ in range(25):
        sql = f"SELECT {dice.choice(ITEMS)} FROM demo WHERE {condition(dice)}"
        plan = compile_rule(RuleSpec("r", sql), dice.choice(STREAMS))
        chances = [dice.choice([0, 0, 0.1]) for _ in range(3)]
        messages = as_rows([payload(dice, *chances) for _ in range(100)])
        alone, among_others = (Reader(plan.stream, [plan] * count).read(messages, 0) for count in (1, 2))
        expected = shown(among_others, plan.loop.run(among_others.read, range(len(among_others))))
        assert shown(alone, alone.through(plan)) == expected, sql
        assert shown(among_others, among_others.through(plan)) == expected, sql


@pytest.mark.parametrize(
    ("where", "places"),
    [
        ("a > 1", [1, 3]),
        ("a * 2 + 1 = 5", [1, 3]),
        ("NOT (a < 1 OR s = 'x')", [1, 3]),
        ("s IN ('x') AND 1 / a > 1 AND a > 9", [0]),
    ],
)
def test_a_sieve_keeps_only_what_may_pass_or_fail(where, places):
    plan = compile_rule(RuleSpec("r", f"SELECT a FROM demo WHERE {where}"), STREAM)
    messages = [{"a": 1, "s": "x"}, {"a": 2, "s": "y"}, {}, {"a": "hot"}]
    records = Reader(plan.stream, [plan]).read(as_rows(messages), 0)
    assert plan.sieve.passing(records.vector) == places


@pytest.mark.parametrize("column", ["é", 'a"b', "a b", "__class__"])
def test_any_column_can_be_sifted(column):
    plan = compile_rule(RuleSpec("r", f"SELECT `{column}` FROM demo WHERE `{column}` > 98"), STREAM)
    records = Reader(plan.stream, [plan]).read(as_rows([{column: n} for n in range(100)]), 0)
    assert records.through(plan) == ([{column: 99}], [99], {})
