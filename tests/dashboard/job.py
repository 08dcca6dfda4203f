"""A job that the tests steer through files in the folder STEERING."""

import os
import time
from pathlib import Path

from topology import Bolt, Config, Spout, TopologyBuilder

MARKUP = "<img src=x onerror=alert(1)>"


def is_set(switch):
    return Path(os.environ["STEERING"], switch).exists()


class Feed(Spout):
    outputs = ["n", "text", "id"]
    n = 0

    def open(self, context):
        context.gauges["lag"] = 1234

    def next_tuple(self):
        self.emit([self.n, MARKUP, (1 << 62) + 1])
        self.n += 1


class Check(Bolt):
    outputs = Feed.outputs

    def prepare(self, context):
        self.context = context

    def execute(self, tup):
        if tup.n == 3 and not is_set("mended"):
            raise ValueError(f"{tup.text} for {os.environ['SHOP_PASSWORD']}")
        if tup.n == 4 and not is_set("mended"):
            raise KeyError("four")
        self.context.count(MARKUP)
        self.emit(tup)


class Store(Bolt):
    def execute(self, tup):
        time.sleep(0.02)
        while is_set("stuck"):
            time.sleep(0.05)  # It hangs here.


builder = TopologyBuilder("shop", Config(max_attempts=1, workers=2))
builder.set_spout("feed", Feed())
builder.set_bolt("check", Check()).shuffle_grouping("feed")
builder.set_bolt("store", Store()).shuffle_grouping("check")
shop = builder.create_topology()
