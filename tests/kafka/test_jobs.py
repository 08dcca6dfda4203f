"""Whole topologies, on the real engine and the real broker."""

import json
import sqlite3
import subprocess
import sys
import time
from collections import Counter
from contextlib import closing

import pytest

from bolts import Map, ParseJson, SqlInsert
from spouts.kafka import KafkaSpout
from tests.support.jobs import calling, chain, source
from tests.support.kafka import KafkaBroker
from tests.support.waiting import wait_until
from topology import Guarantee


@pytest.fixture
def committed(kafka, topic, group):
    return lambda *offsets: wait_until(
        lambda: kafka.committed(group, topic) == list(offsets), f"commits {offsets}"
    )


class Flaky:
    """Stores offsets, and raises the first time that it sees one of `failing`."""

    def __init__(self, *failing):
        self.failing, self.stored = set(failing), []

    def store(self, tup):
        if tup.offset in self.failing:
            self.failing.remove(tup.offset)
            raise ValueError("once")
        self.stored.append(tup.offset)


def test_only_failed_records_come_again(kafka, topic, spout, cluster, committed):
    kafka.produce(topic, [b"x"] * 10)
    flaky = Flaky(0, 2, 3, 5)
    job = cluster.submit(chain(spout(), calling(flaky.store)))
    committed(10)
    assert sorted(flaky.stored) == list(range(10))
    assert source(job).counters.replayed == 4


def test_a_failure_and_a_restart_midway_lose_nothing(kafka, topic, spout, cluster, committed):
    flaky = Flaky(5)
    topology = chain(spout(), calling(flaky.store))
    kafka.produce(topic, [b"x"] * 50)
    job = cluster.submit(topology)
    wait_until(lambda: 49 in flaky.stored)
    job.kill(wait=0)
    kafka.produce(topic, [b"x"] * 50)
    cluster.submit(topology)
    committed(100)
    assert set(flaky.stored) == set(range(100))


def test_a_failed_record_is_replayed_although_it_has_left_the_log(kafka, topic, spout, cluster, committed):
    flaky = Flaky(3)

    def delete_then_store(tup):
        if tup.offset == 3:
            kafka.delete_records(topic, below=10)
        flaky.store(tup)

    kafka.produce(topic, [b"x"] * 10)
    cluster.submit(chain(spout(), calling(delete_then_store)))
    committed(10)
    kafka.produce(topic, [b"x"])
    committed(11)
    assert sorted(flaky.stored) == list(range(11))


def test_a_failure_at_the_pending_limit_does_not_stall_the_commit(kafka, topic, spout, cluster, committed):
    flaky = Flaky(10)

    def store_slowly(tup):
        time.sleep(0.001)
        flaky.store(tup)

    kafka.produce(topic, [b"x"] * 1000)
    cluster.submit(chain(spout(), calling(store_slowly), max_pending=100))
    committed(1000)
    assert sorted(flaky.stored) == list(range(1000))


def test_bad_records_become_dead_letters_and_the_rest_are_stored(
    kafka, topic, spout, cluster, committed, tmp_path
):
    def convert(tup):
        return [object() if tup.n == 200 else tup.n]

    values = [json.dumps({"n": n}).encode() for n in range(1000)]
    values[100] = b"{bad"
    kafka.produce(topic, [*values, None])
    with closing(sqlite3.connect(tmp_path / "db")) as database:
        database.execute("CREATE TABLE numbers (n INTEGER CHECK (n != 300))")
        sink = SqlInsert(f"sqlite:///{tmp_path / 'db'}", "numbers")
        job = cluster.submit(chain(spout(), ParseJson({"n": int}), Map(convert, outputs=["n"]), sink))
        committed(1001)
        stored = [n for (n,) in database.execute("SELECT n FROM numbers ORDER BY n")]
    assert stored == sorted(set(range(1000)) - {100, 200, 300})
    reasons = {letter.position: letter.reason for letter in job.dead_letters()}
    assert len(reasons) == 3
    for offset, cause in [(100, "JSON"), (200, "object"), (300, "CHECK")]:
        assert cause in reasons[f"{topic}[0] offset {offset}"]


