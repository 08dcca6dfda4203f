"""The meter, and what a watch makes of its readings, on a fake clock."""

from decimal import Decimal

import numpy as np
import pytest

from cluster.web.metrics.rates import percentile
from cluster.web.metrics.watch import HISTORY_SECONDS, POINT_SECONDS, Watch
from topology.api.measures import MAX_COUNTERS, OTHER_COUNTERS, Histogram, Measures, Tallies
from topology.api.reports import Counters, TaskReport
from topology.api.secrets import remember
from topology.engine.meter import Meter, Spent

GRAPH = {"components": [{"name": "feed", "inputs": []}]}


def report(age, emitted, born=0.0):
    return TaskReport(
        task=0,
        component="feed",
        is_spout=True,
        counters=Counters(emitted=emitted, failed=age, timed_out=2 * age),
        pending=0,
        queued=0,
        gauges={"lag": 7},
        measures=Measures(born=born, age=age, busy=age / 4),
    )


def test_time_goes_to_each_account_and_an_unfinished_call_counts():
    now = [0]
    meter = Meter(lambda: now[0], born=0)
    for accounts, seconds in (([Spent.BUSY], 1), (["a", "b"], 2), ([], 4), (["a"], 8), ([Spent.BUSY], 16)):
        meter.spend_on(accounts)
        now[0] += seconds
    measures = meter.read({"a": 0, "b": 0})
    assert (measures.age, measures.busy, measures.held_up) == (31, 17, {"a": 10, "b": 2})


def test_percentiles_are_close_to_the_true_ones():
    times, histogram = np.random.default_rng(0).lognormal(-6, 2, 5000), Histogram()
    for seconds in times:
        histogram.add(seconds, 1)
    for share in (0.5, 0.95, 0.99):
        assert percentile(histogram.counts, share) == pytest.approx(np.quantile(times, share), rel=0.15)
    assert percentile({}, 0.5) is None


def test_rates_follow_the_tasks_own_clock_and_survive_its_restart():
    watch = Watch()
    for age in range(10):
        watch.sample(GRAPH, [report(age, 100 * age)], now=3 * age)
    reading = watch.live.components["feed"]
    assert (reading.throughput, reading.failed, reading.timed_out) == pytest.approx((100, 1, 2))
    assert (reading.capacity, reading.lag) == pytest.approx((0.25, 7))
    for age in range(2):
        watch.sample(GRAPH, [report(age, 30 * age, born=40.0)], now=40 + age)
    assert watch.live.components["feed"].throughput == 30


def test_a_task_whose_reports_stop_falls_silent():
    watch = Watch()
    for now in range(20):
        watch.sample(GRAPH, [report(min(now, 5), 100 * min(now, 5))], now)
    (task,) = watch.live.components["feed"].tasks
    assert (task.is_silent, task.throughput) == (True, 0)


def test_history_keeps_an_hour_and_only_the_graphs_components():
    watch, end = Watch(), HISTORY_SECONDS + 200
    for now in range(0, end + 1, POINT_SECONDS):
        watch.sample(GRAPH, [report(now, 100 * now)], now)
    history = watch.history("feed", since=0)
    assert len(history["time"]) == HISTORY_SECONDS // POINT_SECONDS
    assert (set(history["throughput"]), set(history["p50"])) == ({100}, {None})
    assert watch.history("feed", since=end - 1)["time"] == [end]
    watch.sample(GRAPH, [], now=1001)  # The wall clock is set back.
    assert watch.history("feed", since=997)["time"] == [998, 1000, 1001]
    watch.sample({"components": []}, [], now=2000)
    assert watch.history("feed", since=0)["time"] == []


def test_own_counters_are_bounded_and_can_always_be_reported():
    tallies = Tallies()
    remember("a-counted-secret")
    for name, amount in ((404, np.int64(2)), ("to a-counted-secret", Decimal("1.5")), ("\udc80", 1)):
        tallies.add(name, amount)
    for number in range(1000):
        tallies.add(f"user {number}")
    totals = tallies.read()
    assert (totals["404"], totals["to ***"], totals["\\udc80"]) == (2, 1.5, 1)
    assert (len(totals), totals[OTHER_COUNTERS]) == (MAX_COUNTERS + 1, 1003 - MAX_COUNTERS)
    for amount in (-1, float("nan"), float("inf")):
        with pytest.raises(ValueError, match="only goes up"):
            tallies.add("n", amount)
