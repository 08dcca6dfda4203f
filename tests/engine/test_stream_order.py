"""A bolt that takes several streams of one component gets their tuples in the order of the emits."""

import asyncio
from random import Random

import pytest

from bolts import Filter, Map
from tests.state.graphs import Log
from tests.support.components import Batches, Does, Feeder
from topology import BadRecord, Bolt, Config, TopologyBuilder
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
TAKERS = {
    "bolt": lambda note: Does(lambda _, tup: note(tup)),
    "manual": lambda note: Does(lambda bolt, tup: (note(tup), bolt.ack(tup)), auto_ack=False),
    "stateful": lambda note: Does(lambda _, tup: note(tup), stateful=True),
    "map": lambda note: Map(lambda tup: [note(tup)], ["n"]),
    "batch": lambda note: Batches(lambda _, batch: list(map(note, batch))),
}


def graph(sorter, taker, tasks=1, spout=None, **config):
    builder = TopologyBuilder("test", Config(**config))
    if isinstance(sorter, Feeder):
        builder.set_spout("sort", sorter)
    else:
        builder.set_spout("spout", spout or Feeder(range(600)))
        builder.set_bolt("sort", sorter).shuffle_grouping("spout")
    inputs = builder.set_bolt("take", taker, tasks)
    inputs.fields_grouping("sort", "n", stream="narrow").fields_grouping("sort", "n", stream="wide")
    return builder.create_topology()


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize("taker", TAKERS)
@pytest.mark.parametrize("sorter", SORTERS)
def test_every_kind_of_component_keeps_the_order(sorter, taker, workers):
    seen = []
    taking = TAKERS[taker](lambda tup: seen.append((tup._stream, *tup)))
    with Simulation(graph(SORTERS[sorter], taking, workers=workers)).run() as sim:
        assert (seen, sim.dead_letters) == (EXPECTED, [])


def test_a_filter_passes_on_the_fields_alone():
    sorter = Does(lambda bolt, tup: bolt.emit([tup.n], ["narrow", "wide"][tup.n % 3 % 2]))
    sorter.outputs = {"narrow": ["n"], "wide": ["n"], "unused": ["a", "b"]}
    with Simulation(graph(sorter, Filter(lambda tup: tup.n % 5))).run() as sim:
        assert sim.emitted("take") == [(n,) for n in range(600) if n % 5]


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
