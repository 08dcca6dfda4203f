"""One seeded run of the real engine: a random graph, under random faults, judged by numbered messages."""

from collections import Counter, deque
from contextlib import contextmanager
from dataclasses import dataclass, field
from random import Random
from unittest.mock import patch

import numpy as np

from bolts import FlatMap
from tests.support.ledger import judge
from topology import BadRecord, BatchBolt, Bolt, Config, Guarantee, Spout, TopologyBuilder, Unavailable
from topology.api.reports import Mode
from topology.connect.progress import Progress
from topology.engine import flow, links, origin
from topology.store.database import SqliteDatabase
from topology.testing import Network, Simulation

# Where a worker can die, beside between any two turns.
CRASH_POINTS = [
    "between write and ack",
    "between ack and commit",
    "in the store's write",
    "after the store's write",
]


class Crash(BaseException):
    """Nothing in the engine catches it, as nothing catches kill -9."""


@dataclass
class Outside:
    """All that outlives a worker: the source's commits, the sink's rows, and the weather."""

    dice: Random
    count: int
    bad: set
    cursed: set
    flaky: float
    is_faulty: bool = True
    sink_is_down: bool = False
    store_is_down: bool = False
    armed: str | None = None
    committed: dict = field(default_factory=dict)
    acked: list = field(default_factory=list)
    rows: list = field(default_factory=list)

    def __deepcopy__(self, memo):
        return self

    def reach(self, point):
        if self.armed == point:
            self.armed = None
            raise Crash

    def stumbles(self):
        return self.is_faulty and self.dice.random() < self.flaky


class FaultyStore(SqliteDatabase):
    def __init__(self, outside):
        super().__init__(None)
        self.outside = outside

    @contextmanager
    def transaction(self, *, writes=True):
        with super().transaction(writes=writes) as sql:
            yield sql
            if writes:
                self.outside.reach("in the store's write")
                if self.outside.store_is_down:
                    raise Unavailable("the store is down")
        if writes:
            self.outside.reach("after the store's write")


class Log(Spout):
    """Like a Kafka partition for each task: it resumes from its commit."""

    outputs = ["n", "path"]

    def __init__(self, outside):
        self.outside = outside

    def open(self, context):
        self.index, self.step = context.task_index, context.task_count
        self.next = self.outside.committed.get(self.index, self.index)
        self.progress = Progress(self.next)

    def next_tuple(self):
        if self.next >= self.outside.count:
            self.finish()
        elif self.outside.dice.random() < 0.5:
            self.emit([self.next, ""], id=self.next)
            self.progress.emitted(np.array([self.next]), self.next + self.step)
            self.next += self.step

    def ack(self, id):
        self.progress.finished(np.array([id]))
        self.outside.acked.append(id)

    def commit(self):
        self.outside.reach("between ack and commit")
        self.outside.committed[self.index] = self.progress.position


class Step(Bolt):
    """Each step adds its name and a digit to the path, so that every tuple of a tree can be told apart."""

    outputs = ["n", "path"]

    def __init__(self, outside, name, copies):
        self.outside, self.name, self.copies = outside, name, copies

    def children(self, tup):
        if self.outside.stumbles():
            raise RuntimeError("flaky")
        return [[tup.n, f"{tup.path}{self.name}{copy}"] for copy in range(self.copies)]

    def execute(self, tup):
        for child in self.children(tup):
            self.emit(child)


class Joiner(Step):
    """Holds tuples until its tick, anchors their children to pairs of them, and forgets some."""

    auto_ack = False
    tick_seconds = 0.05

    def prepare(self, context):
        self.held = deque()

    def execute(self, tup):
        if not self.outside.stumbles():
            self.held.append((tup, self.children(tup)))

    def tick(self):
        while self.held:
            tup, children = self.held.popleft()
            for child in children:
                self.emit(child, anchors=[tup, self.held[0][0]] if self.held else [tup])
            self.ack(tup)


class Batcher(Step, BatchBolt):
    batch_size, batch_seconds = 4, 0.1

    def execute_batch(self, batch):
        for tup in batch:
            for child in self.children(tup):
                self.emit(child)


class Sink(BatchBolt):
    batch_seconds = 0.1

    def __init__(self, outside, batch_size):
        self.outside, self.batch_size = outside, batch_size

    def execute_batch(self, batch):
        if self.outside.sink_is_down:
            raise Unavailable("the sink is down", nothing_written=True)
        if any(tup.n in self.outside.cursed for tup in batch):
            raise ValueError("cursed")
        for tup in batch:
            if tup.n in self.outside.bad:
                self.fail(tup, BadRecord("bad"))
            else:
                self.outside.rows.append((tup.n, tup.path))
        if self.outside.stumbles():
            raise Unavailable("the answer to the commit was lost")
        self.outside.reach("between write and ack")


