"""With key= and no version=, the source's order says which row is the newest."""

from collections import Counter

import pytest

from bolts import Filter, Map, SqlInsert
from local_cluster import LocalCluster
from spouts import IterableSpout
from tests.sinks.replays import HeldBack, replaying
from tests.support.waiting import wait_until
from topology import BatchBolt, Bolt, Config, Guarantee, Spout, TopologyBuilder
from topology.testing import Simulation

COLUMNS = "id INT PRIMARY KEY, text VARCHAR(9) CHECK (text <> 'bad')"
REPLAYING = [Guarantee.AT_LEAST_ONCE, Guarantee.EXACTLY_ONCE]


@pytest.mark.parametrize("batch_size", [1, 100])
def test_a_replayed_row_does_not_replace_a_later_one(database, batch_size):
    table = database.create(f"id INT {database.primary_key}, text VARCHAR(9)")
    sink = SqlInsert(database.url, table, key="id", batch_size=batch_size, batch_seconds=60)
    with Simulation(replaying([(1, "old"), (2, "old"), (1, "new")], HeldBack(times=1), sink)) as sim:
        sim.run()
        assert (len(sim.emitted("sink")), sim.dead_letters) == (3, [])
    assert sorted(database.rows()) == [(1, "new"), (2, "old")]


@pytest.mark.parametrize("guarantee", REPLAYING)
def test_the_sink_still_knows_after_a_crash(sqlite, guarantee):
    sink, held = SqlInsert(sqlite.url, sqlite.create(COLUMNS), key="id"), HeldBack(times=6)
    graph = replaying([(1, "old"), (1, "new")], held, sink, workers=3, guarantee=guarantee, max_attempts=99)
    with Simulation(graph) as sim:
        sim.run_until(lambda: sim.status().components["rows"].counters.acked == 1)
        assert held.times
        sim.kill_worker(2)
        sim.run()
    assert sqlite.rows() == [(1, "new")]


@pytest.mark.parametrize("batch_size", [1, 100])
def test_a_late_row_steps_in_for_a_refused_one(sqlite, batch_size):
    sink = SqlInsert(sqlite.url, sqlite.create(COLUMNS), key="id", batch_size=batch_size, batch_seconds=60)
    with Simulation(replaying([(1, "old"), (1, "bad")], HeldBack(times=1), sink)) as sim:
        assert [letter.values["text"] for letter in sim.run().dead_letters] == ["bad"]
    assert sqlite.rows() == [(1, "old")]


@pytest.mark.parametrize("as_dicts", [False, True])
@pytest.mark.parametrize("guarantee", REPLAYING)
def test_shuffles_over_several_tasks_leave_the_last_row_of_each_key(sqlite, guarantee, as_dicts):
    given = [(id, text) for text in ("old", "new") for id in range(100)]
    step = Map(lambda t: [{"ID": t.id, "text": t.text}], outputs=["row"]) if as_dicts else Filter(len)
    sink = SqlInsert(sqlite.url, sqlite.create(COLUMNS), key="id", batch_size=50)
    builder = TopologyBuilder("shuffled", Config(workers=3, guarantee=guarantee, max_attempts=99))
    builder.set_spout("rows", IterableSpout(given, ["id", "text"]))
    builder.set_bolt("held", Filter(HeldBack(times=100).passes)).shuffle_grouping("rows")
    builder.set_bolt("step", step, 3).shuffle_grouping("held")
    builder.set_bolt("sink", sink, 3).shuffle_grouping("step")
    with Simulation(builder.create_topology()) as sim:
        sim.run()
    assert sorted(sqlite.rows()) == given[100:]


