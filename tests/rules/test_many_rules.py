"""Many rules on one stream, which change while it runs."""

import msgspec
import pytest

from bolts.rules.running import saved
from bolts.rules.settings import RuleOptions, RuleSettings, RuleSpec
from bolts.rules.wiring import COMPONENTS, GATE, RESULTS, STATEFUL, STATELESS, add_rules
from tests.rules.live import Live
from tests.rules.trying import STREAM
from topology import TopologyBuilder
from topology.api.errors import TopologyFailed
from topology.testing import Simulation

ALL = RuleSpec("all", "SELECT v FROM demo")
HIGH = RuleSpec("high", "SELECT v FROM demo WHERE v > 1")
TOTAL = RuleSpec("total", "SELECT acc_sum(v) AS v FROM demo")
PAIRS = RuleSpec("pairs", "SELECT v FROM demo GROUP BY CountWindow(2)")


class Service:
    """It builds with no rules and sends them as settings, as the pool does."""

    def __init__(self):
        builder, self.source, self.version = TopologyBuilder("test"), Live(), 0
        builder.set_spout("source", self.source)
        add_rules(builder, "source", RuleSettings(STREAM, []))
        self.sim = Simulation(builder.create_topology())

    def set(self, *rules, stream=STREAM):
        self.version += 1
        for component in COMPONENTS:
            self.sim.reconfigure(
                component, self.version, msgspec.to_builtins(RuleSettings(stream, list(rules)))
            )
        self.sim.advance(1)

    def send(self, *values):
        self.source.send(*(it if isinstance(it, bytes) else {"v": it} for it in values))
        self.sim.advance(1)

    def replay(self):
        self.sim.replay_dead_letters()
        self.sim.advance(5)

    def results(self, spec):
        return [rows for rule, rows in self.sim.emitted(RESULTS) if rule == spec.id]

    def values(self, spec):
        return [row["v"] for rows in self.results(spec) for row in rows]

    def details(self):
        return self.sim.component(STATELESS).details() | self.sim.component(STATEFUL).details()


@pytest.fixture
def service():
    service = Service()
    with service.sim:
        yield service


def test_a_result_is_a_rules_id_and_its_rows(service):
    service.set(ALL, HIGH, TOTAL, PAIRS)
    service.send(1, 2, 3)
    assert service.results(HIGH) == [[{"v": 2}], [{"v": 3}]]
    assert service.results(PAIRS) == [[{"v": 1}, {"v": 2}]]
    assert (service.values(ALL), service.values(TOTAL)) == ([1, 2, 3], [1, 3, 6])


def test_deleting_and_adding_rules_costs_the_others_nothing(service):
    service.set(HIGH, ALL, PAIRS, TOTAL)
    service.send(1)
    service.set(ALL, TOTAL)
    service.send(2)
    service.set(PAIRS, TOTAL, ALL)
    service.send(3, 4)
    assert (service.values(ALL), service.values(TOTAL)) == ([1, 2, 3, 4], [1, 3, 6, 10])
    assert (service.values(HIGH), service.values(PAIRS)) == ([], [3, 4])


@pytest.mark.parametrize("change", [{"revision": 1}, {"sql": TOTAL.sql + " WHERE v > 0"}])
def test_a_rule_that_is_changed_or_restarted_starts_afresh(service, change):
    service.set(TOTAL, PAIRS)
    service.send(5)
    service.set(msgspec.structs.replace(TOTAL, **change), PAIRS)
    service.send(1)
    assert (service.values(TOTAL), service.values(PAIRS)) == ([5, 1], [5, 1])


def test_state_outlasts_a_kill_and_goes_with_its_rule(service):
    service.set(TOTAL, PAIRS)
    service.send(1)
    service.sim.kill_worker()
    service.send(2, 3)
    assert (service.values(TOTAL), service.values(PAIRS)) == ([1, 3, 6], [1, 2])
    service.set()
    service.sim.kill_worker()
    service.sim.advance(1)
    assert service.sim.component(STATEFUL).memory.entries == {}


