"""One seeded run of a random graph with state, under the simulation's faults and under rebalances."""

from collections import Counter, deque
from random import Random
from unittest.mock import patch

import numpy as np

from bolts import FlatMap
from tests.support.simulated_chaos import Batcher, Crash, FaultyStore, Outside, Run, Step
from topology import BatchBolt, Bolt, Config, Guarantee, Spout, TopologyBuilder, Unavailable
from topology.api.reports import Mode
from topology.connect.progress import Progress
from topology.engine import flow, frontier, origin, seen
from topology.engine.keeping import memory, state
from topology.testing import Network, Simulation

PARTITIONS = 3
KEYS = 5


class Partitions(Spout):
    """Message n is in partition n % PARTITIONS. A task resumes each of its partitions from the commit."""

    outputs = ["n", "path"]

    def __init__(self, outside):
        self.outside = outside

    def open(self, context):
        mine = range(context.task_index, PARTITIONS, context.task_count)
        self.next = {it: self.outside.committed.get(it, it) for it in mine}
        self.progress = {it: Progress(start) for it, start in self.next.items()}

    def next_tuple(self):
        if not (unread := [it for it, n in self.next.items() if n < self.outside.count]):
            self.finish()
        elif self.outside.dice.random() < 0.7:
            n = self.next[partition := self.outside.dice.choice(unread)]
            self.emit([n, ""], id=n)
            self.next[partition] += PARTITIONS
            self.progress[partition].emitted(np.array([n]), n + PARTITIONS)

    def locate(self, id):
        return f"partition {id % PARTITIONS}", id

    def backlogs(self):
        return {f"partition {it}": n < self.outside.count for it, n in self.next.items()}

    def ack(self, id):
        self.progress[id % PARTITIONS].finished(np.array([id]))

    def commit(self):
        self.outside.reach("between ack and commit")
        self.outside.committed.update({it: progress.position for it, progress in self.progress.items()})


class ReplayingPartitions(Partitions):
    def open(self, context):
        super().open(context)
        self.failed = deque()

    def next_tuple(self):
        if self.failed:
            self.emit([self.failed[0], ""], id=self.failed.popleft())
        else:
            super().next_tuple()

    def fail(self, id):
        self.failed.append(id)


class Holder(Step):
    """Emits a tuple's children in different turns."""

    auto_ack = False
    tick_seconds = 0.02

    def prepare(self, context):
        self.held = []

    def execute(self, tup):
        self.held.append((tup, self.children(tup)))

    def tick(self):
        for tup, children in self.held:
            self.emit(children.pop(0), anchors=[tup])
            if not children:
                self.ack(tup)
        self.held = [each for each in self.held if each[1]]


class Keyed(Bolt):
    outputs = ["n", "path", "key"]

    def execute(self, tup):
        self.emit([tup.n, tup.path, tup.n % KEYS])


class Diary(Bolt):
    """Notes each tuple under its key, numbers it, and may stumble when it has done both."""

    outputs = ["n", "path", "key", "place"]

    def __init__(self, outside, ordered):
        self.outside, self.ordered = outside, ordered

    def execute(self, tup):
        self.state.setdefault(tup.key, []).append([tup.n, tup.path])
        self.state[tup.key, "count"] = place = self.state.get((tup.key, "count"), 0) + 1
        self.emit([tup.n, tup.path, tup.key, place])
        if self.outside.stumbles():
            raise self.outside.dice.choice([RuntimeError, Unavailable])("flaky")


class ExactSink(BatchBolt):
    """A stand-in for a SQL sink, whose rows and record of identities change in one transaction."""

    skips_repeats = True
    batch_size, batch_seconds = 7, 0.05

    def __init__(self, outside, pages):
        self.outside, self.pages = outside, lambda: pages

    def prepare(self, context):
        self.context = context

    def execute_batch(self, batch):
        if self.outside.sink_is_down:
            raise Unavailable("the sink is down")
        record = seen.Seen(pages := self.pages())
        for part in batch.parts:
            known = record.has(part.identities)
            self.outside.rows += [tuple(tup) for tup, skip in zip(part, known, strict=True) if not skip]
            record.add(part.identities[:, ~known])
        record.finish(self.context.finished, self.context.clock())
        added, deleted = record.changes()
        pages.update(added)
        for page in deleted:
            del pages[page]
        if self.outside.stumbles():
            raise Unavailable("the answer to the commit was lost")
        self.outside.reach("between write and ack")


