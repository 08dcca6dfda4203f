import math
import statistics
from datetime import UTC, datetime
from decimal import Decimal
from operator import iadd
from random import Random

import pytest

from bolts import (
    Aggregate,
    Avg,
    Collect,
    Count,
    CountWindow,
    Hopping,
    Max,
    Min,
    Running,
    Session,
    Sliding,
    StdDev,
    Sum,
    Tumbling,
    Variance,
    Window,
)
from tests.windows.driver import NOW, Driver
from topology import BadSetting, Unavailable


class Inverses(Aggregate):
    def start(self):
        return []

    def add(self, state, value):
        state.append(None)
        state[-1] = object() if value == 13 else 1 / value
        return state

    def merge(self, earlier, later):
        return earlier + later


def result(aggregate, *batches):
    driver = Driver(Running(aggregates={"it": aggregate}), ["v"])
    for values in batches:
        driver.feed(*([value] for value in values)).restart()
    assert driver.letters == []
    return driver.emits["default"][-1][0]


@pytest.mark.parametrize(
    ("aggregate", "batches", "expected"),
    [
        (Sum("v"), [[1e100, 1.0], [-1e100]], 1.0),
        (Sum("v"), [[0.1] * 3, [0.1] * 7], 1.0),
        (Sum("v"), [[5e-324, 1e308], [-1e308]], 5e-324),
        (Sum("v"), [[2**70, 1], [None, 1]], 2**70 + 2),
        (Sum("v"), [[2**53 + 1, 0.5], [-(2**53)]], 1.5),
        (Sum("v"), [[Decimal("0.10"), 1], [Decimal("0.2")]], Decimal("1.3")),
        (Sum("v"), [[None], [None]], None),
        (Sum("v"), [[0.0, None]], 0.0),
        (Avg("v"), [[1, None], [2]], 1.5),
        (Avg("v"), [[Decimal(1), Decimal(2)]], Decimal("1.5")),
        (StdDev("v"), [[3.5]], None),
        (StdDev("v", sample=False), [[3.5]], 0.0),
        (Variance("v"), [[1e9 + 1, 1e9 + 2], [1e9 + 3]], 1.0),
        (Min("v"), [[3, None], [2.5, Decimal(7)]], 2.5),
        (Max("v"), [[datetime(2020, 1, 1)], [datetime(2019, 1, 1)]], datetime(2020, 1, 1)),
        (Count("v"), [[0, None, ""]], 2),
    ],
)
def test_results_and_their_types(aggregate, batches, expected):
    found = result(aggregate, *batches)
    assert (found, type(found)) == (expected, type(expected))


@pytest.mark.parametrize("seed", range(20))
def test_floats_equal_the_standard_librarys_to_the_last_bit(seed):
    random = Random(seed)
    values = [random.gauss(1e6 * (seed % 2), 1) * 10 ** random.randint(-seed, seed) for _ in range(50)]
    batches = values[:seed] or [None], values[seed:]
    assert result(Sum("v"), *batches) == math.fsum(values)
    assert result(Avg("v"), *batches) == statistics.fmean(values)
    assert result(StdDev("v", sample=False), *batches) == statistics.pstdev(values)
    assert result(Variance("v"), *batches) == statistics.variance(values)


def test_one_keys_floats_leave_anothers_sum_an_integer():
    driver = Driver(Running(key="k", aggregates={"sum": Sum("v")}), ["k", "v"]).feed(("a", 0.5), ("b", 2))
    assert repr(driver.rows) == "[('a', 0.5), ('b', 2)]"


@pytest.mark.parametrize(
    ("key", "value", "reason"),
    [
        ("a", "12", "takes numbers, not the str '12'"),
        ("a", True, "not the bool True"),
        ("a", math.nan, "not NaN"),
        ("a", math.inf, "finite"),
        ("a", Decimal("1e999999"), "exponents up to"),
        ("a", Decimal("sNaN"), "not NaN"),
        ("a", 0, "division by zero"),
        ("a", 13, "cannot be saved"),
        ("new", 0, "division by zero"),
        (["a"], 1, "A list cannot be a key"),
        (math.nan, 1, "NaN cannot be a key"),
    ],
)
@pytest.mark.parametrize("shape", [None, Tumbling(5), Session(5), Sliding(5), CountWindow(3)], ids=repr)
def test_a_tuple_that_breaks_an_aggregate_leaves_no_trace(shape, key, value, reason):
    settings = {"key": "k", "aggregates": {"n": Count(), "sum": Sum("v"), "all": Inverses("v")}}
    bolt = Window(shape, **settings) if shape else Running(**settings)
    clean = Driver(bolt, ["k", "v"]).feed(("a", 1)).feed(("a", 2), ("a", 4))
    spoiled = Driver(bolt, ["k", "v"]).feed(("a", 1)).feed(("a", 2), (key, value), ("a", 4))
    assert spoiled.end().rows == clean.end().rows != []
    assert [reason in it for it in spoiled.reasons] == [True]


