"""Windows in the real engine, on a simulated clock and network."""

from collections import Counter
from datetime import datetime
from random import Random

import pytest

from bolts import Count, CountWindow, FlatMap, Join, Running, Sum, Tumbling, Window, WindowedBolt
from spouts import IterableSpout
from tests.support.simulated_chaos import FaultyStore, Outside
from tests.support.stateful_chaos import PARTITIONS, Partitions, StatefulRun
from tests.windows.batch import AGGREGATES, SHAPES, expected, readings, summary
from topology import Bolt, Config, Spout, TopologyBuilder
from topology.api.reports import Mode
from topology.testing import Simulation, run_bolt

SECONDS = {"time": "ts", "time_unit": "s"}


class Read(Bolt):
    """Looks a message's reading up, and fails now and then."""

    outputs = ["k", "ts", "v"]

    def __init__(self, outside, rows):
        self.outside, self.rows = outside, rows

    def execute(self, tup):
        self.emit(self.rows[tup.n])
        if self.outside.stumbles():
            raise RuntimeError("flaky")


class Record(Bolt):
    def execute(self, tup):
        row = [it.timestamp() if isinstance(it, datetime) else it for it in tup]
        self.state.setdefault(tup.k, []).append(row)


class WindowRun(StatefulRun):
    """Partitions, a flaky bolt, the bolt under test and a record of its results."""

    def __init__(self, seed, bolt, *, has_ties=True):
        self.dice = dice = Random(seed)
        self.outside = Outside(dice, 30 * PARTITIONS, set(), set(), flaky=0.04)
        lanes = [readings(dice, 30, disorder=5) for _ in range(PARTITIONS)]
        self.rows = [row for rows in zip(*lanes, strict=True) for row in rows]
        if not has_ties:
            self.rows = [(k, ts + n / 1000, v) for n, (k, ts, v) in enumerate(self.rows)]
        builder = TopologyBuilder("chaos", Config(workers=dice.randint(1, 3), max_attempts=1000))
        builder.set_spout("log", Partitions(self.outside), dice.randint(1, 3))
        builder.set_bolt("read", Read(self.outside, self.rows), 2).shuffle_grouping("log")
        builder.set_bolt("diary", bolt, dice.randint(1, 3)).fields_grouping("read", "k")
        builder.set_bolt("sink", Record()).fields_grouping("diary", "k")
        self.topology, self.store = builder.create_topology(), FaultyStore(self.outside)
        self.weather = dice.choice([0, 0.1]), 0.1, dice.choice([0, 0.3])
        self.start()

    def judge(self):
        assert self.sim.dead_letters == []
        sinks = [self.sim.component("sink", it) for it in range(self.topology.nodes["sink"].parallelism)]
        self.results = [tuple(row) for sink in sinks for rows in sink.state.values() for row in rows]
        self.sim.close()


def check_a_window_under_faults(shape, seed):
    bolt = Window(shape, key="k", lateness=6, aggregates=AGGREGATES, **SECONDS)
    run = WindowRun(seed, bolt, has_ties=not isinstance(shape, CountWindow)).play()
    assert Counter(run.results) == expected(shape, run.rows)


@pytest.mark.parametrize("seed", range(2 * len(SHAPES)))
def test_windows_equal_a_batch_through_kills_replays_and_rebalances(seed):
    check_a_window_under_faults(SHAPES[seed % len(SHAPES)], seed)


@pytest.mark.soak
@pytest.mark.parametrize("seed", range(100, 600))
def test_windows_under_many_more_faults(seed):
    check_a_window_under_faults(SHAPES[seed % len(SHAPES)], seed)


@pytest.mark.parametrize("seed", range(5))
def test_running_totals_equal_a_batch_through_the_same_faults(seed):
    run = WindowRun(seed, Running(key="k", aggregates=AGGREGATES)).play()
    totals = {
        key: max((row[1:] for row in run.results if row[0] == key), key=lambda it: it[0]) for key in "abc"
    }
    assert totals == {key: summary([row for row in run.rows if row[0] == key]) for key in "abc"}


