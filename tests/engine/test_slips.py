"""Ordinary Python habits that would lose rows without a word."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import numpy as np
import pytest

from bolts import Filter
from tests.support.components import Collect, Feeder, chain
from topology import (
    BatchBolt,
    Bolt,
    ColumnBolt,
    GraphError,
    Spout,
    TopologyBuilder,
    TopologyFailed,
    Transformed,
)
from topology.testing import Simulation, run_bolt


@pytest.mark.parametrize("make_ids", [list, np.array])
def test_a_spout_may_fill_its_columns_and_ids_again(make_ids):
    class Pages(Feeder):
        def __init__(self):
            super().__init__([[1, 2], [3, 4], [5, 6]])
            self.column, self.ids = [], make_ids([0, 0])

        def next_tuple(self):
            if not self.waiting:
                self.finish()
                return
            self.column[:] = self.ids[:] = self.waiting.popleft()
            self.emit_columns([self.column], self.ids)
            self.column.clear()

    sim = Simulation(chain(Pages(), Collect())).run()
    assert sim.component("bolt0").seen == sorted(sim.component("spout").acked) == [1, 2, 3, 4, 5, 6]


class Saving(Feeder):
    def __init__(self, positions):
        super().__init__(range(4))
        self.positions = positions

    def open(self, context):
        super().open(context)
        self.context = context

    def commit(self):
        self.context.positions.save(self.positions(self.context.task_index))


def two_tasks_of(spout):
    builder = TopologyBuilder("two")
    builder.set_spout("spout", spout, parallelism=2)
    return builder.create_topology()


@pytest.mark.parametrize(
    ("positions", "message"),
    [
        (lambda task: {"next": task}, "both saved the position 'next'.*keys of its own"),
        (lambda task: {task: 1}, "A key is text"),
        (lambda task: {f"{task}": date.min}, "cannot save the position.*date"),
    ],
)
def test_a_position_that_could_not_be_resumed_from_stops_the_run(positions, message):
    with pytest.raises(TopologyFailed, match=message):
        Simulation(two_tasks_of(Saving(positions))).run()


def test_tasks_may_agree_on_a_position():
    sim = Simulation(two_tasks_of(Saving(lambda task: {"source": "a", f"next {task}": task}))).run()
    assert sim.component("spout").acked == [0, 2]


class Distinct(Bolt):
    seen = set()
    names = {1: "one"}
    own = []

    def prepare(self, context):
        self.own = []

    def execute(self, tup):
        self.own.append(self.names.get(tup.n) in self.seen)


@pytest.mark.parametrize(
    ("bolts", "warnings"), [([Distinct()], 0), ([(Distinct(), 3)], 1), ([Distinct(), Distinct()], 2)]
)
def test_a_container_that_tasks_share_through_their_class_is_named(caplog, bolts, warnings):
    builder = TopologyBuilder("shared")
    builder.set_spout("spout", Feeder([1]))
    for at, bolt in enumerate(bolts):
        builder.set_bolt(f"bolt{at}", *(bolt if isinstance(bolt, tuple) else [bolt])).shuffle_grouping(
            "spout"
        )
    Simulation(builder.create_topology()).run()
    assert [it.split()[0] for it in caplog.messages if "belongs to the class" in it] == [
        "self.seen"
    ] * warnings


def test_an_emit_from_a_pool_that_swallows_its_error_stops_the_run():
    class HandsOff(Bolt):
        outputs = ["n"]

        def execute(self, tup):
            self.later = lambda: self.emit([tup.n])

    sim = Simulation(chain(Feeder(), HandsOff()))
    sim.advance(1)
    sim.component("spout").feed(1)
    sim.advance(1)
    with ThreadPoolExecutor() as pool:
        pool.submit(sim.component("bolt0").later)
    with pytest.raises(TopologyFailed, match=r"emitted outside execute.*auto_ack = False"):
        sim.advance(1)


def test_an_emit_from_a_task_that_outlived_its_call_fails_the_run_at_its_end():
    class HandsOff(Bolt):
        outputs = ["n"]

        async def execute(self, tup):
            self.go = asyncio.Event()
            self.work = asyncio.create_task(self.finish_later(tup))

        async def finish_later(self, tup):
            await self.go.wait()
            self.emit([tup.n])

        async def cleanup(self):
            self.go.set()
            await asyncio.wait([self.work])
            self.work.exception()

    with pytest.raises(TopologyFailed, match="emitted outside execute"):
        run_bolt(HandsOff(), [{"n": 1}])


class ReturningSpout(Spout):
    outputs = ["n"]

    def next_tuple(self):
        return [1]


class ReturningBolt(Bolt):
    outputs = ["n"]

    def execute(self, tup):
        return tup


class AsyncReturningBolt(ReturningBolt):
    async def execute(self, tup):
        return {"n": 1}


class ReturningBatches(BatchBolt):
    outputs = ["n"]

    def execute_batch(self, batch):
        return [[tup.n] for tup in batch]


class ReturningText(ReturningBolt):
    def execute(self, tup):
        return str(tup.n)


class EmittingOnlyErrors(Bolt):
    outputs = {"default": ["n"], "errors": ["n"]}

    def execute(self, tup):
        self.emit(tup, "errors")
        return [tup.n]


@pytest.mark.parametrize(
    "bolt", [ReturningBolt(), AsyncReturningBolt(), ReturningBatches(), ReturningText(), EmittingOnlyErrors()]
)
def test_a_bolt_that_returns_its_rows_stops_and_acks_nothing(bolt):
    sim = Simulation(chain(Feeder([1]), bolt))
    spout = sim.component("spout")
    with pytest.raises(TopologyFailed, match=r"goes nowhere.*self\.emit"):
        sim.run()
    assert spout.acked == []


def test_a_spout_that_returns_its_rows_stops():
    with pytest.raises(TopologyFailed, match=r"goes nowhere.*self\.emit"):
        Simulation(chain(ReturningSpout())).advance(1)


def test_a_bolt_that_emits_may_return_what_it_likes():
    def send(bolt, row):
        bolt.emit(row)

    class Both(Bolt):
        outputs = ["n"]

        def execute(self, tup):
            send(self, row := [tup.n])
            return row

    assert run_bolt(Both(), [{"n": 1}]).emitted == [(1,)]


@pytest.mark.parametrize(
    ("base", "wrong", "method", "right"),
    [
        (Collect, "close", lambda self: None, "cleanup"),
        (ReturningBolt, "open", lambda self, context: None, "prepare"),
        (Feeder, "cleanup", lambda self: None, "close"),
        (ReturningSpout, "prepare", lambda self, context: None, "open"),
    ],
)
def test_a_hook_with_the_other_kinds_name_is_refused(base, wrong, method, right):
    component = type("Mistaken", (base,), {wrong: method})()
    with pytest.raises(GraphError, match=f"{wrong} would never be called.*it is {right}"):
        chain(component) if isinstance(component, Spout) else chain(Feeder(), component)


def test_a_bolt_may_call_a_method_of_its_own_close():
    class Closing(Collect):
        def close(self):
            self.emit([0])

        def execute(self, tup):
            self.close()

    assert run_bolt(Closing(), [{"n": 1}]).emitted == [(0,)]


def test_a_bolt_may_inherit_close_from_a_client():
    class Client:
        def close(self):
            pass

    assert run_bolt(type("Both", (Collect, Client), {})(), [{"n": 1}]).emitted == [(1,)]


class Transforming(ColumnBolt):
    outputs = ["n"]

    def __init__(self, transform):
        self._transform = transform

    def transform(self, rows):
        return self._transform(rows.column("n"))


@pytest.mark.parametrize(
    ("transform", "message"),
    [
        (lambda column: Transformed([column * 2]), "2 rows for 1.*parents"),
        (lambda column: Transformed([[]]), "0 rows for 1.*parents"),
        (lambda column: Transformed(parents=[n > 0 for n in column]), "not a mask"),
        (lambda column: Transformed(parents=[len(column)]), "from 0 to 0"),
        (lambda column: Transformed(parents=[-1]), "from 0 to 0"),
        (lambda column: [column], r"Transformed\(columns\)"),
    ],
)
def test_columns_that_do_not_match_their_input_stop_the_run(transform, message):
    with pytest.raises(TopologyFailed, match=message):
        run_bolt(Transforming(transform), [{"n": 1}])


def test_an_emit_in_transform_is_told_to_return_its_rows():
    class Emitting(ColumnBolt):
        outputs = ["n"]

        def transform(self, rows):
            self.emit([1])

    with pytest.raises(TopologyFailed, match=r"in transform.*Transformed"):
        run_bolt(Emitting(), [{"n": 1}])


def test_state_is_not_spread_by_a_hash_that_changes_at_each_start():
    class Counts(Bolt):
        def execute(self, tup):
            self.state[tup.n] = True

    def build(choose):
        builder = TopologyBuilder("spread")
        builder.set_spout("spout", Feeder())
        builder.set_bolt("counts", Counts(), 2).custom_grouping("spout", choose)
        return builder.create_topology()

    build(lambda tup, tasks: tasks[tup.hash % 2])
    with pytest.raises(GraphError, match=r"hash\(\).*fields_grouping"):
        build(lambda tup, tasks: tasks[hash(tup.n) % 2])


def test_in_asks_for_a_field():
    rows = [{"humidity": "dry"}]
    assert run_bolt(Filter(lambda t: "humidity" in t and "dry" not in t), rows).emitted == [("dry",)]
    assert run_bolt(Filter(lambda t: None in t), [*rows, {"humidity": None}]).emitted == [(None,)]
