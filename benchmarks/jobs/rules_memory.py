"""Runs rules over messages from memory, in a process of its own so that its peak memory means something."""

import json
import sys
import time
from pathlib import Path

from msgspec.json import Decoder

from bolts import Rule
from bolts.rules.checking import check_rule
from bolts.rules.settings import RuleSettings, RuleSpec
from bolts.rules.streams import parse_stream
from bolts.rules.wiring import RESULTS, add_rules
from local_cluster import LocalCluster
from spouts import IterableSpout
from topology import BatchBolt, TopologyBuilder

STREAM = "CREATE STREAM demo () WITH ()"
TYPED = "CREATE STREAM demo (temperature FLOAT, humidity FLOAT) WITH ()"
FILTER = "SELECT temperature, humidity FROM demo WHERE temperature > {}"
FALL = "SELECT temperature, humidity FROM demo WHERE temperature - lag(temperature) < -50"
AVERAGE = "SELECT avg(temperature) AS mean FROM demo GROUP BY CountWindow(1000)"
LIMITS = [59 + n / 300 for n in range(300)]

decode = Decoder(dict).decode
counted = []


class Count(BatchBolt):
    def execute_batch(self, batch):
        counted.append(len(batch))


def readings(count):
    """The temperatures go round from 0 to 60, out of order."""
    form = b'{"device":"sensor-%04d","temperature":%.2f,"humidity":%.1f}'
    distinct = [form % (n % 1000, n * 611 % 6000 / 100, 30 + n % 600 / 10) for n in range(6000)]
    return distinct * (count // len(distinct))


def filter_by_hand(payloads, limits):
    rows = 0
    for start in range(0, len(payloads), 1000):
        records = list(map(decode, payloads[start : start + 1000]))
        for limit in limits:
            kept = [
                {"temperature": it["temperature"], "humidity": it["humidity"]}
                for it in records
                if it["temperature"] > limit
            ]
            rows += len(kept)
    return rows


def fall_by_hand(payloads):
    rows, last = [], None
    for it in map(decode, payloads):
        if last is not None and it["temperature"] - last < -50:
            rows.append({"temperature": it["temperature"], "humidity": it["humidity"]})
        last = it["temperature"]
    return len(rows)


def average_by_hand(payloads):
    parts = (payloads[start : start + 1000] for start in range(0, len(payloads), 1000))
    return len([{"mean": sum(decode(it)["temperature"] for it in part) / 1000} for part in parts])


def build(payloads, rules):
    """The rules are compiled here, so that the run finds them ready."""
    builder = TopologyBuilder("rules")
    builder.set_spout("source", IterableSpout(payloads))
    if isinstance(rules, Rule):
        builder.set_bolt(RESULTS, rules).shuffle_grouping("source")
    else:
        specs = [RuleSpec(f"rule{at}", sql) for at, sql in enumerate(rules)]
        for spec in specs:
            check_rule(spec, parse_stream(STREAM))
        add_rules(builder, "source", RuleSettings(STREAM, specs))
    builder.set_bolt("count", Count()).shuffle_grouping(RESULTS)
    return builder.create_topology()


def run(topology):
    assert not LocalCluster().run(topology).dead_letters
    return sum(counted)


def timed(work, *arguments):
    began, cpu = time.perf_counter(), time.process_time()
    return work(*arguments), time.perf_counter() - began, time.process_time() - cpu


# Each has its messages, its rules and the same job by hand.
JOBS = {
    "filter": lambda: (1_200_000, Rule(FILTER.format(50)), lambda it: filter_by_hand(it, [50])),
    "typed": lambda: (1_200_000, Rule(FILTER.format(50), stream=TYPED), lambda it: filter_by_hand(it, [50])),
    "served": lambda: (900_000, [FILTER.format(50)], lambda it: filter_by_hand(it, [50])),
    "many": lambda: (30_000, list(map(FILTER.format, LIMITS)), lambda it: filter_by_hand(it, LIMITS)),
    "lag": lambda: (180_000, Rule(FALL), fall_by_hand),
    "average": lambda: (180_000, Rule(AVERAGE), average_by_hand),
}

if __name__ == "__main__":
    count, rules, by_hand = JOBS[sys.argv[1]]()
    payloads = readings(count)
    rows, seconds, cpu = timed(run, build(payloads, rules))
    peak = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024
    expected, _, hand_cpu = timed(by_hand, payloads)
    assert rows == expected > 0, (rows, expected)
    evaluations = len(payloads) * (1 if isinstance(rules, Rule) else len(rules))
    figures = [evaluations / seconds, evaluations / cpu, hand_cpu / cpu, peak / 1e6]
    print(json.dumps(figures))
