"""The word count and each kind of window under LocalCluster, beside plain loops that save nothing."""

import random
import time
from collections import Counter, defaultdict
from itertools import accumulate
from math import fsum

from benchmarks.harness import scratch, show, spread
from bolts import (
    Avg,
    Count,
    CountWindow,
    FlatMap,
    Hopping,
    Running,
    Session,
    Sliding,
    Tumbling,
    Window,
    WindowedBolt,
)
from local_cluster import LocalCluster
from spouts import IterableSpout
from topology import BatchBolt, TopologyBuilder

WORDS = 2_000_000
VOCABULARY = 10_000
READINGS = 400_000
ROUNDS = 3
START_MS = 1_700_000_040_000


class Keep(BatchBolt):
    """Keeps the last value of each row, by the row's other values."""

    def __init__(self, results):
        self.results = lambda: results  # A closure is not copied with the bolt.

    def execute_batch(self, batch):
        for *names, values in (part.columns for part in batch.parts):
            self.results().update(zip(zip(*names, strict=True), values, strict=True))


def run(rows, fields, *steps):
    results = {}
    builder = TopologyBuilder("windows")
    builder.set_spout("0", IterableSpout(rows, fields))
    for number, step in enumerate((*steps, Keep(results)), 1):
        builder.set_bolt(str(number), step).shuffle_grouping(str(number - 1))
    with scratch():
        assert not LocalCluster().run(builder.create_topology()).dead_letters
    return results


def sentences(dice):
    """Ten words each, which are as common as in a language."""
    weights = list(accumulate(1 / rank for rank in range(1, VOCABULARY + 1)))
    words = dice.choices([f"word{n}" for n in range(VOCABULARY)], cum_weights=weights, k=WORDS)
    return [" ".join(words[at : at + 10]) for at in range(0, WORDS, 10)]


def readings(dice, count, keys):
    """A thousand to a second of event time."""
    return [(f"sensor-{n % keys}", START_MS + n, round(dice.uniform(15, 30), 2)) for n in range(count)]


def count_words(lines):
    return Counter(word for line in lines for word in line.split())


def average_by_minute(rows):
    windows = defaultdict(list)
    for sensor, stamp, value in rows:
        windows[sensor, stamp // 60_000].append(value)
    return {window: fsum(values) / len(values) for window, values in windows.items()}


def timed(work):
    began, cpu = time.perf_counter(), time.process_time()
    return work(), time.perf_counter() - began, time.process_time() - cpu


def compare(name, count, ours, loop, is_same_job=False):
    rounds = [(timed(ours), timed(loop)) for _ in range(ROUNDS)]
    for (found, _, _), (expected, _, _) in rounds:
        assert sorted(found.values()) == sorted(expected.values()) if is_same_job else found, name
    return [
        name,
        spread([count / seconds for (_, seconds, _), _ in rounds], ",.0f"),
        spread([count / cpu for (_, _, cpu), _ in rounds], ",.0f"),
        spread([theirs[2] / mine[2] for mine, theirs in rounds], ".2f"),
    ]


def compare_window(name, rows, bolt, is_same_job=False):
    def ours():
        return run(rows, ["sensor", "ts", "t"], bolt)

    return compare(name, len(rows), ours, lambda: average_by_minute(rows), is_same_job)


def mean(shape, time="ts"):
    return Window(shape, key="sensor", time=time, aggregates={"mean": Avg("t")})


def main():
    dice = random.Random(0)
    lines, rows = sentences(dice), readings(dice, READINGS, 1000)
    split = FlatMap(lambda tup: list(zip(tup.line.split())), ["word"])
    count = Running(key="word", aggregates={"count": Count()})
    held = WindowedBolt(
        Tumbling(60),
        lambda window: [[window.key, window.start, fsum(window.column("t")) / len(window)]],
        outputs=["sensor", "start", "mean"],
        key="sensor",
        time="ts",
    )
    table = [
        compare(
            "Word count", WORDS, lambda: run(lines, ["line"], split, count), lambda: count_words(lines), True
        ),
        compare_window("Tumbling average", rows, mean(Tumbling(60)), True),
        compare_window("The same on processing time", rows, mean(Tumbling(60), None)),
        compare_window(
            "The same, a key for each tuple",
            readings(dice, READINGS // 4, READINGS),
            mean(Tumbling(60)),
            True,
        ),
        compare_window("The same from a window's tuples", rows, held, True),
        compare_window("Hopping average", rows, mean(Hopping(60, 10))),
        compare_window("Session average", rows, mean(Session(60))),
        compare_window("Count window average", rows, mean(CountWindow(100), None)),
        compare_window("Sliding average", rows[: READINGS // 10], mean(Sliding(10))),
    ]
    show(
        f"From memory, in one worker. Median (range) of {ROUNDS} rounds. Loops count, or average by minute.",
        ["", "tuples/s", "tuples per CPU second", "times the loop"],
        table,
    )
