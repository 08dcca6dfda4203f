"""A local job that reads from a spout into a sink which the test can stop."""

from contextlib import contextmanager
from types import SimpleNamespace

from bolts import Filter
from local_cluster import LocalCluster
from tests.support.waiting import wait_until
from topology import Config, TopologyBuilder, Unavailable


def numbered(start, stop):
    return [b"%d" % number for number in range(start, stop)]


class Reader:
    def __init__(self, cluster, spout, tasks, stopped, name, reset, dry, config):
        self.tuples = tuples = []
        self.sink = sink = SimpleNamespace(is_stopped=stopped)

        def take(tup):
            if sink.is_stopped:
                raise Unavailable("the sink is stopped", nothing_written=True)
            tuples.append(tup)

        builder = TopologyBuilder("reading", Config(**config))
        builder.set_spout(name, spout, tasks)
        inputs = builder.set_bolt("sink", Filter(take))
        for stream in spout.outputs if isinstance(spout.outputs, dict) else ["default"]:
            inputs.shuffle_grouping(name, stream=stream)
        self._name = name
        self.job = cluster.submit(builder.create_topology(), reset=reset, dry=dry)

    @property
    def source(self):
        self.job.wait(0)  # Raises if it has broken.
        return self.job.status().components[self._name]

    @property
    def values(self):
        return [tup.value for tup in self.tuples]

    def until(self, condition):
        return wait_until(condition, lambda: f"more than {len(self.tuples)} tuples, with {self.source}")

    def await_gauge(self, name, value):
        self.until(lambda: self.source.gauges.get(name) == value)

    def await_values(self, values):
        """Returns all that came."""
        self.until(lambda: self.source and set(self.values) >= set(values))
        return self.values


@contextmanager
def reader(spout, tasks=1, *, stopped=False, name="source", reset=False, dry=False, **config):
    """Gives a job whose tasks have all subscribed."""
    with LocalCluster() as cluster:
        running = Reader(cluster, spout, tasks, stopped, name, reset, dry, config)
        opened = running.job._worker.tasks.values()
        running.until(lambda: running.source and all(task.started for task in opened))
        try:
            yield running
        finally:
            if running.job.is_running:
                running.job.kill(wait=0 if running.sink.is_stopped else 30)
