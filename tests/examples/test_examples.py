"""The example files themselves, on real Kafka and the Vertica stand-in."""

import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from cluster.project.loading import load
from local_cluster import LocalCluster
from tests.support.pool import cli
from tests.support.vertica import VerticaStandIn
from tests.support.waiting import wait_until

EXAMPLES = Path(__file__).parents[2] / "examples"
make_readings = runpy.run_path(str(EXAMPLES / "readings.py"))["make_readings"]


@pytest.fixture
def vertica():
    with VerticaStandIn() as server:
        yield server


@pytest.fixture
def topic(kafka, vertica, monkeypatch):
    """Also points the examples at the servers, with the password in the environment only."""
    topic = kafka.create_topic(partitions=4)
    credentials, _, address = vertica.url.rpartition("@")
    user, _, password = credentials.rpartition(":")
    settings = {"KAFKA": kafka.servers, "TOPIC": topic, "DB_PASSWORD": password}
    for name, value in (settings | {"DATABASE": f"{user}:${{DB_PASSWORD}}@{address}"}).items():
        monkeypatch.setenv(name, value)
    return topic


def publish(kafka, topic, count):
    subprocess.run([sys.executable, EXAMPLES / "readings.py", kafka.servers, topic, str(count)], check=True)
    return list(make_readings(count))


@pytest.fixture(params=["LocalCluster", "submit"])
def run_example(request, start_pool, caplog, capsys):
    """Runs a file until its spout has emitted so many, and kills it. Returns its dead letters and output."""

    def locally(name, spout, count, guarantee):
        with LocalCluster() as cluster:
            job = cluster.submit(load(EXAMPLES / f"{name}.py", None, None, {"guarantee": guarantee}))
            wait_until(lambda: job.status().components[spout].counters.emitted == count, job.status)
            letters = job.kill().dead_letters
        return [letter.component for letter in letters], caplog.text + capsys.readouterr().out

    def on_a_pool(name, spout, count, guarantee):
        pool = start_pool()
        cli("submit", EXAMPLES / f"{name}.py", "--set", f"guarantee={guarantee}")
        pool.await_status(name, lambda status: status["components"][spout]["counters"]["emitted"] == count)
        cli("kill", name)
        return [letter["component"] for letter in pool.dead_letters(name)], cli("logs", name).stdout

    return locally if request.param == "LocalCluster" else on_a_pool


def test_humidity(kafka, vertica, topic, run_example):
    vertica.create_table("mqtt.humidity", "SensorID VARCHAR(40), Humidity FLOAT")
    readings = publish(kafka, topic, 20_000)
    letters, _ = run_example("humidity", "readings", len(readings), "at_least_once")
    humid = [(it.sensor, it.humidity) for it in readings if it.humidity and it.humidity > 60]
    assert sorted(vertica.rows("mqtt.humidity")) == humid
    assert letters == ["parse"] * 20
    assert sum(kafka.committed("humidity", topic)) == len(readings)
    assert vertica.loads("mqtt.humidity") <= 8


@pytest.mark.parametrize("guarantee", ["at_least_once", "at_most_once"])
def test_stations(kafka, vertica, topic, run_example, guarantee):
    vertica.create_table("stations", "id VARCHAR(1000)")
    texts = [reading.payload.decode() for reading in publish(kafka, topic, 50)]
    kafka.produce(topic, [b"\xff is not text"])
    letters, output = run_example("stations", "stations", 51, guarantee)
    assert sorted(vertica.rows("stations")) == [(text,) for text in texts]
    assert letters == ["store"]
    assert sum(kafka.committed("stations", topic)) == 51
    assert all(f"stored {text}" in output for text in texts)
    assert [output.count(f" {verb}") for verb in ("emit default", "ack id=", "fail {")] == [101, 51, 1]


def counts_of_demo(*flags):
    done = subprocess.run([sys.executable, EXAMPLES / "demo.py", *flags], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "kill -9" in done.stdout
    words = (line.split() for line in done.stdout.splitlines())
    return {line[0]: int(line[1]) for line in words if len(line) == 2 and line[1].isdecimal()}


@pytest.mark.parametrize("servers", ["its own", pytest.param("given", marks=pytest.mark.soak)])
def test_the_demo_accounts_for_every_reading(request, servers):
    flags = []
    if servers == "given":
        kafka, vertica = request.getfixturevalue("kafka"), request.getfixturevalue("vertica")
        flags = ["--kafka", kafka.servers, "--vertica", vertica.url]
    counts = counts_of_demo(*flags)
    assert (counts["lost"], counts["dead-lettered"]) == (0, 60)
    assert counts["stored"] + counts["filtered"] + counts["dead-lettered"] == counts["sent"] == 60_000
