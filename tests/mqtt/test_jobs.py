"""examples/bedroom.py as a user runs it, and what a pool does to the journal."""

import json
import os
import runpy
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import psycopg
import pytest

from local_cluster import LocalCluster
from tests.mqtt.reading import numbered
from tests.support.pool import cli, write_project
from tests.support.vertica import VerticaStandIn
from tests.support.waiting import wait_until

EXAMPLES = Path(__file__).parents[2] / "examples"
QUANTITIES = ("Humidity", "Temperature")
make_messages = runpy.run_path(EXAMPLES / "dht22.py")["make_messages"]


def tables(is_typed):
    moment, number = ("TIMESTAMP", "FLOAT") if is_typed else ("VARCHAR", "VARCHAR")
    return {
        f"mqtt.DHT22_{it}_Data": f"SensorID VARCHAR, Date_n_Time {moment}, {it} {number}" for it in QUANTITIES
    }


def expected_rows(messages, is_typed):
    """For each table."""
    rows = {quantity: Counter() for quantity in QUANTITIES}
    for topic, payload in messages:
        sensor, moment, number = json.loads(payload).values()
        if is_typed:
            moment, number = datetime.strptime(moment, "%d-%b-%Y-%H-%M-%S-%f"), float(number)
        rows[topic.rpartition("/")[2]][sensor, moment, number] += 1
    return list(rows.values())


class OnVertica(VerticaStandIn):
    @contextmanager
    def stopped(self):
        self.stop()
        try:
            yield
        finally:
            self.start()


class OnPostgres:
    def __init__(self, server):
        self.url, self.stopped = server.new_database(), server.stopped

    def create_table(self, name, columns):
        with psycopg.connect(self.url) as connection:
            connection.execute(f"CREATE SCHEMA IF NOT EXISTS mqtt; CREATE TABLE {name} ({columns})")

    def rows(self, name):
        with psycopg.connect(self.url) as connection:
            return connection.execute(f"SELECT * FROM {name}").fetchall()


@pytest.fixture
def bedroom(request, mosquitto, monkeypatch):
    """`bedroom(kind, is_typed)` makes the tables and sets the example's environment."""

    def prepare(kind, is_typed, version="5"):
        if kind == "postgres":
            database = OnPostgres(request.getfixturevalue("postgres"))
        else:
            (database := OnVertica()).start()
            request.addfinalizer(database.stop)
        for table in tables(is_typed).items():
            database.create_table(*table)
        monkeypatch.setenv("BROKER", mosquitto.url(version))
        monkeypatch.setenv("DATABASE", database.url)
        monkeypatch.setenv("TYPED", str(int(is_typed)))
        return database

    return prepare


def stored(database):
    return [Counter(database.rows(table)) for table in tables(False)]


def publish(broker, messages):
    broker.publish(lambda at: messages[at][0], [payload for _, payload in messages])


def has_lag(count, name="sensors"):
    """How many of those the spout has emitted depends on how much room its bolts gave it."""
    return lambda status: is_active(status) and status["components"][name]["gauges"].get("lag") == count


def is_active(status):
    return status["state"] == "active"


@contextmanager
def running_locally():
    with LocalCluster() as cluster:
        job = cluster.submit(runpy.run_path(EXAMPLES / "bedroom.py")["bedroom"])
        wait_until(lambda: job.wait(0) or job.status().components["sensors"].gauges, "the subscription")
        yield job


@pytest.mark.parametrize("is_typed", [False, True])
@pytest.mark.parametrize("kind", ["stand-in", "postgres"])
def test_the_example_runs_locally(bedroom, mosquitto, kind, is_typed):
    database = bedroom(kind, is_typed)
    with running_locally() as job:
        mosquitto.publish("Home/BedRoom/Lamp", [b"on"])
        subprocess.run(
            [sys.executable, EXAMPLES / "dht22.py", f"127.0.0.1:{mosquitto.port}", "40"], check=True
        )
        wait_until(lambda: job.status().components["sensors"].counters.emitted == 41, "the messages")
    assert stored(database) == expected_rows(make_messages(40), is_typed)
    assert job.dead_letters() == []


