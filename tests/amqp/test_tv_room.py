"""The example file itself, on real RabbitMQ, to the Vertica stand-in and to real PostgreSQL."""

import json
import os
import runpy
import signal
import subprocess
import sys
from pathlib import Path

import psycopg
import pytest

from cluster.project.loading import load
from tests.support.ledger import judge
from tests.support.pool import cli
from tests.support.rabbitmq import RabbitMq
from tests.support.vertica import VerticaStandIn
from tests.support.waiting import wait_until

EXAMPLE = Path(__file__).parents[2] / "examples/tv_room.py"
SENSOR = EXAMPLE.with_name("tv_room_sensor.py")
COLUMNS = "temperature FLOAT, pressure FLOAT, humidity FLOAT, above_mean FLOAT"
make_readings = runpy.run_path(str(SENSOR))["make_readings"]


class StandInTable:
    def __init__(self, server):
        self.url, self.rows = server.url, lambda: server.rows("tv_room")
        server.create_table("tv_room", COLUMNS)


class PostgresTable:
    def __init__(self, server):
        self.url = server.new_database()
        with psycopg.connect(self.url) as connection:
            connection.execute(f"CREATE TABLE tv_room ({COLUMNS})")

    def rows(self):
        with psycopg.connect(self.url) as connection:
            return connection.execute("SELECT * FROM tv_room").fetchall()


@pytest.fixture
def table(request, rabbit, monkeypatch):
    """PostgreSQL's, unless a test asks for the stand-in's. It also points the example at the servers."""
    with VerticaStandIn() as stand_in:
        is_stand_in = getattr(request, "param", None) == "stand-in"
        table = StandInTable(stand_in) if is_stand_in else PostgresTable(request.getfixturevalue("postgres"))
        monkeypatch.setenv("AMQP", rabbit.url())
        monkeypatch.setenv("DATABASE", table.url)
        yield table
    with rabbit.channel() as channel:
        channel.queue_delete("tv_room")


def publish(rabbit, numbers):
    readings = ({"temperature": 70, "pressure": number, "humidity": 50} for number in numbers)
    rabbit.publish("tv_room", map(json.dumps, readings))


def verdict(table, count):
    return judge(range(count), [int(pressure) for _, pressure, *_ in table.rows()])


def start_locally(cluster):
    return cluster.submit(load(EXAMPLE, None, None, {}))


@pytest.mark.parametrize("table", ["stand-in", "postgres"], indirect=True)
@pytest.mark.parametrize("where", ["locally", "on a pool"])
def test_every_reading_is_stored_once_and_acked(rabbit, table, cluster, start_pool, where):
    subprocess.run([sys.executable, SENSOR, rabbit.url(), "250", "0"], check=True)
    if where == "locally":
        job = start_locally(cluster)
        wait_until(lambda: job.status().components["readings"].counters.emitted == 250, job.status)
        job.kill()
    else:
        pool = start_pool(1)
        cli("submit", EXAMPLE)
        pool.await_status("tv_room", lambda it: it["components"]["readings"]["counters"]["emitted"] == 250)
        cli("kill", "tv_room")
    rabbit.await_empty("tv_room")
    stored = table.rows()
    assert [row[:3] for row in stored] == [tuple(reading.values()) for reading in make_readings(250)]
    for batch in (stored[:100], stored[100:200], stored[200:]):
        assert sum(above_mean for *_, above_mean in batch) == pytest.approx(0, abs=1e-9)
    assert rabbit.describe("tv_room", "durable") == "false"


def test_a_batch_that_stays_short_closes_by_time(rabbit, table, cluster):
    rabbit.create_queue("tv_room")
    publish(rabbit, range(3))
    start_locally(cluster)
    rabbit.await_empty("tv_room")
    assert len(table.rows()) == 3


@pytest.mark.parametrize("seconds", [4, pytest.param(60, marks=pytest.mark.soak)])
def test_a_database_outage_loses_nothing_and_keeps_the_connection(
    rabbit, table, postgres, cluster, monkeypatch, seconds
):
    monkeypatch.setenv("AMQP", rabbit.url() + "?heartbeat=1")
    rabbit.create_queue("tv_room")
    publish(rabbit, range(100))
    job = start_locally(cluster)
    rabbit.await_empty("tv_room")
    with postgres.stopped():
        publish(rabbit, range(100, 20_000))
        wait_until(lambda: job.status().components["store"].outage, job.status)
        job.wait(seconds)  # The outage's length. The broker drops a client that is silent for 3 s.
        assert int(rabbit.describe("tv_room", "messages")) == 19_900
    rabbit.await_empty("tv_room")
    found = verdict(table, 20_000)
    assert (found.lost, found.repeated, found.invented) == ([], [], []), found


def test_a_killed_worker_loses_nothing(rabbit, table, start_pool):
    pool = start_pool(1)
    rabbit.create_queue("tv_room")
    cli("submit", EXAMPLE)
    with psycopg.connect(table.url) as connection:
        connection.execute("LOCK TABLE tv_room IN SHARE MODE")  # So that messages are in flight.
        publish(rabbit, range(5000))
        pool.await_status("tv_room", lambda it: it["components"]["compare"]["counters"]["emitted"])
        os.kill(pool.worker_with("tv_room", "readings[0]")["pid"], signal.SIGKILL)
    rabbit.await_empty("tv_room")
    found = verdict(table, 5000)
    assert (found.lost, found.invented) == ([], []), found


class TestBrokerCrash:
    @pytest.fixture
    def rabbit(self):
        """Its own, so that no other test's queues are part of the recovery."""
        with RabbitMq() as broker:
            yield broker

    def test_a_broker_crash_loses_nothing_that_it_had_stored(self, rabbit, table, cluster):
        job = start_locally(cluster)
        wait_until(lambda: job.status().components["readings"].gauges.get("prefetch"), "its queue")
        with psycopg.connect(table.url) as connection:
            connection.execute("LOCK TABLE tv_room IN SHARE MODE")
            publish(rabbit, range(5000))
            wait_until(lambda: job.status().components["compare"].counters.emitted, job.status)
            rabbit.evaluate("mnesia:sync_log()")  # The queue's own record must have been stored too.
            with rabbit.stopped():
                wait_until(lambda: job.status().components["readings"].outage, job.status)
        publish(rabbit, range(5000, 6000))
        rabbit.await_empty("tv_room")
        found = verdict(table, 6000)
        assert (found.lost, found.invented) == ([], []), found
