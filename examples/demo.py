"""Runs humidity.py on a two-worker pool, kills a worker on the way, and accounts for every reading."""

import argparse
import json
import os
import re
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path

from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic
from readings import connect, make_readings, publish

# The embedded broker keeps only 5 MiB for each of its four partitions.
READINGS = 60_000
PARTITIONS = 4
TOPOLOGY = [sys.executable, "-m", "topology"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kafka", metavar="SERVERS", help="a real Kafka, in place of the one in librdkafka")
    parser.add_argument("--vertica", metavar="URL", help="a real Vertica, in place of SQLite")
    options = parser.parse_args()
    name = f"topology_demo_{os.urandom(4).hex()}"
    readings = list(make_readings(READINGS))
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        servers = real_topic(stack, options.kafka, name) if options.kafka else embedded_broker(stack)
        url, query = open_table(stack, options.vertica, folder, name)
        os.environ.pop("TOPOLOGY_POOL", None)
        os.environ.update(TOPOLOGY_HOME=str(folder), KAFKA=servers, TOPIC=name, DATABASE=url, TABLE=name)
        pool = subprocess.Popen([*TOPOLOGY, "pool", "--workers", "2", "--port", "0"])
        stack.callback(pool.wait)
        stack.callback(pool.terminate)
        run_with_a_kill(servers, name, readings)
        letters = json.loads(topology("dead-letters", "humidity", "--json"))
        lost = account(readings, [sensor for (sensor,) in query(f"SELECT SensorID FROM {name}")], letters)
    sys.exit(1 if lost else 0)


def run_with_a_kill(servers, topic, readings):
    producer, half = connect(servers), len(readings) // 2
    publish(producer, topic, readings[:100])
    print(topology("submit", str(Path(__file__).with_name("humidity.py"))), end="")
    workers = json.loads(topology("status", "humidity", "--json"))["workers"]
    victim = next(worker for worker in workers if "store[0]" not in worker["tasks"])
    publish(producer, topic, readings[100:half])
    print(f"kill -9 {victim['pid']}: worker {victim['index']}, with {', '.join(victim['tasks'])}", flush=True)
    os.kill(victim["pid"], signal.SIGKILL)
    publish(producer, topic, readings[half:])
    await_commits(servers, topic, len(readings))
    print(f"\n{topology('status', 'humidity')}")
    topology("kill", "humidity")


def account(readings, stored, letters):
    times_stored = Counter(stored)
    dead = {re.search(r"sensor-\d+", letter["values"]["value"])[0] for letter in letters}
    missing = [it for it in readings if it.sensor not in times_stored and it.sensor not in dead]
    filtered = sum(it.humidity is not None and it.humidity <= 60 for it in missing)
    counts = {
        "sent": len(readings),
        "stored": len(times_stored),
        "filtered": filtered,
        "repeated": len(stored) - len(times_stored),
        "dead-lettered": len(dead),
        "lost": len(missing) - filtered,
    }
    for label, count in counts.items():
        print(f"{label:<14}{count:>8}")
    return counts["lost"]


def topology(*arguments):
    return subprocess.run([*TOPOLOGY, *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout


def embedded_broker(stack):
    owner = Producer({"test.mock.num.brokers": 1, "log_level": 3, "enable.metrics.push": False})
    stack.callback(owner.flush, 0)  # The broker lives as long as this client.
    (broker,) = owner.list_topics(timeout=10).brokers.values()
    return f"{broker.host}:{broker.port}"


def real_topic(stack, servers, topic):
    admin = AdminClient({"bootstrap.servers": servers, "enable.metrics.push": False})
    admin.create_topics([NewTopic(topic, PARTITIONS)], request_timeout=15)[topic].result()
    stack.callback(lambda: admin.delete_topics([topic])[topic].result())
    return servers


def open_table(stack, vertica_url, folder, table):
    """Returns the database's URL, and a function that runs a statement there."""
    url = vertica_url or f"sqlite:///{folder / 'demo.db'}"

    def query(statement):
        with closing(connect_to(vertica_url, folder)) as connection:
            cursor = connection.cursor()
            cursor.execute(statement)
            return cursor.fetchall()

    query(f"CREATE TABLE {table} (SensorID VARCHAR(40), Humidity FLOAT)")
    stack.callback(query, f"DROP TABLE {table}")
    return url, query


def connect_to(vertica_url, folder):
    if not vertica_url:
        return sqlite3.connect(folder / "demo.db")
    import vertica_python

    from topology.connect.sql.vertica.options import driver_options
    from topology.connect.url import split_url

    return vertica_python.connect(**driver_options(split_url(vertica_url)))  # With the sink's TLS.


def await_commits(servers, topic, count):
    """Kafka's committed offsets say when the topology is done with every reading."""
    settings = {"bootstrap.servers": servers, "group.id": "humidity", "enable.metrics.push": False}
    partitions = [TopicPartition(topic, number) for number in range(PARTITIONS)]
    deadline = time.monotonic() + 120
    with closing(Consumer(settings)) as consumer:
        while sum(max(it.offset, 0) for it in consumer.committed(partitions, 10)) < count:
            if time.monotonic() > deadline:
                sys.exit(f"The topology did not finish.\n{topology('status', 'humidity')}")
            time.sleep(0.1)


if __name__ == "__main__":
    main()
