"""Small topologies for the tests of connectors."""

import pytest

from local_cluster import LocalCluster
from tests.support.waiting import wait_until
from topology import BatchBolt, Bolt, Config, TopologyBuilder


@pytest.fixture
def cluster():
    with LocalCluster() as cluster:
        yield cluster


def chain(spout, *bolts, parallelism=1, **config):
    builder = TopologyBuilder("job", Config(**config))
    builder.set_spout(upstream := "source", spout, parallelism)
    for number, bolt in enumerate(bolts):
        builder.set_bolt(f"step{number}", bolt).shuffle_grouping(upstream)
        upstream = f"step{number}"
    return builder.create_topology()


def calling(function):
    class Call(Bolt):
        def execute(self, tup):
            function(tup)

    return Call()


def holding(held):
    """Adds to `held` each payload, with a function that acks it."""

    class Hold(Bolt):
        auto_ack = False

        def execute(self, tup):
            held.append((tup.value, lambda: self.ack(tup)))

    return Hold()


def patient_batches(sizes, size):
    """A batch that is not full would outlast any test."""

    class Patient(BatchBolt):
        batch_size, batch_seconds = size, 3600

        def execute_batch(self, batch):
            sizes.append(len(batch))

    return Patient()


def numbered(count, start=0):
    return [b"%d" % number for number in range(start, start + count)]


def source(job):
    job.wait(0)  # Raises if it has broken.
    return job.status().components["source"]


def await_count(items, count):
    wait_until(lambda: len(items) >= count, lambda: f"{count} items, having {len(items)}")


def await_consumer(job):
    wait_until(lambda: source(job).gauges.get("prefetch"), "the spout to subscribe")
