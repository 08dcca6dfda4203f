"""`Rule` in a topology, on a simulated clock and network."""

import json
import sqlite3
from contextlib import closing
from math import fsum
from random import Random

import pytest

from bolts import ParseJson, Rule, SqlInsert
from bolts.rules.language.compiler import compile_rule
from bolts.rules.running import saved
from bolts.rules.settings import RuleOptions, RuleSpec
from local_cluster import LocalCluster
from spouts import IterableSpout
from tests.rules.live import Live
from tests.rules.trying import STREAM, TIMED, payloads
from tests.support.components import chain
from tests.support.simulated_chaos import FaultyStore, Outside
from tests.support.stateful_chaos import PARTITIONS, Partitions, StatefulRun
from topology import Bolt, Config, GraphError, Operator, TopologyBuilder
from topology.api.errors import TopologyFailed
from topology.store.database import SqliteDatabase
from topology.testing import Simulation, run_bolt

COUNT = 20 * PARTITIONS
WEATHER = [(25.5, 60.5), (26.1, 62), (25.9, 62.1), (26.5, 62.3)]
RISE = "SELECT t, h FROM demo WHERE t - LAG(t) > 0.5 OR h - LAG(h) > 1"
TOTAL = "SELECT acc_sum(v) AS n FROM demo"
MEANS = (
    "SELECT trunc(avg(t), 2) AS t, trunc(avg(h), 2) AS h, window_end() AS ts FROM demo "
    "GROUP BY TumblingWindow(mi, 1)"
)


def run(sql, messages, **options):
    return run_bolt(Rule(sql, **options), [{"value": it, "topic": "a/b"} for it in payloads(messages)])


def test_only_a_rule_that_remembers_is_an_operator_and_only_one_that_needs_order_waits_for_it():
    rules = [Rule(sql) for sql in ("SELECT * FROM demo", MEANS, RISE)]
    assert all(isinstance(rule, Rule) for rule in rules)
    assert [(isinstance(it, Operator), it.ordered) for it in rules] == [
        (False, False),
        (True, False),
        (True, True),
    ]


@pytest.mark.parametrize("condition", ["t > 1", "t > 1 OR lag(t) > 9"])
def test_a_bad_message_is_a_dead_letter_and_the_others_go_on(condition):
    result = run(
        f"SELECT t, meta(topic) FROM demo WHERE {condition}", [{"t": 2}, {"t": "x"}, b"{", [{"t": 3}] * 2]
    )
    assert result.emitted == [({"t": t, "meta": "a/b"},) for t in (2, 3, 3)]
    letters = sorted(result.dead_letters, key=lambda it: it.values["value"], reverse=True)
    assert [it.values["value"] for it in letters] == [b'{"t": "x"}', b"{"]
    assert f"the rule {letters[0].component!r} failed: the text 'x' cannot be compared" in letters[0].reason


def test_a_bad_record_among_others_that_were_counted_is_a_dead_letter_by_itself():
    live = Live()
    with Simulation(chain(live, Rule("SELECT acc_sum(t) FROM demo"))) as sim:
        live.send([{"t": 1}, {"t": "x"}, {"t": 2}])
        sim.advance(1)
        assert sim.emitted("bolt0") == [({"acc_sum": 1},), ({"acc_sum": 3},)]
        assert [(it.values, it.position) for it in sim.dead_letters] == [({"record": {"t": "x"}}, "log at 0")]


def test_a_group_that_fails_is_a_dead_letter():
    result = run("SELECT 1 / sum(t) FROM demo GROUP BY k, CountWindow(1)", [{"k": "a", "t": 0}])
    [letter] = result.dead_letters
    assert (letter.values["key"], letter.values["aggregates"]) == (["a"], [0])
    assert "division by zero" in letter.reason


