"""Real RabbitMQ to parse to real PostgreSQL, beside the rate at which pika alone receives."""

import json
import os
import sys
from functools import partial

import psycopg

from benchmarks.harness import round_count, scratch, show, sized, spread
from benchmarks.race import processes
from tests.support.pool import TOPOLOGY
from tests.support.postgres import Postgres
from tests.support.rabbitmq import RabbitMq
from tests.support.waiting import wait_until

MESSAGES = sized(100_000)
ROUNDS = round_count(3)
BARE, OURS = "pika, receiving only", "Topology, to PostgreSQL"
CONTESTANTS = {
    BARE: partial(processes, [sys.executable, "amqp_bare.py"]),
    OURS: partial(processes, [*TOPOLOGY, "run", "amqp_topology.py"]),
}
READING = b'{"temperature": 85.6651714188232, "pressure": %d.0, "humidity": 70.52673568794194}'


def measure(rabbit, contestant):
    queue = rabbit.create_queue()
    # Transient, so that the broker's disk does not hide the difference between the clients.
    rabbit.publish(queue, (READING % number for number in range(MESSAGES)), delivery_mode=1)
    with scratch() as folder:
        result = folder / "result.json"
        os.environ.update(QUEUE=queue, RESULT=str(result), EXPECTED=str(MESSAGES))
        with contestant():
            wait_until(result.exists, "the count")
            rabbit.await_empty(queue)
        return json.loads(result.read_text())


def one_round(rabbit, postgres):
    os.environ.update(AMQP=rabbit.url(), DATABASE=postgres.new_database())
    with psycopg.connect(os.environ["DATABASE"], autocommit=True) as database:
        database.execute("CREATE TABLE readings (temperature FLOAT, pressure FLOAT, humidity FLOAT)")
        figures = {name: measure(rabbit, contestant) for name, contestant in CONTESTANTS.items()}
        stored = database.execute("SELECT count(*), count(DISTINCT pressure) FROM readings").fetchone()
    assert stored == (MESSAGES, MESSAGES), stored
    return figures


def main():
    with RabbitMq() as rabbit, Postgres(tls=False) as postgres:
        rounds = [one_round(rabbit, postgres) for _ in range(ROUNDS)]
    show(
        f"RabbitMQ: {MESSAGES:,} waiting messages. Median (range) of {ROUNDS} interleaved rounds.",
        ["", "messages/s", "of pika's rate", "CPU seconds"],
        [
            [
                name,
                spread([MESSAGES / each[name]["seconds"] for each in rounds], ",.0f"),
                spread([each[BARE]["seconds"] / each[name]["seconds"] for each in rounds], ".0%"),
                spread([each[name]["cpu"] for each in rounds], ".2f"),
            ]
            for name in CONTESTANTS
        ],
    )