@pytest.mark.parametrize(
    ("kind", "is_typed", "version"), [("stand-in", False, "3.1.1"), ("postgres", True, "5")]
)
def test_on_a_pool_the_example_outlasts_a_killed_worker(
    bedroom, mosquitto, start_pool, kind, is_typed, version
):
    database, pool = bedroom(kind, is_typed, version), start_pool(1)
    messages = list(make_messages(1200))
    cli("submit", EXAMPLES / "bedroom.py")
    pool.await_status("bedroom", is_active)
    with database.stopped():
        publish(mosquitto, messages[:600])
        pool.await_status("bedroom", has_lag(600))
        os.kill(pool.worker_with("bedroom", "sensors[0]")["pid"], signal.SIGKILL)
        publish(mosquitto, messages[600:])
    pool.await_status("bedroom", lambda it: it["components"]["sensors"]["counters"]["acked"] >= 1200)
    cli("kill", "bedroom")
    assert stored(database) == expected_rows(messages, is_typed)


@pytest.mark.parametrize(
    ("version", "seconds"),
    [("5", 0.5), *(pytest.param(it, 60, marks=pytest.mark.soak) for it in ("5", "3.1.1"))],
)
def test_a_database_outage_loses_nothing(bedroom, mosquitto, version, seconds):
    database, messages = bedroom("postgres", True, version), make_messages(10**7)
    sent = []
    with running_locally() as job:
        wait_until(lambda: all(task.started for task in job._worker.tasks.values()), "the sinks")
        with database.stopped():
            while not sent or job.status().healthy:
                publish(mosquitto, lot := [next(messages) for _ in range(500)])
                sent += lot
            end = time.monotonic() + seconds
            while time.monotonic() < end:
                publish(mosquitto, lot := [next(messages) for _ in range(500)])
                sent += lot
                time.sleep(0.1)
        wait_until(lambda: job.status().components["sensors"].counters.acked == len(sent), "the acks")
    assert stored(database) == expected_rows(sent, True)


GATED = """
    import os
    from pathlib import Path

    from spouts import MqttSpout
    from topology import BadSetting, Bolt, TopologyBuilder, Unavailable

    OUTPUT = Path(os.environ["OUTPUT"])

    class Append(Bolt):
        def prepare(self, context):
            if {is_broken}:
                raise BadSetting("no such table")

        def execute(self, tup):
            if not OUTPUT.exists():
                raise Unavailable("the sink is stopped")
            with OUTPUT.open("ab") as file:
                file.write(tup.value + b"\\n")

    builder = TopologyBuilder("gated")
    builder.set_spout("source", MqttSpout(os.environ["BROKER"], "$share/ours/a"), parallelism=3)
    builder.set_bolt("append", Append()).shuffle_grouping("source")
    gated = builder.create_topology()
"""


def test_a_journal_in_postgres_outlasts_a_rebalance_and_a_rollback(
    mosquitto, start_pool, postgres, tmp_path, monkeypatch
):
    monkeypatch.setenv("BROKER", mosquitto.url())
    monkeypatch.setenv("OUTPUT", str(output := tmp_path / "output"))
    pool = start_pool(1, "--state", postgres.new_database())
    cli("submit", write_project(tmp_path / "project", GATED.format(is_broken=False)))
    pool.await_status("gated", is_active)
    mosquitto.publish("a", numbered(0, 300))
    pool.await_status("gated", has_lag(300, "source"))

    cli("rebalance", "gated", "-e", "source=2", "--wait", 0)
    mosquitto.publish("a", numbered(300, 600))
    pool.await_status(
        "gated", lambda it: has_lag(600, "source")(it) and it["components"]["source"]["tasks"] == 2
    )

    cli("deactivate", "gated")
    output.touch()
    mosquitto.publish("a", numbered(600, 900))
    broken = write_project(tmp_path / "project", GATED.format(is_broken=True))
    assert "no such table" in cli("submit", broken, "--replace", check=False).stderr
    mosquitto.publish("a", numbered(900, 1000))
    pool.await_status("gated", lambda it: it["components"]["source"]["gauges"].get("lag", 0) >= 100)
    cli("activate", "gated")
    wait_until(lambda: len(output.read_bytes().split()) >= 1000, lambda: pool.status("gated"))
    assert Counter(output.read_bytes().split()) == Counter(numbered(0, 1000))