@pytest.mark.parametrize("kills", [False, True])
def test_alerts_and_averages_by_the_minute(kills):
    builder, live = TopologyBuilder("test"), Live()
    builder.set_spout("source", live)
    builder.set_bolt("rise", Rule(RISE)).shuffle_grouping("source")
    builder.set_bolt("means", Rule(MEANS)).shuffle_grouping("source")
    with Simulation(builder.create_topology()) as sim:
        sim.advance(10)
        for t, h in WEATHER:
            live.send({"t": t, "h": h})
            sim.advance(15)
            if kills:
                sim.kill_worker()
            sim.advance(15)
        sim.advance(60)
        start = sim.epoch_seconds * 1000
        assert sim.emitted("rise") == [({"t": 26.1, "h": 62},), ({"t": 26.5, "h": 62.3},)]
        assert sim.emitted("means") == [
            ({"t": 25.8, "h": 61.25, "ts": start + 60_000},),
            ({"t": 26.2, "h": 62.2, "ts": start + 120_000},),
            ({"ts": start + 180_000},),
        ]


def test_an_event_time_window_waits_for_a_later_event():
    live, sql = Live(), "SELECT avg(v) FROM demo GROUP BY TumblingWindow(ss, 10)"
    with Simulation(chain(live, Rule(sql, stream=TIMED, is_event_time=True))) as sim:
        live.send({"ts": 1000, "v": 1}, {"ts": 10_000, "v": 100})
        sim.advance(100)
        assert sim.emitted("bolt0") == []
        live.send({"ts": 30_000, "v": 0})
        sim.advance(1)
        assert sim.emitted("bolt0") == [({"avg": 1},), ({"avg": 100},)]


@pytest.fixture
def resume():
    """Runs a bolt on one more message, in the same job each time, and gives its last row."""
    live = Live()

    def run(bolt, message):
        live.send(message)
        with Simulation(chain(live, bolt), database=store) as sim:
            sim.advance(1)
            return sim.emitted("bolt0")[-1][0]

    with closing(SqliteDatabase(None)) as store:
        yield run


@pytest.mark.parametrize(
    "changed",
    [
        lambda: Rule("SELECT acc_max(v) AS n FROM demo"),
        lambda: Rule(TOTAL, send_nil_field=True),
        lambda: Rule(TOTAL, stream="CREATE STREAM demo (v FLOAT) WITH ()"),
    ],
)
def test_a_changed_rule_is_refused_and_the_state_stays(resume, changed):
    assert resume(Rule(TOTAL), {"v": 1}) == {"n": 1}
    with pytest.raises(TopologyFailed, match=r"other SQL, options or stream.*--reset"):
        resume(changed(), {"v": 2})
    assert resume(Rule(TOTAL), {"v": 4}) == {"n": 7}


def test_state_of_another_format_is_refused(resume, monkeypatch):
    with monkeypatch.context() as later_release:
        later_release.setattr(saved, "STATE_FORMAT", 2)
        resume(Rule(TOTAL), {"v": 1})
    with pytest.raises(TopologyFailed, match=r"has format 2, .* knows format 1"):
        resume(Rule(TOTAL), {"v": 2})


def test_the_name_of_a_rules_state_is_part_of_its_format():
    spec = RuleSpec("r", TOTAL, RuleOptions(send_nil_field=True))
    assert (saved.STATE_FORMAT, compile_rule(spec, STREAM).tag) == (1, "4a2e73a4dd214a01")


def test_a_sink_takes_the_rows(tmp_path):
    with closing(sqlite3.connect(tmp_path / "db")) as database:
        database.execute("CREATE TABLE hot (id TEXT, t REAL)")
        spout = IterableSpout(payloads([{"id": "a", "t": 30}, {"id": "b", "t": 1}, {"t": 40}]))
        sink = SqlInsert(f"sqlite:///{tmp_path / 'db'}", "hot")
        LocalCluster().run(chain(spout, (Rule("SELECT id, t FROM demo WHERE t > 20"), 2), sink))
        assert database.execute("SELECT * FROM hot ORDER BY t").fetchall() == [("a", 30), (None, 40)]


