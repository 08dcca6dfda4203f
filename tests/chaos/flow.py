"""Feeds numbered messages to `job.py` on a real pool, and judges what it stored."""

import json
import shutil
import threading
from array import array
from pathlib import Path

import psutil
import pytest
from confluent_kafka import Producer

from tests.support.ledger import judge
from tests.support.pool import cli
from tests.support.waiting import wait_until

AT_LEAST_ONCE, AT_MOST_ONCE = GUARANTEES = ("at_least_once", "at_most_once")
OPTIONS = {
    "workers": 3,  # One each for source, step and store.
    "parallelism": 1,
    "guarantee": AT_LEAST_ONCE,
    "timeout": 30,
    "size": 0,  # Of a message from the counting spout, in bytes.
    "step": "Map",
    "delay": 0,  # For each tuple, if the step is a Bolt.
    "store_delay": 0,  # For each batch.
    "gate": None,  # The step waits at this number until `open_gate`.
    "busy": 0,
    "deadly": [],
    "death": "exit",
    "database": None,
}
_PARTITIONS = 4
_PRODUCER = {"enable.idempotence": True, "queue.buffering.max.messages": 0, "log_level": 0}
_MOST_FED = 10_000_000


class Flow:
    """Its source is a new topic of `kafka`, or with no broker a spout that counts."""

    name = "numbers"

    def __init__(self, folder, pool, kafka=None, **options):
        assert options.keys() <= OPTIONS.keys()
        self.folder, self.pool, self.kafka = folder, pool, kafka
        self.topic = kafka and kafka.create_topic(partitions=_PARTITIONS)
        self.sent = 0
        self._options = OPTIONS | options
        self._producer = kafka and Producer(kafka.client_settings(_PRODUCER))
        self._quiet = threading.Event()
        self._feeder = None
        (folder / "project").mkdir(parents=True)
        (folder / "stored").touch()
        self.send(0)

    def submit(self):
        place = {"folder": str(self.folder), "servers": self.kafka and self.kafka.servers}
        options = self._options | place | {"name": self.name, "topic": self.topic}
        (self.folder / "project/job.json").write_text(json.dumps(options))
        cli("submit", shutil.copy(Path(__file__).with_name("job.py"), self.folder / "project"))
        return self

    def send(self, count):
        self.sent += count
        if self.kafka:
            for n in range(self.sent - count, self.sent):
                self._producer.produce(self.topic, b"%d" % n, partition=n % _PARTITIONS)
            assert self._producer.flush(120) == 0
        else:
            (draft := self.folder / "draft").write_text(str(self.sent))
            draft.replace(self.folder / "sent")

    def feed(self):
        """Sends a few thousand messages a second, until `stop_feeding`."""

        def keep_sending():
            while self.sent < _MOST_FED and not self._quiet.wait(0.02):
                self.send(200)

        self._quiet.clear()
        self._feeder = threading.Thread(target=keep_sending, daemon=True)
        self._feeder.start()
        self.await_flow()
        return self

    def stop_feeding(self):
        self._quiet.set()
        if self._feeder:
            self._feeder.join()

    def stored(self, skip=0):
        with (self.folder / "stored").open("rb") as file:
            file.seek(skip * 8)
            content = file.read()
        return array("q", content[: len(content) // 8 * 8])

    def count(self):
        return (self.folder / "stored").stat().st_size // 8

    def await_count(self, count, patience=120):
        wait_until(lambda: self.count() >= count, self._describe, patience)

    def await_flow(self):
        """Returns once a message that is sent after this call has been stored."""
        sent, seen = self.sent, self.count()
        wait_until(lambda: max(self.stored(seen), default=-1) >= sent, self._describe)

    def await_gate(self):
        wait_until((self.folder / "held").exists, self._describe, patience=120)

    def open_gate(self):
        (self.folder / "open").touch()

    def status(self):
        return self.pool.status(self.name)

    def await_status(self, condition, patience=60):
        return self.pool.await_status(self.name, condition, patience)

    def await_problem(self, *words):
        return self.await_status(
            lambda it: not it["healthy"] and any(all(w in text for w in words) for text in it["problems"])
        )

    def await_health(self):
        return self.await_status(
            lambda it: it["state"] == "active" and it["healthy"] and all(w["pid"] for w in it["workers"])
        )

    def worker(self, component):
        return psutil.Process(self.pool.worker_with(self.name, f"{component}[0]")["pid"])

    def pids(self):
        return [worker["pid"] for worker in self.status()["workers"]]

    def restarts(self):
        return [worker["restarts"] for worker in self.status()["workers"]]

    def counter(self, component, name):
        return self.status()["components"][component]["counters"][name]

    def finish(self, dead=(), patience=120):
        """Lets the source run dry, drains the topology, and holds it to its guarantee."""
        self.stop_feeding()
        wait_until(self._is_read, self._describe, patience)
        cli("kill", self.name)
        verdict = judge(range(self.sent), self.stored(), dead)
        letters = self.pool.dead_letters(self.name)
        assert sorted(int(letter["values"]["value"]) for letter in letters) == sorted(dead)
        assert not verdict.invented, verdict
        is_at_most_once = self._options["guarantee"] == AT_MOST_ONCE
        assert not (verdict.repeated if is_at_most_once else verdict.lost), verdict
        return verdict

    def _is_read(self):
        if self.kafka:
            return sum(filter(None, self.kafka.committed(self.topic, self.topic))) == self.sent
        return self.sent - 1 in self.stored()

    def _describe(self):
        log = cli("logs", self.name, check=False).stdout[-4000:]
        return f"the flow, with {self.count()} of {self.sent} stored. Its log ends:\n{log}"


@pytest.fixture
def new_flow(tmp_path):
    """`new_flow(pool, kafka=None, **OPTIONS)`."""
    flows = []

    def make(*arguments, kind=Flow, **options):
        flows.append(kind(tmp_path / f"flow-{len(flows)}", *arguments, **options))
        return flows[-1]

    yield make
    for flow in flows:
        flow.stop_feeding()
