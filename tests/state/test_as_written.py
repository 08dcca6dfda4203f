"""State under bolts and spouts as people write them, and not only as the docs do."""

from collections import Counter, defaultdict, deque
from dataclasses import dataclass
from http import HTTPStatus

import pytest

from bolts import Filter
from tests.state.graphs import Count, Log, Notes, branches, fails, keyed, states
from tests.support.components import Does, Feeder, chain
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


class KeepsItsDict(Bolt):
    def prepare(self, context):
        self.counts = self.state.setdefault("counts", {})

    def execute(self, tup):
        self.counts[tup.key] = self.counts.get(tup.key, 0) + 1
        if tup.key == "!":
            raise BadRecord("undone")


def test_a_value_that_is_changed_through_an_attribute_is_saved():
    with Simulation(keyed(Log("ab" * 50), KeepsItsDict(), max_pending=10)).run() as sim:
        sim.kill_worker()
        assert states(sim.run()) == [{"counts": {"a": 50, "b": 50}}]


@pytest.mark.parametrize("guarantee", [Guarantee.AT_LEAST_ONCE, Guarantee.AT_MOST_ONCE])
def test_and_undone(guarantee):
    result = run_bolt(KeepsItsDict(), [{"key": key} for key in "aaaa!" * 20], Config(guarantee=guarantee))

    assert result.bolt.state == {"counts": {"a": 80}}
    assert result.bolt.state["counts"] is result.bolt.counts


@pytest.mark.parametrize(
    ("make", "change"),
    [
        (lambda: defaultdict(list), lambda it, key: it[key].append(1)),
        (lambda: defaultdict(Counter), lambda it, key: it[key].update(key)),
        (Counter, Counter.update),
        (set, set.add),
        (lambda: deque(maxlen=3), deque.append),
    ],
)
@pytest.mark.parametrize("is_attribute", [False, True])
def test_the_usual_collections_are_changed_in_place_undone_and_restored(make, change, is_attribute):
    def execute(bolt, tup):
        value = bolt.state.setdefault("it", make())
        bolt.alias = value if is_attribute else None
        change(value, tup.key)
        if tup.key == "!":
            raise BadRecord("undone")

    model = make()
    for key in "abacd":
        change(model, key)

    with Simulation(keyed(Log("ab!a"), Does(execute, stateful=True))).run() as sim:
        sim.kill_worker()
        sim.component("log").feed(*"c!d")
        (state,) = states(sim.run())
        assert (state["it"], type(state["it"])) == (model, type(model))


@dataclass
class Reading:
    n: int


@pytest.mark.parametrize(
    ("make", "remedy"),
    [
        (lambda: defaultdict(lambda: 0), r"defaultdict .* as in defaultdict\(int\)"),
        (lambda: Reading(1), "Reading. Convert it with dataclasses.asdict"),
        (lambda: HTTPStatus.OK, "HTTPStatus. Use its .name"),
    ],
)
def test_any_other_value_stops_the_run_by_its_key_with_a_remedy(make, remedy):
    def execute(bolt, tup):
        bolt.state["it"] = make()
        assert bolt.state["it"] is not None

    with pytest.raises(TopologyFailed, match=f"key 'it' has a value of type {remedy}"):
        run_bolt(Does(execute, stateful=True), [{"n": 1}])


class Stumbles(BatchBolt):
    outputs = ["n"]
    failures = 0

    def __init__(self, how, ordered):
        self.how, self.ordered = how, ordered

    def execute_batch(self, batch):
        for tup in batch:
            self.state.setdefault("seen", []).append(tup.n)
            self.emit([tup.n])
            if tup.n == 20 and self.failures < (3 if self.how == "fail" else 9):
                self.failures += 1
                self.fail(tup) if self.how == "fail" else 1 / 0


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("how", ["fail", "raise"])
def test_a_tuple_that_fails_in_a_batch_counts_once_and_keeps_its_place(how, ordered):
    with Simulation(keyed(Log("k" * 40), Stumbles(how, ordered))).run() as sim:
        seen = states(sim)[0]["seen"]
        assert (seen if ordered else sorted(seen)) == list(range(40))
        assert sim.emitted("count") == [(n,) for n in seen]


