"""The topology in the dumps of stored formats: it saves a position and makes a dead letter."""

from bolts import ParseJson
from topology import Spout, TopologyBuilder


class Source(Spout):
    outputs = ["value"]

    def open(self, context):
        self.positions = context.positions
        self.start = self.positions.load().get("next", 0)
        self.values = [b'{"n": 1}', b"{broken"][self.start :]

    def next_tuple(self):
        if self.values:
            self.emit([self.values.pop(0)], id=1 - len(self.values))

    def commit(self):
        self.positions.save({"next": 2})


builder = TopologyBuilder("stored")
builder.set_spout("source", Source())
builder.set_bolt("parse", ParseJson({"n": int})).shuffle_grouping("source")