@pytest.mark.parametrize(
    ("declare", "words"),
    [
        (lambda: Rule(lambda tup: True), "Rule takes SQL"),
        (lambda: Rule("SELECT uper(a) FROM demo"), "Did you mean 'upper'"),
        (lambda: Rule(RISE, event_time=True), "Did you mean 'is_event_time'"),
        (lambda: Rule(RISE, late_tolerance="1s"), "late_tolerance"),
        (lambda: chain(Live(), Rule("SELECT meta(topik) FROM demo")), "Did you mean 'topic'"),
        (lambda: chain(Live(), ParseJson(), Rule(RISE)), "with no parser between"),
        (lambda: chain(Live(), (Rule(RISE), 2)), "parallelism"),
        (lambda: chain(Live(), (Rule(MEANS), 2)), "parallelism"),
    ],
)
def test_a_wrong_declaration_is_refused(declare, words):
    with pytest.raises(GraphError, match=words):
        declare()


def reading(n):
    return {"n": n, "lane": n % PARTITIONS, "ts": n * 500, "v": "hot" if n == 17 else n * n % 11 / 10}


class Encode(Bolt):
    outputs = ["value"]

    def __init__(self, outside):
        self.outside = outside

    def execute(self, tup):
        self.emit([json.dumps(reading(tup.n)).encode()])
        if self.outside.stumbles():
            raise RuntimeError("flaky")


class Record(Bolt):
    def execute(self, tup):
        self.state.setdefault("rows", []).append(tup.row)


class RuleRun(StatefulRun):
    """Partitions, a flaky bolt that shuffles them, the rule and a record of its rows."""

    def __init__(self, seed, rule):
        self.dice = dice = Random(seed)
        self.outside = Outside(dice, COUNT, set(), set(), flaky=0.04)
        builder = TopologyBuilder("chaos", Config(workers=dice.randint(1, 3), max_attempts=1000))
        builder.set_spout("log", Partitions(self.outside), dice.randint(1, 3))
        builder.set_bolt("encode", Encode(self.outside), 2).shuffle_grouping("log")
        builder.set_bolt("rule", rule).shuffle_grouping("encode")
        builder.set_bolt("sink", Record()).shuffle_grouping("rule")
        self.topology, self.store = builder.create_topology(), FaultyStore(self.outside)
        self.weather = dice.choice([0, 0.1]), 0.1, dice.choice([0, 0.3])
        self.start()

    def rebalance(self):
        self.sim.kill_worker(self.dice.randrange(self.topology.worker_count))

    def judge(self):
        assert {json.loads(it.values["value"])["n"] for it in self.sim.dead_letters} == {17}
        self.rows = self.sim.component("sink").state["rows"]
        self.sim.close()


SOUND = [reading(n) for n in range(COUNT) if n != 17]


@pytest.mark.parametrize("seed", range(6))
def test_lag_is_exact_through_kills_and_replays(seed):
    rule = Rule("SELECT n, v - lag(v, 1, 0) OVER (PARTITION BY lane) AS step FROM demo")
    last, expected = dict.fromkeys(range(PARTITIONS), 0), []
    for it in SOUND:
        expected.append({"n": it["n"], "step": it["v"] - last[it["lane"]]})
        last[it["lane"]] = it["v"]
    assert sorted(RuleRun(seed, rule).play().rows, key=lambda row: row["n"]) == expected


@pytest.mark.parametrize("seed", range(6))
def test_averages_are_exact_through_kills_and_replays(seed):
    sql = "SELECT window_start() AS at, avg(v) FROM demo GROUP BY TumblingWindow(ss, 5)"
    found = RuleRun(seed, Rule(sql, stream=TIMED, is_event_time=True, late_tolerance=0)).play().rows
    windows = {
        at: [it["v"] for it in SOUND if at <= it["ts"] < at + 5000] for at in range(0, COUNT * 500, 5000)
    }
    expected = [{"at": at, "avg": fsum(held) / len(held)} for at, held in windows.items()]
    assert sorted(found, key=lambda row: row["at"]) == expected


@pytest.mark.parametrize(
    "window", ["TumblingWindow(ms, 500)", "SessionWindow(ms, 500, 20)", "CountWindow(1)"]
)
@pytest.mark.parametrize("seed", range(2))
def test_each_message_is_in_one_window_by_the_clock(seed, window):
    found = RuleRun(seed, Rule(f"SELECT collect(n), sum(v) FROM demo GROUP BY lane, {window}")).play().rows
    assert sorted(n for row in found for n in row["collect"]) == [it["n"] for it in SOUND]
