"""Small stateful components and graphs."""

from bolts import Filter
from tests.support.components import Feeder
from topology import Bolt, Config, TopologyBuilder


class Log(Feeder):
    """Starts from its first value in every life, as a source that has lost its commits does."""

    outputs = ["n", "key"]

    def open(self, context):
        self.emitted = 0

    def next_tuple(self):
        if self.waiting:
            self.emit([self.emitted, self.waiting.popleft()], id=self.emitted)
            self.emitted += 1
        elif self.bounded:
            self.finish()

    def locate(self, id):
        return "log", id


class Count(Bolt):
    outputs = ["key", "count"]

    def execute(self, tup):
        self.state[tup.key] = self.state.get(tup.key, 0) + 1
        self.emit([tup.key, self.state[tup.key]])


class Notes(Bolt):
    outputs = ["n"]

    def execute(self, tup):
        self.state.setdefault("seen", []).append(tup.n)
        self.emit([tup.n])


def fails(times, when):
    """Passes tuples on, but for the first `times` that `when` is true of."""
    failures = []

    def check(tup):
        if when(tup) and len(failures) < times:
            failures.append(tup)
            raise RuntimeError("not this time")
        return True

    return Filter(check)


def branches(spout, stateful, other, **config):
    builder = TopologyBuilder("test", Config(**config))
    builder.set_spout("log", spout)
    builder.set_bolt("count", stateful).shuffle_grouping("log")
    builder.set_bolt("other", other).shuffle_grouping("log")
    return builder.create_topology()


def keyed(spout, bolt, parallelism=1, name="count", **config):
    builder = TopologyBuilder("test", Config(**config))
    builder.set_spout("log", spout)
    builder.set_bolt(name, bolt, parallelism).fields_grouping("log", "key")
    return builder.create_topology()


def states(sim, parallelism=1):
    return [dict(sim.component("count", index).state) for index in range(parallelism)]
