"""Real runs, each with one deliberate fault, are measured well enough to find it."""

import asyncio
import threading
import time

import pytest

from bolts import Filter
from cluster.web.metrics.bottleneck import Cause
from cluster.web.metrics.watch import Watch
from local_cluster import LocalCluster
from tests.support.components import Counting, Feeder
from tests.support.waiting import wait_until
from topology import BatchBolt, Bolt, Config, TopologyBuilder
from topology.api.measures import MAX_COUNTERS

RELEASED = threading.Event()


class Slow(Bolt):
    def execute(self, tup):
        time.sleep(0.02)


class SlowSink(BatchBolt):
    batch_size = 20

    def execute_batch(self, batch):
        time.sleep(0.05)


class SlowAsync(Bolt):
    concurrency = 5

    async def execute(self, tup):
        await asyncio.sleep(0.05)


class Holder(Bolt):
    auto_ack = False

    def execute(self, tup):
        pass


class Down(Bolt):
    def execute(self, tup):
        raise ConnectionError("the database is down")


class Stuck(Bolt):
    def execute(self, tup):
        RELEASED.wait()


def graph(spout, suspect, tasks=1, **config):
    builder = TopologyBuilder("measured", Config(**config))
    builder.set_spout("feed", spout)
    builder.set_bolt("even", Filter(lambda tup: tup.n % 2 == 0)).shuffle_grouping("feed")
    builder.set_bolt("suspect", suspect, tasks).global_grouping("even")
    builder.set_bolt("bystander", Filter(lambda tup: True)).shuffle_grouping("even")
    return builder.create_topology()


@pytest.mark.parametrize(
    ("bolt", "options", "cause"),
    [
        (Slow, {}, Cause.BUSY),
        (Slow, {"max_pending": 4}, Cause.BUSY),
        (SlowSink, {}, Cause.BUSY),
        (SlowAsync, {}, Cause.BUSY),
        (Slow, {"tasks": 3}, Cause.HOT_TASK),
        (Holder, {"max_pending": 50}, Cause.HOLDING),
        (Down, {}, Cause.OUTAGE),
        (Stuck, {}, Cause.STUCK),
    ],
)
def test_the_suspect_is_found(bolt, options, cause, monkeypatch):
    monkeypatch.setattr("topology.runtime.threads.STUCK_SECONDS", 0.2 if bolt is Stuck else 600)
    RELEASED.clear()
    job, watch = LocalCluster().submit(graph(Counting(), bolt(), **options)), Watch()

    def is_found():
        watch.sample(job.topology.describe(), job.reports(), time.time())
        return (found := watch.live.bottleneck) and (found.component, found.cause) == ("suspect", cause)

    try:
        wait_until(is_found, lambda: watch.live)
    finally:
        RELEASED.set()
        job.kill(wait=0)


@pytest.mark.parametrize(("bolt", "call_seconds"), [(Slow, 0.02), (SlowSink, 0.05), (SlowAsync, 0.05)])
def test_edges_count_their_rows_and_each_tuple_has_its_whole_call(bolt, call_seconds):
    job = LocalCluster().submit(graph(Feeder(range(20)), bolt()))
    job.wait()
    measures = {report.component: report.measures for report in job.reports()}
    assert measures["feed"].sent == {"even": 20}
    assert measures["even"].sent == {"suspect": 10, "bystander": 10}
    assert sum(measures["feed"].latency.counts.values()) == 20
    assert sum(measures["suspect"].latency.counts.values()) == 10
    # A sleep is never shorter than asked for, so load cannot break these.
    assert measures["suspect"].latency.seconds >= 9 * call_seconds
    assert measures["feed"].latency.seconds >= 9 * call_seconds


def test_whatever_a_bolt_puts_in_its_gauges_can_be_reported(monkeypatch):
    class Careless(Bolt):
        def prepare(self, context):
            context.gauges.update({"lag": 3, 404: 1, "to a-long-secret": 2})
            context.gauges.update(none=None, text="high", huge=10**400)
            context.gauges.update({f"user {number}": 1 for number in range(1000)})

        def execute(self, tup):
            pass

    monkeypatch.setattr("topology.api.secrets._known", ("a-long-secret", "a"))
    job = LocalCluster().submit(graph(Feeder(range(2)), Careless()))
    job.wait()
    gauges = job.status().components["suspect"].gauges
    assert (gauges["lag"], gauges["404"], gauges["to ***"]) == (3, 1, 2)
    assert len(gauges) == MAX_COUNTERS - 3
