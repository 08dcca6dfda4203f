"""The verbs that need no pool."""

import json
import os
import pty
import select
import signal
import subprocess
import sys
import termios

import pytest

from tests.support.pool import TOPOLOGY, cli, refusal, write_project
from tests.support.waiting import wait_until


def test_a_bounded_run_ends_with_counters_and_gives_the_same_answer_twice(numbers):
    job = numbers.write(30)
    first, second = cli("run", job), cli("run", job)
    assert sorted(numbers.stored()) == sorted(2 * list(range(30)))
    assert first.stderr.splitlines()[-1].split()[:5] == ["store", "1", "30", "0", "30"]
    assert "resumes" not in second.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_drains_and_the_next_run_resumes(numbers, background, number):
    job = numbers.write()
    for _ in range(2):
        run = background("run", job)
        numbers.await_more()
        run.process.send_signal(number)
        assert run.process.wait() == 0
    assert "resumes where 'numbers' stopped" in run.output
    numbers.assert_each_once()


def test_a_timeout_ends_an_endless_run_and_reset_starts_afresh(numbers, background):
    job = numbers.write()
    wait_until(lambda: cli("run", job, "--timeout", 0.5) and numbers.stored())
    numbers.assert_each_once()
    run = background("run", job, "--reset")
    wait_until(lambda: numbers.stored().count(0) == 2)
    assert "resumes" not in run.output
    assert "already running locally" in refusal("run", job)


@pytest.mark.parametrize(("count", "bad", "code"), [(1, 1, 3), (40, 40, 3), (3000, 1700, 3), (40, 20, 0)])
def test_a_run_whose_messages_are_mostly_dead_letters_exits_with_3(tmp_path, count, bad, code):
    source = f"""
        from bolts import ParseJson
        from spouts import IterableSpout
        from topology import TopologyBuilder

        builder = TopologyBuilder("job")
        builder.set_spout("texts", IterableSpout(["{{"] * {bad} + ["1"] * {count - bad}))
        builder.set_bolt("parse", ParseJson()).shuffle_grouping("texts")
    """
    done = cli("run", write_project(tmp_path, source), check=False)
    assert (done.returncode, "It ended unhealthy" in done.stderr) == (code, bool(code))


def test_a_few_bad_rows_in_one_large_message_exit_with_0(tmp_path):
    source = """
        from bolts import FlatMap, ParseJson
        from spouts import IterableSpout
        from topology import TopologyBuilder

        builder = TopologyBuilder("job")
        builder.set_spout("texts", IterableSpout(["{ " * 3 + "1 " * 97]))
        builder.set_bolt("split", FlatMap(lambda t: t.value.split(), ["value"])).shuffle_grouping("texts")
        builder.set_bolt("parse", ParseJson()).shuffle_grouping("split")
    """
    assert "3 dead letters" in cli("run", write_project(tmp_path, source)).stderr


def test_a_run_that_times_out_in_an_outage_exits_with_3(numbers):
    job = numbers.write(prepare="raise ConnectionError('no database')")

    def run_into_the_outage():
        done = cli("run", job, "--timeout", 0.5, check=False)
        return "waiting out an outage" in done.stderr and done

    done = wait_until(run_into_the_outage)
    assert done.returncode == 3
    assert "! outage: 'work' is waiting" in done.stderr


def test_a_timeout_does_not_sit_out_an_outage(numbers):
    execute = "if time.monotonic() < BACK_AT: raise ConnectionError('no database')"
    job = numbers.write(top="BACK_AT = time.monotonic() + 20", execute=execute)
    wait_until(lambda: cli("run", job, "--timeout", 1, check=False).returncode == 3)


def test_a_run_whose_drain_is_cut_short_in_an_outage_exits_with_3(numbers, background):
    run = background("run", numbers.write(execute="raise ConnectionError('no database')"))
    for awaited in ("waiting out an outage", "Draining"):
        run.await_output(awaited)
        run.process.send_signal(signal.SIGINT)
    assert run.process.wait() == 3
    assert "! outage: 'work' is waiting" in run.output


def test_a_dry_run_prints_rows_and_leaves_nothing(tmp_path, topology_home):
    job = write_project(
        tmp_path,
        """
        from bolts import SqlInsert
        from spouts import IterableSpout
        from topology import TopologyBuilder

        builder = TopologyBuilder("job")
        builder.set_spout("rows", IterableSpout([1, 2], outputs=["n"]))
        builder.set_bolt("store", SqlInsert("sqlite:///out.db", "t")).shuffle_grouping("rows")
        """,
    )
    assert cli("run", job, "--dry", cwd=tmp_path).stdout == "t: n=1\nt: n=2\n"
    assert not (tmp_path / "out.db").exists()
    assert not topology_home.exists()


