"""A spout that times its own acks. storm/Latency.java does the same."""

import json
import os
from math import inf
from pathlib import Path
from time import perf_counter

from topology import Bolt, Config, Spout, TopologyBuilder

WARM_UP, SECONDS = float(os.environ["WARM_UP"]), float(os.environ["SECONDS"])


class Paced(Spout):
    outputs = ["n"]

    def open(self, context):
        self.steps = self.phases()

    def next_tuple(self):
        next(self.steps, None)

    def ack(self, id):
        self.latencies.append(perf_counter() - id)

    def phases(self):
        yield from self.phase(inf, WARM_UP)
        peak = yield from self.phase(inf, SECONDS)
        half = yield from self.phase(peak["rate"] / 2, SECONDS)
        light = yield from self.phase(1000, SECONDS)
        Path(os.environ["FOLDER"], "result").write_text(json.dumps([light, half, peak]) + "\n")

    def phase(self, rate, seconds):
        self.latencies = []  # Freeing the last phase's takes long enough to cause a burst.
        sent, began = 0, perf_counter()
        while (now := perf_counter()) < began + seconds:
            if sent < (now - began) * rate:
                self.emit([sent], id=now)
                sent += 1
            yield
        while len(self.latencies) < sent:
            yield
        rate = sent / (perf_counter() - began)
        self.latencies.sort()
        return {"rate": rate, "p50": self.latencies[sent // 2], "p99": self.latencies[sent * 99 // 100]}


class Forward(Bolt):
    outputs = ["n"]

    def execute(self, tup):
        self.emit([tup.n])


class Drop(Bolt):
    def execute(self, tup):
        pass


# Tasks are dealt in turn, so both hops cross between the workers.
builder = TopologyBuilder("latency", Config(workers=2))
builder.set_spout("paced", Paced())
builder.set_bolt("forward", Forward()).shuffle_grouping("paced")
builder.set_bolt("drop", Drop()).shuffle_grouping("forward")
latency = builder.create_topology()
