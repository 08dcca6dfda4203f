"""Tuple trees, with the cases that Storm's own integration tests make."""

import numpy as np
import pytest

from tests.support.components import Collect, Does, Feeder, Holder, StormFeeder, chain
from topology import BatchBolt, Bolt, Config, Guarantee, Spout, TopologyBuilder
from topology.api.reports import Mode
from topology.testing import Simulation

pytestmark = pytest.mark.parametrize("workers", [1, 3])


class Gather(Bolt):
    """Emits one tuple, anchored to all of them, for every `size` inputs."""

    outputs = ["n"]
    auto_ack = False

    def __init__(self, size):
        self.size, self.group = size, []

    def execute(self, tup):
        self.group.append(tup)
        if len(self.group) == self.size:
            self.emit([sum(each.n for each in self.group)], anchors=self.group)
            for each in self.group:
                self.ack(each)
            self.group = []


def fan_out(times):
    return Does(lambda bolt, tup: [bolt.emit([tup.n]) for _ in range(times)])


def feed(sim, spout, *values):
    sim.component(spout).feed(*values)
    sim.advance(1)


def test_a_message_is_acked_only_when_its_whole_tree_is(workers):
    sim = Simulation(
        chain(StormFeeder([1]), Does(lambda b, t: [b.emit([n]) for n in "ab"]), Holder(), workers=workers)
    )
    sim.advance(1)
    holder = sim.component("bolt1")
    holder.ack(holder.held["a"])
    sim.advance(1)
    assert sim.component("spout").acked == []
    holder.ack(holder.held["b"])
    assert sim.run().component("spout").acked == [1]


def test_a_tuple_with_anchors_from_several_spouts_completes_each_tree_in_turn(workers):
    builder = TopologyBuilder("test", Config(workers=workers))
    gather = builder.set_bolt("gather", Gather(3))
    for name, times in {"s1": 2, "s2": 4, "s3": 1}.items():
        builder.set_spout(name, StormFeeder())
        builder.set_bolt(f"{name} fan", fan_out(times)).shuffle_grouping(name)
        gather.shuffle_grouping(f"{name} fan")
    builder.set_bolt("end", Collect()).shuffle_grouping("gather")
    sim = Simulation(builder.create_topology())
    acks = []
    for at, spout in enumerate(["s1", "s2", "s1", "s1", "s3"]):
        feed(sim, spout, at)
        acks.append([len(sim.component(name).acked) for name in ("s1", "s2", "s3")])
    assert acks == [[0, 0, 0], [1, 1, 0], [1, 1, 0], [2, 1, 0], [2, 1, 0]]


def test_branches_that_join_again_are_acked_together(workers):
    builder = TopologyBuilder("test", Config(workers=workers))
    builder.set_spout("spout", StormFeeder())
    builder.set_bolt("left", Collect()).shuffle_grouping("spout")
    builder.set_bolt("right", Collect()).shuffle_grouping("spout")
    builder.set_bolt("join", Gather(4)).shuffle_grouping("left").shuffle_grouping("right")
    sim = Simulation(builder.create_topology())
    feed(sim, "spout", 1)
    assert sim.component("spout").acked == []
    feed(sim, "spout", 2)
    assert sorted(sim.component("spout").acked) == [1, 2]


@pytest.mark.parametrize("auto_ack", [True, False])
def test_anchoring_twice_to_one_tuple(workers, auto_ack):
    twice = Does(lambda bolt, tup: (bolt.emit([tup.n], anchors=[tup, tup]), bolt.ack(tup)), auto_ack=auto_ack)
    sim = Simulation(chain(StormFeeder([1, 2, 3, 4]), twice, Collect(), workers=workers)).run()
    assert sorted(sim.component("spout").acked) == [1, 2, 3, 4]


def test_failing_a_tuple_fails_all_its_anchors_and_no_others(workers):
    refuse_three = Does(lambda bolt, tup: tup.n == 3 and bolt.fail(tup))
    sim = Simulation(chain(StormFeeder([1, 2, 10, 20]), Gather(2), refuse_three, workers=workers)).run()
    assert sorted(sim.component("spout").failed) == [1, 2]
    assert sorted(sim.component("spout").acked) == [10, 20]


