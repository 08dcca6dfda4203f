"""A job in which older rows reach a sink after newer ones."""

from bolts import Filter
from spouts import IterableSpout
from topology import Config, TopologyBuilder


class HeldBack:
    """Fails rows whose text is "old", so many times in all."""

    def __init__(self, times):
        self.times = times

        def passes(tup):  # A function is not copied with its component.
            if tup.text == "old" and self.times:
                self.times -= 1
                raise RuntimeError("not yet")
            return True

        self.passes = passes


def replaying(given, held, sink, fields=("id", "text"), **config):
    builder = TopologyBuilder("replaying", Config(**config))
    builder.set_spout("rows", IterableSpout(given, list(fields)))
    builder.set_bolt("held", Filter(held.passes)).shuffle_grouping("rows")
    builder.set_bolt("sink", sink).shuffle_grouping("held")
    return builder.create_topology()
