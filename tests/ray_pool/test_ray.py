"""`pool --on ray`, on a real Ray cluster."""

import signal

import psutil
import pytest
from cryptography.fernet import InvalidToken

from cluster.pool.on_ray.sealing import KeyPair
from tests.support.pool import cli, host_of, refusal
from tests.support.postgres import Postgres
from tests.support.waiting import wait_until

ACTOR, WORKER = "ray::TopologySlot", "cluster.worker"


@pytest.fixture
def start_flow(head, start_pool, new_flow):
    """`start_flow(slots)` fills the slots of a pool that is set up for several nodes."""
    with Postgres(head.machine.address) as postgres:

        def start(slots):
            state = postgres.url().replace(postgres.password, "${STATE_PASSWORD}")
            options = ["--on", "ray", "--host", "0.0.0.0", "--state", state]
            pool = start_pool(slots, *options, env={"STATE_PASSWORD": postgres.password})
            return new_flow(pool, workers=slots).submit().feed()

        yield start


def await_workers(flow, node, count):
    def are_there():
        return len({it.pid for it in node.processes(WORKER)} & set(flow.pids())) == count

    wait_until(are_there, f"{count} workers on {node.machine.address}", patience=120)
    flow.await_flow()


@pytest.mark.soak
def test_one_node_needs_no_shared_store_and_ctrl_c_leaves_nothing(head, start_pool, new_flow):
    pool = start_pool(1, "--on", "ray")
    flow = new_flow(pool, workers=1).submit().feed()

    host_of(psutil.Process(flow.pids()[0])).kill()

    flow.await_status(lambda it: it["workers"][0]["restarts"])
    await_workers(flow, head, 1)
    assert not flow.finish().lost

    pool.process.send_signal(signal.SIGINT)

    assert pool.process.wait() == 0, pool.output
    wait_until(lambda: not head.processes(ACTOR), "the actors to end")


def test_a_node_is_removed_under_load_and_nothing_is_lost(network, head, start_node, start_flow):
    second = start_node()
    assert "2 nodes, which need a shared state store" in refusal("pool", "--port", 0, "--on", "ray")
    with network.recording() as packets:
        flow = start_flow(3)
    await_workers(flow, second, 1)

    second.stop()

    await_workers(flow, head, 3)
    assert not flow.finish().lost

    flow.pool.process.kill()

    wait_until(lambda: not head.processes(ACTOR), "the actors to end with the pool")
    logs = [path.read_bytes() for path in head.home.glob("session_2*/logs/**/*") if path.is_file()]
    assert logs and packets
    for secret in ((flow.pool.home / "token").read_bytes(), Postgres.password.encode()):
        assert not any(secret in it for it in (*logs, *packets, flow.pool.output.encode()))


def test_only_its_recipient_can_open_a_sealed_secret():
    actor = KeyPair()

    sealed = KeyPair().seal(b"the token", actor.public)

    assert actor.unseal(sealed) == b"the token"
    with pytest.raises(InvalidToken):
        KeyPair().unseal(sealed)


@pytest.mark.soak
def test_actors_are_spread_and_move_to_another_node_under_chaos(head, start_node, start_flow):
    node = start_node()
    flow = start_flow(2)
    await_workers(flow, node, 1)

    cli("chaos", flow.name, "--seed", 8, "--count", 5, "--interval", 1)
    node.stop()

    wait_until(lambda: flow.pool.output.count("offers 1 slots") >= 3, "Ray to restart the actor", 120)
    assert len(head.processes(ACTOR)) == 2
    await_workers(flow, head, 2)

    flow.pool.process.send_signal(signal.SIGINT)

    assert flow.pool.process.wait() == 0, flow.pool.output
    assert not head.processes(WORKER)
    flow.pool.start()
    flow.await_flow()
    print(verdict := flow.finish(), f"of {flow.sent:,}")
    assert not verdict.lost
