import subprocess
import sys
from collections import Counter
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spouts import IterableSpout
from tests.support.components import Collect, Does, Feeder
from topology import Bolt, Config, TopologyBuilder
from topology.api.graph import Grouping, Subscription
from topology.api.tuples import Stream
from topology.engine.flow import Window
from topology.engine.hashing import hash_rows
from topology.engine.routing import route_for
from topology.engine.table import Table
from topology.testing import Simulation


def spread(values, subscribe, tasks, spouts=1, workers=1):
    """What each task of a bolt sees."""
    builder = TopologyBuilder("test", Config(workers=workers))
    builder.set_spout("spout", IterableSpout([[value] for value in values], outputs=["n"]), spouts)
    subscribe(builder.set_bolt("bolt", Collect(), tasks))
    sim = Simulation(builder.create_topology()).run()
    return [sim.component("bolt", index).seen for index in range(tasks)]


def shuffle_route(rooms, local):
    windows = {task: Window(room, 0) for task, room in enumerate(rooms)}
    return route_for(Subscription("bolt", "spout", "default", Grouping.SHUFFLE), windows, local, False)


def deal(route, count):
    table = Table.of(Stream("spout", "default", ("n",)), [list(range(count))], nested=False)
    return {task: table.take(rows).columns[0] for task, rows in route.split(table)}


class Count(Bolt):
    outputs = ["word", "count"]

    def prepare(self, context):
        self.counts = Counter()

    def execute(self, tup):
        self.counts[tup.n] += 1
        self.emit([tup.n, self.counts[tup.n]])


def test_word_count_with_fields_and_global_groupings():
    builder = TopologyBuilder("test", Config(workers=2))
    builder.set_spout("words", Feeder("ABCA"), 3)
    builder.set_bolt("count", Count(), 4).fields_grouping("words", "n")
    running_total = Does(lambda bolt, tup: bolt.emit([next(bolt.totals)]), totals=iter(range(1, 9)))
    builder.set_bolt("total", running_total, 2).global_grouping("words")
    sim = Simulation(builder.create_topology()).run()
    assert sorted(sim.emitted("count")) == [("A", 1), ("A", 2), ("B", 1), ("C", 1)]
    assert sim.emitted("total") == [(1,), (2,), (3,), (4,)]


def test_all_grouping_reaches_every_task_once():
    assert spread([7], lambda bolt: bolt.all_grouping("spout"), tasks=6, workers=3) == [[7]] * 6


def test_global_grouping_picks_the_first_task():
    assert spread([1, 2], lambda bolt: bolt.global_grouping("spout"), tasks=3) == [[1, 2], [], []]


@pytest.mark.parametrize("at_a_time", [1, 7, 1000])
def test_shuffle_deals_exactly_evenly_among_tasks_with_room(at_a_time):
    route, counts = shuffle_route([8192] * 6, local=range(6)), Counter()
    for start in range(0, 30_000, at_a_time):
        counts.update({task: len(rows) for task, rows in deal(route, min(at_a_time, 30_000 - start)).items()})
    assert list(counts.values()) == [5000] * 6


@pytest.mark.parametrize("grouping", ["shuffle_grouping", "none_grouping", "local_or_shuffle_grouping"])
def test_shuffle_is_even_in_a_running_topology(grouping):
    first, second = spread(range(100_000), lambda bolt: getattr(bolt, grouping)("spout"), tasks=2)
    assert sorted(first + second) == list(range(100_000))
    assert 49_000 <= len(first) <= 51_000


def test_shuffle_prefers_a_local_task_until_it_is_full():
    assert deal(shuffle_route([10, 10], local=[1]), 8) == {1: list(range(8))}
    assert {task: len(rows) for task, rows in deal(shuffle_route([10, 10], local=[1]), 14).items()} == {
        0: 4,
        1: 10,
    }


def test_shuffle_gives_a_loaded_task_less():
    assert {task: len(rows) for task, rows in deal(shuffle_route([2, 100], [0, 1]), 50).items()} == {
        0: 2,
        1: 48,
    }


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.integers(1, 50), min_size=2, max_size=9),
    st.lists(st.integers(1, 300), max_size=6),
    st.integers(0, 9),
)
def test_shuffle_deals_each_row_once_and_within_the_room(rooms, counts, local):
    route = shuffle_route(rooms, range(min(local, len(rooms))))
    for count in counts:
        shares = deal(route, count)
        assert sorted(row for rows in shares.values() for row in rows) == list(range(count))
        assert count > sum(rooms) or all(len(rows) <= rooms[task] for task, rows in shares.items())


def test_local_or_shuffle_never_leaves_the_worker_that_has_a_task():
    # The spout is task 0, in worker 0, and so is the bolt's second task.
    seen = spread(range(20_000), lambda bolt: bolt.local_or_shuffle_grouping("spout"), tasks=2, workers=2)
    assert list(map(len, seen)) == [0, 20_000]


