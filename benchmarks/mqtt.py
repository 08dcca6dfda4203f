"""Mosquitto to parse to PostgreSQL beside paho alone, and the bursts that a default broker lets through."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager

import psycopg

from benchmarks.harness import JOBS, round_count, scratch, show, sized, spread
from tests.support.mosquitto import Mosquitto
from tests.support.pool import TOPOLOGY
from tests.support.postgres import Postgres
from tests.support.waiting import wait_until

RECORDS = sized(150_000)
ROUNDS = round_count(3)
BURST = 20_000
BURST_RATES = (5000, 10_000, 20_000, 40_000, None)


def readings(count):
    form = b'{"SensorID":"sensor-%04d","Time":%d,"Humidity":"%.2f","Room":"bedroom-north"}'
    return [form % (n % 1000, n, 30 + n % 6000 / 100) for n in range(count)]


@contextmanager
def process(*command):
    with subprocess.Popen(command, cwd=JOBS, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as running:
        try:
            yield running
        finally:
            running.kill()


@contextmanager
def pipeline(broker, version, postgres):
    """Gives a connection to its table, once the job is storing what is published."""
    os.environ.update(BROKER=broker.url(version), DATABASE=postgres.new_database())
    with scratch(), psycopg.connect(os.environ["DATABASE"], autocommit=True) as database:
        database.execute("CREATE TABLE readings (SensorID TEXT, Time BIGINT, Humidity FLOAT)")
        broker.publish("sensors", readings(1), retain=True)
        with process(*TOPOLOGY, "run", "mqtt_topology.py"):
            wait_until(lambda: rows_in(database), "the first row")
            database.execute("DELETE FROM readings")
            yield database


def rows_in(database):
    time.sleep(0.05)  # Counting costs the server some of the time that is being measured.
    return database.execute("SELECT COUNT(*) FROM readings").fetchone()[0]


def paho_rate(broker, payloads):
    with process(sys.executable, "mqtt_paho.py", str(broker.port), str(len(payloads))) as paho:
        assert paho.stdout.readline() == b"subscribed\n"
        began = time.perf_counter()
        broker.flood("sensors", payloads)
        assert paho.stdout.readline() == b"done\n"
        return len(payloads) / (time.perf_counter() - began)


def pipeline_rate(broker, payloads, postgres):
    with pipeline(broker, "5", postgres) as database:
        began = time.perf_counter()
        broker.flood("sensors", payloads)
        wait_until(lambda: rows_in(database) >= len(payloads), "the rows")
        seconds = time.perf_counter() - began
        totals = database.execute("SELECT COUNT(DISTINCT Time), COUNT(*) FROM readings").fetchone()
        assert totals == (len(payloads), len(payloads)), totals
    return len(payloads) / seconds


def burst(version, rate, postgres):
    with Mosquitto() as broker, pipeline(broker, version, postgres) as database:
        reached = broker.flood("sensors", readings(BURST), rate)

        def has_stored_a_last_message():
            broker.publish("sensors", [b'{"SensorID":"last","Time":-1,"Humidity":0}'])
            return database.execute("SELECT 1 FROM readings WHERE Time < 0").fetchone()

        wait_until(has_stored_a_last_message)
        (count,) = database.execute("SELECT COUNT(DISTINCT Time) FROM readings WHERE Time >= 0").fetchone()
    return [version, f"{reached:,.0f}", f"{count:,}"]


def main():
    payloads, rounds = readings(RECORDS), []
    with Postgres(tls=False) as postgres:
        for _ in range(ROUNDS):
            # With the default queue, the broker would drop what paho is too slow for.
            with Mosquitto(f"max_queued_messages {RECORDS * 2}") as broker:
                rounds.append((paho_rate(broker, payloads), pipeline_rate(broker, payloads, postgres)))
        bursts = [burst("5", None, postgres), *(burst("3.1.1", rate, postgres) for rate in BURST_RATES)]
    show(
        f"MQTT 5 at QoS 1: {RECORDS:,} messages, from the first publish. Median (range) of {ROUNDS} rounds.",
        ["", "messages/s", "times paho"],
        [
            [
                name,
                spread([it[at] for it in rounds], ",.0f"),
                spread([it[at] / it[0] for it in rounds], ".2f"),
            ]
            for at, name in enumerate(["paho, counting", "Topology, journal to parse to PostgreSQL"])
        ],
    )
    show(f"A burst of {BURST:,} through Mosquitto's default queue", ["MQTT", "published/s", "stored"], bursts)
