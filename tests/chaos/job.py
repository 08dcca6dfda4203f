"""The topology that the fault tests submit: numbered messages go from `source` through `step` to `store`.

`Flow` copies this file into a project, beside a `job.json` with the options.
"""

import ctypes
import json
import os
import resource
import time
from array import array
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from bolts import Map, SqlInsert
from spouts import KafkaSpout
from topology import BatchBolt, Bolt, Config, Guarantee, Spout, TopologyBuilder
from topology.connect.progress import Progress

options = SimpleNamespace(**json.loads(Path(__file__).with_name("job.json").read_text()))
folder = Path(options.folder)


class Counter(Spout):
    """Counts up to the number in the file "sent", and keeps its position in the state store."""

    outputs = ["value"]

    def open(self, context):
        self.positions = context.positions
        self.progress = Progress(self.positions.load().get("next", 0))

    def next_tuple(self):
        first = self.progress.next_offset
        numbers = np.arange(first, min(first + self.wanted, int((folder / "sent").read_text())))
        if len(numbers):
            self.progress.emitted(numbers, first + len(numbers))
            self.emit_columns([[(b"%d" % n).ljust(options.size) for n in numbers]], numbers)

    def ack_many(self, ids):
        self.progress.finished(ids)

    def commit(self):
        self.positions.save({"next": self.progress.position})


def parse(tup):
    number = int(tup.value)
    if number in options.deadly:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        ctypes.string_at(0) if options.death == "segfault" else os._exit(3)
    if options.gate is not None and number >= options.gate:
        wait_at_the_gate()
    return [number, tup.value]


def wait_at_the_gate():
    """Holds the GIL for `options.busy` seconds, as a C library can, and then waits for the test."""
    if not (folder / "open").exists():
        (folder / "held").touch()
        ctypes.PyDLL(None).sleep(options.busy)
        while not (folder / "open").exists():
            time.sleep(0.01)
    options.gate = None


class Step(Bolt):
    outputs = ["n", "value"]

    def execute(self, tup):
        if options.delay:
            time.sleep(options.delay)
        self.emit(parse(tup))


class BatchStep(BatchBolt):
    outputs = ["n", "value"]

    def execute_batch(self, batch):
        for tup in batch:
            self.emit(parse(tup))


class Store(BatchBolt):
    """Its open batch means that a flowing topology always has messages in flight."""

    batch_size = 5000
    batch_seconds = 0.05

    def prepare(self, context):
        self.file = os.open(folder / "stored", os.O_WRONLY | os.O_APPEND)

    def execute_batch(self, batch):
        time.sleep(options.store_delay)
        os.write(self.file, array("q", [tup.n for tup in batch]))


steps = {"Map": Map(parse, outputs=Step.outputs), "Bolt": Step(), "BatchBolt": BatchStep()}
config = Config(
    workers=options.workers, guarantee=Guarantee(options.guarantee), message_timeout=options.timeout
)
builder = TopologyBuilder(options.name, config)
source = KafkaSpout(options.servers, options.topic, options.topic) if options.topic else Counter()
store = SqlInsert(options.database, "numbers", ["n"], batch_seconds=0.1) if options.database else Store()
builder.set_spout("source", source, options.parallelism if options.topic else 1)
builder.set_bolt("step", steps[options.step], options.parallelism).shuffle_grouping("source")
builder.set_bolt("store", store, options.parallelism).fields_grouping("step", "n")
job = builder.create_topology()