@pytest.mark.parametrize("seed", range(5))
def test_processing_time_counts_each_tuple_once_and_fires_each_window_once(seed):
    run = WindowRun(seed, Window(Tumbling(0.05), key="k", aggregates={"n": Count()})).play()
    assert sum(row[-1] for row in run.results) == len(run.rows)
    assert len({row[:2] for row in run.results}) == len(run.results)


class ThenSilence(Spout):
    outputs = ["ts"]

    def open(self, context):
        self.times = [context.time()] * 3 if context.clock() < 0.5 else []
        self.acked = 0

    def next_tuple(self):
        if self.times:
            self.emit([self.times.pop()], id=len(self.times))

    def ack(self, id):
        self.acked += 1


def simulate(bolt, spout=None):
    builder = TopologyBuilder("test")
    builder.set_spout("events", spout or ThenSilence())
    builder.set_bolt("window", bolt).shuffle_grouping("events")
    return Simulation(builder.create_topology())


@pytest.mark.parametrize(("timing", "seconds"), [({}, 1.2), ({"time": "ts"}, 12.5)])
@pytest.mark.parametrize("step", [0, -600])
def test_three_events_then_silence_fire_even_if_the_clock_steps_back(timing, seconds, step):
    with simulate(Window(Tumbling(1), aggregates={"n": Count()}, **timing)) as sim:
        sim.advance(0.7)
        assert sim.emitted("window") == []
        sim.epoch_seconds += step
        sim.advance(seconds - 0.7)
        assert [row[-1] for row in sim.emitted("window")] == [3]


def test_a_long_window_holds_up_no_ack_and_outlasts_a_kill():
    with simulate(Window(Tumbling(600), aggregates={"n": Count()})) as sim:
        sim.advance(1)
        assert sim.component("events").acked == 3
        sim.kill_worker()
        sim.advance(600)
        assert [row[-1] for row in sim.emitted("window")] == [3]


def test_a_stop_fires_nothing():
    with simulate(Window(Tumbling(600), aggregates={"n": Count()})) as sim:
        sim.advance(1)
        sim.set_mode(Mode.DRAINING)
        assert sim.run().emitted("window") == []


def test_late_and_unreadable_tuples_are_dead_letters_or_go_to_their_stream():
    rows = [{"ts": ts} for ts in (1, 25, 2, "soon")]
    plain = run_bolt(Window(Tumbling(10), aggregates={"n": Count()}, **SECONDS), rows)
    assert sorted(letter.reason.split(": ")[-1][:9] for letter in plain.dead_letters) == [
        "The event",
        "its time ",
    ]
    named = run_bolt(Window(Tumbling(10), late="late", aggregates={"n": Count()}, **SECONDS), rows)
    assert (named.streams["late"], len(named.dead_letters), len(named.emitted)) == ([(2,)], 1, 2)


class Shares(WindowedBolt):
    outputs = {"default": ["share"], "sizes": ["size"]}

    def prepare(self, context):
        self.scale = 100

    def execute_window(self, window):
        self.emit([len(window)], "sizes")
        for tup in window:
            self.emit({"share": self.scale * tup.v / sum(window.column("v"))})


def test_a_subclass_may_return_or_yield_its_rows():
    class Returning(WindowedBolt):
        outputs = ["size"]

        def execute_window(self, window):
            return [[len(window)]]

    class Yielding(Returning):
        def execute_window(self, window):
            yield [len(window)]

    class Both(Returning):
        def execute_window(self, window):
            self.emit(row := [len(window)])
            return [row]

    for kind in (Returning, Yielding, Both):
        assert run_bolt(kind(CountWindow(2)), [{"v": 0}] * 3).emitted == [(2,), (1,)]


