"""A value arrives as it was emitted, within a worker and between two, or its emit is refused."""

from collections import OrderedDict
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import reduce
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bolts import Map
from tests.support.components import Batches, Collect, Does, Feeder, Holder, chain
from topology import BadRecord, EmitError, TopologyBuilder, TopologyFailed, Unavailable
from topology.engine import codec
from topology.testing import Simulation, run_bolt

VALUES = [
    (1, (2, [3])),
    b"\xff\x00",
    "lone \ud800 surrogate",
    datetime(2027, 1, 2, 3, 4, 5, 6),
    datetime(2027, 10, 31, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Berlin")),
    datetime(2027, 1, 2, 3, 4, 5, 6, UTC),
    datetime(2027, 1, 2, 3, 4, 5, 6, ZoneInfo("UTC")),
    datetime(2027, 1, 2, 3, 4, 5, 6, fold=1),
    date(2027, 1, 2),
    time(1, 2),
    timedelta(-1, 2, 3),
    Decimal("1.10"),
    UUID(int=7),
    -(2**200),
    {1: "a", (2, 3): None, date(2027, 1, 2): {frozenset([1])}},
    float("nan"),
    -0.0,
    True,
]

scalars = st.one_of(
    st.none(), st.booleans(), st.integers(), st.floats(), st.text(), st.binary(), st.decimals(), st.uuids(),
    st.datetimes(), st.dates(), st.times(), st.timedeltas(),
)  # fmt: skip
values = st.recursive(
    scalars,
    lambda inner: st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(st.integers(), inner),
)


@settings(derandomize=True, deadline=None)
@given(values)
def test_the_codec_keeps_values_and_types(value):
    assert repr(codec.unpack(codec.pack(value))) == repr(value)


@pytest.mark.parametrize("workers", [1, 3])
def test_values_keep_their_types(workers):
    emit_all = Does(lambda bolt, tup: bolt.emit([VALUES[tup.n]]))
    sim = Simulation(chain(Feeder(range(len(VALUES))), emit_all, Collect(), workers=workers)).run()
    assert repr(sim.component("bolt1").seen) == repr(VALUES)


def contains_itself():
    items = []
    items.append(items)
    return items


def nested(kind, depth, core="core"):
    return reduce(lambda inner, _: kind([inner]), range(depth), core)


@pytest.mark.parametrize("kind", [tuple, frozenset, list])
def test_a_deeply_nested_value_arrives(kind):
    value = nested(kind, codec.MAX_LEVELS)
    assert run_bolt(Does(lambda bolt, tup: bolt.emit([value])), [{"n": 1}]).emitted == [(value,)]


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (object, "type object"),
        (lambda: {"deep": [OrderedDict()]}, "Convert it with dict(...)"),
        (lambda: np.float32(1), ".tolist()"),
        (contains_itself, "contains itself"),
        (lambda: nested(tuple, codec.MAX_LEVELS + 1), "The limit is 250 levels"),
        (lambda: nested(lambda inner: (nested(list, 300, inner),), 300), "nested too deeply"),
        (lambda: bytes(codec.MAX_VALUE_BYTES + 1), "the limit is 64 MiB"),
    ],
)
@pytest.mark.parametrize("kind", ["bolt", "map"])
def test_a_value_that_cannot_be_sent_is_caught_in_one_process_too(make, words, kind):
    def value(tup):
        return [make() if tup.n == 50 else tup.n]

    bolt = Does(lambda bolt, tup: bolt.emit(value(tup))) if kind == "bolt" else Map(value, outputs=["n"])
    result = run_bolt(bolt, [{"n": n} for n in range(100)])
    (letter,) = result.dead_letters
    assert words in letter.reason and "field 'n'" in letter.reason
    assert result.emitted == [(n,) for n in range(100) if n != 50]


def test_a_list_is_emitted_as_it_was_at_that_moment():
    def execute(bolt, tup):
        bolt.window.append(tup.n)
        bolt.emit([bolt.window])

    assert run_bolt(Does(execute, window=[]), [{"n": 1}, {"n": 2}]).emitted == [([1],), ([1, 2],)]