def test_a_row_for_other_columns_overtakes_nothing(sqlite):
    table = sqlite.create("id INT PRIMARY KEY, text TEXT, other TEXT")
    builder = TopologyBuilder("halves")
    builder.set_spout("rows", IterableSpout([(1, "old"), (1, "new")], ["id", "text"]))
    builder.set_bolt("held", Filter(HeldBack(times=1).passes)).shuffle_grouping("rows")
    builder.set_bolt("old", Filter(lambda t: t.text == "old")).shuffle_grouping("held")
    builder.set_bolt("new", Filter(lambda t: t.text == "new")).shuffle_grouping("held")
    builder.set_bolt("other", Map(list, outputs=["id", "other"])).shuffle_grouping("new")
    sink = SqlInsert(sqlite.url, table, key="id")
    builder.set_bolt("sink", sink).shuffle_grouping("old").shuffle_grouping("other")
    with Simulation(builder.create_topology()) as sim:
        sim.run()
    assert sqlite.rows() == [(1, "old", "new")]


def test_keys_are_forgotten_once_nothing_earlier_can_come(sqlite):
    sink = SqlInsert(sqlite.url, sqlite.create(COLUMNS), key="id", batch_size=1)
    graph = replaying([(n, "text") for n in range(100)], HeldBack(times=0), sink, max_pending=1)
    with Simulation(graph) as sim:
        sim.run_until(lambda: len(sim.emitted("sink")) >= 99)
        assert 0 < len(sim.component("sink")._newest._context.positions.load()) < 50


class Count(Bolt):
    outputs = ["id", "text"]

    def prepare(self, context):
        self.counts = Counter()

    def execute(self, tup):
        self.counts[tup.id] += 1
        self.emit([tup.id, str(self.counts[tup.id])])


class CountFromTheStart(Count):
    def __init__(self):
        self.counts = Counter()

    def prepare(self, context):
        pass


class Total(Bolt):
    outputs = ["id", "text"]
    total = 0

    def execute(self, tup):
        self.total += 1
        self.emit([tup.id, str(self.total)])


class Suffix(Bolt):
    outputs = ["id", "text"]

    def __init__(self, suffix):
        self.suffix = suffix

    def execute(self, tup):
        self.emit([tup.id, tup.text + self.suffix])


class Copy(BatchBolt):
    outputs = ["id", "text"]

    def execute_batch(self, batch):
        for tup in batch:
            self.emit(list(tup))


class OneRow(Spout):
    """It never finishes, so the job stays resumable."""

    outputs = ["id", "text"]

    def __init__(self, id):
        self.ids = [id]

    def next_tuple(self):
        if self.ids:
            self.emit([self.ids.pop(), "text"])


def through(step, sqlite, **config):
    builder = TopologyBuilder("through", Config(**config))
    builder.set_spout("rows", IterableSpout([(1, "old"), (1, "new")], ["id", "text"]))
    builder.set_bolt("held", Filter(HeldBack(times=1).passes)).shuffle_grouping("rows")
    builder.set_bolt("step", step).fields_grouping("held", "id")
    sink = SqlInsert(sqlite.url, sqlite.create(COLUMNS), key="id")
    builder.set_bolt("sink", sink).shuffle_grouping("step")
    return builder.create_topology()


@pytest.mark.parametrize("guarantee", REPLAYING)
@pytest.mark.parametrize(
    ("step", "last"), [(Count(), "2"), (CountFromTheStart(), "2"), (Total(), "2"), (Suffix("!"), "new!")]
)
def test_a_bolt_that_counts_in_memory_sets_the_order_itself(sqlite, step, last, guarantee):
    with Simulation(through(step, sqlite, guarantee=guarantee)) as sim:
        sim.run()
    assert sqlite.rows() == [(1, last)]


def test_a_key_does_not_make_a_batch_bolt_save_its_emits(sqlite):
    assert not through(Copy(), sqlite).remembering.keepers


def test_the_sink_of_a_stopped_job_may_be_renamed(sqlite):
    sink = SqlInsert(sqlite.url, sqlite.create(COLUMNS), key="id")
    for id, name in enumerate(["sink", "renamed"]):
        builder = TopologyBuilder("renaming")
        builder.set_spout("rows", OneRow(id))
        builder.set_bolt(name, sink).shuffle_grouping("rows")
        with LocalCluster() as cluster:
            job = cluster.submit(builder.create_topology())
            wait_until(lambda job=job: job.status().components["rows"].counters.acked)
            job.kill()
    assert sorted(sqlite.rows()) == [(0, "text"), (1, "text")]