def test_fields_grouping_hashes_bytes_by_value():
    seen = spread(
        [b"a", b"b"] * 24, lambda bolt: bolt.fields_grouping("spout", "n"), tasks=6, spouts=4, workers=2
    )
    assert sorted(count for each in seen for count in Counter(each).values()) == [24, 24]


@pytest.mark.parametrize("keys", [range(0, 80_000, 8), [f"sensor-{n}" for n in range(10_000)]])
def test_fields_grouping_spreads_regular_keys(keys):
    sizes = list(map(len, spread(keys, lambda bolt: bolt.fields_grouping("spout", ["n"]), tasks=8)))
    assert min(sizes) > 1100


@pytest.mark.parametrize(
    "equals",
    [
        [1, 1.0, True, Decimal(1)],
        [float("nan"), float("nan"), Decimal("sNaN")],
        [{"a": 1, "b": [2]}, {"b": [2.0], "a": 1}],
        [datetime(2027, 1, 2, 10, tzinfo=UTC), datetime(2027, 1, 2, 12, tzinfo=timezone(timedelta(hours=2)))],
        ["\ud800"] * 2,
    ],
)
def test_equal_keys_hash_alike_alone_and_beside_other_kinds(equals):
    alone = {int(hash_rows([[key]])[0]) for key in equals}
    assert alone == set(hash_rows([[*equals, None]])[:-1].tolist())
    assert len(alone) == 1


def test_keys_hash_alike_in_every_process():
    keys = (
        "['text', b'bytes', None, 2**80, ('a', 'b'), {'x', 'y'}, datetime.date(2027, 1, 2), datetime.time(3)]"
    )
    program = f"import datetime; from topology.engine.hashing import hash_rows; print(hash_rows([{keys}]))"
    outputs = {
        subprocess.check_output([sys.executable, "-c", program], env={"PYTHONHASHSEED": it}) for it in "12"
    }
    assert len(outputs) == 1


def test_partial_key_grouping_alternates_a_hot_key_between_two_tasks():
    seen = spread(["hot"] * 101, lambda bolt: bolt.partial_key_grouping("spout", "n"), tasks=6)
    assert sorted(map(len, seen)) == [0, 0, 0, 0, 50, 51]


@pytest.mark.parametrize("copies", [0, 2, 3])
def test_a_custom_grouping_may_choose_several_tasks(copies):
    seen = spread([5], lambda bolt: bolt.custom_grouping("spout", lambda tup, tasks: tasks[:copies]), tasks=4)
    assert seen == [[5]] * copies + [[]] * (4 - copies)


def test_a_custom_grouping_that_errs_fails_only_that_tuple():
    builder = TopologyBuilder("test")
    builder.set_spout("spout", Feeder([0, 1, 7, 99]))
    choose = lambda tup, tasks: 99 if tup.n == 99 else tasks[tup.n]  # noqa: E731
    builder.set_bolt("bolt", Collect(), 2).custom_grouping("spout", choose)
    sim = Simulation(builder.create_topology()).run()
    assert sorted(sim.emitted("bolt")) == [(0,), (1,)]
    reasons = {letter.values["n"]: letter.reason for letter in sim.dead_letters}
    assert "IndexError" in reasons[7] and "chose 99, but its tasks are [1, 2]" in reasons[99]


@pytest.mark.parametrize("auto_ack", [True, False])
def test_direct_grouping_goes_where_the_emitter_says(auto_ack):
    def execute(bolt, tup):
        bolt.emit([tup.n], task=bolt.context.tasks("bolt")[tup.n % 3])
        bolt.ack(tup)

    builder = TopologyBuilder("test", Config(workers=2))
    builder.set_spout("spout", Feeder(range(9)))
    builder.set_bolt("router", Does(execute, auto_ack=auto_ack)).shuffle_grouping("spout")
    builder.set_bolt("bolt", Collect(), 3).direct_grouping("router")
    sim = Simulation(builder.create_topology()).run()
    assert [sim.component("bolt", index).seen for index in range(3)] == [[0, 3, 6], [1, 4, 7], [2, 5, 8]]


@pytest.mark.parametrize("workers", [1, 3])
def test_named_streams_are_subscribed_apart_and_keep_their_order_for_a_bolt_that_takes_both(workers):
    sorter = Does(
        lambda b, t: b.emit([t.n], "odd" if t.n % 2 else "even"), outputs={"odd": ["n"], "even": ["n"]}
    )
    origins = Does(lambda bolt, tup: bolt.emit([(tup._source, tup._stream, tup.n)]))
    builder = TopologyBuilder("test", Config(workers=workers))
    builder.set_spout("spout", Feeder(range(500)))
    builder.set_bolt("sort", sorter).shuffle_grouping("spout")
    builder.set_bolt("odds", Collect()).shuffle_grouping("sort", stream="odd")
    builder.set_bolt("both", origins).shuffle_grouping("sort", "odd").fields_grouping(
        "sort", "n", stream="even"
    )
    sim = Simulation(builder.create_topology()).run()
    assert sim.component("odds").seen == list(range(1, 500, 2))
    assert sim.emitted("both") == [(("sort", ["even", "odd"][n % 2], n),) for n in range(500)]
