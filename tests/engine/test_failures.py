"""Bad records, exceptions, outages and wrong settings."""

from contextlib import contextmanager
from itertools import pairwise

import pytest

from bolts import Count, Tumbling, Window
from tests.support.components import Collect, Counting, Does, Feeder, Holder, StormFeeder, chain
from topology import BadRecord, BadSetting, Config, Guarantee, TopologyBuilder, TopologyFailed, Unavailable
from topology.store import dead_letters
from topology.store.database import SqliteDatabase
from topology.testing import Simulation


def raising(error, when=lambda bolt, tup: True, **attributes):
    def execute(bolt, tup):
        bolt.emit([tup.n])
        if when(bolt, tup):
            raise error
        bolt.ack(tup)

    return Does(execute, **attributes)


class BreakableDatabase(SqliteDatabase):
    is_down = False

    @contextmanager
    def transaction(self, *, writes=True):
        with super().transaction(writes=writes) as sql:
            yield sql
            if self.is_down:
                raise Unavailable("the disk is full")


def test_a_bad_record_is_a_dead_letter_at_once_with_its_input_position_and_reason():
    double = Does(lambda bolt, tup: bolt.emit([tup.n * 2]))
    topology = chain(
        Feeder([1, 2, 3]), double, raising(BadRecord("too damp"), lambda b, t: t.n == 4), workers=3
    )
    sim = Simulation(topology).run()
    (letter,) = sim.dead_letters
    assert (letter.component, letter.source, letter.values) == ("bolt1", "bolt0", {"n": 4})
    assert (letter.position, letter.reason, letter.attempts) == ("2", "too damp", 1)
    assert sorted(sim.component("spout").acked) == [1, 2, 3]


def test_an_exception_is_tried_again_with_back_off_and_then_becomes_a_dead_letter():
    always = raising(KeyError, lambda bolt, tup: not bolt.times.append(bolt.context.clock()), times=[])
    sim = Simulation(chain(Feeder([1]), always, max_attempts=4)).run()
    waits = [round(later - earlier, 1) for earlier, later in pairwise(sim.component("bolt0").times)]
    assert waits == [0.1, 0.2, 0.4]
    (letter,) = sim.dead_letters
    assert (letter.reason, letter.attempts) == ("KeyError", 4)
    assert "raise error" in letter.traceback and "topology/engine" not in letter.traceback


def test_the_back_off_has_a_ceiling():
    always = raising(KeyError, lambda bolt, tup: not bolt.times.append(bolt.context.clock()), times=[])
    times = Simulation(chain(Feeder([1]), always, max_attempts=12)).run().component("bolt0").times
    assert round(times[-1] - times[-2]) == 10


def test_the_emits_of_a_call_that_raised_are_withdrawn():
    sim = Simulation(chain(Feeder(range(5)), raising(BadRecord(), lambda b, t: t.n == 2), Collect())).run()
    assert sim.component("bolt1").seen == [0, 1, 3, 4]


def test_a_message_with_no_id_is_replayed_too():
    class Anonymous(StormFeeder):
        def emit(self, values, id=None):
            super().emit(values)

    flaky = raising(ValueError(), lambda bolt, tup: bolt.failures.pop(), failures=[False, True])
    sim = Simulation(chain(Anonymous([1]), flaky)).run()
    assert sim.emitted("bolt0") == [(1,)]
    assert sim.component("spout").acked == sim.component("spout").failed == []


def test_a_spout_that_owns_the_replay_cannot_loop_for_ever():
    class Retrying(StormFeeder):
        def fail(self, id):
            super().fail(id)
            self.feed(id)

    sim = Simulation(
        chain(Retrying([1, 2]), raising(ValueError(), lambda b, t: t.n == 1), max_attempts=3)
    ).run()
    assert (sim.component("spout").failed, sim.component("spout").acked) == ([1, 1], [2, 1])
    assert [letter.attempts for letter in sim.dead_letters] == [3]


