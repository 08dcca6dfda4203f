"""What makes a tuple count once, and in its turn."""

import pytest

from bolts import Filter
from tests.state.graphs import Count, Log, Notes, branches, fails, keyed, states
from tests.support.components import Collect, Does, Feeder, Holder, chain
from topology import BadRecord, Guarantee, TopologyFailed
from topology.engine import frontier
from topology.testing import Simulation


def ordered():
    notes = Notes()
    notes.ordered = True
    return notes


def test_a_failure_on_another_branch_counts_nothing_twice_whatever_the_spout():
    with Simulation(branches(Feeder(range(10)), Notes(), fails(3, lambda tup: tup.n == 4))).run() as sim:
        assert states(sim) == [{"seen": list(range(10))}]
        assert sim.status().components["log"].counters.replayed == 3


def test_a_source_that_starts_over_counts_nothing_twice():
    with Simulation(keyed(Log("abab"), Count())).run() as sim:
        sim.kill_worker()
        assert states(sim.run()) == [{"a": 2, "b": 2}]
        assert len(sim.emitted("log")) == 8
        assert len(sim.emitted("count")) == 4


def test_a_publishers_id_is_known_when_it_is_delivered_again():
    class Named(Log):
        def locate(self, id):
            return None if id == 2 else f"message-{id}"

    with Simulation(keyed(Named("abc"), Count())).run() as sim:
        sim.kill_worker()
        assert states(sim.run()) == [{"a": 1, "b": 1, "c": 2}]
    with Simulation(keyed(Named("abc"), Count(), guarantee=Guarantee.EXACTLY_ONCE)).run() as sim:
        assert states(sim) == [{"a": 1, "b": 1}]
        assert [(it.values["key"], "publisher's id" in it.reason) for it in sim.dead_letters] == [("c", True)]


@pytest.mark.parametrize("numbers", [[0, 1, 1], [5, 6, *range(7, 200), 0]])
def test_a_spout_that_uses_a_number_twice_is_stopped(numbers):
    class Wrong(Log):
        def locate(self, id):
            return "log", numbers[id]

    with (
        pytest.raises(TopologyFailed, match="it located"),
        Simulation(keyed(Wrong(numbers), Count(), max_pending=3)) as sim,
    ):
        sim.run()


def test_a_message_that_its_spout_gives_up_is_replayed_by_the_engine():
    class GivesUp(Log):
        def fail(self, id):
            pass

    with Simulation(chain(GivesUp(), fails(1, lambda tup: tup.n == 1), ordered())) as sim:
        sim.component("spout").feed(*"abc")
        sim.run_until(lambda: len(sim.emitted("bolt1")) == 3, timeout=40)
        assert sim.emitted("bolt1") == [(0,), (1,), (2,)]
        assert sorted(sim.component("spout").acked) == [0, 2]


def test_emits_that_were_committed_outlive_their_task():
    with Simulation(chain(Log("ab"), Notes(), Holder())) as sim:
        sim.run_until(lambda: len(sim.component("spout").acked) == 2)
        sim.kill_worker()
        sim.run_until(lambda: len(getattr(sim.component("bolt1"), "held", ())) == 2, timeout=5)
        assert sim.component("bolt0").state == {"seen": [0, 1]}


def test_an_ordered_bolt_waits_for_a_replay_and_for_no_dead_letter():
    def check(bolt, tup):
        if tup.n == 7:
            raise BadRecord("never")
        bolt.emit([tup.n])

    graph = chain(Log("k" * 50), (fails(3, lambda tup: tup.n == 5), 3), (Does(check), 2), ordered())
    with Simulation(graph).run() as sim:
        assert sim.component("bolt2").state["seen"] == [n for n in range(50) if n != 7]


def test_an_ordered_bolt_tries_a_tuple_again_in_its_place_and_then_buries_it():
    tries = []

    def execute(bolt, tup):
        tries.append(tup.n)
        bolt.emit([1 // (tup.n != 1)])

    with Simulation(chain(Log("abc"), Does(execute, ordered=True), max_attempts=3)).run() as sim:
        assert tries == [0, 1, 1, 1, 2]
        assert [(it.values["n"], it.attempts, it.position) for it in sim.dead_letters] == [(1, 3, "log at 1")]


def test_a_replayed_dead_letter_is_counted():
    is_mended = []
    graph = chain(Log(), Filter(lambda tup: tup.n != 1 or is_mended[0]), ordered(), max_attempts=1)

    with Simulation(graph) as sim:
        sim.component("spout").feed(*"abc")
        sim.run_until(lambda: len(sim.emitted("bolt1")) == 2)
        is_mended.append(True)
        sim.replay_dead_letters()
        sim.run_until(lambda: not sim.dead_letters and len(sim.emitted("bolt1")) == 3, timeout=10)
        assert sim.component("bolt1").state == {"seen": [0, 2, 1]}


def test_held_tuples_are_released_when_a_restarted_source_has_nothing_more_to_say():
    with Simulation(chain(Log(), ordered(), Collect())) as sim:
        sim.component("spout").feed(*"abc")
        sim.run_until(lambda: sim.component("spout").acked)
        sim.kill_worker()
        sim.run_until(lambda: sim.emitted("bolt1"), timeout=10)
        assert sim.emitted("bolt1")[0] == (0,)


def test_a_source_does_not_run_far_ahead_of_one_unfinished_message(monkeypatch):
    monkeypatch.setattr(frontier, "SPAN_BYTES", 10_000)
    holds_the_first = Does(lambda bolt, tup: tup.n and bolt.ack(tup), auto_ack=False)

    with Simulation(branches(Log("k" * 10_000), ordered(), holds_the_first, message_timeout=None)) as sim:
        sim.advance(5)
        assert len(sim.emitted("log")) < 5000
