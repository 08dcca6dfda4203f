"""Runs rules over messages from memory, in a process of its own so that its peak memory means something."""

import json
import sys
import time
from collections import Counter
from functools import partial
from itertools import chain
from math import fsum
from pathlib import Path
from random import Random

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
# With two columns in its test, this one cannot be sifted, and takes the general way.
COMPUTED = "SELECT * FROM demo WHERE temperature - humidity > {}"
FALL = "SELECT temperature, humidity FROM demo WHERE temperature - lag(temperature) < -50"
AVERAGE = "SELECT avg(temperature) AS mean FROM demo GROUP BY CountWindow(1000)"
LIMITS = [59 + n / 300 for n in range(300)]
GAPS = [20 + n / 60 for n in range(300)]

decode = Decoder(dict).decode
found = []


class Keep(BatchBolt):
    def __init__(self, field):
        self.field = field

    def execute_batch(self, batch):
        found.extend(batch.column(self.field))


def readings(count):
    """No two are alike. The temperatures are spread evenly from 0 to 60."""
    form, draw = b'{"device":"sensor-%04d","ts":%d,"temperature":%.2f,"humidity":%.1f}', Random(1).random
    return [form % (n % 1000, 1798880000000 + n, 60 * draw(), 30 + 60 * draw()) for n in range(count)]


def thousands(payloads):
    return (list(map(decode, payloads[start : start + 1000])) for start in range(0, len(payloads), 1000))


def filter_by_hand(limits, payloads):
    return [
        {"temperature": it["temperature"], "humidity": it["humidity"]}
        for records in thousands(payloads)
        for limit in limits
        for it in records
        if it["temperature"] > limit
    ]


def computed_by_hand(limits, payloads):
    return [
        it
        for records in thousands(payloads)
        for limit in limits
        for it in records
        if it["temperature"] - it["humidity"] > limit
    ]


def fall_by_hand(payloads):
    rows, last = [], None
    for it in map(decode, payloads):
        if last is not None and it["temperature"] - last < -50:
            rows.append({"temperature": it["temperature"], "humidity": it["humidity"]})
        last = it["temperature"]
    return rows


def average_by_hand(payloads):
    return [{"mean": fsum(it["temperature"] for it in records) / 1000} for records in thousands(payloads)]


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
    builder.set_bolt("keep", Keep("row" if isinstance(rules, Rule) else "rows")).shuffle_grouping(RESULTS)
    return builder.create_topology()


def run(topology):
    assert not LocalCluster().run(topology).dead_letters
    return found


def timed(work, *arguments):
    began, cpu = time.perf_counter(), time.process_time()
    return work(*arguments), time.perf_counter() - began, time.process_time() - cpu


def tally(rows):
    return Counter(tuple(row.items()) for row in rows)


# Each has its messages, its rules and the same job by hand.
JOBS = {
    "filter": lambda: (1_200_000, Rule(FILTER.format(50)), partial(filter_by_hand, [50])),
    "typed": lambda: (1_200_000, Rule(FILTER.format(50), stream=TYPED), partial(filter_by_hand, [50])),
    "computed": lambda: (600_000, Rule(COMPUTED.format(-5)), partial(computed_by_hand, [-5])),
    "served": lambda: (1_200_000, [FILTER.format(50)], partial(filter_by_hand, [50])),
    "many": lambda: (60_000, list(map(FILTER.format, LIMITS)), partial(filter_by_hand, LIMITS)),
    "many computed": lambda: (
        30_000,
        list(map(COMPUTED.format, GAPS)),
        partial(computed_by_hand, GAPS),
    ),
    "lag": lambda: (400_000, Rule(FALL), fall_by_hand),
    "average": lambda: (400_000, Rule(AVERAGE), average_by_hand),
}

if __name__ == "__main__":
    count, rules, by_hand = JOBS[sys.argv[1]]()
    payloads = readings(count)
    results, seconds, cpu = timed(run, build(payloads, rules))
    peak = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024
    expected, _, hand_cpu = timed(by_hand, payloads)
    assert expected
    assert tally(results if isinstance(rules, Rule) else chain.from_iterable(results)) == tally(expected)
    evaluations = len(payloads) * (1 if isinstance(rules, Rule) else len(rules))
    figures = [evaluations / seconds, evaluations / cpu, hand_cpu / cpu, peak / 1e6]
    print(json.dumps(figures))
