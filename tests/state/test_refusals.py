"""Graphs in which state would be silently wrong."""

import functools

import pytest

from bolts import HttpPost
from tests.state.graphs import Count, Log, keyed
from tests.support.components import Collect, Does, Feeder, Holder, chain
from topology import Bolt, GraphError, Guarantee, TopologyBuilder, TopologyFailed
from topology.api.self_use import uses_state
from topology.testing import run_bolt


@pytest.mark.parametrize("grouping", ["shuffle", "local_or_shuffle", "none", "partial_key"])
def test_parallel_state_needs_a_grouping_by_value(grouping):
    builder = TopologyBuilder("test")
    builder.set_spout("log", Log())
    subscribe = getattr(builder.set_bolt("count", Count(), 2), f"{grouping}_grouping")
    subscribe("log", *["key"] * (grouping == "partial_key"))

    with pytest.raises(GraphError, match=f"'count' keeps state.*{grouping}_grouping.*Use fields_grouping"):
        builder.create_topology()


def test_so_does_a_rebalance():
    with pytest.raises(GraphError, match="cannot have several tasks"):
        chain(Log(), Count()).resized(parallelism={"bolt0": 2})


def test_state_with_manual_acks():
    class Manual(Count):
        auto_ack = False

    with pytest.raises(GraphError, match="Drop auto_ack = False"):
        keyed(Log(), Manual())


def test_a_bolt_that_replaces_its_state_with_one_that_is_not_saved():
    class InPrepare(Count):
        def prepare(self, context):
            self.state = {}

    class InClass(Count):
        state = {}

    for bolt in (InPrepare(), InClass()):
        with pytest.raises(GraphError, match=r"sets self\.state"):
            keyed(Log(), bolt)


def test_state_is_found_in_helpers_closures_and_decorated_methods_but_not_in_a_tuples_field():
    def logged(method):
        return functools.wraps(method)(lambda self, tup: method(self, tup))

    class Field(Bolt):
        def execute(self, tup):
            print(self, tup.state)

    class Closure(Bolt):
        def execute(this, tup):
            return [this.state[key] for key in tup]

    class Decorated(Bolt):
        @logged
        def execute(self, tup):
            self.state.clear()

    class Helper(Field):
        @property
        def total(self):
            return max(0, self.state["total"])

    assert [uses_state(kind()) for kind in (Field, Closure, Decorated, Helper)] == [False, True, True, True]


def test_state_that_was_not_found_says_how_to_declare_it():
    with pytest.raises(TopologyFailed, match="set stateful = True"):
        run_bolt(Does(lambda bolt, tup: bolt.state.clear()), [{"n": 1}])


class Ticker(Collect):
    tick_seconds = 1

    def tick(self):
        self.emit([len(self.seen)])


@pytest.mark.parametrize(
    ("components", "message"),
    [
        ([Feeder(), Count()], "'spout' does not say where its messages are"),
        ([Log(), Holder(), Count()], "'bolt0' acks by hand"),
        ([Log(), Ticker(), Count()], "'bolt0' has ticks and no state"),
        ([Log(), HttpPost("http://127.0.0.1:1/")], "'bolt0' writes where a repeat cannot be recognised"),
    ],
)
def test_what_cannot_keep_exactly_once(components, message):
    chain(*components)
    with pytest.raises(GraphError, match=message):
        chain(*components, guarantee=Guarantee.EXACTLY_ONCE)