def test_each_failing_child_of_a_message_gets_one_letter_however_often_the_message_is_replayed():
    def execute(bolt, tup):
        if tup.n != "fine":
            raise BadRecord(tup.n) if tup.n == "bad" else ValueError(tup.n)

    split = Does(lambda bolt, tup: [bolt.emit([word]) for word in tup.n.split()])
    sim = Simulation(chain(Feeder(["bad bad fine bug other"]), split, Does(execute))).run()
    assert sorted(letter.values["n"] for letter in sim.dead_letters) == ["bad", "bad", "bug", "other"]


def test_a_dead_letter_does_not_ack_its_message_while_other_branches_are_open():
    builder = TopologyBuilder("test")
    builder.set_spout("spout", Feeder([1]))
    builder.set_bolt("bad", raising(BadRecord())).shuffle_grouping("spout")
    builder.set_bolt("slow", Holder()).shuffle_grouping("spout")
    sim = Simulation(builder.create_topology())
    sim.advance(5)
    assert (len(sim.dead_letters), sim.component("spout").acked) == (1, [])


@pytest.mark.parametrize("error", [Unavailable("db down"), ConnectionResetError("db down")])
@pytest.mark.parametrize("auto_ack", [True, False])
def test_an_outage_uses_no_attempts_shows_in_status_and_keeps_the_order(error, auto_ack):
    def execute(bolt, tup):
        if tup.n >= 40 and bolt.context.clock() < 600:
            raise error
        bolt.emit([tup.n])
        bolt.ack(tup)

    sim = Simulation(chain(StormFeeder(range(100)), Does(execute, auto_ack=auto_ack), message_timeout=5))
    sim.advance(500)
    assert not sim.status().healthy and "db down" in sim.status().problems[0]
    sim.run()
    assert sim.emitted("bolt0") == [(n,) for n in range(100)]
    assert sim.status().healthy and sim.component("spout").failed == sim.dead_letters == []


@pytest.mark.parametrize(
    ("error", "is_retried"),
    [
        (ConnectionResetError(), False),
        (ConnectionRefusedError(), True),
        (Unavailable(nothing_written=True), True),
    ],
)
def test_at_most_once_retries_only_what_is_known_to_have_had_no_effect(error, is_retried):
    once = raising(error, lambda bolt, tup: bolt.failures.pop(), failures=[False, False, True])
    sim = Simulation(chain(Feeder([1, 2]), once, guarantee=Guarantee.AT_MOST_ONCE)).run()
    assert sim.emitted("bolt0") == ([(1,), (2,)] if is_retried else [(2,)])
    assert len(sim.dead_letters) == (not is_retried)


def test_spouts_wait_until_every_bolt_is_prepared():
    class Late(Collect):
        def prepare(self, context):
            if context.clock() < 100:
                raise ConnectionRefusedError
            super().prepare(context)

    sim = Simulation(chain(Feeder([1]), Late()))
    sim.advance(99)
    assert sim.emitted("spout") == []
    assert sim.run().emitted("bolt0") == [(1,)]


def test_a_wrong_setting_stops_the_topology_and_acks_nothing():
    sim = Simulation(chain(Feeder([1]), raising(BadSetting("no table 'x'"))))
    with pytest.raises(TopologyFailed, match="'bolt0' stopped: no table 'x'"):
        sim.run()
    assert sim.component("spout").acked == sim.dead_letters == []


def test_a_message_is_not_acked_until_its_dead_letter_is_stored():
    database = BreakableDatabase(None)
    sim = Simulation(chain(Feeder(), raising(BadRecord())), database=database)
    sim.advance(1)
    database.is_down = True
    sim.component("spout").feed(1)
    sim.advance(60)
    assert sim.component("spout").acked == [] and "disk is full" in sim.status().problems[0]
    database.is_down = False
    sim.advance(5)
    assert (sim.component("spout").acked, len(sim.dead_letters)) == ([1], 1)


def test_a_full_dead_letter_store_pauses_the_source(monkeypatch):
    monkeypatch.setattr(dead_letters, "MAX_BYTES", 20_000)
    sim = Simulation(chain(Counting(), raising(BadRecord())))
    sim.advance(5)
    read = sim.component("spout").count
    sim.advance(60)
    assert sim.component("spout").count == read
    assert any("--purge" in problem for problem in sim.status().problems)