@pytest.mark.parametrize("error", [Unavailable, RuntimeError])
def test_a_tick_that_raises_is_undone(error):
    class Flushes(Count):
        tick_seconds = 1
        written = None

        def execute(self, tup):
            self.state[tup.key] = self.state.get(tup.key, 0) + 1

        def tick(self):
            if count := self.state.pop("a", 0):
                self.emit(["a", count])
                if self.written is None:
                    self.written = 0
                    raise error("the write failed")
                self.written += count

    with Simulation(keyed(Log(), Flushes())) as sim:
        sim.component("log").feed(*"aaa")
        sim.advance(5)
        assert (sim.component("count").written, sim.emitted("count")) == (3, [("a", 3)])


def test_a_lane_may_run_through_several_streams():
    class Sorts(Log):
        outputs = {"default": ["n", "key"], "odd": ["n", "key"]}

        def emit(self, values, id):
            super().emit(values, id, "odd" if id % 2 else "default")

    with Simulation(keyed(Sorts("ab" * 50), Count())).run() as sim:
        assert states(sim) == [{"a": 50}]


def test_tasks_that_share_a_lane_are_stopped_since_one_would_pass_for_the_others_replay():
    class Shares(Feeder):
        outputs = ["key"]

        def locate(self, id):
            return "file", id

    builder = TopologyBuilder("test", Config(max_pending=5))
    builder.set_spout("log", Shares(range(200)), 2)
    builder.set_bolt("count", Count()).shuffle_grouping("log")

    with (
        pytest.raises(TopologyFailed, match="two tasks of 'log' located messages in the same lane"),
        Simulation(builder.create_topology()) as sim,
    ):
        sim.run()


class Replays(Feeder):
    """Emits a failed message again, with its number of attempts in the id or among the values."""

    outputs = ["n", "attempt"]

    def __init__(self, changes):
        super().__init__()
        self.changes = changes

    def next_tuple(self):
        if self.waiting:
            n, attempt = self.waiting.popleft()
            self.emit([n, attempt * (self.changes == "values")], id=(n, attempt * (self.changes == "id")))

    def fail(self, id):
        self.feed((id[0], 1))


@pytest.mark.parametrize("changes", ["id", "values"])
def test_the_engine_does_not_repeat_a_replay_that_the_spout_has_made_in_its_own_way(changes):
    with Simulation(chain(Replays(changes), fails(1, lambda tup: tup.n == 1), Notes())) as sim:
        sim.component("spout").feed((0, 0), (1, 0), (2, 0))
        sim.advance(40)
        assert sorted(sim.component("bolt1").state["seen"]) == [0, 1, 2]


@pytest.mark.parametrize("changes", ["id", "values"])
def test_such_a_replay_is_known_by_its_place(changes):
    class Located(Replays):
        def locate(self, id):
            return "log", id[0]

    with Simulation(branches(Located(changes), Notes(), fails(1, lambda tup: tup.n == 1))) as sim:
        sim.component("log").feed((0, 0), (1, 0), (2, 0))
        sim.advance(40)
        assert states(sim) == [{"seen": [0, 1, 2]}]
        assert len(sim.component("log").acked) == 3


def test_one_publishers_id_on_two_streams_is_two_tuples():
    class Both(Log):
        outputs = {"default": ["n", "key"], "copy": ["n", "key"]}

        def emit(self, values, id):
            for stream in self.outputs:
                super().emit(values, id, stream)

        def locate(self, id):
            return f"message-{id}"

    builder = TopologyBuilder("test")
    builder.set_spout("log", Both("aa"))
    builder.set_bolt("pass", Filter(lambda tup: True)).shuffle_grouping("log").shuffle_grouping(
        "log", stream="copy"
    )
    builder.set_bolt("count", Count()).shuffle_grouping("pass")

    with Simulation(builder.create_topology()).run() as sim:
        assert states(sim) == [{"a": 4}]