def test_a_subclass_emits_and_an_exception_withdraws_that_windows_emits():
    result = run_bolt(Shares(CountWindow(2)), [{"v": v} for v in (1, 3, 1, -1, 5)])
    assert result.streams == {"default": [(25,), (75,), (100,)], "sizes": [(2,), (1,)]}
    (letter,) = result.dead_letters
    assert "ZeroDivisionError" in letter.reason


@pytest.mark.parametrize(
    ("returned", "reason"),
    [
        ([[1], [1, 2]], "emitted 2 values"),
        ([{"n": 1}, {"m": 1}], "a dict with the keys"),
        ([1], "a list of rows"),
        ({"n": 1}, "a list of rows"),
        (0, "a list of rows"),
    ],
)
def test_a_window_with_a_misshapen_row_emits_nothing(returned, reason):
    result = run_bolt(WindowedBolt(CountWindow(1), lambda _: returned, outputs=["n"]), [{"v": 1}])
    assert (result.emitted, [reason in it.reason for it in result.dead_letters]) == ([], [True])


def test_a_function_that_changes_its_tuples_harms_no_other_window():
    bolt = WindowedBolt(CountWindow(2, 1), lambda it: [[sum(tup.d.pop("v") for tup in it)]], outputs=["n"])
    assert run_bolt(bolt, [{"d": {"v": v}} for v in (1, 2, 4)]).emitted == [(1,), (3,), (6,)]


def test_a_function_need_not_emit():
    seen = []
    result = run_bolt(WindowedBolt(CountWindow(2), lambda window: seen.append(len(window))), [{"v": 1}] * 3)
    assert (seen, result.dead_letters) == ([2, 1], [])


def test_one_window_feeds_another():
    builder = TopologyBuilder("test")
    builder.set_spout(
        "events", IterableSpout([[n % 7, 1_600_000_000 + n] for n in range(1000)], ["k", "ts"]), 2
    )
    small = Window(Tumbling(10), key="k", time="ts", aggregates={"n": Count()})
    builder.set_bolt("small", small, 3).fields_grouping("events", "k")
    large = Window(Tumbling(100), time="window_start", aggregates={"n": Sum("n")})
    builder.set_bolt("large", large).shuffle_grouping("small")
    with Simulation(builder.create_topology()) as sim:
        assert ([row[-1] for row in sim.run().emitted("large")], sim.dead_letters) == ([100] * 10, [])


def test_a_parallel_join_of_two_sources():
    builder = TopologyBuilder("test", Config(workers=2))
    builder.set_spout("orders", IterableSpout([[n, n] for n in range(300)], ["id", "ts"]))
    builder.set_spout(
        "paid", IterableSpout([[n, n, n * 2] for n in range(0, 300, 3)], ["order", "at", "sum"])
    )
    join = Join(
        Tumbling(10),
        left="orders",
        right="paid",
        on="id",
        right_on="order",
        right_time="at",
        how="left",
        **SECONDS,
    )
    builder.set_bolt("join", join, 3).fields_grouping("orders", "id").fields_grouping("paid", "order")
    with Simulation(builder.create_topology()) as sim:
        found = sorted((row[0], row[-1]) for row in sim.run().emitted("join"))
    assert found == [(n, None if n % 3 else n * 2) for n in range(300)]


def test_a_word_count():
    builder = TopologyBuilder("test")
    builder.set_spout("lines", IterableSpout(["to be or not to be"] * 500))
    builder.set_bolt("split", FlatMap(lambda t: zip(t.value.split()), ["word"])).shuffle_grouping("lines")
    builder.set_bolt("count", Running(key="word", aggregates={"n": Count()}), 2).fields_grouping(
        "split", "word"
    )
    with Simulation(builder.create_topology()) as sim:
        assert dict(sim.run().emitted("count")) == {"to": 1000, "be": 1000, "or": 500, "not": 500}