def test_one_failure_in_a_large_batch_touches_one_root(workers):
    sim = Simulation(
        chain(StormFeeder(range(5000)), fan_out(2), Does(lambda b, t: 1 / (t.n - 4321)), workers=workers)
    )
    spout = sim.run().component("spout")
    assert spout.failed == [4321]
    assert sorted(spout.acked) == [n for n in range(5000) if n != 4321]


def test_a_forgotten_tuple_times_out_and_the_status_names_its_holder(workers):
    every_other = Does(lambda bolt, tup: tup.n != 2 and bolt.ack(tup), auto_ack=False)
    topology = chain(
        StormFeeder([1, 2, 3]), Collect(), Collect(), every_other, message_timeout=10, workers=workers
    )
    sim = Simulation(topology)
    spout = sim.component("spout")
    sim.advance(9)
    assert (sorted(spout.acked), spout.failed) == ([1, 3], [])
    sim.advance(2)
    assert spout.failed == [2]
    (problem,) = sim.status().problems
    assert "timeout" in problem and "'bolt2'" in problem


def test_a_bolt_whose_code_never_acks_is_named_before_any_timeout(workers, caplog):
    class Forgetful(Bolt):
        auto_ack = False

        def execute(self, tup):
            pass

    Simulation(chain(StormFeeder([1]), Gather(1), Forgetful(), workers=workers)).advance(1)
    (warning,) = caplog.records
    assert "bolt1" in warning.name and "self.ack(tup)" in warning.message


def test_the_emits_that_one_batch_finishes_are_acked_in_one_call(workers):
    class InBulk(Spout):
        outputs = ["n"]

        def open(self, context):
            self.calls = []
            for start in (0, 2, 4):
                self.emit_columns([[start, start + 1]], np.arange(start, start + 2))

        def next_tuple(self):
            self.finish()

        def ack_many(self, ids):
            self.calls.append(sorted(ids.tolist()))

    class Sink(BatchBolt):
        batch_size = 6

        def execute_batch(self, batch):
            pass

    sim = Simulation(chain(InBulk(), Sink(), workers=workers)).run()
    assert sim.component("spout").calls == [[0, 1, 2, 3, 4, 5]]


def test_timeouts_can_be_turned_off(workers):
    sim = Simulation(chain(StormFeeder([1]), Holder(), message_timeout=None, workers=workers))
    sim.advance(300)
    assert sim.component("spout").failed == []


def test_reset_timeout_keeps_one_tuple_alive(workers):
    sim = Simulation(chain(StormFeeder([1, 2]), Holder(), message_timeout=10, workers=workers))
    holder, spout = sim.component("bolt0"), sim.component("spout")
    for _ in range(3):
        sim.advance(9)
        holder.reset_timeout(holder.held[1])
    assert (spout.acked, spout.failed) == ([], [2])
    holder.ack(holder.held[1])
    sim.run()
    assert (spout.acked, spout.failed) == ([1], [2])


def test_each_emit_gets_one_callback_whatever_the_bolt_does(workers):
    sim = Simulation(chain(StormFeeder([1, 2, 3]), Holder(), message_timeout=10, workers=workers))
    sim.advance(1)
    holder = sim.component("bolt0")
    holder.ack(holder.held[1]), holder.ack(holder.held[1]), holder.fail(holder.held[1])
    holder.fail(holder.held[2]), holder.ack(holder.held[2])
    sim.advance(20)
    holder.ack(holder.held[3])
    sim.advance(1)
    assert (sim.component("spout").acked, sim.component("spout").failed) == ([1], [2, 3])


def test_acks_of_an_earlier_attempt_cannot_complete_a_replay(workers):
    builder = TopologyBuilder("test", Config(workers=workers))
    builder.set_spout("spout", Feeder([1]))
    builder.set_bolt("slow", Does(lambda b, t: b.held.append(t), auto_ack=False, held=[])).shuffle_grouping(
        "spout"
    )
    builder.set_bolt("flaky", Does(lambda b, t: 1 / b.divisors.pop(), divisors=[1, 0])).shuffle_grouping(
        "spout"
    )
    sim = Simulation(builder.create_topology())
    sim.advance(2)
    slow = sim.component("slow")
    slow.ack(slow.held[0])
    sim.advance(1)
    assert sim.component("spout").acked == []
    slow.ack(slow.held[1])
    assert sim.run().component("spout").acked == [1]


