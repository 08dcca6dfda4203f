"""A bolt that takes several streams of one component gets their tuples in the order of the emits."""

import asyncio
import sqlite3
from contextlib import closing
from random import Random

import pytest

from bolts import Filter, Map, SqlInsert
from tests.state.graphs import Log
from tests.support.components import Batches, Does, Feeder
from topology import BadRecord, Bolt, Config, TopologyBuilder
from topology.api.columns import ColumnBolt, Transformed
from topology.testing import Simulation

OUTPUTS = {"narrow": ["n"], "wide": ["n", "text", "items"], "other": ["n"]}
DICE = Random(0)
STREAMS = [[DICE.choice(list(OUTPUTS)) for _ in range(DICE.randrange(3))] for _ in range(600)]


def emits_for(n):
    return [([n, str(n), [n]] if stream == "wide" else [n], stream) for stream in STREAMS[n]]


EXPECTED = [(stream, *values) for n in range(600) for values, stream in emits_for(n) if stream != "other"]


def sort(bolt, tup, **how):
    for values, stream in emits_for(tup.n):
        bolt.emit(values, stream, **how)


def sort_and_ack(bolt, tup):
    sort(bolt, tup)
    bolt.ack(tup)


class AsyncSorter(Bolt):
    outputs = OUTPUTS

    async def execute(self, tup):
        for _ in range(tup.n % 3):
            await asyncio.sleep(0)
        sort(self, tup)


class SortingSpout(Feeder):
    outputs = OUTPUTS

    def emit(self, values, id):
        for at, (row, stream) in enumerate(emits_for(id)):
            super().emit(row, 2 * id + at, stream)


class LocatedSpout(SortingSpout):
    def locate(self, id):
        return "log", id


SORTERS = {
    "spout": SortingSpout(range(600)),
    "located spout": LocatedSpout(range(600)),
    "bolt": Does(sort, outputs=OUTPUTS),
    "unanchored": Does(lambda bolt, tup: sort(bolt, tup, anchors=[]), outputs=OUTPUTS),
    "async": AsyncSorter(),
    "manual": Does(sort_and_ack, outputs=OUTPUTS, auto_ack=False),
    "stateful": Does(sort, outputs=OUTPUTS, stateful=True),
    "batch": Batches(lambda bolt, batch: [sort(bolt, tup) for tup in batch], outputs=OUTPUTS),
}
TAKING_TURNS = Does(
    lambda bolt, tup: bolt.emit([tup.n], ["narrow", "wide"][tup.n % 3 % 2]),
    outputs={"narrow": ["n"], "wide": ["n"]},
)
TAKERS = {
    "bolt": lambda note: Does(lambda _, tup: note(tup)),
    "manual": lambda note: Does(lambda bolt, tup: (note(tup), bolt.ack(tup)), auto_ack=False),
    "stateful": lambda note: Does(lambda _, tup: note(tup), stateful=True),
    "map": lambda note: Map(lambda tup: [note(tup)], ["n"]),
    "batch": lambda note: Batches(lambda _, batch: list(map(note, batch))),
}


def builder_for(sorter, taker, tasks=1, spout=None, **config):
    builder = TopologyBuilder("test", Config(**config))
    if isinstance(sorter, Feeder):
        builder.set_spout("sort", sorter)
    else:
        builder.set_spout("spout", spout or Feeder(range(600)))
        builder.set_bolt("sort", sorter).shuffle_grouping("spout")
    inputs = builder.set_bolt("take", taker, tasks)
    inputs.fields_grouping("sort", "n", stream="narrow").fields_grouping("sort", "n", stream="wide")
    return builder


def graph(*arguments, **keywords):
    return builder_for(*arguments, **keywords).create_topology()


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize("taker", TAKERS)
@pytest.mark.parametrize("sorter", SORTERS)
def test_every_kind_of_component_keeps_the_order(sorter, taker, workers):
    seen = []
    taking = TAKERS[taker](lambda tup: seen.append((tup._stream, *tup)))
    with Simulation(graph(SORTERS[sorter], taking, workers=workers)).run() as sim:
        assert (seen, sim.dead_letters) == (EXPECTED, [])


def test_a_filter_passes_on_the_fields_alone():
    with Simulation(graph(TAKING_TURNS, Filter(lambda tup: tup.n % 5))).run() as sim:
        assert sim.emitted("take") == [(n,) for n in range(600) if n % 5]


