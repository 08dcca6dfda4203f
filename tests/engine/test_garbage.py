"""A turn's tuples must go when it ends, and not wait in a cycle for the collector, which runs seldom."""

import gc
from types import FrameType

import pytest

from bolts import Count, CountWindow, Filter, ParseCsv, ParseJson, Window
from spouts import IterableSpout
from tests.support.components import chain
from topology import BatchBolt, Bolt, Tuple
from topology.testing import Simulation


class Converts(Bolt):
    def execute(self, tup):
        try:
            int(tup.value)
        except ValueError as error:
            raise RuntimeError("no number") from error


class ConvertsAsync(Bolt):
    async def execute(self, tup):
        int(tup.value)


class ConvertsAll(BatchBolt):
    def execute_batch(self, batch):
        list(map(int, batch.column("value")))


class ConvertsAndAcks(Bolt):
    auto_ack = False

    def execute(self, tup):
        int(tup.value)
        self.ack(tup)


BOLTS = [
    *(kind() for kind in (Converts, ConvertsAsync, ConvertsAll, ConvertsAndAcks)),
    Filter(lambda t: int(t.value)),
    ParseJson({"n": int}),
    ParseCsv({"n": int}),
    Window(CountWindow(7), aggregates={"n": Count()}),
]


def count_frames_and_lists_of_tuples():
    return sum(
        isinstance(it, FrameType) or (type(it) is list and any(isinstance(item, Tuple) for item in it[:1]))
        for it in gc.get_objects()
    )


@pytest.mark.parametrize("bolt", BOLTS, ids=lambda bolt: type(bolt).__name__)
def test_turns_leave_nothing_behind_even_with_failures(bolt):
    payloads = [b"1", b'{"n": 1}', b'{"n": "one"}', b'{"n": ', b"\xff", b'{"N": 2}'] * 20
    with Simulation(chain(IterableSpout(payloads), bolt, max_pending=2)) as sim:
        gc.collect()
        gc.disable()
        try:
            before = count_frames_and_lists_of_tuples()
            assert sim.run().status().components["bolt0"].counters.executed >= len(payloads)
            assert count_frames_and_lists_of_tuples() - before < 20
        finally:
            gc.enable()
