"""The verbs that show what a pool is doing."""

import json
import re
import socket

import psutil
import pytest

from cluster.pool import logbook
from cluster.pool.logbook import Logbook
from tests.support.pool import cli, refusal, write_project
from tests.support.waiting import wait_until


def test_status_names_the_workers_and_a_bolt_that_forgets_to_ack(pool, numbers):
    forgetful = "Work.auto_ack = False"
    cli("submit", numbers.write(workers=2, top=forgetful), "--set", "message_timeout=0.2")
    pool.await_status("job", lambda status: status["components"]["work"]["counters"]["timed_out"])
    assert "timeout: bolt 'work'" in cli("status", "job").stdout
    status = json.loads(cli("status", "job", "--json").stdout)
    assert status["state"] == "active"
    assert [it["tasks"] for it in status["workers"]] == [["numbers[0]", "work[1]"], ["work[0]", "store[0]"]]
    for worker in status["workers"]:
        assert worker["host"] == socket.gethostname()
        assert "cluster.worker" in psutil.Process(worker["pid"]).cmdline()


def test_a_crash_loop_backs_off_shows_its_traceback_and_recovers(pool, numbers, tmp_path):
    flag = tmp_path / "broken"
    cli("submit", numbers.write(prepare=f"assert not os.path.exists({str(flag)!r}), 'no disk'"))
    flag.touch()
    psutil.Process(pool.worker_with("job", "work[0]")["pid"]).kill()
    pool.await_status("job", lambda status: status["workers"][0]["restarts"] > 3)
    text = cli("status", "job").stdout
    assert "unhealthy" in text
    assert "in prepare" in text
    assert re.search("crash loop: worker 0 .* AssertionError: no disk", text)
    waits = [float(it) for it in re.findall(r"restarts in ([\d.]+) s", cli("logs", "job").stdout)]
    assert waits[1] == 2 * waits[0]
    flag.unlink()
    numbers.await_more()


def test_status_shows_a_worker_that_keeps_being_killed_but_not_by_chaos(pool, numbers):
    cli("submit", numbers.write())
    cli("deactivate", "job")
    for restarts in (1, 2, 3):
        cli("chaos", "job", "--count", 1, "--interval", 0, "--pauses", 0)
        status = pool.await_status("job", lambda it, count=restarts: it["workers"][0]["restarts"] == count)
        assert status["healthy"]
    for restarts in (4, 5, 6):
        psutil.Process(pool.worker_with("job", "work[0]")["pid"]).kill()
        pool.await_status("job", lambda it, count=restarts: it["workers"][0]["restarts"] == count)
    assert re.search("crash loop: worker 0 has crashed 3 times: .* memory", cli("status", "job").stdout)


def test_logs_follow_every_worker_and_outlast_the_topology(pool, numbers, background):
    cli("submit", numbers.write(workers=2, prepare="print('hello \\x1b[2J', context.task_index)"))
    following = background("logs", "job", "-f")
    following.await_output("worker 1 | hello \\x1b[2J 0")
    following.await_output("worker 0 | hello \\x1b[2J 1")
    cli("kill", "job")
    following.await_output("pool | killed")
    assert cli("logs", "job").stdout == following.output
    assert cli("logs", "job", "-n", 1).stdout == following.output.splitlines(keepends=True)[-1]


def test_logs_and_tap_follow_across_a_restart_of_the_coordinator(pool, numbers, background):
    cli("submit", numbers.write())
    following, tapping = background("logs", "job", "-f"), background("tap", "job", "work")
    following.await_output("pool | started")
    tapping.await_output("default")
    pool.process.kill()
    pool.process.wait()
    pool.start()
    cli("kill", "job")
    following.await_output("pool | killed")
    assert tapping.process.wait() == 0


def test_a_reader_of_the_log_loses_no_line_when_a_file_fills(tmp_path, monkeypatch):
    monkeypatch.setattr(logbook, "_FILE_BYTES", 100)
    monkeypatch.setattr(logbook, "_PAGE_BYTES", 30)
    book, seen, cursor = Logbook(tmp_path), [], 0
    for start in range(0, 300, 10):
        book.write(("job", f"line {number}") for number in range(start, start + 10))
        while (page := book.read("job", cursor)).lines:
            seen, cursor = seen + page.lines, page.cursor
    assert seen == [f"line {number}" for number in range(300)]
    assert book.tail("job", 15).lines == seen[-15:]
    assert sum(path.stat().st_size for path in tmp_path.rglob("*.log")) < 400


