from collections import namedtuple

import numpy as np
import pytest

from bolts import Filter, FlatMap, Map
from spouts import IterableSpout
from topology import BadRecord, Config, GraphError, TopologyBuilder, Unavailable
from topology.testing import run_bolt

ONE_ATTEMPT = Config(max_attempts=1)
MANY = range(50)
"""Enough for several to share a batch."""


def numbers(*values):
    return [{"n": value} for value in values]


def dead(result):
    return [letter.values["n"] for letter in result.dead_letters]


def test_filter_passes_matching_tuples_on_unchanged():
    rows = [{"n": n, "name": f"no. {n}"} for n in range(6)]
    assert run_bolt(Filter(lambda t: t.n % 3 == 0), rows).emitted == [(0, "no. 0"), (3, "no. 3")]


def test_filter_goes_by_truth_as_an_if_does():
    result = run_bolt(Filter(lambda t: t.n), numbers(0, 256, "", "a", None, [0], -1))
    assert result.emitted == [(256,), ("a",), ([0],), (-1,)]


def test_a_verdict_with_no_truth_fails_only_its_tuple():
    result = run_bolt(Filter(lambda t: np.ones(t.n) > 0), numbers(1, 2, 1), ONE_ATTEMPT)
    assert (result.emitted, dead(result)) == ([(1,), (1,)], [2])


def test_a_coroutine_is_not_taken_for_true():
    async def never(t):
        return False

    result = run_bolt(Filter(lambda t: never(t)), numbers(1))
    assert result.emitted == []
    assert "coroutine" in result.dead_letters[0].reason


def test_filter_refuses_inputs_with_different_fields():
    builder = TopologyBuilder("mixed")
    builder.set_spout("a", IterableSpout([1], outputs=["x"]))
    builder.set_spout("b", IterableSpout([1], outputs=["y"]))
    builder.set_bolt("keep", Filter(bool)).shuffle_grouping("a").shuffle_grouping("b")
    with pytest.raises(GraphError, match=r"'keep'.*same fields"):
        builder.create_topology()


@pytest.mark.parametrize("row", [tuple, list, np.array, namedtuple("Pair", "a b")._make])
def test_map_takes_any_kind_of_sequence(row):
    bolt = Map(lambda t: row([t.n, t.n * 2]), outputs=["n", "double"])
    assert run_bolt(bolt, numbers(1, 2)).emitted == [(1, 2), (2, 4)]


def test_map_may_return_its_input_to_rename_the_fields():
    assert run_bolt(Map(lambda t: t, outputs=["renamed"]), numbers(1)).emitted == [(1,)]


@pytest.mark.parametrize(
    ("wrong", "slip"),
    [
        ("ab", "[value]"),
        (b"ab", "[value]"),
        (7, "[value]"),
        (None, "return missing"),
        ({"a": 1, "b": 2}, "values alone"),
        ({1, 2}, "list or a tuple"),
        ([1], "not 2"),
        ((1, 2, 3), "not 2"),
    ],
)
@pytest.mark.parametrize(("bolt", "wrap"), [(Map, lambda row: row), (FlatMap, lambda row: [row])])
def test_a_row_of_the_wrong_shape_fails_only_its_tuple_and_names_the_slip(bolt, wrap, wrong, slip):
    result = run_bolt(bolt(lambda t: wrap(wrong if t.n == 2 else (t.n, 0)), ["a", "b"]), numbers(1, 2, 3))
    assert (result.emitted, dead(result)) == ([(1, 0), (3, 0)], [2])
    assert slip in result.dead_letters[0].reason
    assert result.dead_letters[0].attempts == 1


def test_flat_map_emits_what_is_returned_or_yielded_in_order():
    def yielding(t):
        for each in range(t.n):
            yield t.n, each

    for fn in (yielding, lambda t: list(yielding(t)), lambda t: zip([t.n] * t.n, range(t.n), strict=True)):
        assert run_bolt(FlatMap(fn, ["n", "each"]), numbers(2, 0, 1)).emitted == [(2, 0), (2, 1), (1, 0)]


@pytest.mark.parametrize("rows", [["to", "be", None], ["to", ["be"], None], [("to",), "be", [None]]])
def test_flat_map_with_one_field_takes_bare_values(rows):
    result = run_bolt(FlatMap(lambda t: rows, ["word"]), numbers(1, 2))
    assert result.emitted == [("to",), ("be",), (None,)] * 2


def test_flat_map_may_emit_nothing_at_all():
    result = run_bolt(FlatMap(lambda t: [], ["n"]), numbers(1, 2))
    assert (result.emitted, result.dead_letters) == ([], [])


@pytest.mark.parametrize(
    ("wrong", "slip"),
    [(None, "[] for no rows"), ("", "[value]"), (3, "[value]"), ({}, "[value]"), ([[1, 2]], "not 1")],
)
def test_flat_map_names_the_slip_when_it_gets_no_list_of_rows(wrong, slip):
    result = run_bolt(FlatMap(lambda t: wrong if t.n else [[0]], ["n"]), numbers(1, 0))
    assert (result.emitted, dead(result)) == ([(0,)], [1])
    assert slip in result.dead_letters[0].reason


