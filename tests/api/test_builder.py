import threading

import pytest

from bolts import Filter
from tests.support.components import Collect, Does, Feeder
from topology import BatchBolt, Bolt, Config, GraphError, Spout, TopologyBuilder
from topology.testing import run_bolt


class StormStyle(Spout):
    outputs = ["n"]

    def nextTuple(self):
        pass


class Fieldless(Spout):
    def next_tuple(self):
        pass


class Yielding(Bolt):
    def execute(self, tup):
        yield [1]


class NotABatchBolt(Bolt):
    def execute_batch(self, batch):
        pass


class ManualBatch(NotABatchBolt, BatchBolt):
    auto_ack = False


def does(**attributes):
    return Does(print, **attributes)


@pytest.fixture
def builder():
    builder = TopologyBuilder("test")
    builder.set_spout("numbers", Feeder())
    return builder


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda b: b.set_spout("numbers", Feeder()), "Two components are named 'numbers'"),
        (lambda b: b.set_spout("__system", Feeder()), "does not start with '__'"),
        (lambda b: b.set_spout("s", Feeder), "'s' is given the class Feeder. Write Feeder()"),
        (lambda b: b.set_spout("s", Collect()), "Use set_bolt"),
        (lambda b: b.set_spout("s", StormStyle()), "Rename nextTuple to next_tuple"),
        (lambda b: b.set_spout("s", Fieldless()), "Spout 's' declares no fields"),
        (lambda b: b.set_spout("s", Feeder(), 0), "The parallelism of 's'"),
        (lambda b: b.set_bolt("b", lambda t: t), "Wrap a function in Map"),
        (lambda b: b.set_bolt("b", Yielding()), "Call self.emit instead"),
        (lambda b: b.set_bolt("b", NotABatchBolt()), "extend BatchBolt"),
        (lambda b: b.set_bolt("b", ManualBatch()), "drop auto_ack = False"),
        (lambda b: b.set_bolt("b", does(outputs="word")), "Write ['word'], not 'word'"),
        (lambda b: b.set_bolt("b", does(outputs=["a", "a"])), "the field 'a' twice"),
        (lambda b: b.set_bolt("b", does(tick_seconds=1)), "has no tick method"),
        (lambda b: b.set_bolt("b", does(lock=threading.Lock())), "in prepare(), not in __init__"),
        (
            lambda b: b.set_bolt("b", Collect()).fields_grouping("numbers", "N"),
            "no such field. Did you mean 'n'?",
        ),
        (lambda b: b.set_bolt("b", Collect()).fields_grouping("numbers"), "groups by no field"),
        (
            lambda b: b.set_bolt("b", Collect()).shuffle_grouping("numbers", "errors"),
            "has no stream 'errors'",
        ),
        (lambda b: b.set_bolt("b", Collect()).shuffle_grouping(Feeder()), "takes its source's name"),
        (lambda b: b.set_bolt("b", Collect()).shuffle_grouping("numbers").all_grouping("numbers"), "twice"),
        (lambda b: TopologyBuilder("../up"), "letters, digits"),
        (lambda b: TopologyBuilder("t", {"workers": 2}), "Config(...)"),
        (lambda b: Config(guarantee="at_most_once"), "Did you mean 'Guarantee.AT_MOST_ONCE'?"),
        (lambda b: Config(message_timeout=0), "message_timeout"),
    ],
)
def test_a_mistake_is_refused_at_its_own_line(builder, mistake, words):
    with pytest.raises(GraphError) as refusal:
        mistake(builder)
    assert words in str(refusal.value)


def cycle(builder):
    builder.set_bolt("a", Collect()).shuffle_grouping("numbers").shuffle_grouping("b")
    builder.set_bolt("b", Collect()).shuffle_grouping("a")


def half_direct(builder):
    builder.set_bolt("a", Collect()).direct_grouping("numbers")
    builder.set_bolt("b", Collect()).shuffle_grouping("numbers")


def field_behind_a_filter(builder):
    builder.set_bolt("filter", Filter(bool)).shuffle_grouping("numbers")
    builder.set_bolt("b", Collect()).fields_grouping("filter", "m")


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda b: b.set_bolt("b", Collect()).shuffle_grouping("number"), "Did you mean 'numbers'?"),
        (lambda b: b.set_bolt("b", Collect()), "Bolt 'b' has no input"),
        (lambda b: b.set_bolt("b", Collect(), 5000).shuffle_grouping("numbers"), "the limit is 2048"),
        (cycle, "a -> b -> a"),
        (half_direct, "is direct for 'a' but shuffle for 'b'"),
        (field_behind_a_filter, "'filter' has no such field"),
    ],
)
def test_a_mistake_that_needs_the_whole_graph_is_refused_at_the_end(builder, mistake, words):
    mistake(builder)
    with pytest.raises(GraphError) as refusal:
        builder.create_topology()
    assert words in str(refusal.value)


def test_a_topology_needs_a_spout():
    with pytest.raises(GraphError, match="has no spout"):
        TopologyBuilder("test").create_topology()


def test_components_may_be_declared_in_any_order():
    builder = TopologyBuilder("test")
    builder.set_bolt("last", Collect()).shuffle_grouping("first")
    builder.set_spout("first", Feeder(), 2)
    assert builder.create_topology().task_ids == {"first": range(2), "last": range(2, 3)}


def test_a_bolt_may_be_annotated_with_names_that_only_a_type_checker_has():
    class Annotated(Bolt):
        outputs = ["n"]
        latest: Reading  # noqa: F821

        def prepare(self, context: Context) -> None:  # noqa: F821
            pass

        def execute(self, tup: Reading) -> None:  # noqa: F821
            self.emit([tup.n])

    assert run_bolt(Annotated(), [{"n": 1}]).emitted == [(1,)]