def test_a_bolt_that_changes_its_input_affects_neither_a_sibling_nor_a_replay():
    def change(bolt, tup):
        tup.n.append("changed")
        bolt.emit([tup.n * (1 // bolt.divisors.pop())])

    class Lists(Feeder):
        def emit(self, values, id):
            super().emit([values])

    builder = TopologyBuilder("test")
    builder.set_spout("spout", Lists([1]))
    builder.set_bolt("changer", Does(change, divisors=[1, 0])).shuffle_grouping("spout")
    builder.set_bolt("sibling", Collect()).shuffle_grouping("spout")
    sim = Simulation(builder.create_topology()).run()
    assert sim.emitted("changer") == [([1, "changed"],)]
    assert sim.component("sibling").seen == [[1], [1]]


def test_nor_another_task_that_got_the_same_tuple_while_others_went_nowhere():
    def split(bolt, tup):
        bolt.emit([[tup.n]])
        bolt.emit([tup.n], "unread")

    def change(bolt, tup):
        tup.n.append("changed")
        bolt.emit([tup.n])

    builder = TopologyBuilder("test")
    builder.set_spout("spout", Feeder([1]))
    builder.set_bolt("split", Does(split, outputs={"default": ["n"], "unread": ["n"]})).shuffle_grouping(
        "spout"
    )
    builder.set_bolt("changer", Does(change), parallelism=2).all_grouping("split")
    assert Simulation(builder.create_topology()).run().emitted("changer") == [([1, "changed"],)] * 2


@pytest.mark.parametrize(
    ("execute", "words"),
    [
        (
            lambda b, t: b.emit("word"),
            "a bare str, but its stream 'default' has the fields ['n']. Values go in a list",
        ),
        (lambda b, t: b.emit([1, 2]), "emitted 2 values"),
        (lambda b, t: b.emit({"m": 1}), "a dict with the keys ['m']"),
        (lambda b, t: b.emit([1], "defualt"), "Did you mean 'default'?"),
        (lambda b, t: b.emit(1, 2), "Put all values in one list"),
        (lambda b, t: b.emit([1], task=0), "no bolt subscribes to it with direct_grouping"),
        (lambda b, t: b.emit([1], anchors=[t._fields]), "auto_ack = False"),
    ],
)
def test_a_wrong_emit_is_refused_at_its_line_with_the_component_and_the_slip(execute, words):
    (letter,) = run_bolt(Does(execute), [{"n": 1}]).dead_letters
    assert letter.reason.startswith("'Does'") and words in letter.reason
    assert "b.emit(" in letter.traceback


def test_an_emit_after_the_ack_of_its_anchor_is_refused():
    sim = Simulation(chain(Feeder([1]), Holder()))
    sim.advance(1)
    holder = sim.component("bolt0")
    holder.ack(holder.held[1])
    sim.run()
    with pytest.raises(EmitError, match="Emit first and then ack"):
        holder.emit([1], anchors=[holder.held[1]])


@pytest.mark.parametrize("kind", ["bolt", "manual", "map", "batch"])
def test_a_retry_and_a_dead_letter_get_the_input_as_it_was_before_the_bolt_changed_it(kind):
    errors = [Unavailable(), Unavailable()]

    def change(tup):
        tup.n["cents"] *= 100
        if errors or tup.n["cents"] == 300:
            raise errors.pop() if errors else BadRecord()
        return [tup.n]

    bolt = {
        "bolt": Does(lambda bolt, tup: bolt.emit(change(tup))),
        "manual": Does(lambda bolt, tup: (bolt.emit(change(tup)), bolt.ack(tup)), auto_ack=False),
        "map": Map(change, outputs=["n"]),
        "batch": Batches(lambda bolt, batch: [bolt.emit(change(tup)) for tup in batch]),
    }[kind]
    result = run_bolt(bolt, [{"n": {"cents": n}} for n in (1, 2, 3, 4)])
    assert result.emitted == [({"cents": n},) for n in (100, 200, 400)]
    assert [letter.values for letter in result.dead_letters] == [{"n": {"cents": 3}}]


def test_a_spouts_wrong_emit_stops_the_run():
    spout = Feeder([1])
    spout.outputs = ["a", "b"]
    with pytest.raises(TopologyFailed, match="'spout' emitted 1 values"):
        Simulation(chain(spout)).run()


def test_values_may_be_given_as_a_tuple_a_dict_or_an_input():
    def execute(bolt, tup):
        bolt.emit((1, 2)), bolt.emit({"b": 4, "a": 3}), bolt.emit(tup)

    assert run_bolt(Does(execute, outputs=["a", "b"]), [{"x": 5, "y": 6}]).emitted == [(1, 2), (3, 4), (5, 6)]


def test_every_field_can_be_read_whatever_its_name():
    row = {"count": 1, "index": 2, "any name": 3, "_source": 4, "from": 5}
    read = Does(
        lambda b, t: b.emit([[t.count, t.index, t["any name"], t["_source"], t[-1], t._source, list(t)]])
    )
    assert run_bolt(read, [row]).emitted == [([1, 2, 3, 4, 5, "input", [1, 2, 3, 4, 5]],)]


@pytest.mark.parametrize("last", [datetime.max.replace(tzinfo=UTC), *VALUES], ids=ascii)
def test_a_column_that_starts_with_times_in_utc_is_saved_as_it_is(last):
    column = [datetime.min.replace(tzinfo=UTC), datetime(1969, 12, 31, 23, 59, 59, 1, UTC), last]
    assert repr(codec.unpack(codec.pack(codec.packable_column(column)))) == repr(codec.copy_as_sent(column))


def test_a_field_may_have_the_name_that_stands_in_for_another():
    fields = {"not a name": 1, "_0_": 2}
    assert run_bolt(Does(lambda bolt, tup: bolt.emit([tup["_0_"]])), [fields]).emitted == [(2,)]