def build(dice, outside, guarantee, sink_class):
    """Returns the topology, and the paths on which each message should reach the sink."""
    limits = {"max_pending": dice.choice([None, None, 1, 5]), "max_attempts": dice.choice([2, 5])}
    config = Config(workers=dice.randint(1, 4), guarantee=guarantee, message_timeout=1, **limits)
    builder = TopologyBuilder("chaos", config)
    builder.set_spout("log", Log(outside), dice.randint(1, 3))
    paths = {"log": [""]}

    def subscribe(inputs):
        sources = {list(paths)[-1], *dice.sample(list(paths), dice.random() < 0.3)}
        for source in sorted(sources):
            grouping = dice.choice(["shuffle", "local_or_shuffle", "global", "fields", "partial_key"])
            getattr(inputs, f"{grouping}_grouping")(source, *["n"] * (grouping in ("fields", "partial_key")))
        return [path for source in sources for path in paths[source]]

    for name in "abc"[: dice.randint(0, 3)]:
        kind, copies = dice.choice([Step, Joiner, Batcher, FlatMap]), dice.choice([1, 1, 2])
        step = (Step if kind is FlatMap else kind)(outside, name, copies)
        bolt = FlatMap(step.children, outputs=step.outputs) if kind is FlatMap else step
        inputs = subscribe(builder.set_bolt(name, bolt, dice.randint(1, 3)))
        paths[name] = [f"{path}{name}{copy}" for path in inputs for copy in range(copies)]
    sink = sink_class(outside, dice.choice([1, 7, 1000]))
    arriving = subscribe(builder.set_bolt("sink", sink, dice.randint(1, 2)))
    return builder.create_topology(), arriving


class Run:
    def __init__(self, seed, sink_class=Sink):
        self.dice = dice = Random(seed)
        count = dice.randint(20, 80)
        bad, cursed = (set(dice.sample(range(count), dice.randint(0, 2))) for _ in range(2))
        self.outside = Outside(dice, count, bad, cursed, flaky=dice.choice([0, 0.01, 0.05]))
        self.at_most_once = dice.random() < 0.3
        guarantee = Guarantee.AT_MOST_ONCE if self.at_most_once else Guarantee.AT_LEAST_ONCE
        self.topology, self.paths = build(dice, self.outside, guarantee, sink_class)
        network = Network(dice.choice([0, 0.02, 0.3]), dice.choice([0, 0.1]), dice.choice([0, 0.01, 0.5]))
        self.sim = Simulation(self.topology, seed=seed, network=network, database=FaultyStore(self.outside))
        self.checked = 0

    def play(self):
        dice = self.dice
        with (
            patch.object(flow, "MAX_ROWS", dice.choice([1, 4, 8192])),
            patch.object(origin, "PENDING_BYTES", dice.choice([5000, 1 << 26])),
            patch.object(links, "_CHUNK_BYTES", dice.choice([100, 1 << 20])),
        ):
            for _ in range(dice.randint(0, 12)):
                self.run_for(dice.choice([0.002, 0.02, 0.3]))
                self.strike()
            self.calm()
            self.sim.run_until(lambda: self.check() or self.sim.drained, timeout=2000)
        self.check()
        self.judge()
        return self

    def run_for(self, seconds):
        end = self.sim.now + seconds
        try:
            self.sim.run_until(lambda: self.check() or self.sim.now >= end, timeout=seconds)
        except Crash:
            self.sim.kill_worker(self.sim.last_worker, notice_within=0.3)

    def strike(self):
        dice, outside = self.dice, self.outside
        match dice.choice(["kill", "kill", "arm", "arm", "sink", "store", "mode"]):
            case "kill":
                self.sim.kill_worker(dice.randrange(self.topology.worker_count), dice.choice([0, 0.01, 1]))
            case "arm":
                outside.armed = dice.choice(CRASH_POINTS)
            case "sink":
                outside.sink_is_down ^= True
            case "store":
                outside.store_is_down ^= True
            case "mode":
                self.sim.set_mode(dice.choice([Mode.ACTIVE, Mode.INACTIVE]))

    def calm(self):
        outside = self.outside
        outside.is_faulty = outside.sink_is_down = outside.store_is_down = False
        outside.armed = None
        self.sim.network.loss = 0
        self.sim.set_mode(Mode.ACTIVE)

    def expected(self, numbers):
        return {(n, path) for n in numbers for path in self.paths}

    def dead(self, rows):
        """Those of the rows that a dead letter stands for: its own, or an ancestor's."""
        letters = {(it.values["n"], it.values["path"]) for it in self.sim.dead_letters}
        return {
            (n, path) for n, path in rows if any((n, path[:at]) in letters for at in range(len(path) + 1))
        }

    def check(self):
        """After every turn: the source is never told of a message that is not stored or a dead letter."""
        fresh, self.checked = self.outside.acked[self.checked :], len(self.outside.acked)
        if fresh and not self.at_most_once and (missing := self.expected(fresh) - set(self.outside.rows)):
            assert missing == self.dead(missing), f"acked early: {sorted(missing)}"

    def judge(self):
        expected = self.expected(range(self.outside.count))
        verdict = judge(expected, self.outside.rows, self.dead(expected))
        assert not verdict.invented, verdict
        assert not (verdict.repeated if self.at_most_once else verdict.lost), verdict
        status = self.sim.status()
        assert not any(each.pending or each.queued for each in status.components.values()), status
        assert all(next >= self.outside.count for next in self.outside.committed.values())
        if not self.outside.flaky and not self.at_most_once:
            innocent = Counter(it.values["n"] for it in self.sim.dead_letters).keys() - self.outside.bad
            assert innocent <= self.outside.cursed, "an outage or a crash used up attempts"
