"""`self.state`, as one bolt sees it."""

import asyncio
from collections import Counter, deque
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.state.graphs import Count, Log, keyed, states
from tests.support.components import Does
from topology import BadRecord, BatchBolt, Bolt, Config, Guarantee, TopologyFailed, Unavailable
from topology.engine.keeping import memory
from topology.store.state import StoredShelf
from topology.testing import Simulation, run_bolt


def does(execute, **attributes):
    return Does(execute, stateful=True, **attributes)


def numbers(count):
    return [{"n": n} for n in range(count)]


def test_a_bolt_counts_with_no_declaration():
    result = run_bolt(Count(), [{"key": word} for word in "abab a"])

    assert result.emitted[-1] == ("a", 3)
    assert result.bolt.state == {"a": 3, "b": 2, " ": 1}


KEYS = st.sampled_from(["a", "b", 1, 1.0, ("a", 2), None])
STEPS = st.sampled_from(
    [
        lambda it, key: it.__setitem__(key, [1]),
        lambda it, key: it.setdefault(key, []).append({"deep": []}),
        lambda it, key: [each["deep"].append(1) for each in it.get(key, []) if each != 1],
        lambda it, key: it.pop(key, None),
        lambda it, key: it.update({key: [], "b": [1]}),
        lambda it, key: [value.append(1) for value in it.values()],
        lambda it, key: it.clear(),
    ]
)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(st.lists(st.tuples(STEPS, KEYS), max_size=3), st.booleans()), min_size=1, max_size=20)
)
def test_it_equals_a_dict_that_had_only_the_calls_that_returned(calls):
    def execute(bolt, tup):
        steps, raises = calls[tup.n]
        for step, key in steps:
            step(bolt.state, key)
        if raises:
            raise BadRecord("undone")

    model = {}
    for step, key in [each for steps, raises in calls if not raises for each in steps]:
        step(model, key)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(memory, "_LEAST_LOG_BYTES", 1)
        with Simulation(keyed(Log("k" * len(calls)), does(execute))).run() as sim:
            assert states(sim) == [model]
            sim.kill_worker()
            assert states(sim.run()) == [model]


@pytest.mark.parametrize("fail", ["raise", "fail"])
@pytest.mark.parametrize("length", [0, 5000])
def test_a_failed_call_leaves_no_change_and_no_emit(fail, length):
    failed = set()

    def execute(bolt, tup):
        bolt.state.setdefault("list", [None] * length).append(tup.n)
        bolt.state["sum"] = bolt.state.get("sum", 0) + tup.n
        bolt.emit([tup.n])
        if tup.n % 7 == 3 and tup.n not in failed:
            failed.add(tup.n)
            bolt.fail(tup) if fail == "fail" else 1 / 0

    result = run_bolt(does(execute), numbers(200))

    assert sorted(result.bolt.state["list"][length:]) == list(range(200))
    assert result.bolt.state["sum"] == sum(range(200))
    assert sorted(result.emitted) == [(n,) for n in range(200)]


@pytest.mark.parametrize(
    ("guarantee", "length"), [(Guarantee.AT_LEAST_ONCE, 0), (Guarantee.AT_MOST_ONCE, 5000)]
)
def test_a_failure_does_not_run_its_neighbours_again(guarantee, length):
    calls = Counter()

    def execute(bolt, tup):
        calls[tup.n] += 1
        bolt.state.setdefault("list", [None] * length).append(tup.n)
        if tup.n % 10 == 9:
            raise BadRecord("no")

    result = run_bolt(does(execute), numbers(100), Config(guarantee=guarantee))

    assert set(calls.values()) == {1}
    assert len(result.bolt.state["list"]) == length + 90


def test_a_batch_that_raises_is_undone_before_it_is_halved():
    class Total(BatchBolt):
        def execute_batch(self, batch):
            for tup in batch:
                self.state["total"] = self.state.get("total", 0) + 10 // (tup.n != 5)

    result = run_bolt(Total(), numbers(20))

    assert (result.bolt.state, len(result.dead_letters)) == ({"total": 190}, 1)


