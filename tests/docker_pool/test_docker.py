"""`pool --on docker`, on a real daemon."""

import json
import os
import signal
import sqlite3
from contextlib import closing

import pytest

from cluster.client import Client
from tests.docker_pool.daemon import LENT_VOLUMES
from tests.support.pool import cli, processes_of, refusal, write_project
from tests.support.waiting import wait_until

PASSWORD = "s3cret-of-the-sink"
JOB = """
    import os
    import time

    from bolts import Map, SqlInsert
    from spouts import IterableSpout
    from topology import TopologyBuilder

    def look(tup):
        while not os.path.exists("{data}/go"):
            time.sleep(0.02)
        return [tup.name if tup.name in os.environ else "unset"]

    names = [["SINK_PASSWORD"], ["OTHER_PASSWORD"], ["TOPOLOGY_TOKEN"]]
    builder = TopologyBuilder("job")
    builder.set_spout("names", IterableSpout(names, outputs=["name"]))
    builder.set_bolt("look", Map(look, outputs=["name"])).shuffle_grouping("names")
    builder.set_bolt("store", SqlInsert("sqlite:///{data}/db", "seen", ["name"])).shuffle_grouping("look")
"""


@pytest.fixture
def start_flow(start_docker_pool, new_flow):
    def start(workers, *arguments, **options):
        flow = new_flow(None, workers=workers)
        flow.pool = start_docker_pool(workers, "--volume", flow.folder, *arguments, **options)
        return flow.submit().feed()

    return start


def container_of(daemon, flow, worker):
    pid = flow.await_health()["workers"][worker]["pid"]
    [container] = [it for it in daemon.containers() if it.attrs["State"]["Pid"] == pid]
    return container


def await_restart(flow, worker, count):
    flow.await_status(lambda it: it["workers"][worker]["restarts"] >= count)
    flow.await_flow()


def test_chaos_kills_and_pauses_containers_and_nothing_is_lost(daemon, start_flow):
    flow = start_flow(2, "--memory", "512m", "--cpus", 1.5)
    limits = container_of(daemon, flow, 0).attrs["HostConfig"]
    assert (limits["Memory"], limits["MemorySwap"], limits["NanoCpus"]) == (512 << 20, 512 << 20, 1.5e9)

    before = {it.id for it in daemon.containers()}
    cli("chaos", flow.name, "--count", 1, "--interval", 0, "--pauses", 0)
    wait_until(lambda: before - {it.id for it in daemon.containers()}, "a container to go")
    flow.await_flow()

    paused, restarts = container_of(daemon, flow, 1), flow.restarts()[1]
    Client().post("topologies", flow.name, "workers", "1", "disturb", pause=60)
    await_restart(flow, 1, restarts + 1)

    events = daemon.client.events(since=1, filters={"container": paused.id, "event": "pause"}, decode=True)
    with closing(events):
        assert next(events)["Action"] == "pause"
    assert "paused for over 5 s" in cli("logs", flow.name).stdout
    assert not flow.finish().lost


def test_ctrl_c_and_a_crash_of_the_pool_leave_nothing_and_lose_nothing(daemon, start_flow):
    flow = start_flow(1)
    pool = flow.pool
    for blow in (signal.SIGINT, signal.SIGKILL):
        if blow == signal.SIGKILL:
            container_of(daemon, flow, 0).pause()  # It cannot end by itself.
        pool.process.send_signal(blow)
        pool.process.wait()
        if blow == signal.SIGINT:
            assert (pool.process.returncode, daemon.containers(), processes_of(pool.home)) == (0, [], [])
        wait_until(lambda: not processes_of(pool.home), "the host to end")
        assert daemon.containers() == []
        pool.start()
        flow.await_flow()

    assert not flow.finish().lost


