"""The verbs that change what a pool runs."""

import json
import signal

import psutil
import pytest

from tests.support.pool import cli, processes_of, refusal
from tests.support.waiting import wait_until


def test_a_bounded_job_drains_and_then_starts_afresh(pool, numbers):
    job = numbers.write(40, workers=2)
    for _ in range(2):
        output = cli("submit", job, "--wait").stdout
        assert "resumes" not in output
        assert ["store", "1", "40", "0", "40"] in [line.split()[:5] for line in output.splitlines()]
    assert sorted(numbers.stored()) == sorted(2 * list(range(40)))
    assert pool.status("job")["state"] == "finished"


def test_positions_outlast_kill_submit_replace_and_rebalance(start_pool, numbers):
    pool, job = start_pool(3), numbers.write(workers=2)
    cli("submit", job)
    numbers.await_more()
    pids = [worker["pid"] for worker in pool.status("job")["workers"]]
    assert cli("kill", "job").stdout == "Topology 'job' is killed.\n"
    assert not any(map(psutil.pid_exists, pids))
    numbers.assert_each_once()

    assert "resumes where 'numbers' stopped" in cli("submit", job).stdout
    numbers.await_more()
    assert "--replace" in refusal("submit", job)
    cli("submit", numbers.write(prepare="print('version 2')"), "--replace")
    numbers.await_more()
    wait_until(lambda: "version 2" in cli("logs", "job").stdout)

    assert "on 3 workers" in cli("rebalance", "job", "-n", 3, "-e", "work=3", "-e", "numbers=1").stdout
    tasks = [worker["tasks"] for worker in pool.status("job")["workers"]]
    assert tasks == [["numbers[0]", "work[2]"], ["work[0]", "store[0]"], ["work[1]"]]
    assert "Did you mean 'work'?" in refusal("rebalance", "job", "-e", "wrk=1")
    assert "1 or more" in refusal("rebalance", "job", "-e", "work=0")
    assert "more slots (4)" in refusal("rebalance", "job", "-n", 4)
    numbers.await_more()
    cli("kill", "job")
    numbers.assert_each_once()


def test_orphaned_positions_are_refused_by_name_until_a_reset(pool, numbers):
    cli("submit", numbers.write())
    numbers.await_more()
    cli("kill", "job")
    renamed = numbers.write(5, spout="digits")
    assert "saved positions for 'numbers'" in refusal("submit", renamed)
    cli("submit", renamed, "--reset", "--wait")
    assert numbers.stored().count(0) == 2


def test_a_new_version_that_cannot_start_leaves_the_old_one_running(start_pool, numbers):
    pool = start_pool(env={"ON_THE_POOL": "1"})
    cli("submit", numbers.write())
    broken = {
        "SyntaxError": {"top": "def ("},
        "ZeroDivisionError": {"top": "if 'ON_THE_POOL' in os.environ: 1 / 0"},
        "KeyError: 'oops'": {"prepare": "{}['oops']"},
        "no such table": {"prepare": "raise BadSetting('no such table')"},
    }
    for message, parts in broken.items():
        numbers.await_more()
        done = cli("submit", numbers.write(**parts), "--replace", "--reset", check=False)
        assert done.returncode == 1
        assert message in done.stderr
        assert pool.status("job")["state"] == "active"
    assert "The last change was undone" in cli("status", "job").stdout
    numbers.await_more()
    cli("kill", "job")
    numbers.assert_each_once()


def test_a_change_that_hangs_keeps_others_out_and_can_be_killed(pool, numbers, background):
    cli("submit", numbers.write())
    numbers.await_more()
    hanging = numbers.write(top="if 'TOPOLOGY_SUBMITTER' not in os.environ: time.sleep(600)")
    replacing = background("submit", hanging, "--replace", "--reset", env={"TOPOLOGY_SUBMITTER": "1"})
    pool.await_status("job", lambda status: status["state"] == "starting")
    assert "middle of another change" in refusal("submit", numbers.write(), "--replace")
    cli("kill", "job")
    assert replacing.process.wait() == 1
    assert "resumes" in cli("submit", numbers.write()).stdout