def build(dice, outside):
    """Returns the topology, and the paths on which each message should reach the state."""
    is_exact = dice.random() < 0.6
    guarantee = Guarantee.EXACTLY_ONCE if is_exact else Guarantee.AT_LEAST_ONCE
    limits = {"max_pending": dice.choice([None, None, 1, 5]), "max_attempts": 1000}
    builder = TopologyBuilder("chaos", Config(workers=dice.randint(1, 4), guarantee=guarantee, **limits))
    builder.set_spout("log", dice.choice([Partitions, ReplayingPartitions])(outside), dice.randint(1, 3))
    paths = {"log": [""]}

    def subscribe(name, bolt):
        inputs, arriving = builder.set_bolt(name, bolt, tasks := dice.randint(1, 3)), []
        for source in sorted({list(paths)[-1], *dice.sample(list(paths), dice.random() < 0.3)}):
            grouping = dice.choice(["shuffle", "local_or_shuffle", "global", "fields", "partial_key", "all"])
            getattr(inputs, f"{grouping}_grouping")(source, *["n"] * (grouping in ("fields", "partial_key")))
            arriving += paths[source] * (tasks if grouping == "all" else 1)
        return arriving

    for name in "ab"[: dice.randint(0, 2)]:
        kind, copies = dice.choice([Step, Batcher, FlatMap, *[Holder] * (not is_exact)]), dice.randint(1, 2)
        step = (Step if kind is FlatMap else kind)(outside, name, copies)
        inputs = subscribe(name, FlatMap(step.children, outputs=step.outputs) if kind is FlatMap else step)
        paths[name] = [f"{path}{name}{copy}" for path in inputs for copy in range(copies)]
    arriving = subscribe("keyed", Keyed())
    diary = Diary(outside, ordered=dice.random() < 0.5)
    builder.set_bolt("diary", diary, dice.randint(1, 3)).fields_grouping("keyed", "key")
    sink = ExactSink(outside, {}) if is_exact else Diary(outside, ordered=dice.random() < 0.5)
    inputs = builder.set_bolt("sink", sink, dice.randint(1, 2))
    inputs.shuffle_grouping("diary") if is_exact else inputs.fields_grouping("diary", "key")
    return builder.create_topology(), arriving


class StatefulRun(Run):
    was_rebalanced = False

    def __init__(self, seed):
        self.dice = dice = Random(seed)
        self.outside = Outside(dice, dice.randint(20, 60), set(), set(), flaky=dice.choice([0, 0.01, 0.04]))
        self.topology, self.paths = build(dice, self.outside)
        self.store = FaultyStore(self.outside)
        self.weather = dice.choice([0, 0.02, 0.2]), dice.choice([0, 0.1]), dice.choice([0, 0.01, 0.3])
        self.start()

    def start(self):
        with patch.multiple(self.outside, armed=None, store_is_down=False):
            seed, network = self.dice.getrandbits(32), Network(*self.weather)
            self.sim = Simulation(self.topology, seed=seed, network=network, database=self.store)

    def play(self):
        dice = self.dice
        with (
            patch.object(flow, "MAX_ROWS", dice.choice([1, 4, 8192])),
            patch.object(origin, "PENDING_BYTES", dice.choice([5000, 1 << 26])),
            patch.object(frontier, "SPAN_BYTES", dice.choice([5000, 1 << 28])),
            patch.object(seen, "_SMALL_PAGE", dice.choice([1, 1024])),
            patch.object(state, "_LARGE_BYTES", dice.choice([1, 4096])),
            patch.multiple(memory, _LEAST_LOG_BYTES=dice.choice([1, 1 << 20]), _LEAST_SWEPT=1),
        ):
            for _ in range(dice.randint(0, 12)):
                self.run_for(dice.choice([0.002, 0.02, 0.3]))
                self.rebalance() if dice.random() < 0.2 else self.strike()
            self.calm()
            self.sim.run(timeout=600)
        self.judge()
        return self

    def rebalance(self):
        """With as much of a drain as the dice allow."""
        self.sim.set_mode(Mode.DRAINING)
        self.run_for(self.dice.choice([0.001, 0.1, 2]))
        sizes = {name: self.dice.randint(1, 3) for name in ("log", "diary", "sink")}
        self.topology = self.topology.resized(self.dice.randint(1, 4), sizes)
        self.was_rebalanced = True
        self.start()

    def run_for(self, seconds):
        try:
            self.sim.advance(seconds)
        except Crash:
            self.sim.kill_worker(self.sim.last_worker, notice_within=0.3)

    def diaries(self, name):
        states = [self.sim.component(name, it).state for it in range(self.topology.nodes[name].parallelism)]
        diaries = {key: each[key] for each in states for key in range(KEYS) if key in each}
        assert sum(map(len, states)) == 2 * len(diaries), "a key is in two tasks"
        assert all(each[key, "count"] == len(each[key]) for each in states for key in diaries if key in each)
        return diaries

    def judge(self):
        expected = Counter((n, path) for n in range(self.outside.count) for path in self.paths)
        assert not self.sim.dead_letters
        for name in ("diary", "sink"):
            if isinstance(bolt := self.topology.nodes[name].component, Diary):
                diaries = self.diaries(name).values()
                found = Counter((n, path) for diary in diaries for n, path in diary)
                assert found == expected, f"{name}: lost {expected - found}, repeated {found - expected}"
                if bolt.ordered and self.has_a_lane_per_partition(name):
                    runs = [
                        [n for n, _ in it if n % PARTITIONS == p] for it in diaries for p in range(PARTITIONS)
                    ]
                    assert all(run == sorted(run) for run in runs), f"{name}: out of order: {runs}"
        if self.topology.config.guarantee is Guarantee.EXACTLY_ONCE:
            diaries = self.diaries("diary").items()
            rows = [(*entry, key, place) for key, diary in diaries for place, entry in enumerate(diary, 1)]
            assert sorted(self.outside.rows) == sorted(rows)

    def has_a_lane_per_partition(self, name):
        """Order holds within a lane, and each task of a keeper has its own, until a rebalance."""
        is_after_keeper = self.topology.remembering.keepers & {"a", "b"}
        return not is_after_keeper and (name == "diary" or not self.was_rebalanced)