def test_tap_samples_a_component_until_the_topology_ends(pool, numbers, background):
    cli("submit", numbers.write(workers=2))
    samples = [json.loads(it) for it in cli("tap", "job", "work", "-n", 3, "--json").stdout.splitlines()]
    assert [(it["component"], list(it["values"])) for it in samples] == 3 * [("work", ["n"])]
    assert "Did you mean 'work'?" in refusal("tap", "job", "wrk")
    assert "To see what it receives, tap 'work'" in refusal("tap", "job", "store")
    tapping = background("tap", "job", "numbers")
    tapping.await_output('default  {"n": ')
    cli("kill", "job")
    assert tapping.process.wait() == 0
    assert "is killed" in refusal("tap", "job", "work")
    numbers.assert_each_once()


def test_dead_letters_are_replayed_into_the_bolt_that_failed_them(pool, numbers):
    failing = (
        "Store.execute = lambda self, tup, store=Store.execute: store(self, tup) if tup.n > 2 else 1 / 0"
    )
    cli("submit", numbers.write(workers=2, top=failing), "--set", "max_attempts=1")
    pool.await_status("job", lambda status: status["dead_letters"] == 3)
    letters = pool.dead_letters("job")
    assert sorted(it["values"]["n"] for it in letters) == [0, 1, 2]
    assert {(it["component"], it["source"]) for it in letters} == {("store", "work")}
    assert "store at row 1\n  ZeroDivisionError" in cli("dead-letters", "job").stdout

    cli("submit", numbers.write(workers=2, execute="assert tup.n > 2"), "--replace")
    assert cli("dead-letters", "job", "--replay").stdout == "Replaying 3 dead letters now.\n"
    pool.await_status("job", lambda status: status["dead_letters"] == 0)
    cli("kill", "job")
    numbers.assert_each_once()


def test_dead_letters_outlast_a_kill_and_stay_apart_from_local_ones(pool, tmp_path):
    job = write_project(
        tmp_path / "project",
        """
        from bolts import ParseJson
        from spouts import IterableSpout
        from topology import TopologyBuilder

        builder = TopologyBuilder("job")
        builder.set_spout("texts", IterableSpout([b"\\xff%d" % n for n in range(1500)]))
        builder.set_bolt("parse", ParseJson()).shuffle_grouping("texts")
        """,
    )
    assert cli("run", job, check=False).returncode == 3
    assert "add --local" in refusal("dead-letters", "job", "--purge")
    done = cli("submit", job, "--wait", check=False)
    assert done.returncode == 0 and "It has 1,500 dead letters" in done.stdout
    assert "! dead letters: most messages" in done.stdout
    cli("kill", "job")
    assert len({it["values"]["value"] for it in pool.dead_letters("job")}) == 1500
    assert json.loads(cli("dead-letters", "job", "--purge", "--json").stdout) == {"purged": 1500}
    assert pool.dead_letters("job") == []
    assert len(json.loads(cli("dead-letters", "job", "--local", "--json").stdout)) == 1500


@pytest.mark.parametrize("options", [pytest.param([], marks=pytest.mark.soak), ["--replace"]], ids=str)
def test_submit_does_not_wait_for_a_server_that_is_down(pool, numbers, tmp_path, options):
    flag = tmp_path / "up"
    prepare = f"if not os.path.exists({str(flag)!r}): raise ConnectionError('no database')"
    done = cli("submit", numbers.write(prepare=prepare), *options)
    assert "is starting" in done.stdout
    assert "outage: 'work' is waiting" in done.stderr
    flag.touch()
    wait_until(numbers.stored)


def test_an_undone_replace_does_not_wait_for_the_old_versions_server(pool, numbers, tmp_path):
    flag = tmp_path / "down"
    cli("submit", numbers.write(prepare=f"if os.path.exists({str(flag)!r}): raise ConnectionError('down')"))
    flag.touch()
    told = refusal("submit", numbers.write(prepare="raise BadSetting('no table')"), "--replace")
    assert "could not be changed" in told and "no table" in told
    flag.unlink()
    numbers.await_more()
