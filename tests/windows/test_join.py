from collections import Counter
from random import Random

import pytest

from bolts import Hopping, Join, Session, Tumbling
from spouts import IterableSpout
from tests.windows.batch import readings
from tests.windows.driver import Driver
from topology import Bolt, TopologyBuilder
from topology.engine.keeping.sequencer import Sequencer
from topology.testing import Simulation

ORDERS, PAYMENTS = ["id", "ts", "item"], ["order", "ts", "amount"]


def joining(shape=None, **settings):
    settings = {"on": "id", "right_on": "order", "time": "ts", "time_unit": "s"} | settings
    bolt = Join(shape or Tumbling(10), left="orders", right="payments", **settings)
    return Driver(bolt, None, lanes=(0, 1), orders=ORDERS, payments=PAYMENTS)


def play(driver, orders, payments):
    return driver.feed(*orders, source="orders").restart().feed(*payments, lane=1, source="payments")


def test_fields_that_both_sides_have_are_named_after_them():
    fields = ["id", "window_start", "window_end", "orders_ts", "item", "payments_ts", "amount"]
    assert joining().outputs == {"default": tuple(fields)}


@pytest.mark.parametrize("how", ["inner", "left"])
@pytest.mark.parametrize(("size", "hop"), [(10, 10), (10, 5)])
def test_it_equals_nested_loops(how, size, hop):
    random = Random(1)
    orders, payments = readings(random, 150, disorder=3), readings(random, 100, disorder=3)
    expected = Counter()
    for start in range(900, 2000, hop):
        for key, *left in (row for row in orders if start <= row[1] < start + size):
            rights = [row[1:] for row in payments if row[0] == key and start <= row[1] < start + size]
            unmatched = [(None, None)] if how == "left" else []
            expected.update((key, start, start + size, *left, *right) for right in rights or unmatched)
    driver = play(joining(Hopping(size, hop), how=how, lateness=3), orders, payments)
    assert driver.rows
    assert (Counter(driver.end().rows), driver.letters) == (expected, [])


def test_a_session_pairs_tuples_across_what_would_be_an_edge():
    driver = play(joining(Session(5)), [(1, 9, "tea")], [(1, 11, 3.5)]).end()
    assert driver.rows == [(1, 9, 16, 9, "tea", 11, 3.5)]


def test_a_null_key_matches_nothing():
    driver = play(joining(how="left"), [(None, 1, "tea")], [(None, 2, 3.5)]).end()
    assert driver.rows == [(None, 0, 10, 1, "tea", None, None)]


def test_late_tuples_of_either_side_share_a_stream():
    driver = play(joining(late="late"), [(1, 25, "tea")], [(1, 25, 3.5), (2, 3, 9.0)])
    assert driver.emits["late"] == [("payments", {"order": 2, "ts": 3, "amount": 9.0})]


def test_a_key_with_too_many_pairs_is_a_dead_letter():
    driver = play(
        joining(), [(1, 1, "tea")] * 1001 + [(2, 1, "jam")], [(1, 2, 3.5)] * 1000 + [(2, 2, 1.0)]
    ).end()
    assert [row[0] for row in driver.rows] == [2]
    assert "1,001,000 pairs" in driver.reasons[0]


def test_sides_that_one_bolt_emits_in_turn_are_held_in_bulk(monkeypatch):
    class Both(Bolt):
        outputs = {"left": ["id", "ts"], "right": ["id", "ts"]}

        def execute(self, tup):
            self.emit([tup.value // 2, 1_700_000_000], ("left", "right")[tup.value % 2])

    held, hold = [], Sequencer.hold
    monkeypatch.setattr(Sequencer, "hold", lambda self, table: (held.append(table), hold(self, table)))
    builder = TopologyBuilder("sides")
    builder.set_spout("numbers", IterableSpout(range(4000)))
    builder.set_bolt("both", Both()).shuffle_grouping("numbers")
    join = Join(Tumbling(60), left=("both", "left"), right=("both", "right"), on="id", time="ts")
    builder.set_bolt("join", join).shuffle_grouping("both", stream="left").shuffle_grouping(
        "both", stream="right"
    )
    with Simulation(builder.create_topology()) as sim:
        assert sorted(row[0] for row in sim.run().emitted("join")) == list(range(2000))
    assert len(held) < 100
