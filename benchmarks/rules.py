"""SQL rules from memory beside hand-written loops, and from Mosquitto beside paho alone."""

import json
import os
import subprocess
import sys
import time

from benchmarks.harness import JOBS, is_chosen, round_count, scratch, show, spread
from benchmarks.mqtt import paho_rate, process, readings
from tests.support.mosquitto import Mosquitto
from tests.support.pool import TOPOLOGY

ROUNDS = round_count(3)
MQTT_RECORDS = 30_000
TITLES = {
    "filter": "Rule: a filter that passes one in six",
    "typed": "The same, with declared columns",
    "computed": "Rule: SELECT *, and a difference of two columns that passes one in six",
    "served": "The first filter, as a stream's only rule",
    "many": "300 filters on one stream, each passing under one in sixty",
    "many computed": "300 with SELECT * and a difference of two columns",
    "lag": "Rule: a fall, by lag()",
    "average": "Rule: the average of each 1,000",
}


def from_memory(job):
    with scratch():
        return json.loads(subprocess.check_output([sys.executable, "rules_memory.py", job], cwd=JOBS))


def rule_rate(broker, payloads):
    def await_line():
        assert b"reached\n" in job.stdout

    os.environ.update(BROKER=broker.url("5"), EXPECTED=str(len(payloads) // 10))
    broker.publish("sensors", payloads[9:10], retain=True)
    with scratch(), process(*TOPOLOGY, "run", "rules_mqtt.py") as job:
        await_line()
        began = time.perf_counter()
        broker.flood("sensors", payloads)
        await_line()
        return len(payloads) / (time.perf_counter() - began)


def main():
    table = []
    for job, title in TITLES.items():
        if not is_chosen(title):
            continue
        figures = zip(*(from_memory(job) for _ in range(ROUNDS)), strict=True)
        table.append([title, *map(spread, figures, [",.0f", ",.0f", ".2f", ".0f"], strict=True)])
    show(
        f"From memory, in one worker, after compiling. Median (range) of {ROUNDS} rounds.",
        ["", "evaluations/s", "per CPU second", "times the loop", "peak MB, with all input and output"],
        table,
    )
    payloads, rounds = readings(MQTT_RECORDS), []
    for _ in range(ROUNDS):
        # With the default queue, the broker would drop what paho is too slow for.
        with Mosquitto(f"max_queued_messages {MQTT_RECORDS * 2}") as broker:
            rounds.append((paho_rate(broker, payloads), rule_rate(broker, payloads)))
    paho, ours = zip(*rounds, strict=True)
    ratios = [mine / theirs for theirs, mine in rounds]
    show(
        f"A filter on {MQTT_RECORDS:,} messages over MQTT 5 at QoS 1. Median (range) of {ROUNDS} rounds.",
        ["messages/s", "paho alone, counting", "times paho"],
        [[spread(ours, ",.0f"), spread(paho, ",.0f"), spread(ratios, ".2f")]],
    )