def test_values_that_cannot_be_compared_are_dead_letters():
    driver = Driver(Running(aggregates={"max": Max("v")}), ["v"]).feed([1], [datetime.now(UTC)], ["9"], [2])
    assert driver.rows == [(2,)]
    assert "cannot compare" in driver.reasons[0] and "numbers or times" in driver.reasons[1]


def test_an_aggregate_with_no_field_gets_tuples():
    class Takings(Aggregate):
        def add(self, state, tup):
            return (state or 0) + tup.price * tup.count

    assert Driver(Running(aggregates={"it": Takings()}), ["price", "count"]).feed((2, 3), (1, 1)).rows == [
        (7,)
    ]


@pytest.mark.parametrize("field", ["v", None])
def test_an_add_may_take_a_value_for_its_state(field):
    class Joined(Aggregate):
        def add(self, state, value):
            value = value if field else value.v
            return value if state is None else iadd(state, value)

    bolt = Running(aggregates={"first": Joined(field), "second": Joined(field)})
    assert Driver(bolt, ["v"]).feed(([1],), ([2],), ([3],)).rows == [([1, 2, 3], [1, 2, 3])]


def test_an_add_that_forgets_to_return_is_told_so():
    class Forgetful(Inverses):
        def add(self, state, value):
            state.append(value)

    driver = Driver(Running(aggregates={"it": Forgetful("v")}), ["v"]).feed([1])
    assert "must return the state" in driver.reasons[0]


def test_an_outage_in_an_aggregate_is_no_dead_letter():
    class Remote(Aggregate):
        def add(self, state, value):
            raise Unavailable("down")

    with pytest.raises(Unavailable):
        Driver(Running(aggregates={"it": Remote("v")}), ["v"]).feed([1])


class BadMerge(Inverses):
    def merge(self, earlier, later):
        return 1 / 0 if earlier[0] == 1 else earlier + later


class BadResult(Inverses):
    def result(self, state):
        return 1 / 0 if state[0] == 1 else state


class OddResult(Inverses):
    def result(self, state):
        return object() if state[0] == 1 else state


@pytest.mark.parametrize("kind", [BadMerge, BadResult, OddResult])
def test_a_window_with_no_result_is_a_dead_letter_and_the_others_fire(kind):
    bolt = Window(Session(5), key="k", time="ts", aggregates={"it": kind("v"), "all": Collect("v")})
    rows = [(key, NOW + second, value) for second in (0, 4, 8, 12) for key, value in (("a", 1), ("b", 2))]
    driver = Driver(bolt).feed(*rows).restart().end()
    assert driver.rows == [("b", NOW, NOW + 17, [0.5] * 4, [2] * 4)]
    assert [values["k"] for values, _ in driver.letters] == ["a"]


def test_keys_may_be_null_several_fields_or_a_tuple():
    rows = [(None, 1), ((1, 2), 1), (1, 2), (None, 1)]
    for key, last in (("a", (None, 4)), (["a", "b"], (None, 1, 4))):
        driver = Driver(Running(key=key, aggregates={"n": Count()}), ["a", "b"]).feed(*rows).restart()
        assert driver.feed(*rows).rows[3] == last
        assert (1, 2) not in driver.bolt.memory.entries or key != "a"


def test_state_saved_under_other_settings_is_refused():
    driver = Driver(Window(Tumbling(60), aggregates={"it": Sum("v")})).feed(("a", 0, 1))
    driver.restart(Window(Tumbling(60), aggregates={"renamed": Sum("v")}))
    for other in (
        Window(Tumbling(60), aggregates={"it": Max("v")}),
        Window(Hopping(60, 5), aggregates={"it": Sum("v")}),
    ):
        with pytest.raises(BadSetting, match=r"that of Tumbling\(60.0\) .* --reset"):
            Driver(Window(Tumbling(60), aggregates={"it": Sum("v")})).restart(other)


def test_a_sum_of_wide_decimals_is_exact():
    driver = Driver(Running(aggregates={"sum": Sum("v")}), ["v"])
    driver.feed([Decimal("12345678901234567890.123456789012345678")], [Decimal(1)])
    assert driver.rows == [(Decimal("12345678901234567891.123456789012345678"),)]


class Careless(Aggregate):
    def start(self):
        return []

    def add(self, state, value):
        return [*state, value]

    def merge(self, earlier, later):
        earlier += later

    def result(self, state):
        return state.pop(0)


def test_a_result_that_changes_its_state_harms_no_later_one():
    driver = Driver(Running(aggregates={"first": Careless("v")}), ["v"])
    assert driver.feed([1]).feed([2]).rows == [(1,), (1,)]


def test_a_merge_that_forgets_to_return_is_named():
    driver = Driver(Window(CountWindow(2, 1), aggregates={"first": Careless("v")}), ["v"]).feed([1], [2])
    assert driver.rows == [(1,)]
    assert "Careless.merge returned None" in driver.reasons[0]