def test_workers_get_named_variables_only_and_docker_sees_no_secret(daemon, start_docker_pool, tmp_path):
    (data := tmp_path / "data").mkdir()
    secrets = {"SINK_PASSWORD": PASSWORD, "OTHER_PASSWORD": "another", "TOPOLOGY_TOKEN": "t0ken-of-the-pool"}
    pool = start_docker_pool(1, "--env", "SINK_PASSWORD", "--volume", data, env=secrets)
    with closing(sqlite3.connect(data / "db")) as database:
        database.execute("CREATE TABLE seen (name text)")
        job = JOB.format(data=data)
        cli("submit", write_project(tmp_path / "job", job))

        [container] = daemon.containers()
        visible = json.dumps([container.attrs, container.top()])
        assert [it for it in secrets.values() if it in visible] == []
        assert container.logs() == b""
        assert container.exec_run(["/usr/bin/test", "-e", f"{pool.home}/token"]).exit_code == 1

        (data / "go").touch()
        pool.await_status("job", lambda it: it["state"] == "finished")
        seen = sorted(name for (name,) in database.execute("SELECT name FROM seen"))
    assert seen == ["SINK_PASSWORD", "unset", "unset"]


def test_a_file_outside_the_volumes_is_refused_and_not_lost(start_docker_pool, tmp_path):
    start_docker_pool(1)
    job = """
        from bolts import FileSink
        from spouts import IterableSpout
        from topology import TopologyBuilder

        builder = TopologyBuilder("job")
        builder.set_spout("numbers", IterableSpout([[1]], outputs=["n"]))
        builder.set_bolt("store", FileSink("/tmp/numbers.jsonl")).shuffle_grouping("numbers")
    """
    assert "Read-only file system" in refusal("submit", write_project(tmp_path / "job", job), "--wait")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--image", "absent"], "Docker has no image absent"),
        ([], "Docker cannot run topology-streams"),  # Without the volumes it has no Python.
        ([*LENT_VOLUMES, "--memory", "lots"], "--memory takes a size"),
        (["--volume", "/absent:/data"], "--volume takes PATH or PATH:ro"),
        (["--env", "NAME=value"], "--env takes only a name"),
        (["--env", "NEVER_SET"], "NEVER_SET, which is not set"),
        (["--on", "processes", "--cpus", 1], "need --on docker"),
    ],
)
def test_a_wrong_setting_stops_the_start(daemon, arguments, words):
    assert words in refusal("pool", "--port", 0, "--on", "docker", *arguments)
    assert daemon.containers() == []


def test_a_daemon_that_is_not_there_is_named(tmp_path):
    said = refusal("pool", "--port", 0, "--on", "docker", env={"DOCKER_HOST": f"unix://{tmp_path}/none"})

    assert "No Docker daemon answers" in said


@pytest.mark.soak
def test_a_worker_over_its_memory_limit_is_restarted(start_docker_pool, tmp_path):
    pool = start_docker_pool(1, "--memory", "256m")
    job = """
        from topology import Spout, TopologyBuilder

        class Greedy(Spout):
            outputs = ["nothing"]

            def next_tuple(self):
                self.hoard = b"x" * (512 << 20)

        builder = TopologyBuilder("job")
        builder.set_spout("greedy", Greedy())
    """
    cli("submit", write_project(tmp_path / "job", job), check=False)

    status = pool.await_status("job", lambda it: it["workers"] and it["workers"][0]["restarts"])
    assert "for want of memory" in status["workers"][0]["last_fault"]["message"]


@pytest.mark.soak
def test_ten_blows_and_the_death_of_the_host_lose_nothing(daemon, start_flow):
    flow = start_flow(3)

    cli("chaos", flow.name, "--seed", 8, "--count", 10, "--interval", 1, timeout=900)
    flow.await_flow()
    before = {it.id for it in daemon.containers()}
    os.kill(int((flow.pool.home / "pool/host.pid").read_text()), signal.SIGKILL)
    wait_until(lambda: before.isdisjoint(it.id for it in daemon.containers()), "its containers to go")
    flow.await_flow()

    print(verdict := flow.finish(), f"of {flow.sent:,}")
    assert not verdict.lost
