"""What state costs: per tuple beside a plain dict, and per checkpoint beside the number of keys held."""

import random
import statistics
import time

from benchmarks.harness import round_count, scratch, show, spread
from bolts import FlatMap
from local_cluster import LocalCluster
from spouts import IterableSpout
from topology import Bolt, Config, TopologyBuilder
from topology.store.database import SqliteDatabase
from topology.testing import Simulation

RUNS = round_count(5)
SENTENCES = 100_000
WORDS_EACH = 10


class DictCount(Bolt):
    def prepare(self, context):
        self.counts = {}

    def execute(self, tup):
        self.counts[tup.word] = self.counts.get(tup.word, 0) + 1


class ScreenedCount(DictCount):
    """Pays for all that keeps state right through replays, and nothing for the mapping."""

    stateful = True


class StateCount(Bolt):
    def execute(self, tup):
        self.state[tup.word] = self.state.get(tup.word, 0) + 1


class OrderedCount(StateCount):
    ordered = True


class Changes(Bolt):
    """Holds `held` keys, and changes the next `changed` of them for each tuple."""

    def __init__(self, held, changed):
        self.held, self.changed = held, changed

    def prepare(self, context):
        self.state.update(dict.fromkeys(map("key-{}".format, range(self.held)), 0))

    def execute(self, tup):
        for n in range(tup.n * self.changed, (tup.n + 1) * self.changed):
            self.state[f"key-{n % self.held}"] += 1


def words_per_second(bolt, sentences):
    builder = TopologyBuilder("words")
    builder.set_spout("sentences", IterableSpout(sentences, outputs=["text"]))
    split = FlatMap(lambda tup: [[word] for word in tup.text.split()], outputs=["word"])
    builder.set_bolt("split", split).shuffle_grouping("sentences")
    builder.set_bolt("count", bolt).fields_grouping("split", "word")
    topology, began = builder.create_topology(), time.perf_counter()
    result = LocalCluster().run(topology)
    seconds = time.perf_counter() - began
    assert result.status.components["count"].counters.acked == SENTENCES * WORDS_EACH
    return SENTENCES * WORDS_EACH / seconds


def checkpoint_milliseconds(path, held, changed, count):
    """One tuple at a time, so each has a checkpoint. The clock is fake, so that no time is spent waiting."""
    builder = TopologyBuilder("keys", Config(max_pending=1))
    builder.set_spout("numbers", IterableSpout([[n] for n in range(count + 1)], outputs=["n"]))
    builder.set_bolt("change", Changes(held, changed)).shuffle_grouping("numbers")
    times = []
    with Simulation(builder.create_topology(), database=(database := SqliteDatabase(path))) as sim:
        for acked in range(1, count + 2):
            began = time.perf_counter()
            sim.run_until(lambda at=acked: sim.status().components["numbers"].counters.acked >= at)
            times.append((time.perf_counter() - began) * 1000)
    database.close()
    return times[1:]


def main():
    dice = random.Random(1)
    words = [f"word-{n}" for n in range(10_000)]
    sentences = [[" ".join(dice.choices(words, k=WORDS_EACH))] for _ in range(SENTENCES)]
    kinds = {
        "a plain dict": DictCount,
        "a dict in a stateful bolt": ScreenedCount,
        "self.state": StateCount,
        "self.state, ordered": OrderedCount,
    }
    with scratch() as folder:
        runs = [[words_per_second(kind(), sentences) for kind in kinds.values()] for _ in range(RUNS)]
        rows = [
            [
                name,
                spread([run[at] for run in runs], ",.0f"),
                spread([run[at] / run[0] for run in runs], ".2f"),
            ]
            for at, name in enumerate(kinds)
        ]
        show("Word count in a LocalCluster", ["counts in", "words/s", "ratio"], rows)
        rows = []
        for held, changed, count in [
            (1000, 1, 200),
            (10**6, 1, 200),
            (1000, 1000, 200),
            (10**6, 1000, 2000),
            (10**6, 100_000, 30),
        ]:
            times = checkpoint_milliseconds(folder / f"{held}-{changed}.db", held, changed, count)
            rows.append([f"{held:,}", f"{changed:,}", f"{statistics.mean(times):.1f}", f"{max(times):.1f}"])
        show(
            "A tuple's changes and their checkpoint, on SQLite",
            ["keys held", "changed", "mean ms", "worst ms"],
            rows,
        )
