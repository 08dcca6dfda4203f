"""Our jobs' sinks."""

from tally import Tally, publish

from topology import BatchBolt


class Total(BatchBolt):
    """Tallies one field."""

    def __init__(self, field):
        self.field = field

    def prepare(self, context):
        self.tally = Tally()

    def execute_batch(self, batch):
        self.tally.add_many(batch.column(self.field))

    def cleanup(self):
        publish()


class LatestCounts(Total):
    """Tallies the field `count`, by the key in `field`."""

    def execute_batch(self, batch):
        self.tally.set_counts(zip(batch.column(self.field), batch.column("count"), strict=True))
