"""One tuple, whose arrival is noted, and then nothing."""

import os
import time
from pathlib import Path

from bolts import ParseJson
from topology import Bolt, Spout, TopologyBuilder


class Once(Spout):
    outputs = ["value"]
    is_sent = False

    def next_tuple(self):
        if not self.is_sent:
            self.emit([b'{"n": 1}'])
            self.is_sent = True


class Note(Bolt):
    def execute(self, tup):
        Path(os.environ["FOLDER"], "result").write_text(f"[{time.time()}, {os.getpid()}]\n")


builder = TopologyBuilder("startup")
builder.set_spout("once", Once())
builder.set_bolt("parse", ParseJson({"n": int})).shuffle_grouping("once")
builder.set_bolt("note", Note()).shuffle_grouping("parse")
startup = builder.create_topology()
