"""Batches, ticks and async bolts."""

import asyncio
import functools

import pytest

from tests.support.components import Batches, Collect, Counting, Does, Feeder, StormFeeder, chain
from topology import (
    BadRecord,
    BatchBolt,
    Bolt,
    Config,
    Guarantee,
    TopologyBuilder,
    TopologyFailed,
    Unavailable,
)
from topology.testing import Simulation, run_bolt


def test_a_batch_closes_by_size_and_the_last_one_when_the_source_ends():
    sim = Simulation(chain(Feeder(range(25)), Collect(), Batches())).run()
    assert list(map(len, sim.component("bolt1").done)) == [10, 10, 5]
    assert sim.now < 1


def test_a_batch_closes_by_time_and_that_time_counts_towards_no_timeout():
    sim = Simulation(chain(StormFeeder(), Batches(), message_timeout=1))
    sim.advance(1)
    sim.component("spout").feed(1, 2)
    sim.advance(59)
    assert sim.component("bolt0").done == sim.component("spout").acked == []
    sim.advance(2)
    assert (sim.component("bolt0").done, sim.component("spout").acked) == ([[1, 2]], [1, 2])


def test_a_batch_larger_than_max_pending_does_not_stall():
    sim = Simulation(chain(Feeder(range(20)), Collect(), Batches(), max_pending=4)).run()
    assert sum(sim.component("bolt1").done, []) == list(range(20))  # noqa: RUF017
    assert sim.now < 1


def test_an_exception_halves_the_batch_until_the_tuple_at_fault_is_alone():
    sim = Simulation(
        chain(StormFeeder(range(10)), Batches(lambda b, batch: [1 / (t.n - 6) for t in batch]))
    ).run()
    assert sim.component("bolt0").done == [[0, 1, 2, 3, 4], [5], [7, 8, 9]]
    assert sim.component("spout").failed == [6]


def test_fail_takes_one_tuple_out_of_a_batch_and_the_rest_is_forwarded():
    refuse = Batches(lambda bolt, batch: bolt.fail(batch[3], BadRecord("too long")), forwards=True)
    result = run_bolt(refuse, [{"id": n} for n in range(5)])
    assert result.emitted == [(0,), (1,), (2,), (4,)]
    assert [(it.values, it.reason) for it in result.dead_letters] == [({"id": 3}, "too long")]


def test_a_batchs_emit_is_anchored_to_all_of_it_but_not_to_what_it_failed():
    def total(bolt, batch):
        bolt.fail(batch[0], BadRecord())
        bolt.emit([sum(batch.column("n"))])

    sim = Simulation(chain(StormFeeder(range(20)), Batches(total), Does(lambda b, t: 1 / (t.n - 45)))).run()
    assert sorted(sim.component("spout").failed) == list(range(1, 10))
    assert sorted(sim.component("spout").acked) == [0, *range(10, 20)]


def test_a_batchs_emit_can_name_its_own_anchors():
    def execute(bolt, batch):
        bolt.emit([0], anchors=batch[2:4])
        bolt.emit([0], anchors=[batch[7]])
        bolt.emit([1], anchors=batch[4:])

    sim = Simulation(chain(StormFeeder(range(10)), Batches(execute), Does(lambda b, t: 1 / t.n))).run()
    assert sorted(sim.component("spout").failed) == [2, 3, 7]


def test_a_bad_record_below_a_batch_is_one_letter_though_it_has_many_sources():
    builder = TopologyBuilder("test")
    builder.set_spout("spout", Feeder(range(10)), 2)
    builder.set_bolt("batch", Batches(lambda bolt, batch: bolt.emit([len(batch)]))).shuffle_grouping("spout")
    builder.set_bolt("bad", Does(lambda bolt, tup: bolt.fail(tup, BadRecord()))).shuffle_grouping("batch")
    sim = Simulation(builder.create_topology()).run()
    assert [letter.values["n"] for letter in sim.dead_letters] == list(map(len, sim.component("batch").done))


def test_emitting_once_for_each_tuple_of_a_huge_batch_is_not_quadratic():
    each = Batches(lambda bolt, batch: [bolt.emit([n]) for n in batch.column("n")], batch_size=100_000)
    sim = Simulation(chain(Feeder(range(100_000)), each, Collect())).run()
    assert len(sim.component("bolt0").done) == 1
    assert len(sim.component("spout").acked) == len(sim.component("bolt1").seen) == 100_000


def test_a_batch_of_two_streams_keeps_them_apart():
    builder = TopologyBuilder("test")
    builder.set_spout("a", Feeder("xy"))
    builder.set_spout("b", Feeder("z"))
    sources = Batches(lambda bolt, batch: [bolt.emit([f"{tup._source}{tup.n}"]) for tup in batch])
    builder.set_bolt("batch", sources).shuffle_grouping("a").shuffle_grouping("b")
    assert sorted(Simulation(builder.create_topology()).run().emitted("batch")) == [("ax",), ("ay",), ("bz",)]


@pytest.mark.parametrize("guarantee", Guarantee)
def test_an_outage_tries_the_whole_batch_again_unless_that_could_repeat_it(guarantee):
    def write(bolt, batch):
        if bolt.clock() < 0.04:
            raise Unavailable("lost during the commit")

    sim = Simulation(chain(Feeder(range(10)), Batches(write), guarantee=guarantee)).run()
    if guarantee is not Guarantee.AT_MOST_ONCE:
        assert (sim.component("bolt0").done, sim.dead_letters) == ([list(range(10))], [])
    else:
        assert (sim.component("bolt0").done, len(sim.dead_letters)) == ([], 10)


