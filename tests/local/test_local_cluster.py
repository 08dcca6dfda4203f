"""The engine on real threads."""

import asyncio
import bdb
import logging
import sqlite3
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from bolts import Filter, Map
from local_cluster import LocalCluster
from spouts import IterableSpout
from tests.support.components import Collect, Counting, Does, Feeder, StormFeeder, chain
from tests.support.waiting import wait_until
from topology import BadRecord, BadSetting, Bolt, GraphError, TopologyBuilder, TopologyFailed
from topology.api import secrets
from topology.runtime import clock, threads


def into(seen):
    return Does(lambda bolt, tup: seen.append(tup.n))


class Resuming(Counting):
    def __init__(self, end=None):
        self.end = end

    def open(self, context):
        self.positions = context.positions
        self.count = self.done = self.positions.load().get("next", 0)

    def next_tuple(self):
        self.finish() if self.count == self.end else super().next_tuple()

    def ack(self, id):
        self.done = id + 1

    def commit(self):
        self.positions.save({"next": self.done})


def run_a_while(spout, name="spout", **options):
    seen = []
    builder = TopologyBuilder("test")
    builder.set_spout(name, spout)
    builder.set_bolt("bolt", into(seen)).shuffle_grouping(name)
    with LocalCluster() as cluster:
        cluster.submit(builder.create_topology(), **options)
        wait_until(lambda: seen)
    return seen


def test_run_returns_when_drained_with_this_runs_dead_letters_only():
    for bad in (3, 4):
        refuse = Does(lambda bolt, tup, bad=bad: tup.n == bad and bolt.fail(tup, BadRecord("no")))
        result = LocalCluster().run(chain(Feeder(range(1000)), Collect(), (refuse, 3), workers=2))
        assert result.drained and [letter.values for letter in result.dead_letters] == [{"n": bad}]
        assert result.status.components["spout"].counters.acked == 1000


def test_a_timeout_drains_an_endless_source():
    result = LocalCluster().run(chain(Counting(), Collect(), max_pending=10), timeout=0.2)
    counters = result.status.components["spout"].counters
    assert not result.drained and counters.acked == counters.emitted


def test_a_stopped_job_resumes_and_says_so_unless_it_is_reset(caplog):
    first = run_a_while(Resuming())
    assert "resumes" not in caplog.text
    assert run_a_while(Resuming())[0] == first[-1] + 1
    assert "resumes where 'spout' stopped" in caplog.text
    assert run_a_while(Resuming(), reset=True)[0] == 0


def test_a_drained_job_starts_afresh():
    seen = []
    for _ in range(2):
        LocalCluster().run(chain(Resuming(end=5), into(seen)))
    assert seen == [*range(5), *range(5)]


def test_positions_that_a_new_graph_would_orphan_are_refused_by_name():
    run_a_while(Resuming())
    with pytest.raises(BadSetting, match=r"saved positions for 'spout'.*--reset"):
        run_a_while(Resuming(), name="renamed")


def test_a_dry_run_acks_and_saves_nothing():
    class Untouchable(Resuming):
        def ack(self, id):
            raise AssertionError

    position = run_a_while(Resuming())[-1] + 1
    run_a_while(Untouchable(), dry=True)
    assert run_a_while(Resuming())[0] == position


def test_one_name_runs_once_at_a_time():
    with LocalCluster() as cluster:
        cluster.submit(chain(Feeder()))
        with pytest.raises(BadSetting, match="already running"):
            LocalCluster().run(chain(Feeder()))


def test_a_builder_is_not_a_topology():
    with pytest.raises(GraphError, match=r"create_topology\(\)"):
        LocalCluster().run(TopologyBuilder("test"))


def test_a_failure_in_prepare_is_raised_with_its_cause_before_anything_is_read():
    class Broken(Collect):
        def prepare(self, context):
            raise KeyError("setting")

    with LocalCluster() as cluster:
        job = cluster.submit(chain(Counting(), Collect(), Broken()))
        with pytest.raises(TopologyFailed, match="'bolt1' stopped: KeyError") as failure:
            job.wait()
    assert isinstance(failure.value.__cause__, KeyError)
    assert job.status().components["spout"].counters.emitted == 0


