"""Failures must not keep their turn's rows alive until the cycle collector happens to run."""

import gc
from types import FrameType

import pytest

from bolts import Filter, ParseCsv, ParseJson
from spouts import IterableSpout
from tests.support.components import chain
from topology import BatchBolt, Bolt
from topology.testing import Simulation


class Converts(Bolt):
    def execute(self, tup):
        try:
            int(tup.value)
        except ValueError as error:
            raise RuntimeError("no number") from error


class ConvertsAll(BatchBolt):
    def execute_batch(self, batch):
        list(map(int, batch.column("value")))


@pytest.mark.parametrize(
    "bolt",
    [Converts(), ConvertsAll(), Filter(lambda t: int(t.value)), ParseJson({"n": int}), ParseCsv({"n": int})],
    ids=lambda bolt: type(bolt).__name__,
)
def test_failures_leave_no_frames_behind(bolt):
    payloads = [b"1", b'{"n": 1}', b'{"n": "one"}', b'{"n": ', b"\xff", b'{"N": 2}'] * 20
    with Simulation(chain(IterableSpout(payloads), bolt)) as sim:
        gc.collect()
        gc.disable()
        try:
            before = sum(isinstance(it, FrameType) for it in gc.get_objects())
            assert sim.run().dead_letters
            assert sum(isinstance(it, FrameType) for it in gc.get_objects()) - before < 10
        finally:
            gc.enable()
