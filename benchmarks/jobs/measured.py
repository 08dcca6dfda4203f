"""An endless parse, filter and count, which the benchmark switches through files in the folder SWITCHES."""

import json
import os
import threading
import time
from pathlib import Path

from bolts import Filter, ParseJson
from topology import BatchBolt, Spout, TopologyBuilder
from topology.api.measures import Histogram
from topology.engine.task import Task

SWITCHES = Path(os.environ["SWITCHES"])
FORM = b'{"SensorID":"sensor-%04d","Time":1798880000000,"Humidity":%d.5,"Temperature":21.5,"Room":"north"}'
PAYLOADS = [FORM % (n, 30 + n % 60) for n in range(4096)]


def unmeasured_turn(task, messages):
    for message in messages:
        task.receive(message)
    return task.step()


MEASURED = Task.take_turn, Histogram.add
UNMEASURED = unmeasured_turn, lambda histogram, seconds, count: None


class Readings(Spout):
    outputs = ["value"]

    def next_tuple(self):
        self.emit_columns([PAYLOADS[: self.wanted]])


class Count(BatchBolt):
    def prepare(self, context):
        self.context, self.count, self.is_measured, self.is_slow = context, 0, True, False
        threading.Thread(target=self.follow_switches, daemon=True).start()

    def execute_batch(self, batch):
        self.count += len(batch)
        if self.is_measured:
            self.context.count("humid readings", len(batch))
        if self.is_slow:
            time.sleep(0.2)

    def follow_switches(self):
        while True:
            self.is_measured, self.is_slow = ((SWITCHES / name).exists() for name in ("measured", "slow"))
            Task.take_turn, Histogram.add = MEASURED if self.is_measured else UNMEASURED
            (draft := SWITCHES / "draft").write_text(
                json.dumps([self.count, time.monotonic(), time.process_time()])
            )
            draft.replace(SWITCHES / "progress")
            time.sleep(0.1)


builder = TopologyBuilder("measured")
builder.set_spout("readings", Readings())
builder.set_bolt("parse", ParseJson({"SensorID": str, "Humidity": float})).shuffle_grouping("readings")
builder.set_bolt("humid", Filter(lambda reading: reading.Humidity > 60)).shuffle_grouping("parse")
builder.set_bolt("count", Count()).shuffle_grouping("humid")
measured = builder.create_topology()
