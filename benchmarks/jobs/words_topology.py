"""Storm's first example: plain classes that take a tuple at a time."""

from collections import defaultdict

from samples import sentences
from tally import RECORDS, Tally, publish, start_clock

from topology import Bolt, Config, Spout, TopologyBuilder


class Sentences(Spout):
    outputs = ["sentence"]

    def open(self, context):
        self.sentences = sentences(RECORDS)[context.task_index :: context.task_count]

    def activate(self):
        start_clock()

    def next_tuple(self):
        if self.sentences:
            self.emit([self.sentences.pop()])
        else:
            self.finish()


class Split(Bolt):
    outputs = ["word"]

    def execute(self, tup):
        for word in tup.sentence.split():
            self.emit([word])


class Count(Bolt):
    tick_seconds = 3600  # So the only tick is the one at the end of the input.

    def prepare(self, context):
        self.counts, self.tally = defaultdict(int), Tally()

    def execute(self, tup):
        self.counts[tup.word] += 1

    def tick(self):
        self.tally.set_counts(self.counts.items())
        publish()


builder = TopologyBuilder("words", Config(workers=2))
builder.set_spout("sentences", Sentences(), 2)
builder.set_bolt("split", Split(), 2).shuffle_grouping("sentences")
builder.set_bolt("count", Count(), 2).fields_grouping("split", "word")
words = builder.create_topology()