def test_a_subclass_that_reads_columns_gets_one_stream_at_a_time():
    class Evens(Filter):
        def transform(self, rows):
            return Transformed(parents=[at for at, n in enumerate(rows.column("n")) if not n % 2])

    with Simulation(graph(TAKING_TURNS, Evens(bool))).run() as sim:
        assert sim.emitted("take") == [(n,) for n in range(0, 600, 2)]


def test_a_ticks_emits_follow_the_columns_before_them():
    class Ticking(ColumnBolt):
        outputs = {"default": ["n"], "ticks": ["n"]}
        stateful, tick_seconds, count = True, 0.001, 0

        def transform(self, rows):
            self.count += len(rows)
            return Transformed()

        def tick(self):
            self.emit([self.count], "ticks")

    seen, builder = [], TopologyBuilder("test")
    builder.set_spout("spout", Feeder(range(2000)))
    builder.set_bolt("tick", Ticking()).shuffle_grouping("spout")
    inputs = builder.set_bolt("take", Does(lambda _, tup: seen.append(tup.n)))
    inputs.shuffle_grouping("tick").shuffle_grouping("tick", stream="ticks")
    with Simulation(builder.create_topology()).run():
        assert (seen, set(seen) - {2000}) == (sorted(seen), set(range(2000)))


@pytest.mark.parametrize("sorter", SORTERS)
def test_an_ordered_bolt_further_down_has_that_order_too(sorter):
    seen, builder = [], builder_for(SORTERS[sorter], Map(lambda tup: [(tup._stream, *tup)], ["row"]))
    ordered = Does(lambda _, tup: seen.append(tup.row), stateful=True, ordered=True)
    builder.set_bolt("ordered", ordered).shuffle_grouping("take")
    with Simulation(builder.create_topology()).run():
        assert seen == EXPECTED


@pytest.mark.parametrize("ways", [("count", "count"), ("firsts", "others")])
def test_an_upsert_ends_with_the_last_emit_of_either_stream(ways, tmp_path):
    def count(bolt, tup):
        bolt.state[tup.key] = n = bolt.state.get(tup.key, 0) + 1
        bolt.emit([tup.key, n], "first" if n == 1 else "again")

    builder, fields = TopologyBuilder("test"), ["key", "n"]
    builder.set_spout("log", Log([n // 3 for n in range(3000)]))
    counter = Does(count, stateful=True, outputs={"first": fields, "again": fields})
    builder.set_bolt("count", counter).shuffle_grouping("log")
    sink = builder.set_bolt("sql", SqlInsert(f"sqlite:///{tmp_path}/db", "t", key="key", create=True))
    for way, stream in zip(ways, counter.outputs, strict=True):
        if way != "count":
            builder.set_bolt(way, Filter(bool)).shuffle_grouping("count", stream=stream)
        sink.shuffle_grouping(way, stream=stream if way == "count" else "default")
    with Simulation(builder.create_topology()).run(), closing(sqlite3.connect(tmp_path / "db")) as database:
        assert database.execute("SELECT n, count(*) FROM t GROUP BY n").fetchall() == [(3, 1000)]


def test_a_dead_letter_has_its_own_stream_and_the_values_as_they_came():
    def refuse_wide(bolt, tup):
        if tup._stream == "wide":
            tup.items.clear()
            raise BadRecord("no")

    with Simulation(graph(SORTERS["bolt"], Does(refuse_wide), workers=3)).run() as sim:
        found = [(letter.stream, *letter.values.values()) for letter in sim.dead_letters]
        assert sorted(found) == [row for row in EXPECTED if row[0] == "wide"]
        assert sorted(sim.component("spout").acked) == list(range(600))


def test_state_knows_a_replay_that_comes_alone():
    failed = set()

    def count(bolt, tup):
        if tup._stream == "wide" and tup.n not in failed:
            failed.add(tup.n)
            raise RuntimeError("once")
        bolt.state[tup.n] = bolt.state.get(tup.n, 0) + 1

    topology = graph(SORTERS["bolt"], Does(count, stateful=True), tasks=2, spout=Log(range(600)), workers=2)
    with Simulation(topology).run() as sim:
        counts = {n: count for index in (0, 1) for n, count in sim.component("take", index).state.items()}
    numbers = [n for _, n, *_ in EXPECTED]
    assert counts == {n: numbers.count(n) for n in numbers}