class Ticker(Bolt):
    outputs = ["n"]
    tick_seconds = 30
    count = 0

    def execute(self, tup):
        self.count += 1

    def tick(self):
        self.emit([self.count])


def test_ticks_come_on_time():
    sim = Simulation(chain(Feeder(), Ticker()))
    sim.advance(0.1)
    for expected in (1, 2, 3):
        sim.advance(30)
        assert len(sim.emitted("bolt0")) == expected


def test_a_backlog_does_not_delay_ticks():
    ticker = Ticker()
    ticker.tick_seconds = 0.1
    sim = Simulation(chain(Counting(), ticker))
    sim.advance(1.05)
    assert len(sim.emitted("bolt0")) == 10


def test_each_bolt_gets_a_last_tick_after_its_input_ends():
    sim = Simulation(chain(Feeder(range(7)), Ticker(), Ticker(), workers=3)).run()
    assert (sim.emitted("bolt0"), sim.emitted("bolt1")) == ([(7,)], [(1,)])


def test_a_bolt_that_acks_on_ticks_loses_nothing_to_an_outage_in_tick():
    class Writer(Bolt):
        auto_ack, tick_seconds = False, 1

        def prepare(self, context):
            self.clock, self.held = context.clock, []

        def execute(self, tup):
            self.held.append(tup)

        def tick(self):
            if self.clock() < 100:
                raise ConnectionError
            while self.held:
                self.ack(self.held.pop())

    spout = Simulation(chain(StormFeeder(range(5)), Writer(), message_timeout=5)).run().component("spout")
    assert (sorted(spout.acked), spout.failed) == ([0, 1, 2, 3, 4], [])


class BrokenTicker(Ticker):
    def tick(self):
        super().tick()
        raise ValueError("oops")


def test_an_exception_in_tick_is_shown_and_its_emits_and_the_flow_go_on():
    sim = Simulation(chain(Feeder(), BrokenTicker()))
    sim.advance(61)
    assert sim.status().components["bolt0"].last_error == "ValueError: oops"
    assert sim.emitted("bolt0") == [(0,), (0,)]


def test_a_run_whose_last_tick_raises_has_failed():
    with pytest.raises(TopologyFailed, match="last tick failed: ValueError: oops"):
        run_bolt(BrokenTicker(), [{"n": 1}])


def test_at_most_once_does_not_halve_a_batch_that_may_have_been_written():
    def write(bolt, batch):
        bolt.written += batch.column("n")
        raise TimeoutError

    result = run_bolt(
        Batches(write, written=[]), [{"n": 1}, {"n": 2}], Config(guarantee=Guarantee.AT_MOST_ONCE)
    )
    assert (result.bolt.written, len(result.dead_letters)) == ([1, 2], 2)


def test_a_decorated_async_method_is_run_or_refused_but_never_skipped():
    async def execute(self, tup):
        self.emit([tup.n])

    class Wrapped(Bolt):
        outputs = ["n"]

    Wrapped.execute = functools.wraps(execute)(lambda self, tup: execute(self, tup))
    assert run_bolt(Wrapped(), [{"n": 1}]).emitted == [(1,)]
    Wrapped.execute = lambda self, tup: execute(self, tup)
    with pytest.raises(TopologyFailed, match="returned a coroutine"):
        run_bolt(Wrapped(), [{"n": 1}])


def test_a_cancelled_await_fails_only_its_tuple():
    class Cancelled(Bolt):
        async def execute(self, tup):
            if tup.n:
                raise asyncio.CancelledError

    assert [it.values for it in run_bolt(Cancelled(), [{"n": 0}, {"n": 1}]).dead_letters] == [{"n": 1}]


def test_emitting_in_cleanup_is_refused_and_points_to_tick():
    class Late(Collect):
        def cleanup(self):
            self.emit([1])

    with pytest.raises(TopologyFailed, match=r"emitted in cleanup.*tick_seconds"):
        run_bolt(Late(), [{"n": 1}])


def test_async_calls_overlap_fail_alone_and_emit_in_the_inputs_order():
    class Lookup(Bolt):
        outputs, concurrency = ["n"], 8

        async def prepare(self, context):
            self.waiting = self.most = 0

        async def execute(self, tup):
            self.waiting += 1
            self.most = max(self.most, self.waiting)
            for _ in range(10 - tup.n % 10):
                await asyncio.sleep(0)
            self.waiting -= 1
            self.emit([tup.n])
            if tup.n == 13:
                raise BadRecord("unlucky")

    result = run_bolt(Lookup(), [{"n": n} for n in range(50)])
    assert result.emitted == [(n,) for n in range(50) if n != 13]
    assert [letter.values for letter in result.dead_letters] == [{"n": 13}]
    assert result.bolt.most == 8


def test_execute_batch_may_be_async():
    class Total(BatchBolt):
        outputs = ["total"]

        async def execute_batch(self, batch):
            await asyncio.sleep(0)
            self.emit([sum(tup.n for tup in batch)])

    assert run_bolt(Total(), [{"n": 1}, {"n": 2}]).emitted == [(3,)]