def test_a_first_start_that_fails_says_why_and_frees_its_slots(pool, numbers):
    done = cli("submit", numbers.write(workers=2, prepare="{}['oops']"), check=False)
    assert done.returncode == 1
    assert "'work' stopped: KeyError: 'oops'" in done.stderr
    assert "in prepare" in done.stderr
    assert "failed" in cli("list").stdout
    assert "Submit it again first" in refusal("activate", "job")
    cli("submit", numbers.write(3, workers=2), "--wait")


def test_deactivate_pauses_the_spouts_also_across_a_replace(pool, numbers):
    cli("submit", job := numbers.write())
    numbers.await_more()
    assert cli("deactivate", "job").stdout == "Topology 'job' is inactive.\n"
    assert "is inactive" in cli("submit", job, "--replace").stdout
    before = numbers.stored()
    assert json.loads(cli("status", "job", "--json").stdout)["state"] == "inactive"
    assert numbers.stored() == before
    cli("activate", "job")
    numbers.await_more()
    cli("deactivate", "job")

    def is_still():
        counted = pool.status("job")["components"]["numbers"]["counters"]["acked"]
        return counted == len(numbers.stored()) - len(before)

    wait_until(is_still)


def test_a_kill_whose_drain_runs_out_says_what_is_left(pool, numbers):
    cli("submit", numbers.write(execute="self.auto_ack = False; raise ConnectionError('down')"))
    pool.await_status("job", lambda status: status["components"]["work"]["outage"])
    assert "unfinished" in cli("kill", "job", "--wait", 0.1).stdout


def test_topologies_share_a_pool_until_its_slots_are_taken(pool, numbers):
    job = numbers.write(workers=2)
    assert "more slots (3) than the pool has free (2)" in refusal("submit", job, "--set", "workers=3")
    for name in ("staging", "production"):
        cli("submit", job, "--name", name, "--set", "workers=1")
        numbers.await_more(name)
    assert "topology worker" in refusal("submit", job)
    assert "2 of 2 slots in use" in cli("list").stdout
    cli("kill", "staging")
    assert [it["name"] for it in json.loads(cli("list", "--json").stdout)] == ["production"]
    assert "Did you mean 'production'?" in refusal("kill", "prodution")
    numbers.await_more("production")
    numbers.assert_each_once("staging")


@pytest.mark.parametrize("number", [pytest.param(signal.SIGINT, marks=pytest.mark.soak), signal.SIGTERM])
def test_a_stopped_pool_drains_leaves_no_process_and_resumes(pool, numbers, number):
    cli("submit", numbers.write(workers=2))
    for is_again in (False, True):
        if is_again:
            pool.start()
        numbers.await_more()
        pool.process.send_signal(number)
        assert pool.process.wait() == 0
        assert processes_of(pool.home) == []
        numbers.assert_each_once()


def test_a_second_ctrl_c_ends_the_pools_drain(pool, numbers):
    cli("submit", numbers.write(execute="raise ConnectionError('down')"))
    pool.await_status("job", lambda status: status["components"]["work"]["outage"])
    pool.process.send_signal(signal.SIGINT)
    pool.await_status("job", lambda status: status["state"] == "draining")
    pool.process.send_signal(signal.SIGINT)
    assert pool.process.wait() == 0
    assert "ran out of time" not in pool.output
    assert processes_of(pool.home) == []


def test_a_second_ctrl_c_ends_a_joined_hosts_drain(start_pool, numbers, background):
    pool, host = start_pool(0), background("worker", "--workers", 1)
    host.await_output("joined")
    cli("submit", numbers.write(execute="raise ConnectionError('down')"))
    pool.await_status("job", lambda status: status["components"]["work"]["outage"])
    host.process.send_signal(signal.SIGINT)
    pool.await_status("job", lambda status: status["state"] == "draining")
    host.process.send_signal(signal.SIGINT)
    assert host.process.wait() == 0
    assert [it.pid for it in processes_of(pool.home)] == [pool.process.pid]
    # It left while the pool was still draining.
    pool.await_status("job", lambda status: status["state"] == "starting")
    wait_until(lambda: "worker 0 restarts" in cli("logs", "job").stdout)


def test_a_pool_under_nohup_outlasts_its_terminal(background):
    pool = background("pool", "--workers", 0, "--port", 0, prefix=["nohup"])
    pool.await_output("is ready")
    pool.process.send_signal(signal.SIGHUP)
    assert "No topologies" in cli("list").stdout
    assert "Draining" not in pool.output
