"""State through a restart, a rebalance and a changed graph."""

import pytest

from bolts import Filter
from local_cluster import LocalCluster
from tests.state.graphs import Count, Log, Notes, branches, keyed, states
from tests.support.components import Collect, Does, Feeder, Holder
from tests.support.waiting import wait_until
from topology import BadSetting, Bolt, TopologyBuilder, TopologyFailed
from topology.store import jobs, resuming
from topology.store.database import SqliteDatabase
from topology.store.scope import Scope
from topology.testing import Simulation

WORDS = [f"word-{n % 40}" for n in range(200)]


class Pairs(Bolt):
    def execute(self, tup):
        self.state[tup.key, "last"] = tup.n


class Total(Bolt):
    def execute(self, tup):
        self.state["total"] = self.state.get("total", 0) + 1


@pytest.fixture
def store():
    yield (database := SqliteDatabase(None))
    database.close()


def run(store, graph):
    with Simulation(graph, database=store).run() as sim:
        return states(sim, graph.nodes["count"].parallelism)


@pytest.mark.parametrize("sizes", [(1, 4, 2), (3, 1, 5)])
def test_keys_follow_their_grouping(store, sizes):
    for runs, parallelism in enumerate(sizes, 1):
        tasks = run(store, keyed(Log(WORDS * runs), Count(), parallelism))
        assert sorted(item for task in tasks for item in task.items()) == sorted(
            (it, 5 * runs) for it in set(WORDS)
        )
        assert all(tasks)


def test_so_do_keys_that_came_on_two_streams_in_turn(store):
    def graph(parallelism):
        sort = Does(
            lambda bolt, tup: bolt.emit([tup.key], "ab"[tup.n % 2]), outputs={"a": ["key"], "b": ["key"]}
        )
        builder = TopologyBuilder("test")
        builder.set_spout("log", Log(WORDS))
        builder.set_bolt("sort", sort).shuffle_grouping("log")
        inputs = builder.set_bolt("count", Count(), parallelism)
        inputs.fields_grouping("sort", "key", stream="a").fields_grouping("sort", "key", stream="b")
        return builder.create_topology()

    run(store, graph(2))

    assert run(store, graph(3)) == run(SqliteDatabase(None), graph(3))


def test_a_key_that_starts_with_the_groupings_value_follows_it(store):
    run(store, keyed(Log(WORDS), Pairs()))

    moved = run(store, keyed(Log(WORDS), Pairs(), 3))

    assert moved == run(SqliteDatabase(None), keyed(Log(WORDS), Pairs(), 3))


def test_a_key_that_cannot_be_placed_is_refused_by_name_and_nothing_changes(store):
    before = run(store, keyed(Log(WORDS), Total(), 2))
    larger = keyed(Log(WORDS), Total(), 3)

    with pytest.raises(BadSetting, match="cannot move from 2 to 3 tasks, since the key 'total'"):
        resuming.start_notices(Scope(store, "test"), larger.describe(), {"log": 1, "count": 3}, reset=False)
    with pytest.raises(TopologyFailed, match="the key 'total' cannot be placed"):
        run(store, larger)

    assert run(store, keyed(Log(WORDS), Total(), 2)) == before


def test_a_new_bolt_above_does_not_make_finished_messages_count_again(store):
    run(store, keyed(Log("aab"), Count()))
    builder = TopologyBuilder("test")
    builder.set_spout("log", Log("aabb"))
    builder.set_bolt("new", Filter(lambda tup: True)).shuffle_grouping("log")
    builder.set_bolt("count", Count()).fields_grouping("new", "key")

    assert run(store, builder.create_topology()) == [{"a": 2, "b": 2}]


def test_tuples_that_wait_for_their_turn_are_not_lost_with_the_order(store):
    (ordered := Notes()).ordered = True
    with Simulation(branches(Log("ab"), ordered, Holder()), database=store) as sim:
        sim.advance(1)

    with pytest.raises(TopologyFailed, match="waited for their turn"):
        run(store, branches(Log("ab"), Notes(), Collect()))

    assert run(store, branches(Log("ab"), ordered, Collect())) == [{"seen": [0, 1]}]


def test_unfinished_direct_emits_find_their_task_when_the_tasks_are_numbered_anew(store):
    def graph(spouts, sink):
        def deal(bolt, tup):
            bolt.emit([tup.n], task=bolt.context.tasks("sink")[tup.n % 2])

        builder = TopologyBuilder("test")
        builder.set_spout("log", Feeder(range(4) if spouts == 1 else []), spouts)
        builder.set_bolt("deal", Does(deal, stateful=True)).shuffle_grouping("log")
        builder.set_bolt("sink", sink, 2).direct_grouping("deal")
        return builder.create_topology()

    with Simulation(graph(1, Holder()), database=store) as sim:
        sim.advance(1)

    with Simulation(graph(2, Collect()), database=store).run() as sim:
        assert [sim.component("sink", index).seen for index in range(2)] == [[0, 2], [1, 3]]


def test_a_reset_that_is_taken_back_keeps_the_state(store):
    before = run(store, graph := keyed(Log("ab"), Count()))
    with store.transaction() as sql:
        jobs.set_aside(sql, "test")
        jobs.reset_for_now(sql, "test")
    assert run(store, keyed(Log("c"), Count())) == [{"c": 1}]

    with store.transaction() as sql:
        jobs.restore(sql, "test")

    assert run(store, graph) == before


def stop_after(graph, acks):
    with LocalCluster() as cluster:
        run = cluster.submit(graph)
        wait_until(lambda: run.status().components["log"].counters.acked == acks, "the acks")


def endless(words, bolt, **options):
    (log := Log()).feed(*words)
    return keyed(log, bolt, **options)


def test_a_local_run_resumes_its_state_until_it_has_drained(caplog):
    emitted = []

    class Tell(Count):
        def emit(self, values):
            emitted.append(tuple(values))

    stop_after(endless("aa", Tell()), 2)
    LocalCluster().run(keyed(Log("aaa"), Tell()))
    assert "resumes where 'count' stopped" in caplog.text
    LocalCluster().run(keyed(Log("a"), Tell()))

    assert emitted == [("a", 1), ("a", 2), ("a", 3), ("a", 1)]


@pytest.mark.parametrize("changed", [{"bolt": Count(), "name": "renamed"}, {"bolt": Collect()}])
def test_state_that_a_new_graph_would_orphan_is_refused_by_name(changed):
    stop_after(endless("a", Count()), 1)

    with pytest.raises(BadSetting, match="has saved state for 'count'"):
        LocalCluster().run(keyed(Log("a"), **changed))
    assert not LocalCluster().run(keyed(Log("a"), **changed), reset=True).dead_letters