def test_at_most_once_commits_before_it_emits_and_never_replays(kafka, topic, group, spout, cluster):
    flaky, commits_seen = Flaky(1), {}

    def look_then_store(tup):
        (commits_seen[tup.offset],) = kafka.committed(group, topic)
        flaky.store(tup)

    kafka.produce(topic, [b"x"] * 3)
    job = cluster.submit(chain(spout(), calling(look_then_store), guarantee=Guarantee.AT_MOST_ONCE))
    wait_until(lambda: 2 in flaky.stored)
    job.kill()
    assert flaky.stored == [0, 2]
    assert all(commit > offset for offset, commit in commits_seen.items())


def test_a_paused_job_shows_its_lag_and_a_long_commit_period_ends_with_a_commit(
    kafka, topic, group, spout, cluster, committed
):
    flaky = Flaky()
    kafka.produce(topic, [b"x"] * 5)
    job = cluster.submit(chain(spout(commit_seconds=3600), calling(flaky.store)))
    wait_until(lambda: source(job).counters.acked == 5)
    assert kafka.committed(group, topic) == [None]
    job.deactivate()
    committed(5)
    kafka.produce(topic, [b"x"] * 5)
    wait_until(lambda: source(job).gauges["lag"] == 5)
    job.activate()
    wait_until(lambda: 9 in flaky.stored)
    job.kill()
    assert flaky.stored == list(range(10))
    assert kafka.committed(group, topic) == [10]


def test_a_missing_topic_shows_in_status(topic, spout, cluster):
    job = cluster.submit(chain(spout(topic + "s"), calling(print)))
    wait_until(lambda: f"Did you mean '{topic}'?" in (source(job).outage or ""), job.status)


def test_a_broker_that_is_down_shows_in_status_and_every_partition_resumes(cluster, caplog):
    seen = Counter()
    with KafkaBroker() as kafka:
        topic = kafka.create_topic(partitions=4)
        kafka.stop()
        count = calling(lambda tup: seen.update([(tup.partition, tup.offset)]))
        job = cluster.submit(chain(KafkaSpout(kafka.servers, topic, "group"), count, parallelism=2))
        for outages in (1, 2):  # Down when the job starts, and down again while it runs.
            wait_until(lambda: f"Kafka at {kafka.servers}" in (source(job).outage or ""), "the outage")
            kafka.start()
            kafka.produce(topic, [b"x"] * 40)
            wait_until(lambda n=outages: kafka.committed("group", topic) == [10 * n] * 4, "the commits")
            wait_until(lambda: not source(job).outage, "the outage to end")
            kafka.stop()
        job.kill()
    assert seen == Counter((partition, offset) for partition in range(4) for offset in range(20))
    assert caplog.text.count(" FAIL ") < 30


@pytest.fixture
def run_then_kill(kafka, topic, group, tmp_path, pytestconfig):
    """Runs a job in another process until `condition` holds, kills it, and gives the offsets that it saw."""
    path = tmp_path / "offsets"

    def seen():
        return list(map(int, path.read_bytes().split()))

    def run_then_kill(condition, *arguments):
        path.write_bytes(b"")
        command = [
            sys.executable,
            "-m",
            "tests.support.kafka_job",
            kafka.servers,
            topic,
            group,
            path,
            *arguments,
        ]
        with subprocess.Popen(command, cwd=pytestconfig.rootpath) as process:
            try:
                wait_until(lambda: condition(seen()))
            finally:
                process.kill()
        return seen()

    return run_then_kill


def test_a_held_record_comes_again_after_kill_9(kafka, topic, group, run_then_kill):
    def all_seen_and_a_commit_made(seen):
        return len(seen) == 10 and kafka.committed(group, topic) != [None]

    kafka.produce(topic, [b"x"] * 10)
    run_then_kill(all_seen_and_a_commit_made, "AT_LEAST_ONCE", "0")
    assert kafka.committed(group, topic) == [0]
    assert run_then_kill(lambda _: kafka.committed(group, topic) == [10], "AT_LEAST_ONCE") == list(range(10))


@pytest.mark.parametrize("guarantee", ["AT_LEAST_ONCE", pytest.param("AT_MOST_ONCE", marks=pytest.mark.soak)])
def test_kill_9_in_full_flow_keeps_the_guarantee(kafka, topic, run_then_kill, guarantee):
    total = 300_000
    kafka.produce(topic, [b"x"] * total)
    before = run_then_kill(lambda seen: len(seen) > 50_000, guarantee)
    kafka.produce(topic, [b"last"])
    after = run_then_kill(lambda seen: seen[-1:] == [total], guarantee)
    if guarantee == "AT_LEAST_ONCE":
        assert set(before + after) == set(range(total + 1))
    else:
        assert len(set(before + after)) == len(before + after)