def test_a_generator_that_raises_midway_emits_nothing_for_that_tuple():
    def halves(t):
        yield [t.n]
        yield [1 / t.n]

    result = run_bolt(FlatMap(halves, ["x"]), numbers(1, 0, 2))
    assert (result.emitted, dead(result)) == ([(1,), (1.0,), (2,), (0.5,)], [0])


EACH_BOLT = pytest.mark.parametrize(
    "around",
    [
        lambda step: Filter(lambda t: step(t) is not None),
        lambda step: Map(lambda t: [step(t)], ["n"]),
        lambda step: FlatMap(lambda t: [[step(t)]], ["n"]),
        lambda step: FlatMap(lambda t: ([step(t)] for _ in "."), ["n"]),
    ],
    ids=["filter", "map", "flat map", "lazy flat map"],
)


@EACH_BOLT
@pytest.mark.parametrize("error", [BadRecord, ValueError, StopIteration])
def test_the_function_is_called_once_per_tuple_even_among_failures(around, error):
    calls = []

    def step(t):
        calls.append(t.n)
        if t.n % 4 == 3:
            raise error
        return t.n

    result = run_bolt(around(step), numbers(*range(12)), ONE_ATTEMPT)
    assert calls == list(range(12))
    assert result.emitted == [(n,) for n in range(12) if n % 4 != 3]
    assert sorted(dead(result)) == [3, 7, 11]


@EACH_BOLT
def test_an_outage_loses_and_repeats_nothing(around):
    outages = [Unavailable("down")] * 3

    def step(t):
        if t.n == 2 and outages:
            raise outages.pop()
        return t.n

    result = run_bolt(around(step), numbers(*range(5)), ONE_ATTEMPT)
    assert (result.emitted, result.dead_letters) == ([(n,) for n in range(5)], [])


async def awaiting(t):
    return [t]


class AwaitingObject:
    async def __call__(self, t):
        return [t]


@pytest.mark.parametrize("make", [Filter, lambda fn: Map(fn, ["a"]), lambda fn: FlatMap(fn, ["a"])])
@pytest.mark.parametrize(
    ("fn", "slip"),
    [
        ("n > 1", "a function"),
        (awaiting, "await"),
        (AwaitingObject(), "await"),
        (lambda a, b: a, "one argument"),
    ],
)
def test_a_function_that_cannot_be_called_is_refused_at_once(make, fn, slip):
    with pytest.raises(GraphError, match=slip):
        make(fn)


@pytest.mark.parametrize("make", [Filter, lambda fn: Map(fn, ["a"])])
def test_only_flat_map_takes_a_generator_function(make):
    with pytest.raises(GraphError, match="FlatMap"):
        make(lambda t: (yield t))


@pytest.mark.parametrize("outputs", ["word", [], None, ["a", "a"], {"default": ["a"]}])
def test_wrong_outputs_are_refused_at_once(outputs):
    with pytest.raises(GraphError, match="Map"):
        Map(tuple, outputs)


def test_a_function_may_be_annotated_with_names_that_only_a_type_checker_has():
    def is_odd(t: Reading) -> bool:  # noqa: F821
        return t.n % 2 == 1

    def takes_two(a: Reading, b: int):  # noqa: F821
        return a

    assert run_bolt(Filter(is_odd), numbers(1, 2)).emitted == [(1,)]
    with pytest.raises(GraphError, match=r"it takes \(a: Reading, b: int\)"):
        Filter(takes_two)


def test_map_may_fill_the_same_row_again():
    row = [0]

    def refill(t):
        row[0] = t.n
        return row

    assert run_bolt(Map(refill, ["n"]), numbers(*MANY)).emitted == [(n,) for n in MANY]


@pytest.mark.parametrize(("bolt", "wrap"), [(Map, lambda row: row), (FlatMap, lambda row: [row])])
def test_a_value_is_emitted_as_it_was_when_its_call_returned(bolt, wrap):
    seen = []
    result = run_bolt(bolt(lambda t: seen.append(t.n) or wrap((t.n, seen)), ["n", "seen"]), numbers(*MANY))
    assert result.emitted == [(n, list(range(n + 1))) for n in MANY]


def test_flat_map_may_change_what_it_has_yielded():
    def lines(t):
        order = {"order": t.n}
        for order["line"] in range(2):
            yield [order]

    emitted = run_bolt(FlatMap(lines, ["row"]), numbers(7)).emitted
    assert emitted == [({"order": 7, "line": 0},), ({"order": 7, "line": 1},)]


def test_flat_map_may_fill_the_same_list_of_bare_values_again():
    values = []

    def refill(t):
        values[:] = [t.n, -t.n]
        return values

    emitted = run_bolt(FlatMap(refill, ["n"]), numbers(*MANY)).emitted
    assert emitted == [(each,) for n in MANY for each in (n, -n)]


@pytest.mark.parametrize(("bolt", "wrap"), [(Map, lambda row: row), (FlatMap, lambda row: [row])])
def test_a_value_that_cannot_be_sent_fails_only_its_tuple_and_names_its_field(bolt, wrap):
    result = run_bolt(bolt(lambda t: wrap([0, [t.n or object()]]), ["a", "b"]), numbers(1, 0, 2))
    assert (result.emitted, dead(result)) == ([(0, [1]), (0, [2])], [0])
    assert "field 'b' that cannot be sent" in result.dead_letters[0].reason