def test_debug_traces_emits_acks_and_fails(numbers):
    trace = cli("run", numbers.write(2, execute="if tup.n: raise BadRecord('odd')"), "--debug").stderr
    assert all(f"]: {verb} " in trace for verb in ("emit", "ack", "fail"))


def test_local_dead_letters_are_listed_replayed_and_purged(numbers):
    job = numbers.write(5, execute="if tup.n > 2: raise BadRecord('too \\x1b[31mbig')")
    assert "2 dead letters. See: topology dead-letters job --local" in cli("run", job).stderr
    assert "too \\x1b[31mbig" in cli("dead-letters", "job").stdout
    assert "--limit is for listing" in refusal("dead-letters", "job", "--purge", "--limit", 1)
    assert "2 dead letters when the topology next runs" in cli("dead-letters", "job", "--replay").stdout
    cli("run", numbers.write(0, execute="if tup.n > 3: raise BadRecord('still too big')"))
    assert sorted(numbers.stored()) == [0, 1, 2, 3]
    (letter,) = json.loads(cli("dead-letters", "job", "--local", "--json").stdout)
    assert (letter["component"], letter["values"], letter["reason"]) == ("work", {"n": 4}, "still too big")
    assert cli("dead-letters", "job", "--purge").stdout == "Deleted 1 dead letter.\n"
    assert json.loads(cli("dead-letters", "job", "--json").stdout) == []


def test_graph_draws_mermaid_and_dot_and_nothing_else(numbers):
    job = numbers.write(spout='a "b"', top="print('importing')")
    assert cli("graph", job).stdout.splitlines() == [
        "flowchart LR",
        '  n0(["a #34;b#34;<br>IterableSpout"])',
        '  n1["work<br>Work x2"]',
        '  n2["store<br>Store"]',
        '  n0 -->|"shuffle"| n1',
        '  n1 -->|"fields(n)"| n2',
    ]
    dot = cli("graph", job, "--dot").stdout.splitlines()
    assert dot[0] == 'digraph "job" {'
    assert r'  n0 [label="a \"b\"\nIterableSpout", shape=ellipse];' in dot
    assert '  n1 -> n2 [label="fields(n)"];' in dot


def test_set_changes_the_config_or_the_environment(numbers):
    job = numbers.write(top="assert os.environ['STAGE'] == 'a=b'")
    settings = ["STAGE=a=b", "workers=3", "max_pending=None", "guarantee=AT_MOST_ONCE"]
    config = json.loads(cli("graph", job, "--json", *(f"--set={it}" for it in settings)).stdout)["config"]
    assert (config["workers"], config["max_pending"], config["guarantee"]) == (3, None, "at_most_once")


class Terminal:
    def __init__(self, *arguments):
        self.ours, self.theirs = pty.openpty()
        termios.tcsetwinsize(self.ours, (40, 160))
        self.process = subprocess.Popen(
            ["setsid", "--ctty", *TOPOLOGY, *map(str, arguments)],
            stdin=self.theirs,
            stdout=self.theirs,
            stderr=self.theirs,
            env=os.environ | {"TERM": "xterm", "COLUMNS": "160"},
        )
        self._seen = b""

    def expect(self, text):
        """Returns what came before it."""

        def has_come():
            while select.select([self.ours], [], [], 0)[0]:
                self._seen += os.read(self.ours, 1 << 16)
            return text in self._seen

        wait_until(has_come, lambda: f"{text} in {self._seen}")
        before, _, self._seen = self._seen.partition(text)
        return before

    def type(self, keys):
        os.write(self.ours, keys)


@pytest.mark.skipif(sys.platform != "linux", reason="needs setsid")
def test_a_terminal_shows_live_counters_until_a_breakpoint_takes_it(numbers, tmp_path, request):
    flag = tmp_path / "flag"
    stop = f"if tup.n % 10 == 0 and os.path.exists({str(flag)!r}): os.remove({str(flag)!r}); breakpoint()"
    terminal = Terminal("run", numbers.write(execute=stop))
    request.addfinalizer(terminal.process.kill)
    for _ in range(2):
        terminal.expect(b"dead lettered")
    flag.touch()
    terminal.expect(b"(Pdb)")
    terminal.type(b"p tup.n % 10 + 4200\n")
    terminal.expect(b"\n4200")
    terminal.type(b"c\n")
    numbers.await_more()
    terminal.type(b"\x03")
    assert b"dead lettered" not in terminal.expect(b"Draining")
    terminal.expect(b"dead lettered")
    assert terminal.process.wait() == 0
    numbers.assert_each_once()