@pytest.mark.parametrize(("one_in", "healthy"), [(1, False), (10, True)])
def test_status_turns_unhealthy_when_most_messages_are_dead_letters(one_in, healthy):
    sim = Simulation(chain(Feeder(range(200)), raising(BadRecord(), lambda b, t: t.n % one_in == 0))).run()
    assert sim.status().healthy is healthy


@pytest.mark.parametrize("messages", [1, 10])
def test_a_few_bad_tuples_among_each_messages_many_are_no_alarm(messages):
    split = Does(lambda bolt, tup: [bolt.emit([n]) for n in range(100)])
    sim = Simulation(chain(Feeder(range(messages)), split, raising(BadRecord(), lambda b, t: t.n < 3))).run()
    assert len(sim.dead_letters) == 3 * messages and sim.status().healthy


def test_one_message_with_many_bad_tuples_is_no_alarm():
    split = Does(lambda bolt, tup: [bolt.emit([tup.n]) for _ in range(1 if tup.n else 50)])
    sim = Simulation(chain(Feeder(range(10)), split, raising(BadRecord(), lambda b, t: not t.n))).run()
    assert len(sim.dead_letters) == 50 and sim.status().healthy


def test_a_few_late_tuples_are_no_alarm_though_a_window_emits_fewer():
    window = Window(Tumbling(60), time="n", time_unit="s", aggregates={"count": Count()})
    sim = Simulation(chain(Feeder([*[600] * 100, 700, 1, 2, 3]), window, Collect())).run()
    assert len(sim.dead_letters) == 3 and sim.status().healthy


def test_a_small_source_that_is_all_bad_is_not_hidden_by_a_large_one():
    builder = TopologyBuilder("two")
    builder.set_spout("large", Feeder(range(100)))
    builder.set_spout("small", Feeder(range(5)))
    picky = raising(BadRecord(), lambda b, t: t._source == "small")
    builder.set_bolt("picky", picky).shuffle_grouping("large").shuffle_grouping("small")
    (problem,) = Simulation(builder.create_topology()).run().status().problems
    assert "most messages of 'small'" in problem


def test_the_alarm_goes_by_the_latest_messages():
    sim = Simulation(chain(Feeder(range(50_000)), raising(BadRecord(), lambda b, t: t.n >= 33_000))).run()
    assert not sim.status().healthy


@pytest.mark.parametrize("grouping", ["all_grouping", "fields_grouping"])
def test_a_replayed_letter_goes_only_to_the_task_that_failed_it(grouping):
    builder = TopologyBuilder("test", Config(workers=2))
    builder.set_spout("spout", Feeder())
    picky = raising(BadRecord(), lambda bolt, tup: bolt.broken and bolt.context.task_index == 1, broken=True)
    getattr(builder.set_bolt("picky", picky, 2), grouping)("spout", *["n"] * (grouping == "fields_grouping"))
    builder.set_bolt("sibling", Collect()).shuffle_grouping("spout")
    sim = Simulation(builder.create_topology())
    sim.advance(1)
    sim.component("spout").feed(*range(700))
    sim.advance(5)
    failed, before = [letter.values["n"] for letter in sim.dead_letters], len(sim.emitted("picky"))
    sim.replay_dead_letters()
    sim.advance(5)
    assert [(it.values["n"], it.position) for it in sim.dead_letters] == [(n, str(n)) for n in failed]
    sim.component("picky", 1).broken = False
    sim.replay_dead_letters()
    sim.advance(5)
    assert sim.emitted("picky")[before:] == [(n,) for n in failed]
    assert sim.dead_letters == [] and len(sim.emitted("sibling")) == 700


def test_a_misspelt_field_is_named_with_the_nearest_one():
    (letter,) = Simulation(chain(Feeder([1]), Does(lambda bolt, tup: tup.N))).run().dead_letters
    assert "Tuples from 'spout' have no field 'N'. Did you mean 'n'?" in letter.reason


def test_a_lost_worker_fails_its_trees_at_once_and_uses_no_attempts():
    sim = Simulation(chain(Feeder([1]), Holder(), workers=2, max_attempts=2))
    for _ in range(5):
        sim.advance(0.5)
        assert list(sim.component("bolt0").held) == [1]
        sim.kill_worker(1)
    assert sim.dead_letters == []
