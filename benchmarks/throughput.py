"""Real Kafka to parse to filter to a counting sink, in one worker, beside Bytewax and a bare loop."""

import json
import math
import os
import random
import subprocess
import sys
from contextlib import contextmanager
from functools import partial
from importlib.metadata import version

from benchmarks.harness import JOBS, peer_python, running_pool, scratch, show, spread
from tests.support.kafka import KafkaBroker
from tests.support.pool import TOPOLOGY, cli
from tests.support.waiting import wait_until

RECORDS = 3_000_000
PARTITIONS = 4
ROUNDS = 5
BYTEWAX = "0.21.1"


def fill(kafka):
    """Returns the topic, and the humidities that should reach the sink."""
    dice = random.Random(0)
    humidities = [round(dice.uniform(30, 90), 2) for _ in range(RECORDS)]
    form = (
        b'{"SensorID":"sensor-%04d","Time":%d,"Humidity":%.2f,"Temperature":%.2f,"Room":"living-room-north"}'
    )
    payloads = (
        form % (n % 1000, 1798880000000 + n, it, dice.uniform(15, 30)) for n, it in enumerate(humidities)
    )
    kafka.produce(topic := kafka.create_topic(partitions=PARTITIONS), payloads)
    return topic, [humidity for humidity in humidities if humidity > 60]


@contextmanager
def process(*command):
    with subprocess.Popen(command, cwd=JOBS, stderr=subprocess.DEVNULL) as running:
        try:
            yield
        finally:
            running.kill()


@contextmanager
def submitted():
    with running_pool(1):
        cli("submit", JOBS / "humid_topology.py")
        yield


def measure(contestant, expected):
    with scratch() as folder:
        result = folder / "result.json"
        os.environ.update(RESULT=str(result), GROUP=folder.name, EXPECTED=str(len(expected)))
        with contestant():
            wait_until(result.exists, "the sink's count", patience=300)
        figures = json.loads(result.read_text())
    assert figures["count"] == len(expected) and math.isclose(figures["total"], sum(expected)), figures
    return figures


def main():
    same_libraries = [f"{name}=={version(name)}" for name in ("confluent-kafka", "msgspec")]
    bytewax = peer_python("bytewax", f"bytewax=={BYTEWAX}", *same_libraries)
    contestants = {
        f"Bytewax {BYTEWAX}": partial(process, bytewax, "-m", "bytewax.run", "humid_bytewax"),
        "Topology, run": partial(process, *TOPOLOGY, "run", "humid_topology.py"),
        "Topology, submit": submitted,
        "Bare loop": partial(process, sys.executable, "humid_loop.py"),
    }
    with KafkaBroker() as kafka:
        topic, expected = fill(kafka)
        os.environ.update(KAFKA=kafka.servers, TOPIC=topic)
        measure(contestants["Bare loop"], expected)  # Warms the broker up.
        rounds = [{name: measure(it, expected) for name, it in contestants.items()} for _ in range(ROUNDS)]
    peer = next(iter(contestants))
    show(
        f"Kafka, parse, filter, count: {RECORDS:,} records. Median (range) of {ROUNDS} interleaved rounds.",
        ["", "records/s", "times Bytewax", "CPU seconds", "peak MB"],
        [
            [
                name,
                spread([RECORDS / each[name]["seconds"] for each in rounds], ",.0f"),
                spread([each[peer]["seconds"] / each[name]["seconds"] for each in rounds], ".2f"),
                spread([each[name]["cpu"] for each in rounds], ".1f"),
                spread([each[name]["megabytes"] for each in rounds], ".0f"),
            ]
            for name in contestants
        ],
    )
