"""The source is a spout that keeps its position in PostgreSQL, since the test Kafka is on loopback only."""

import signal
import socket
import time

import pytest

from cluster.client import Client
from tests.chaos.flow import AT_LEAST_ONCE, AT_MOST_ONCE
from tests.support.pool import processes_of
from tests.support.waiting import wait_until


@pytest.fixture
def pool(site, database):
    """Three machines of one slot each, and none on the coordinator's."""
    site.start_pool(database.url())
    site.join(3)
    return site.pool


@pytest.mark.parametrize(
    ("component", "guarantee"),
    [
        ("source", AT_LEAST_ONCE),
        pytest.param("step", AT_LEAST_ONCE, marks=pytest.mark.soak),
        pytest.param("source", AT_MOST_ONCE, marks=pytest.mark.soak),
    ],
)
def test_a_host_that_is_cut_off_is_replaced_and_does_no_harm_when_back(
    site, pool, new_flow, component, guarantee
):
    flow = new_flow(pool, workers=2, guarantee=guarantee).submit().feed()
    lost = site.machine_of(stale := flow.worker(component))

    with site.network.cut(lost.namespace):
        began = time.monotonic()
        flow.await_status(lambda it: any(worker["restarts"] for worker in it["workers"]))
        flow.await_flow()
        print(
            f"the flow resumed {time.monotonic() - began:.1f} s after the host of {component!r} was cut off"
        )
        assert stale.is_running() and site.machine_of(flow.worker(component)) is not lost
        pids = flow.pids()

    wait_until(lambda: not lost.workers(), "the stale worker to end")
    wait_until(lambda: len(Client().get("hosts")) == 3, "the host to join again")
    flow.await_flow()
    assert flow.pids() == pids
    flow.finish()


def test_a_partition_between_two_workers_heals_with_nothing_lost_or_repeated(site, pool, new_flow):
    flow = new_flow(pool, workers=2).submit().feed()
    one, other = (site.machine_of(flow.worker(it)).namespace for it in ("source", "step"))

    with site.network.cut(one, other):
        flow.await_problem("cannot reach")
        assert max(flow.stored()) < flow.sent - 1

    flow.await_flow()
    flow.await_health()
    assert flow.restarts() == [0, 0]
    assert not flow.finish().repeated


@pytest.mark.soak  # Its short form, on loopback, is in tests/chaos.
def test_ctrl_c_on_a_host_drains_and_moves_its_work(site, pool, new_flow):
    flow = new_flow(pool, workers=2).submit().feed()
    leaving = site.machine_of(flow.worker("source"))

    leaving.process.send_signal(signal.SIGINT)

    assert leaving.process.wait(60) == 0
    assert processes_of(leaving.home) == []
    flow.await_flow()
    flow.await_health()
    assert not flow.finish().repeated


def test_nothing_crosses_the_network_in_clear(site, database, new_flow):
    with site.network.recording() as packets:
        pool = site.start_pool(database.url(), slots=1, listen="0.0.0.0")
        site.join(1, slots=2)
        flow = new_flow(pool, size=200).submit()
        flow.send(5000)
        hosts = {flow.worker(component).ppid() for component in ("source", "step", "store")}
        flow.finish()
        with site.machines[0].namespace.entered(), socket.socket(type=socket.SOCK_DGRAM) as plain:
            plain.sendto(b"the recorder sees this", (site.head.address, database.port))
        wait_until(lambda: any(b"the recorder sees this" in it for it in packets), "the planted packet")

    traffic = b"".join(packets)
    assert len(hosts) == 2 and len(traffic) > 5000 * 200
    # A payload's padding, two secrets, names in orders and reports, the project, and the store's SQL.
    for text in (" " * 100, Client().token, database.password, flow.name, "job.py", "topology_positions"):
        assert text.encode() not in traffic