def test_a_failure_that_nobody_waited_for_is_raised_on_leaving_the_cluster():
    with pytest.raises(TopologyFailed), LocalCluster() as cluster:
        job = cluster.submit(chain(Feeder([1]), Does(lambda bolt, tup: bolt.fail(tup, BadSetting("no")))))
        wait_until(lambda: not job.is_running)


@pytest.mark.parametrize("kind", ["bolt", "map"])
def test_eight_tasks_of_a_bolt_that_waits_all_wait_at_once(kind):
    everyone = threading.Barrier(8, timeout=60)
    bolt = (
        Does(lambda bolt, tup: everyone.wait())
        if kind == "bolt"
        else Map(lambda t: [everyone.wait()], outputs=["n"])
    )
    result = LocalCluster().run(chain(Feeder(range(8)), Collect(), (bolt, 8), max_attempts=1))
    assert result.drained and result.dead_letters == []


def test_every_call_to_a_component_comes_from_one_thread():
    class Counter(Bolt):
        tick_seconds = 0.01

        def prepare(self, context):
            self.connection = sqlite3.connect(":memory:")  # It refuses any other thread.

        def execute(self, tup):
            self.connection.execute("SELECT 1")

        def tick(self):
            self.connection.execute("SELECT 1")

        def cleanup(self):
            self.connection.close()

    result = LocalCluster().run(chain(Feeder(range(100)), (Counter(), 2)))
    assert result.drained and result.status.components["bolt0"].last_error is None


def test_a_bolt_may_emit_and_ack_from_its_own_threads():
    class Pooled(Bolt):
        outputs, auto_ack = ["n"], False

        def prepare(self, context):
            self.pool = ThreadPoolExecutor(4)

        def execute(self, tup):
            self.pool.submit(lambda: (self.emit([tup.n], anchors=[tup]), self.ack(tup)))

        def cleanup(self):
            self.pool.shutdown()

    seen = []
    assert LocalCluster().run(chain(Feeder(range(20_000)), Pooled(), into(seen))).drained
    assert sorted(seen) == list(range(20_000))


def test_an_async_bolts_own_tasks_go_on_between_tuples():
    class Later(Bolt):
        outputs, auto_ack = ["n"], False

        async def execute(self, tup):
            asyncio.get_running_loop().call_later(
                0.01, lambda: (self.emit([tup.n], anchors=[tup]), self.ack(tup))
            )

    seen = []
    assert LocalCluster().run(chain(Feeder(range(100)), Later(), into(seen))).drained
    assert sorted(seen) == list(range(100))


def test_debug_traces_each_emit_ack_and_fail_without_secrets(caplog):
    secrets.remember("hunter2-trace")
    caplog.set_level(logging.DEBUG)
    bolt = Does(
        lambda bolt, tup: bolt.emit([tup.n]) if tup.n == "ok" else bolt.fail(tup, "hunter2-trace is wrong")
    )
    LocalCluster().run(chain(StormFeeder(["ok", "no"]), bolt, debug=True))
    lines = {f"{record.name.rpartition('.')[2]} {record.getMessage()}" for record in caplog.records}
    assert lines >= {
        "spout[0] emit default Tuple(n='ok') id=ok",
        "bolt0[0] emit default Tuple(n='ok')",
        "bolt0[0] ack Tuple(n='ok') from spout",
        "bolt0[0] fail {'n': 'no'} from spout: *** is wrong",
        "spout[0] ack id=ok",
        "spout[0] fail Tuple(n='no') from spout (error)",
    }


def test_a_stuck_task_is_named_with_its_stack(monkeypatch):
    monkeypatch.setattr(threads, "STUCK_SECONDS", 0.1)
    release = threading.Event()

    def wait_for_godot(bolt, tup):
        release.wait()

    with LocalCluster() as cluster:
        job = cluster.submit(chain(Feeder([1]), Does(wait_for_godot)))
        wait_until(lambda: "wait_for_godot" in job.status().components["bolt0"].stuck.get(1, ""))
        assert "stuck: task 1 of 'bolt0' is in a call that has not returned" in job.status().problems
        release.set()


