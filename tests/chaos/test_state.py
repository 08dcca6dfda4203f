"""State, windows and exactly-once rows on real processes, against a batch computation."""

import json
import math
import random
import shutil
import time
from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path

import psutil
import psycopg
import pytest

from cluster.client import Client, address_file
from tests.support.pool import cli, processes_of, refusal, write_project
from tests.support.waiting import wait_until

NAME = "readings"
PARTITIONS = 4
SENSORS = 50
START = 1_700_000_040
TABLES = """
    CREATE TABLE counts (word text PRIMARY KEY, count bigint);
    CREATE TABLE means (sensor text, window_start timestamptz, window_end timestamptz, mean float8, n bigint);
    CREATE TABLE records (n bigint)
"""


class Job:
    def __init__(self, folder, pool, kafka, database, guarantee):
        self.pool, self.kafka, self.database = pool, kafka, database
        self.topic = kafka.create_topic(partitions=PARTITIONS)
        self.dice = random.Random(5)
        self.sent, self.words, self.windows = 0, Counter(), defaultdict(list)
        self.query(TABLES)
        (project := folder / "project").mkdir()
        self.fuses = folder / "fuses"
        self.fuses.mkdir()
        options = {
            "servers": kafka.servers,
            "topic": self.topic,
            "database": database,
            "guarantee": guarantee,
        }
        (project / "job.json").write_text(json.dumps(options | {"fuses": str(self.fuses)}))
        self.file = shutil.copy(Path(__file__).with_name("stateful_job.py"), project)

    def query(self, sql):
        with psycopg.connect(self.database, autocommit=True) as connection:
            cursor = connection.execute(sql)
            return cursor.description and cursor.fetchall()

    def send(self, count, leap=0):
        """A partition at a time, so that their event times are far apart as they are read."""
        records = [self._record(n, leap) for n in range(self.sent, self.sent + count)]
        for partition in range(PARTITIONS):
            self.kafka.produce(self.topic, records[partition::PARTITIONS], partition)
        self.sent += count

    def _record(self, n, leap):
        sensor, value = f"sensor-{self.dice.randrange(SENSORS)}", self.dice.random()
        # Those that leap have one time, so that they close no window of their own.
        ts = START + (self.sent // 100 + leap if leap else n // 100)
        words = [f"word-{int(self.dice.paretovariate(0.5)) % 500}" for _ in range(3)]
        self.words.update(words)
        if not leap:
            self.windows[sensor, ts - ts % 60].append(value)
        return json.dumps(
            {"n": n, "sensor": sensor, "ts": ts, "value": value, "text": " ".join(words)}
        ).encode()

    def committed(self):
        return sum(filter(None, self.kafka.committed(self.topic, self.topic)))

    def wait(self, condition):
        wait_until(condition, lambda: cli("status", NAME).stdout + cli("logs", NAME).stdout[-3000:], 240)

    def workers(self):
        def running():
            status = self.pool.status(NAME)
            with suppress(psutil.NoSuchProcess):
                if status["state"] == "active" and all(it["pid"] for it in status["workers"]):
                    return [psutil.Process(it["pid"]) for it in status["workers"]]
            return None

        return wait_until(running, "every worker", 120)

    def in_mid_flow(self, count):
        """Returns a worker, when the first of `count` further records are through and the rest are not."""
        before = self.sent
        self.send(count)
        self.wait(lambda: self.committed() >= before - count)
        time.sleep(self.dice.uniform(0, 0.2))
        return self.dice.choice(self.workers())

    def judge(self, is_exact):
        self.send(PARTITIONS * SENSORS * 10, leap=3600)  # Closes the last windows.
        means = {key: (math.fsum(values) / len(values), len(values)) for key, values in self.windows.items()}
        self.wait(lambda: self.committed() == self.sent)
        self.wait(
            lambda: self.query("SELECT count(DISTINCT (sensor, window_start)) FROM means")[0][0] >= len(means)
        )
        cli("kill", NAME)
        assert self.pool.dead_letters(NAME) == []
        assert dict(self.query("SELECT word, count FROM counts")) == self.words
        rows = self.query("SELECT sensor, extract(epoch FROM window_start)::int, mean, n FROM means")
        assert sorted(rows if is_exact else set(rows)) == sorted((*key, *it) for key, it in means.items())
        if is_exact:
            assert self.query("SELECT count(*), count(DISTINCT n) FROM records") == [(self.sent, self.sent)]


def pause_until_replaced(job, processes):
    """They wake when the topology has gone on without them."""
    for process in processes:
        process.suspend()
    job.send(1000)
    job.wait(lambda: job.committed() == job.sent)
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.resume()


SOAK = pytest.mark.soak


@pytest.mark.parametrize(
    ("guarantee", "store", "records", "kills"),
    [
        ("exactly_once", "sqlite", 60_000, 3),
        pytest.param("at_least_once", "sqlite", 1_000_000, 30, marks=SOAK),
        pytest.param("exactly_once", "sqlite", 1_000_000, 30, marks=SOAK),
        pytest.param("at_least_once", "postgres", 1_000_000, 30, marks=SOAK),
        pytest.param("exactly_once", "postgres", 1_000_000, 30, marks=SOAK),
    ],
)
def test_results_equal_a_batch_computation_after_kills_a_pause_and_a_rebalance(
    start_pool, background, kafka, postgres, tmp_path, guarantee, store, records, kills
):
    pool = start_pool(3, *(["--state", postgres.new_database()] if store == "postgres" else []))
    if store == "postgres":
        # A pool ends a paused worker of a host that answers. Only with its host does one live to wake up.
        env = {"TOPOLOGY_HOME": str(other := tmp_path / "other"), "TOPOLOGY_TOKEN": Client().token}
        host = background("worker", "--pool", address_file().read_text().strip(), "--workers", 1, env=env)
        host.await_output("joined the pool")
    job = Job(tmp_path, pool, kafka, postgres.new_database(), guarantee)
    share = records // (kills + 3)
    job.send(records - share * (kills + 2))
    cli("submit", job.file)

    (worker := job.in_mid_flow(share)).suspend()
    time.sleep(1)
    worker.resume()
    if store == "postgres":
        assert set(job.workers()) & set(processes_of(other))
        pause_until_replaced(job, processes_of(other))
    for kill in range(kills):
        if kill % 10 == 1 and guarantee == "exactly_once":
            (job.fuses / "lit").touch()
            job.send(1000)
            job.wait(lambda: not any(job.fuses.iterdir()))
        with suppress(psutil.NoSuchProcess):
            job.in_mid_flow(share).kill()
        if kill == kills // 2:
            job.in_mid_flow(share)
            sizes = ["source=3", "count=3", "window=3", *["records=1"] * (guarantee == "exactly_once")]
            cli("rebalance", NAME, *(part for size in sizes for part in ("-e", size)))

    job.judge(guarantee == "exactly_once")


def test_a_rebalance_that_would_split_state_is_refused_and_the_job_runs_on(pool, tmp_path):
    job = """
        from spouts import IterableSpout
        from topology import Bolt, Config, TopologyBuilder

        class Total(Bolt):
            def execute(self, tup):
                self.state["total"] = self.state.get("total", 0) + tup.n

        builder = TopologyBuilder("total", Config(max_pending=1))
        builder.set_spout("numbers", IterableSpout(range(10**9), outputs=["n"]))
        builder.set_bolt("keyed", Total()).fields_grouping("numbers", "n")
        builder.set_bolt("shuffled", Total()).shuffle_grouping("numbers")
    """
    cli("submit", write_project(tmp_path / "project", job))
    status = pool.await_status("total", lambda it: it["components"]["numbers"]["counters"]["acked"])

    assert "the key 'total' cannot be placed" in refusal("rebalance", "total", "-e", "keyed=2")
    assert "Use fields_grouping" in refusal("rebalance", "total", "-e", "shuffled=2")
    assert pool.status("total")["workers"][0]["pid"] == status["workers"][0]["pid"]
