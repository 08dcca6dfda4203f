"""The time from a fault until a message that was sent after it is stored, under a steady load."""

import time
from contextlib import ExitStack, closing

import pytest

from benchmarks.harness import round_count, running_pool, scratch, show, spread
from cluster.client import Client
from tests.chaos.flow import Flow
from tests.hosts.site import Site
from tests.support.kafka import KafkaBroker
from tests.support.namespaces import Network
from tests.support.postgres import Postgres
from tests.support.waiting import wait_until

ROUNDS = round_count(5)
SETTLING_MESSAGES = 10_000


def time_recovery(flow):
    began = time.monotonic()
    flow.await_flow()
    return time.monotonic() - began


def settle(flow):
    """Does not wait for health: after the third kill, status shows a crash loop for a minute."""
    flow.await_count(flow.count() + SETTLING_MESSAGES)


def after_kills(kafka, component):
    """Every message passes through both workers."""
    with scratch() as folder, running_pool(2) as pool:
        flow = Flow(folder / "flow", pool, kafka, workers=2).submit().feed()
        for _ in range(ROUNDS):
            settle(flow)
            flow.worker(component).kill()
            yield time_recovery(flow)
        flow.finish()


def after_host_losses():
    with ExitStack() as stack:
        folder = stack.enter_context(scratch())
        network = stack.enter_context(closing(Network()))
        stack.enter_context((head := network.add_host()).entered())
        postgres = stack.enter_context(Postgres(head.address))
        site = stack.enter_context(closing(Site(network, head)))
        pool = site.start_pool(postgres.url())
        site.join(3)
        flow = Flow(folder / "flow", pool, workers=2).submit().feed()
        for _ in range(ROUNDS):
            settle(flow)
            with network.cut(site.machine_of(flow.worker("source")).namespace):
                yield time_recovery(flow)
            wait_until(lambda: len(Client().get("hosts")) == 3, "the host to join again")
        flow.finish()


def main():
    with KafkaBroker() as kafka:
        seconds = {
            "kill -9 of the Kafka spout's worker": list(after_kills(kafka, "source")),
            "kill -9 of a bolt's worker": list(after_kills(kafka, "step")),
        }
    try:
        seconds["silent loss of a counting spout's host"] = list(after_host_losses())
    except pytest.skip.Exception as reason:
        print(f"The loss of a host is not measured. {reason}")
    show(
        f"From a fault until a later message is stored, with none lost. Median (range) of {ROUNDS} rounds.",
        ["", "seconds"],
        [[fault, spread(each, ".2f")] for fault, each in seconds.items()],
    )