def test_the_clock_leaves_out_a_pause_of_the_whole_process(monkeypatch):
    now = [100.0]
    monkeypatch.setattr(clock, "monotonic", lambda: now[0])
    running = clock.RunningClock()
    now[0] += 3600
    assert running.now() == 0.5
    running.wind()
    now[0] += 0.25
    assert running.now() == 0.75


def test_time_at_a_breakpoint_times_nothing_out(tmp_path):
    program = """
        import pdb  # Now, since the clock runs until the debugger has loaded.

        from local_cluster import LocalCluster
        from spouts import IterableSpout
        from topology import Bolt, Config, TopologyBuilder

        class Pause(Bolt):
            outputs = ["value"]
            def execute(self, tup):
                breakpoint()
                self.emit(tup)

        class Join(Bolt):
            auto_ack, held = False, ()
            def execute(self, tup):
                self.held += (tup,)
                for each in self.held if len(self.held) == 2 else ():
                    self.ack(each)

        builder = TopologyBuilder("paused", Config(message_timeout=2, max_attempts=1))
        builder.set_spout("one", IterableSpout(["needle"]))
        builder.set_bolt("pause", Pause()).shuffle_grouping("one")
        builder.set_bolt("join", Join()).shuffle_grouping("one").shuffle_grouping("pause")
        result = LocalCluster().run(builder.create_topology(), timeout=2.5)
        print("drained", result.drained, "letters", len(result.dead_letters))
    """
    (script := tmp_path / "paused.py").write_text(textwrap.dedent(program))
    typed = "p tup.value\nimport time; time.sleep(4)\ncontinue\n"
    output = subprocess.run(
        [sys.executable, script], input=typed, capture_output=True, text=True, check=True
    ).stdout
    assert "'needle'" in output and "drained True letters 0" in output


def test_quitting_the_debugger_stops_the_run_and_acks_nothing():
    def quit_debugger(bolt, tup):
        raise bdb.BdbQuit

    with LocalCluster() as cluster:
        job = cluster.submit(chain(Feeder([1]), Does(quit_debugger)))
        with pytest.raises(TopologyFailed, match="BdbQuit"):
            job.wait()
    assert job.status().components["spout"].counters.acked == 0 and job.dead_letters() == []


def test_a_quick_function_that_then_blocks_holds_up_no_other_task():
    release, threads_seen, seen = threading.Event(), set(), []

    def note_thread(tup):
        threads_seen.add(name := threading.current_thread().name)
        if name == "quick tasks" and seen:
            blocked.set()
            release.wait()
        return [tup.value]

    def count(tup):
        if threading.current_thread().name == "quick tasks" or blocked.is_set():
            seen.append(blocked.is_set())
        return True

    blocked = threading.Event()
    builder = TopologyBuilder("test")
    for name, bolt in {"blocks": Map(note_thread, outputs=["n"]), "goes on": Filter(count)}.items():
        builder.set_spout(f"for {name}", IterableSpout(range(10**10)))
        builder.set_bolt(name, bolt).shuffle_grouping(f"for {name}")
    with LocalCluster() as cluster:
        cluster.submit(builder.create_topology())
        try:
            wait_until(lambda: seen[-50_000:] == [True] * 50_000)
        finally:
            release.set()
    assert threads_seen == {"blocks[0]", "quick tasks"}


def test_a_function_that_works_in_one_thread_only_is_given_its_thread_back():
    connections = []

    def look_up(tup):
        connections or connections.append(sqlite3.connect(":memory:"))
        return [connections[0].total_changes, connections[0].cursor() and tup.value]

    result = LocalCluster().run(chain(IterableSpout(range(30_000)), Map(look_up, outputs=["a", "b"])))
    assert result.drained and result.dead_letters == []


def test_a_spout_that_emits_from_its_own_thread_is_stopped_and_told_the_way():
    class Callback(Feeder):
        def open(self, context):
            with ThreadPoolExecutor(1) as thread:
                thread.submit(self.emit, [1])

    with pytest.raises(TopologyFailed, match=r"context\.wake"):
        LocalCluster().run(chain(Callback()))
