"""Small components for tests of the engine."""

from collections import deque

from topology import BatchBolt, Bolt, Config, Spout, TopologyBuilder


class Feeder(Spout):
    """Emits what `feed` is given, with the value as its id, and notes the acks. The engine replays."""

    outputs = ["n"]

    def __init__(self, values=None):
        self.bounded = values is not None
        self.waiting = deque(values or ())
        self.acked = []

    def open(self, context):
        self.waiting = deque(list(self.waiting)[context.task_index :: context.task_count])

    def feed(self, *values):
        self.waiting += values

    def next_tuple(self):
        if self.waiting:
            value = self.waiting.popleft()
            self.emit([value], id=value)
        elif self.bounded:
            self.finish()

    def ack(self, id):
        self.acked.append(id)


class StormFeeder(Feeder):
    """Overrides `fail`, so it owns the replay. It does none."""

    def __init__(self, values=None):
        super().__init__(values)
        self.failed = []

    def fail(self, id):
        self.failed.append(id)


class Counting(Spout):
    outputs = ["n"]
    count = 0

    def next_tuple(self):
        self.emit([self.count], id=self.count)
        self.count += 1


class Collect(Bolt):
    """Notes the first field of each tuple, and passes it on."""

    outputs = ["n"]

    def prepare(self, context):
        self.seen = []

    def execute(self, tup):
        self.seen.append(tup[0])
        self.emit([tup[0]])


class Does(Bolt):
    """Its `execute` is the function that it is given. Extra arguments become attributes."""

    outputs = ["n"]

    def __init__(self, execute, **attributes):
        self._execute = execute
        vars(self).update(attributes)

    def prepare(self, context):
        self.context = context

    def execute(self, tup):
        self._execute(self, tup)


class Holder(Bolt):
    """Keeps every tuple, by its first field, for the test to ack or fail."""

    outputs = ["n"]
    auto_ack = False

    def prepare(self, context):
        self.held = {}

    def execute(self, tup):
        self.held[tup[0]] = tup


class Batches(BatchBolt):
    """Calls the function that it is given with each batch, and notes the batches that did not raise."""

    outputs = ["n"]
    batch_size = 10
    batch_seconds = 60

    def __init__(self, execute=lambda bolt, batch: None, **attributes):
        self._execute, self.done = execute, []
        vars(self).update(attributes)

    def prepare(self, context):
        self.clock = context.clock

    def execute_batch(self, batch):
        self._execute(self, batch)
        self.done.append([tup[0] for tup in batch])


def chain(spout, *bolts, name="test", **config):
    """A line of components named "spout", "bolt0", "bolt1"... A bolt may be paired with its parallelism."""
    builder = TopologyBuilder(name, Config(**config))
    builder.set_spout(source := "spout", spout)
    for at, bolt in enumerate(bolts):
        builder.set_bolt(f"bolt{at}", *(bolt if isinstance(bolt, tuple) else [bolt])).shuffle_grouping(source)
        source = f"bolt{at}"
    return builder.create_topology()
