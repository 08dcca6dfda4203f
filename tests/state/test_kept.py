"""Values of the state, and parts of them, that a bolt keeps between calls."""

from collections import Counter
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.state.graphs import Log, keyed, states
from tests.support.components import Does
from topology import BadRecord, Bolt, Config, Guarantee, TopologyFailed
from topology.engine.keeping.task import KeepingTask
from topology.testing import Simulation, run_bolt


class Keeps(Bolt):
    """Notes each tuple's number under its key, and then fails if the key is a capital."""

    stateful = True

    def execute(self, tup):
        self.notes_of(tup.key.lower()).append(tup.n)
        if tup.key.isupper():
            raise BadRecord("undone")

    def notes_of(self, key):
        return self.notes.setdefault(key, [])

    def saved(self):
        return self.state["notes"]


class Inner(Keeps):
    def prepare(self, context):
        self.notes = self.state.setdefault("stats", {"calls": 0, "in": ({},)})["in"][0]

    def saved(self):
        return self.state["stats"]["in"][0]


class InnerAndOuter(Inner):
    def execute(self, tup):
        self.state["stats"]["calls"] += 1
        super().execute(tup)


class InHelper(Keeps):
    def prepare(self, context):
        self.helper = SimpleNamespace(notes=self.state.setdefault("notes", {}))

    def notes_of(self, key):
        return self.helper.notes.setdefault(key, [])


class InClosure(Keeps):
    def prepare(self, context):
        notes = self.state.setdefault("notes", {})
        self.notes_of = lambda key: notes.setdefault(key, [])


class Cache(Keeps):
    def prepare(self, context):
        self.cache = {}

    def notes_of(self, key):
        if key not in self.cache:
            self.cache[key] = self.state.setdefault(key, [])
        return self.cache[key]

    def saved(self):
        return self.state


class ReadsBack(Cache):
    def execute(self, tup):
        super().execute(tup)
        assert self.state[tup.key][-1] == tup.n


class LateCache(Cache):
    """Takes its first alias in the middle of a turn."""

    def notes_of(self, key):
        return self.state.setdefault(key, []) if key == "a" else super().notes_of(key)


@pytest.mark.parametrize("kind", [Inner, InnerAndOuter, InHelper, InClosure, Cache, ReadsBack, LateCache])
@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.lists(st.text("abcABC", max_size=12), min_size=2, max_size=3))
def test_changes_are_saved_and_undone_through_crashes(kind, lives):
    lives = ["a" * 40 + "bBCc" + lives[0], *lives[1:]]
    keys = "".join(lives)

    with Simulation(keyed(Log(), kind())) as sim:
        for count in range(len(lives)):
            sim.component("log").feed(*"".join(lives[: count + 1]))
            sim.advance(1)
            sim.kill_worker()
            sim.advance(1)
        saved = dict(sim.component("count").saved())

    assert saved == {key: [n for n, it in enumerate(keys) if it == key] for key in "abc"}


@pytest.mark.parametrize("kind", [Inner, InHelper, Cache])
def test_and_undone_at_most_once(kind):
    rows = [{"n": n, "key": key} for n, key in enumerate("aAbB" * 20)]

    saved = run_bolt(kind(), rows, Config(guarantee=Guarantee.AT_MOST_ONCE)).bolt.saved()

    assert saved == {"a": list(range(0, 80, 4)), "b": list(range(2, 80, 4))}


def test_a_change_to_what_an_undo_took_out_stops_the_run_before_its_ack():
    class Assigns(Cache):
        def notes_of(self, key):
            if key not in self.cache:
                self.cache[key] = self.state[key] = []
            return self.cache[key]

    with Simulation(keyed(Log("Aa"), Assigns())) as sim:
        with pytest.raises(TopologyFailed, match=r"kept from self.state\['a'\].* in each call"):
            sim.run()
        assert 1 not in sim.component("log").acked


def test_an_attribute_that_each_call_sets_anew_keeps_no_undone_key():
    def execute(bolt, tup):
        bolt.current = bolt.state.setdefault(tup.key, [])
        bolt.current.append(tup.n)
        if tup.key == "!":
            raise BadRecord("undone")

    with Simulation(keyed(Log("a!b!"), Does(execute, stateful=True))).run() as sim:
        assert states(sim) == [{"a": [0], "b": [2]}]


def emits(bolt, tup):
    notes = bolt.state.setdefault(tup.key, [])
    notes.append(tup.n)
    bolt.emit([notes])


def stores_its_input(bolt, tup):
    bolt.state[tup.key] = tup.body


def uses_two_keys(bolt, tup):
    if tup.key not in bolt.state:
        bolt.state[tup.key] = bolt.state[tup.key, "twin"] = []
    bolt.state[tup.key].append(tup.n)


def uses_two_places(bolt, tup):
    value = bolt.state.setdefault(tup.key, {"all": []})
    value["last"] = last = [tup.n]
    value["all"].append(last)


def moves_a_value(bolt, tup):
    value = bolt.state.pop(tup.key, None) or bolt.state.pop((tup.key, "old"), [])
    value.append([tup.n])
    bolt.state[(tup.key, "old") if tup.n % 3 else tup.key] = value


@pytest.mark.parametrize("step", [emits, stores_its_input, uses_two_keys, uses_two_places, moves_a_value])
def test_ordinary_code_is_not_watched_or_run_again(step):
    calls, aliases = Counter(), set()

    def execute(bolt, tup):
        calls[tup.n] += 1
        aliases.add(bolt.state.aliases)
        step(bolt, tup)
        if tup.n % 17 == 16:
            raise BadRecord("undone")

    rows = [{"n": n, "key": n % 20, "body": {"in": [n]}} for n in range(300)]
    run_bolt(Does(execute, stateful=True), rows)

    assert (set(calls.values()), aliases) == ({1}, {0})


def test_a_value_that_a_log_or_a_debugger_has_changes_no_result():
    records = []

    def execute(bolt, tup):
        notes = bolt.state.setdefault(tup.key, [])
        notes.append(tup.n)
        records.append(locals())
        if tup.key == "!":
            raise BadRecord("undone")

    with Simulation(keyed(Log("a!" * 20), Does(execute, stateful=True))).run() as sim:
        assert states(sim) == [{"a": list(range(0, 40, 2))}]


def test_a_list_that_many_values_share_is_watched_once():
    def execute(bolt, tup):
        bolt.state[tup.n] = {"tags": bolt.tags}

    bolt = run_bolt(Does(execute, stateful=True, tags=["new"]), [{"n": n} for n in range(300)]).bolt

    assert bolt.state.aliases == 1


def test_a_kept_value_expires_after_its_last_change():
    class Reads(InHelper):
        state_seconds = 10

        def execute(self, tup):
            super().execute(tup) if tup.key == "a" else self.state["notes"]

    with Simulation(keyed(Log(), Reads())) as sim:
        for key in "aa?":
            sim.component("log").feed(key)
            sim.advance(4)
        assert states(sim) == [{"notes": {"a": [0, 1]}}]
        sim.advance(3)
        assert states(sim) == [{}]


def test_many_aliases_get_one_warning(monkeypatch, caplog):
    monkeypatch.setattr(KeepingTask, "_warn_above", 2)

    run_bolt(Cache(), [{"n": n, "key": key} for n, key in enumerate("abdeA" * 10)])

    assert caplog.text.count("get them from self.state in each call") == 1
