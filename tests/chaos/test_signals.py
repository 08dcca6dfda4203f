"""Signals to each kind of process, while Kafka feeds the topology."""

import signal
import time

import psutil
import pytest

from cluster.client import Client
from tests.chaos.flow import AT_LEAST_ONCE, AT_MOST_ONCE
from tests.support.pool import host_of, processes_of
from tests.support.waiting import wait_until


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def await_end(*processes):
    wait_until(lambda: all(map(is_gone, processes)), f"the end of {processes}")


def pause_briefly(process):
    process.suspend()
    time.sleep(0.5)
    process.resume()


@pytest.mark.parametrize(
    ("component", "guarantee"),
    [
        ("source", AT_MOST_ONCE),
        ("step", AT_LEAST_ONCE),
        pytest.param("source", AT_LEAST_ONCE, marks=pytest.mark.soak),
        pytest.param("step", AT_MOST_ONCE, marks=pytest.mark.soak),
    ],
)
def test_a_worker_that_is_paused_killed_terminated_and_frozen(pool, kafka, new_flow, component, guarantee):
    flow = new_flow(pool, kafka, workers=2, guarantee=guarantee).submit().feed()
    index = pool.worker_with(flow.name, f"{component}[0]")["index"]

    pause_briefly(flow.worker(component))
    flow.await_flow()
    assert flow.restarts() == [0, 0]

    for restarts, number in enumerate([signal.SIGKILL, signal.SIGTERM, signal.SIGSTOP], 1):
        (worker := flow.worker(component)).send_signal(number)
        await_end(worker)
        flow.await_flow()
        flow.await_health()
        assert flow.restarts()[index] == sum(flow.restarts()) == restarts

    flow.finish()
    assert flow.counter("step", "timed_out") == 0


def test_a_host_that_is_paused_killed_terminated_and_frozen(pool, kafka, new_flow):
    flow = new_flow(pool, kafka, workers=2).submit().feed()
    pids = flow.pids()

    pause_briefly(host_of(flow.worker("source")))
    flow.await_flow()
    assert flow.pids() == pids

    for number in (signal.SIGKILL, signal.SIGTERM, signal.SIGSTOP):
        descendants = (host := host_of(flow.worker("source"))).children(recursive=True)
        host.send_signal(number)
        await_end(host, *descendants)
        flow.await_flow()
        flow.await_health()

    flow.finish()


def test_a_killed_host_leaves_no_worker_behind_even_one_that_cannot_run(pool, new_flow):
    flow = new_flow(pool, workers=2, gate=0, busy=600).submit()
    flow.send(10)
    flow.await_gate()
    busy, paused = flow.worker("step"), flow.worker("source")
    paused.suspend()
    flow.open_gate()  # For their successors.

    host_of(busy).kill()

    await_end(busy, paused)
    flow.finish()


def test_a_killed_template_takes_its_workers_along_and_both_come_back(pool, new_flow):
    flow = new_flow(pool, workers=1).submit().feed()
    worker = flow.worker("source")

    worker.parent().kill()

    await_end(worker)
    flow.await_status(lambda it: it["workers"][0]["restarts"])
    flow.await_flow()
    flow.finish()


def test_the_flow_outlasts_a_coordinator_that_is_paused_or_killed(pool, kafka, new_flow):
    flow = new_flow(pool, kafka, workers=2).submit().feed()
    pids = flow.pids()
    coordinator = psutil.Process(pool.process.pid)

    pause_briefly(coordinator)
    flow.await_flow()
    coordinator.suspend()
    time.sleep(6)  # Longer than a host may be silent.
    coordinator.resume()
    flow.await_flow()
    assert flow.pids() == pids

    pool.process.kill()
    pool.process.wait()
    flow.await_count(flow.count() + 5000)
    flow.await_flow()
    pool.start()
    flow.await_health()
    flow.await_flow()

    assert (flow.pids(), flow.restarts()) == (pids, [0, 0])
    assert not flow.finish().repeated


def test_a_worker_that_died_with_no_coordinator_is_restarted_by_the_next(pool, kafka, new_flow):
    flow = new_flow(pool, kafka, workers=2).submit().feed()
    survivor, victim = flow.worker("source"), flow.worker("step")

    pool.process.kill()
    pool.process.wait()
    victim.kill()
    pool.start()

    flow.await_status(lambda it: it["workers"][1]["restarts"])
    flow.await_flow()
    assert flow.worker("source") == survivor
    flow.finish()


@pytest.mark.soak
def test_a_terminated_coordinator_drains_and_the_next_resumes(pool, kafka, new_flow):
    flow = new_flow(pool, kafka, workers=2).submit().feed()

    pool.process.terminate()

    assert pool.process.wait() == 0
    assert processes_of(pool.home) == []
    pool.start()
    flow.await_flow()
    assert not flow.finish().repeated


def test_a_restarted_coordinator_gives_the_host_that_it_takes_over_its_own_number_of_slots(
    start_pool, new_flow
):
    pool = start_pool(1)
    flow = new_flow(pool, workers=1).submit()
    pids = flow.pids()
    pool.process.kill()
    pool.process.wait()

    start_pool(3)

    wait_until(lambda: [host["slots"] for host in Client().get("hosts")] == [3], "three slots")
    assert flow.pids() == pids
