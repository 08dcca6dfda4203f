"""Checkpoints, on each kind of store."""

from concurrent.futures import ThreadPoolExecutor

from tests.state.graphs import Count, Log, keyed, states
from topology.store.scope import Scope
from topology.store.state import StoredShelf
from topology.testing import Simulation


def test_state_outlasts_a_rebalance(database):
    for runs, tasks in enumerate([2, 3, 1], 1):
        with Simulation(keyed(Log("abcdef" * runs), Count(), tasks), database=database).run() as sim:
            found = sorted(item for task in states(sim, tasks) for item in task.items())
        assert found == [(key, runs) for key in "abcdef"]


def test_of_the_tasks_that_move_state_at_once_one_does(database, url, connect):
    shelves = [StoredShelf(Scope(connect(url), "test"), "count") for _ in range(4)]
    shelves[0].commit(0, {("summary", 0): b"old", ("entries", 9): b"old"})

    def move(mover):
        pages = {("summary", 0): b"%d" % mover, ("entries", mover): b""}
        shelves[mover].replace({0: b"old"}, dict.fromkeys([0, 1], pages))

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(move, range(4)))

    winner = int(shelves[0].summaries()[0])
    pages = {("summary", 0): b"%d" % winner, ("entries", winner): b""}
    assert shelves[0].load(None) == {0: pages, 1: pages}