def test_a_window_by_the_clock_fires_for_a_rule_that_was_added_in_silence(service):
    spec = RuleSpec("count", "SELECT count(*) AS v FROM demo GROUP BY TumblingWindow(ss, 10)")
    service.sim.advance(1)
    service.set(spec)
    service.sim.advance(10)
    service.send(1, 1)
    service.sim.advance(10)
    assert service.values(spec) == [0, 2]


def test_without_a_rule_that_remembers_nothing_is_held_or_saved(service):
    service.set(ALL)
    service.send(1, 2)
    assert service.sim.emitted(GATE) == []


def test_state_of_another_format_stops_the_stream(service, monkeypatch):
    service.set(TOTAL)
    service.send(1)
    monkeypatch.setattr(saved, "STATE_FORMAT", 2)
    with pytest.raises(TopologyFailed, match=r"has format 1, .* drop the stream"):
        service.sim.kill_worker()
        service.sim.advance(1)


def test_a_failure_is_a_dead_letter_of_its_rule_alone(service):
    service.set(ALL, HIGH, TOTAL)
    service.send(2, "hot", 3)
    assert (service.values(ALL), service.values(HIGH), service.values(TOTAL)) == (
        [2, "hot", 3],
        [2, 3],
        [2, 5],
    )
    letters = {it.values["rule"]: it for it in service.sim.dead_letters}
    assert letters.keys() == {"high", "total"}
    assert "the rule 'total' failed: acc_sum() takes a number, not the text 'hot'." in letters["total"].reason
    assert letters["high"].values["failure"]["message"] == {"value": b'{"v": "hot"}', "topic": "a/b"}
    details = service.details()
    counts = {id: (it["received"], it["emitted"], it["failed"]) for id, it in details.items()}
    assert counts == {"all": (3, 3, 0), "high": (3, 2, 1), "total": (3, 2, 1)}
    assert "'hot'" in details["high"]["last_error"]
    assert details["high"]["last_error_time"] // 60_000 == service.sim.epoch_seconds // 60


def test_each_dead_letter_of_a_rule_that_remembers_has_its_messages_position(service):
    service.set(TOTAL, RuleSpec("most", "SELECT max(v) FROM demo GROUP BY CountWindow(2)"))
    service.send(1, b'[{"v": "a"}, {"v": "b"}]', 2)
    found = sorted((it.values["rule"], it.position[-4:]) for it in service.sim.dead_letters)
    assert found == [("most", "at 1")] * 2 + [("total", "at 1")] * 2
    assert service.values(TOTAL) == [1, 3]


def test_a_replay_runs_only_the_mended_rule_on_only_the_record_that_failed(service):
    service.set(ALL, HIGH, TOTAL)
    service.send(b'[{"v": 2}, {"v": "3"}]')
    service.set(ALL, RuleSpec("high", "SELECT v FROM demo WHERE cast(v, 'float') > 1"), TOTAL)
    service.replay()
    assert (service.values(ALL), service.values(HIGH), service.values(TOTAL)) == ([2, "3"], [2, "3"], [2])
    assert [it.values["rule"] for it in service.sim.dead_letters] == ["total"]


def test_a_message_that_cannot_be_read_is_one_dead_letter(service):
    told = RuleSpec("told", TOTAL.sql, RuleOptions(send_error=True))
    service.set(ALL, HIGH, told, stream="CREATE STREAM demo (v BIGINT) WITH ()")
    service.send(1.5)
    [letter] = service.sim.dead_letters
    [[row]] = service.results(told)
    assert "not a BIGINT" in row["error"]
    assert row["error"] in letter.reason
    service.set(ALL, HIGH, told, stream="CREATE STREAM demo (v FLOAT) WITH ()")
    service.replay()
    assert (service.values(ALL), service.values(HIGH), service.sim.dead_letters) == ([1.5], [1.5], [])


def test_a_rule_that_no_longer_fits_its_stream_stops_no_other(service):
    broken = RuleSpec("broken", "SELECT w FROM demo")
    service.set(broken, ALL, stream="CREATE STREAM demo (v FLOAT) WITH ()")
    service.send(1)
    assert service.values(ALL) == [1]
    assert "no column 'w'" in service.details()["broken"]["last_error"]