def test_an_async_bolt_with_state_has_one_call_at_a_time():
    class Slow(Bolt):
        async def execute(self, tup):
            count = self.state.get("count", 0)
            await asyncio.sleep(0)
            self.state["count"] = count + 1

    assert run_bolt(Slow(), numbers(100)).bolt.state == {"count": 100}


def test_a_prepare_that_meets_an_outage_is_undone():
    class Starts(Count):
        tries = 0

        def prepare(self, context):
            self.state["starts"] = self.state.get("starts", 0) + 1
            self.tries += 1
            if self.tries < 3:
                raise Unavailable("not yet")

    assert run_bolt(Starts(), [{"key": "a"}]).bolt.state == {"starts": 1, "a": 1}


def test_values_keep_their_types_through_a_crash():
    values = [
        Decimal("1.10"),
        datetime(2026, 1, 1, tzinfo=UTC),
        (1, {2}),
        deque([1], 3),
        Counter("aab"),
        10**30,
    ]

    with Simulation(keyed(Log("k"), does(lambda bolt, tup: bolt.state.update({(1, b"k"): values})))) as sim:
        sim.run().kill_worker()
        assert repr(states(sim.run())) == repr([{(1, b"k"): values}])


def test_a_value_that_cannot_be_saved_stops_the_run_and_acks_nothing():
    bolt = does(lambda bolt, tup: bolt.state.setdefault("sensor", []).append(object()))

    with Simulation(keyed(Log("k"), bolt)) as sim:
        with pytest.raises(TopologyFailed, match="key 'sensor' has a value of type object"):
            sim.run()
        assert not sim.component("log").acked


def test_a_key_expires_after_its_last_change_also_through_a_crash():
    def execute(bolt, tup):
        bolt.state.setdefault(tup.key, []).append(tup.n)
        list(bolt.state.values())  # Reading is no change.

    with Simulation(keyed(Log(), does(execute, state_seconds=10))) as sim:
        for key in "aba":
            sim.component("log").feed(key)
            sim.advance(4)
        sim.kill_worker()
        sim.advance(1)
        assert states(sim) == [{"a": [0, 2], "b": [1]}]
        sim.advance(2)
        assert states(sim) == [{"a": [0, 2]}]
        sim.advance(4)
        assert states(sim) == [{}]


def test_a_checkpoint_writes_what_changed_and_the_log_stays_bounded(monkeypatch):
    written, stored, commit = [], {}, StoredShelf.commit

    def noting(shelf, task, changes):
        written.append(sum(len(body or b"") for body in changes.values()))
        stored.update(changes)
        commit(shelf, task, changes)

    def execute(bolt, tup):
        bolt.state.update({key: str(tup.n) * 20 for key in range(20_000 if tup.n == 0 else 500)})

    monkeypatch.setattr(StoredShelf, "commit", noting)
    with Simulation(keyed(Log("k" * 300), does(execute), max_pending=1)).run() as sim:
        assert max(written[1:]) < written[0] / 5
        assert sum(len(body or b"") for body in stored.values()) < sum(written) / 4
        before = states(sim)
        sim.kill_worker()
        assert states(sim.run()) == before


@settings(max_examples=200, derandomize=True)
@given(st.lists(st.lists(st.tuples(st.integers(0, 11), st.none() | st.integers(0, 9)), max_size=12)))
def test_the_log_holds_the_entries_whether_few_or_most_have_changed(commits):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(memory, "_LEAST_SWEPT", 2)
        patch.setattr(memory, "_LEAST_LOG_BYTES", 3000)
        kept, pages = memory.TaskMemory({}, None, 0), {}
        for changes in commits:
            for key, value in changes:
                kept.entries[key] = value
                if value is None:
                    del kept.entries[key]
                kept.changed([key])
            pages |= {number: body for (_, number), body in kept.changes().items()}
            pages = {number: body for number, body in pages.items() if body is not None}
            assert memory.TaskMemory(pages, None, 0).entries == kept.entries
