"""Back-pressure, on a clock that slow bolts push forward."""

import pytest

from bolts import Filter
from spouts import IterableSpout
from tests.support.components import Batches, Collect, Counting, Does, Feeder, Holder, StormFeeder, chain
from topology import Bolt, Guarantee, Unavailable
from topology.engine import flow, origin
from topology.engine.executors import holds
from topology.testing import Simulation


def simulate_with_slow_end(spout, *bolts, seconds, **config):
    def execute(bolt, tup):
        sim.now += seconds
        bolt.emit([tup.n])

    sim = Simulation(chain(spout, *bolts, Does(execute), **config))
    return sim


def test_a_backlog_behind_a_slow_bolt_times_nothing_out_and_repeats_nothing():
    sim = simulate_with_slow_end(
        StormFeeder(range(20_000)), Collect(), seconds=0.05, message_timeout=5, workers=2
    )
    sim.run()
    assert sim.emitted("bolt1") == [(n,) for n in range(20_000)]
    assert sim.component("spout").failed == []


@pytest.mark.parametrize("guarantee", [Guarantee.AT_LEAST_ONCE, Guarantee.AT_MOST_ONCE])
def test_an_endless_spout_stays_close_behind_a_slow_bolt(guarantee):
    sim = simulate_with_slow_end(
        Counting(), Collect(), Collect(), seconds=0.01, guarantee=guarantee, workers=2
    )
    for _ in range(5):
        sim.advance(20)
        assert sim.component("spout").count - len(sim.emitted("bolt2")) < 200


@pytest.mark.parametrize("forgotten", [[], [3]])
def test_a_tuple_that_waits_in_a_bolts_own_queue_does_not_time_out(forgotten):
    class Worklist(Bolt):
        auto_ack, tick_seconds = False, 1

        def prepare(self, context):
            self.queue = []

        def execute(self, tup):
            if tup.n not in forgotten:
                self.queue.append(tup)

        def tick(self):
            if self.queue:
                self.ack(self.queue.pop(0))

    spout = Simulation(chain(StormFeeder(range(60)), Worklist(), message_timeout=5)).run().component("spout")
    assert (spout.acked, spout.failed) == ([n for n in range(60) if n not in forgotten], forgotten)


def test_a_held_tuple_does_not_time_out_while_its_bolt_is_held_up_by_an_outage_below():
    def pair(bolt, tup):
        bolt.emit([tup.n])
        if bolt.last:
            bolt.ack(bolt.last)
        bolt.last = tup
        if tup.n == 999:
            bolt.ack(tup)

    def write(bolt, tup):
        if bolt.context.clock() < 100:
            raise Unavailable

    topology = chain(
        StormFeeder(range(1000)), Does(pair, auto_ack=False, last=None), Does(write), message_timeout=5
    )
    assert Simulation(topology).run().component("spout").failed == []


def test_what_is_pending_is_bounded_in_bytes(monkeypatch):
    monkeypatch.setattr(origin, "PENDING_BYTES", 1 << 20)
    sim = Simulation(
        chain(IterableSpout([[n, bytes(10_000)] for n in range(5000)], outputs=["n", "data"]), Holder())
    )
    sim.advance(10)
    assert 90 < len(sim.component("bolt0").held) < 400


def test_what_a_bolt_holds_is_bounded_in_bytes_though_the_source_sent_little(monkeypatch):
    monkeypatch.setattr(holds, "_MAX_BYTES", 1 << 20)
    enlarge = Does(lambda bolt, tup: bolt.emit([tup.n, bytes(100_000)]), outputs=["n", "data"])
    sim = Simulation(chain(Feeder(range(5000)), enlarge, Holder()))
    sim.advance(10)
    assert 10 <= len(sim.component("bolt1").held) < 100


def test_a_source_at_its_byte_limit_closes_the_open_batch(monkeypatch):
    monkeypatch.setattr(origin, "PENDING_BYTES", 1 << 20)
    rows = IterableSpout([[bytes(10_000)]] * 1000)
    sim = Simulation(chain(rows, Collect(), Batches(batch_size=100_000))).run()
    assert sim.now < 1 and 3 <= len(sim.component("bolt1").done) <= 12


def test_filtered_messages_do_not_count_towards_the_byte_limit(monkeypatch):
    monkeypatch.setattr(origin, "PENDING_BYTES", 4 << 20)
    rows = IterableSpout([[n, bytes(1000)] for n in range(50_000)], outputs=["n", "data"])
    sim = Simulation(chain(rows, Filter(lambda t: t.n % 100 == 0), Batches(batch_size=100_000))).run()
    assert sum(sim.component("bolt1").done, []) == list(range(0, 50_000, 100))  # noqa: RUF017
    assert len(sim.component("bolt1").done) <= 2


def test_a_tuple_larger_than_every_queue_gets_through():
    large = bytes(flow.MAX_BYTES * 2)
    sim = Simulation(chain(Feeder([large, b"next"]), Collect(), workers=2)).run()
    assert sim.component("bolt0").seen == [large, b"next"]


def test_a_window_refuses_nothing_and_each_credit_frees_its_rows():
    window = flow.Window(64, first_number=1000)
    end = window.send(100, size=100, now=0)
    assert window.room == 0
    window.credit(end - 63, turn=1, now=1)
    assert window.room == 1
    window.credit(end + 500, turn=1, now=1)
    assert window.room == 1


def test_a_few_rows_that_wait_for_a_commit_do_not_shrink_the_window():
    window = flow.Window(1, first_number=0)
    window.credit(window.send(1000, size=1, now=0), turn=1, now=0.001)
    assert window.room == 4000
    window.credit(window.send(17, size=1, now=1), turn=1, now=1.05)
    assert window.room == 4000


def test_on_a_busy_machine_a_window_still_holds_a_turn_of_its_receiver():
    window = flow.Window(1, first_number=0)
    for now, wait in enumerate([0.001] + [0.5] * 20):
        window.credit(window.send(window.room, size=1, now=now), turn=300, now=now + wait)
    assert window.room == 300


def test_one_credit_covers_a_trickle_of_rows():
    window = flow.Window(1, first_number=0)
    window.credit(window.send(1000, size=1, now=0), turn=1, now=0.001)
    assert [window.send(1, size=1, now=1) for _ in range(18)] == [None] * 16 + [1017, 1018]
    window.credit(1018, turn=1, now=1.001)
    assert (window.backlog, window.awaits_credit) == (0, False)


def test_the_age_of_a_trickle_does_not_shrink_the_window_when_a_burst_follows():
    window = flow.Window(1, first_number=0)
    window.credit(window.send(1000, size=1, now=0), turn=1, now=0.001)
    assert window.send(1, size=1, now=1) is None
    end = window.send(3000, size=1, now=60)
    window.credit(end - 2000, turn=1, now=60.001)
    assert window.room == 2000
