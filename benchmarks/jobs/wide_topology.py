"""The case that CASE names."""

import os
from functools import partial
from itertools import islice

from tally import RECORDS, Tally, publish, start_clock
from tally_bolts import LatestCounts, Total

from benchmarks.cases import cases_in
from topology import Config, Spout, TopologyBuilder

case = cases_in(os.environ["CASES"])[os.environ["CASE"]]


class Bulk(Spout):
    """Where the case has a sink of its own, the acks are what is tallied."""

    outputs = case.fields

    def open(self, context):
        self.columns, self.tally = case.columns(RECORDS), Tally()

    def activate(self):
        start_clock()

    def next_tuple(self):
        *others, last = self.columns
        if values := list(islice(last, self.wanted)):
            columns = [*(list(islice(column, len(values))) for column in others), values]
            self.emit_columns(columns, values if case.stored else None)
        else:
            self.finish()

    def ack_many(self, ids):
        if case.stored:
            self.tally.add_many(ids)

    def close(self):
        publish()


class TotalFromTheStart(Total):
    """A broker's spout may have received most of its input by the time of the first result."""

    def prepare(self, context):
        super().prepare(context)
        start_clock()


builder = TopologyBuilder("wide", Config(workers=2))
builder.set_spout(source := "source", case.spout(partial(case.rows, RECORDS)) if case.spout else Bulk())
for at, step in enumerate(case.steps()):
    inputs = builder.set_bolt(f"step{at}", step.bolt, step.tasks)
    for stream in step.streams:
        getattr(inputs, f"{step.grouping}_grouping")(source, *step.arguments, stream=stream)
    source = f"step{at}"
if not case.stored:
    total = TotalFromTheStart("n") if case.server else Total("n")
    builder.set_bolt("tally", LatestCounts("key") if case.counts_keys else total).shuffle_grouping(source)
wide = builder.create_topology()