def test_an_emit_with_no_subscriber_is_acked(workers):
    assert Simulation(chain(Feeder([1]), workers=workers)).run().component("spout").acked == [1]


def test_a_failure_below_an_unanchored_emit_is_retried_by_its_emitter_and_hidden_from_the_spout(workers):
    loose = Does(lambda bolt, tup: bolt.emit([tup.n], anchors=[]))
    flaky = Does(lambda bolt, tup: bolt.emit([tup.n / bolt.divisors.pop()]), divisors=[1, 0])
    sim = Simulation(chain(StormFeeder([6]), loose, flaky, workers=workers)).run()
    assert (sim.component("spout").acked, sim.component("spout").failed) == ([6], [])
    assert sim.emitted("bolt1") == [(6.0,)]


def test_acks_go_to_the_task_that_emitted(workers):
    builder = TopologyBuilder("test", Config(workers=workers))
    builder.set_spout("spout", Feeder(range(300)), parallelism=3)
    builder.set_bolt("bolt", Collect(), parallelism=2).shuffle_grouping("spout")
    sim = Simulation(builder.create_topology()).run()
    for index in range(3):
        assert sorted(sim.component("spout", index).acked) == list(range(index, 300, 3))


def test_an_inactive_spout_is_not_polled_but_still_gets_acks(workers):
    sim = Simulation(chain(Feeder(), Holder(), workers=workers))
    feed(sim, "spout", 1)
    sim.set_mode(Mode.INACTIVE)
    sim.advance(1)
    feed(sim, "spout", 2)
    holder = sim.component("bolt0")
    holder.ack(holder.held[1])
    sim.advance(20)
    assert (list(holder.held), sim.component("spout").acked) == ([1], [1])
    sim.set_mode(Mode.ACTIVE)
    sim.advance(1)
    assert list(holder.held) == [1, 2]


def test_max_pending_limits_each_spout_task(workers):
    sim = Simulation(chain(Feeder(range(100)), Holder(), max_pending=7, workers=workers))
    sim.advance(5)
    holder = sim.component("bolt0")
    assert len(holder.held) == 7
    holder.ack(holder.held[3])
    sim.advance(1)
    assert len(holder.held) == 8


def test_at_most_once_acks_and_commits_before_the_tuple_leaves_and_never_replays(workers):
    events = []

    class Source(StormFeeder):
        def ack(self, id):
            events.append("ack")

        def commit(self):
            events.append("commit")
            if events.count("commit") == 1:
                raise ConnectionError("the broker is down")

    def execute(bolt, tup):
        events.append("execute")
        raise ValueError("no")

    sim = Simulation(
        chain(Source([1]), Does(execute), guarantee=Guarantee.AT_MOST_ONCE, workers=workers)
    ).run()
    assert events == ["ack", "commit", "commit", "execute"]
    assert sim.component("spout").failed == []
    assert [(it.values, it.attempts) for it in sim.dead_letters] == [({"n": 1}, 1)]


def test_an_emit_just_after_its_anchors_ack_is_still_tracked(workers):
    ack_first = Does(lambda bolt, tup: (bolt.ack(tup), bolt.emit([tup.n])), auto_ack=False)
    sim = Simulation(chain(StormFeeder([0, 1]), ack_first, Does(lambda b, t: 1 / t.n), workers=workers)).run()
    assert (sim.component("spout").acked, sim.component("spout").failed) == ([1], [0])


def test_a_finished_spout_may_wait_before_its_replay_and_keep_attributes_named_like_our_hooks(workers):
    class Patient(StormFeeder):
        def open(self, context):
            self.clock, self.retry_at, self.position, self.wanted = context.clock, None, 0, 0

        def fail(self, id):
            self.retry_at = self.clock() + 3
            self.feed(id)

        def next_tuple(self):
            if self.clock() >= (self.retry_at or 0):
                super().next_tuple()

    sim = Simulation(chain(Patient([0]), Does(lambda bolt, tup: 1 / tup.n), workers=workers)).run()
    assert sim.component("spout").acked == [0]
    assert [(letter.position, letter.attempts) for letter in sim.dead_letters] == [("0", 5)]
