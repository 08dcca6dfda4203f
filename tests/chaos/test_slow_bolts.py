"""A bolt that is slow, busy or blocked holds the source back, and does no other harm."""

import time

import psutil
import pytest

from tests.chaos.flow import AT_MOST_ONCE
from tests.support.pool import processes_of

ENDLESS = 10**12
MEGABYTE = 1 << 20


def memory_of(pool):
    """By process, and without the libraries' code, which a fork maps bit by bit as it runs."""
    sizes = {process.pid: process.memory_info() for process in processes_of(pool.home)}
    return {pid: size.rss - size.shared for pid, size in sizes.items()}


def growth(before, after):
    assert before.keys() == after.keys(), "a process was replaced"
    return max(after[pid] - before[pid] for pid in before)


@pytest.mark.parametrize("seconds", [6, pytest.param(600, marks=pytest.mark.soak)])
def test_a_sink_100_times_slower_than_the_source_causes_no_growth_and_no_replays(pool, new_flow, seconds):
    # The spout can emit well over 100,000 messages a second, and the step takes under 1,000.
    flow = new_flow(pool, workers=2, step="Bolt", delay=0.001, size=4000, timeout=2)
    flow.send(ENDLESS)
    flow.submit().await_count(2000)
    samples = [memory_of(pool)]
    began = time.monotonic()

    while time.monotonic() - began < seconds:
        flow.await_count(flow.count() + 1000)
        samples.append(memory_of(pool))

    for pid in samples[0]:
        sizes = [round(sample[pid] / MEGABYTE, 1) for sample in samples]
        print(
            psutil.Process(pid).cmdline()[-3:], "MiB: first", sizes[0], "most", max(sizes), "last", sizes[-1]
        )
    assert max(growth(samples[0], sample) for sample in samples) < 12 * MEGABYTE
    assert flow.counter("source", "replayed") == flow.counter("step", "timed_out") == 0
    stored = flow.stored()
    print(len(stored), "stored")
    assert list(stored) == list(range(len(stored)))


@pytest.mark.parametrize("seconds", [6, pytest.param(90, marks=pytest.mark.soak)])
def test_a_long_call_that_keeps_the_gil_causes_no_growth_and_no_restart(pool, new_flow, seconds):
    flow = new_flow(
        pool, workers=2, guarantee=AT_MOST_ONCE, step="Bolt", delay=0.01, size=4000, gate=100, busy=seconds
    )
    flow.send(ENDLESS)
    flow.submit().await_gate()
    before = memory_of(pool)
    flow.open_gate()

    flow.await_count(200, patience=seconds + 60)

    assert growth(before, memory_of(pool)) < 12 * MEGABYTE
    flow.await_health()
    assert flow.restarts() == [0, 0]
    assert list(flow.stored()[:200]) == list(range(200))


def test_status_shows_the_stack_of_a_bolt_that_blocks_with_or_without_the_gil(start_pool, new_flow):
    pool = start_pool(4)
    waiting, busy = (new_flow(pool, workers=2, gate=0, busy=seconds) for seconds in (0, 3600))
    busy.name = "busy"
    for flow in (waiting, busy):
        flow.submit().send(10)

    for flow in (waiting, busy):
        status = flow.await_problem("stuck: task 1 of 'step'")
        assert len(status["problems"]) == 1
        assert "in wait_at_the_gate" in status["components"]["step"]["stuck"]["1"]
        assert flow.restarts() == [0, 0]

    waiting.open_gate()
    waiting.await_health()
    waiting.finish()


def test_the_flow_resumes_when_a_saturated_bolt_is_killed_under_a_throttled_source(pool, kafka, new_flow):
    flow = new_flow(pool, kafka, workers=2, gate=0)
    flow.send(50_000)
    flow.submit().await_gate()
    flow.await_status(lambda it: it["components"]["source"]["pending"])
    assert flow.counter("source", "emitted") < flow.sent

    flow.worker("step").kill()
    flow.open_gate()

    flow.finish()
    assert flow.counter("source", "replayed") > 0
