"""A source and a sink that work in whole batches, which is Bytewax's quickest way."""

from bytewax.inputs import DynamicSource, StatelessSourcePartition
from bytewax.outputs import DynamicSink, StatelessSinkPartition
from tally import Tally, start_clock

BATCH = 1000


class ListSource(DynamicSource):
    def __init__(self, items):
        self.items = items

    def build(self, step_id, worker_index, worker_count):
        return _Slices(self.items[worker_index::worker_count])


class _Slices(StatelessSourcePartition):
    def __init__(self, items):
        self.batches = (items[at : at + BATCH] for at in range(0, len(items), BATCH))
        start_clock()

    def next_batch(self):
        return next(self.batches)


class TallySink(DynamicSink):
    """Calls `write(tally, items)`."""

    def __init__(self, write):
        self.write = write

    def build(self, step_id, worker_index, worker_count):
        return _Tallying(self.write)


class _Tallying(StatelessSinkPartition):
    def __init__(self, write):
        self.write, self.tally = write, Tally()

    def write_batch(self, items):
        self.write(self.tally, items)
