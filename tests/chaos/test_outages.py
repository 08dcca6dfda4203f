"""What a topology depends on goes away and comes back, under load."""

import sqlite3
import time
from contextlib import closing

import pytest

from tests.chaos.flow import AT_LEAST_ONCE, AT_MOST_ONCE, Flow
from tests.support.pool import cli
from tests.support.vertica import VerticaStandIn


@pytest.mark.soak  # Its short form is in tests/kafka.
@pytest.mark.parametrize("seconds", [0, 60])
def test_kafka_is_restarted(pool, kafka, new_flow, monkeypatch, seconds):
    flow = new_flow(pool, kafka, workers=2, parallelism=2, gate=20_000)
    flow.send(200_000)
    flow.submit().await_gate()

    kafka.stop()
    try:
        flow.open_gate()
        flow.await_problem("outage", "'source'", kafka.servers)
        time.sleep(seconds)
    finally:
        with monkeypatch.context() as patch:
            patch.delenv("TOPOLOGY_HOME")  # Or the broker would be killed as one of this pool's processes.
            kafka.start()

    flow.send(1000)  # To every partition.
    flow.await_health()
    assert flow.restarts() == [0, 0]
    assert not flow.finish().repeated


def test_the_sinks_database_is_restarted(pool, kafka, new_flow):
    class IntoVertica(Flow):
        def stored(self, skip=0):
            return [n for (n,) in vertica.rows("numbers")[skip:]]

        def count(self):
            return len(vertica.rows("numbers"))

    with VerticaStandIn() as vertica:
        vertica.create_table("numbers", "n INT")
        flow = new_flow(pool, kafka, kind=IntoVertica, workers=2, database=vertica.url).submit().feed()

        vertica.stop()
        flow.await_problem("outage", "'store'")
        vertica.start()

        flow.await_flow()
        flow.await_health()
        assert flow.restarts() == [0, 0]
        flow.finish()


def test_a_sqlite_state_store_cannot_be_written(pool, kafka, new_flow):
    flow = new_flow(pool, kafka, workers=2).submit().feed()

    with closing(sqlite3.connect(pool.home / "pool/state.db", timeout=30)) as intruder:
        intruder.execute("BEGIN IMMEDIATE")
        flow.await_problem("outage", "'source'", "state store", "locked")
        flow.worker("step").kill()

    flow.await_status(lambda it: it["workers"][1]["restarts"])
    flow.await_flow()
    flow.await_health()
    assert flow.restarts() == [0, 1]
    flow.finish()


@pytest.mark.parametrize("guarantee", [AT_LEAST_ONCE, pytest.param(AT_MOST_ONCE, marks=pytest.mark.soak)])
def test_a_postgresql_state_store_is_restarted(start_pool, postgres, kafka, new_flow, guarantee):
    pool = start_pool(2, "--state", postgres.new_database())
    flow = new_flow(pool, kafka, workers=2, guarantee=guarantee).submit().feed()

    with postgres.stopped():
        flow.await_problem("outage", "'source'", "state store")
        if guarantee == AT_LEAST_ONCE:
            flow.await_flow()

    flow.await_flow()
    flow.await_health()
    assert flow.restarts() == [0, 0]
    verdict = flow.finish()
    assert not verdict.lost and not verdict.repeated
    assert postgres.password not in pool.output + cli("logs", flow.name).stdout
