"""The spout and the sink on three brokers, of which some are killed while numbered records flow."""

import json
import re
import threading
from collections import Counter
from contextlib import contextmanager

import pytest
from confluent_kafka import Producer, Uuid
from confluent_kafka.admin import TopicDescription

from bolts import Filter, KafkaPublish
from spouts.kafka import KafkaSpout
from tests.sinks.contract import live
from tests.support.jobs import calling, chain, numbered, source
from tests.support.kafka_cluster import BROKERS, KafkaCluster
from tests.support.ledger import Verdict, judge
from tests.support.skips import made_or_skipped
from tests.support.waiting import wait_until
from topology import Bolt, Config, Guarantee, TopologyBuilder

pytestmark = pytest.mark.soak

EITHER_GUARANTEE = pytest.mark.parametrize("guarantee", [Guarantee.AT_LEAST_ONCE, Guarantee.AT_MOST_ONCE])
FALSE_ALARM = re.compile(r".*(?:was cut back|was made again|expired before).*")
IMPATIENT = {"socket.timeout.ms": 5000}
STRIDE = 100
EXACT = Verdict(lost=[], repeated=[], invented=[], reordered=0)


@pytest.fixture(scope="module")
def brokers():
    with made_or_skipped(KafkaCluster) as brokers:
        yield brokers


@pytest.fixture
def kafka(brokers):
    brokers.await_health()
    return brokers


@pytest.fixture(autouse=True)
def patient_commits():
    """Not here: a commit that outlasts the spout's patience is part of what is tested."""


@contextmanager
def repeating(step):
    """Calls it in the background, so that whatever the test does happens in mid-flow."""
    done = threading.Event()

    def repeat():
        while not done.wait(0.01):
            step()

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


class Flow:
    """Deals numbers to a topic's partitions in turn, and notes those that a job reads."""

    def __init__(self, kafka, topic):
        self.kafka, self.topic, self.width = kafka, topic, len(kafka.partitions(topic))
        self.sent = 0
        self.seen = [[] for _ in range(self.width)]

    def note(self, tup):
        self.seen[tup.partition].append(int(tup.value))

    @contextmanager
    def running(self):
        failures = []
        settings = {"enable.idempotence": True, "delivery.report.only.error": True, **IMPATIENT}
        producer = Producer(self.kafka.client_settings(settings))

        def send():
            for n in range(self.sent, self.sent + self.width):
                producer.produce(self.topic, b"%d" % n, None, n % self.width, lambda *it: failures.append(it))
            self.sent = n + 1

        with repeating(send):
            yield
        assert producer.flush(60) == 0 and not failures, failures[:3]

    def advance(self, job):
        """Until every partition has given records that are yet to be written."""
        goal = self.sent + STRIDE
        wait_until(
            lambda: source(job) and all(seen and seen[-1] > goal for seen in self.seen),
            lambda: f"{goal} in each of {[seen[-1:] for seen in self.seen]}, with {source(job)}",
        )

    def await_commits(self, job, group):
        """Until the group is past all that has been written so far."""
        goal = self.sent // self.width
        wait_until(
            lambda: source(job) and all((at or 0) >= goal for at in self.kafka.committed(group, self.topic)),
            lambda: f"commits of {goal}, with {source(job)}",
            pause=0.2,
        )

    def finish(self, job, group):
        self.await_commits(job, group)
        wait_until(lambda: not source(job).outage and source(job).gauges["lag"] == 0, job.status)
        assert job.kill().dead_letters == []
        assert self.kafka.committed(group, self.topic) == [self.sent // self.width] * self.width

    def verdicts(self):
        return [judge(range(at, self.sent, self.width), seen) for at, seen in enumerate(self.seen)]


@EITHER_GUARANTEE
def test_the_spout_follows_a_killed_leader_s_partition_away_and_back(
    kafka, topic, group, cluster, guarantee, caplog
):
    flow, leader = Flow(kafka, topic), other_than(kafka.coordinator())
    spout = KafkaSpout(kafka.servers, topic, group)
    job = cluster.submit(chain(spout, calling(flow.note), parallelism=2, guarantee=guarantee))
    with flow.running():
        flow.advance(job)
        with kafka.killed(leader):
            flow.advance(job)
            await_no_outage(job, "source")
        flow.advance(job)
    flow.finish(job, group)
    assert flow.verdicts() == [EXACT] * 3
    assert FALSE_ALARM.findall(caplog.text) == []


@EITHER_GUARANTEE
def test_commits_catch_up_with_a_killed_coordinator_s_successor(kafka, group, cluster, guarantee):
    coordinator = kafka.coordinator()
    flow = Flow(kafka, topic := kafka.create_topic(leaders=[other_than(coordinator)]))
    spout = KafkaSpout(kafka.servers, topic, group)
    job = cluster.submit(chain(spout, calling(flow.note), guarantee=guarantee))
    with flow.running():
        flow.advance(job)
        flow.await_commits(job, group)
        with kafka.killed(coordinator):
            flow.advance(job)
            flow.await_commits(job, group)
            await_no_outage(job, "source")
        flow.advance(job)
    flow.finish(job, group)
    assert flow.verdicts() == [EXACT]


def test_commits_wait_while_too_few_replicas_are_in_sync(kafka, group, cluster, caplog):
    coordinator = kafka.coordinator()
    flow = Flow(kafka, topic := kafka.create_topic(leaders=[coordinator]))
    job = cluster.submit(chain(KafkaSpout(kafka.servers, topic, group), calling(flow.note)))
    with flow.running():
        flow.advance(job)
        job.deactivate()  # So that there are records left to read, when none can be written.
        wait_until(lambda: source(job).gauges["lag"] > STRIDE, job.status)
        with kafka.killed(*set(BROKERS) - {coordinator}):
            wait_until(lambda: kafka.describe(topic)[0].isrs == [coordinator], "one replica", pause=0.2)
            job.activate()
            wait_until(lambda: "cannot commit" in str(source(job).outage), job.status)
        flow.advance(job)
    flow.finish(job, group)
    assert flow.verdicts() == [EXACT]
    assert FALSE_ALARM.findall(caplog.text) == []


def test_a_job_starts_while_the_first_of_its_servers_is_down(kafka, topic, group, cluster):
    copy = kafka.create_topic()
    kafka.produce(topic, numbered(3000))
    with kafka.killed(BROKERS[0]):  # For some seconds yet, the others name it as a leader.
        sink = KafkaPublish(kafka.servers, copy, payload="value")
        job = cluster.submit(chain(KafkaSpout(kafka.servers, topic, group), sink, parallelism=3))
        wait_until(lambda: source(job).counters.acked == 3000, job.status)
        wait_until(lambda: kafka.committed(group, topic) == [1000] * 3, job.status, pause=0.2)
        await_no_outage(job, "source", "step0")
        assert job.kill().dead_letters == []
    assert_each_once(3000, [int(record.value()) for record in kafka.records(copy)])


class Publishing:
    """Feeds numbered rows to a job that ends in the sink."""

    def __init__(self, running):
        self.running, self.sent = running, 1

    def feed(self):
        self.running.feed([(n, f"key {n % 10}") for n in range(self.sent, self.sent + 10)])
        self.sent += 10

    def advance(self):
        self.running.await_done(self.sent + STRIDE)

    def finish(self, kafka, topic):
        self.running.await_done(self.sent)
        await_no_outage(self.running.job, "sink")
        assert self.running.job.dead_letters() == []
        stored = [json.loads(record.value()) for record in kafka.records(topic)]
        assert_each_once(self.sent, [row["id"] for row in stored])
        by_key = sorted(stored, key=lambda row: row["text"])
        assert by_key == sorted(stored, key=lambda row: (row["text"], row["id"]))


@EITHER_GUARANTEE
def test_the_sink_stores_each_record_once_and_in_order_past_a_killed_leader(kafka, guarantee):
    topic = kafka.create_topic(leaders=[1, 1, 2])
    with live(KafkaPublish(kafka.servers, topic, key="text"), guarantee=guarantee) as running:
        publishing = Publishing(running)
        with repeating(publishing.feed):
            publishing.advance()
            with kafka.killed(1):
                publishing.advance()
            publishing.advance()
        publishing.finish(kafka, topic)


@EITHER_GUARANTEE
def test_too_few_replicas_in_sync_are_an_outage_for_the_sink(kafka, guarantee):
    topic = kafka.create_topic(leaders=[1])
    with live(KafkaPublish(kafka.servers, topic, key="text"), guarantee=guarantee) as running:
        publishing = Publishing(running)
        with repeating(publishing.feed):
            publishing.advance()
            with kafka.killed(2, 3):
                unwritten = publishing.sent + 10
                wait_until(lambda: kafka.describe(topic)[0].isrs == [1], "the leader to be alone", pause=0.2)
                running.await_outage()
                assert len(running.forwarded) <= unwritten
            publishing.advance()
        publishing.finish(kafka, topic)


def counting(spout, counts, witness):
    """Beside the count is a bolt that acks only the tuples for which `witness` says so."""

    class Count(Bolt):
        outputs = ["partition", "total"]

        def execute(self, tup):
            self.state[tup.partition] = total = self.state.get(tup.partition, 0) + 1
            self.emit([tup.partition, total])

    class Witness(Bolt):
        auto_ack = False

        def execute(self, tup):
            if witness(tup):
                self.ack(tup)

    def keep_highest(tup):
        counts[tup.partition] = max(counts[tup.partition], tup.total)

    builder = TopologyBuilder("counting", Config(message_timeout=None, max_pending=1_000_000))
    builder.set_spout("source", spout, 2)
    builder.set_bolt("witness", Witness()).shuffle_grouping("source")
    builder.set_bolt("count", Count(), 2).fields_grouping("source", "partition")
    builder.set_bolt("keep", calling(keep_highest)).shuffle_grouping("count")
    return builder.create_topology()


@pytest.mark.parametrize("topic_ids", ["known", "hidden"])
def test_a_count_stays_exact_when_records_come_again_from_another_leader(
    kafka, topic, group, cluster, caplog, monkeypatch, topic_ids
):
    def witness(tup):
        flow.note(tup)
        return is_acking

    if topic_ids == "hidden":  # The spout then compares the oldest records of two replicas.
        zero = property(lambda _: Uuid(0, 0), lambda *_: None)
        monkeypatch.setattr(TopicDescription, "topic_id", zero, raising=False)
    flow, counts, is_acking = Flow(kafka, topic), Counter(), True
    topology = counting(KafkaSpout(kafka.servers, topic, group), counts, witness)
    job = cluster.submit(topology)
    with flow.running():
        flow.advance(job)
        flow.await_commits(job, group)
        is_acking = False  # The positions stay under the first leader, while the count goes on.
        flow.advance(job)
        with kafka.killed(BROKERS[0]):
            flow.advance(job)
            read = len(flow.seen[0])
            wait_until(lambda: counts[0] >= read, "the second leader's records to be counted")
            job.kill(wait=0)
            is_acking = True
            flow.advance(job := cluster.submit(topology))
        flow.advance(job)
    wait_until(lambda: min(counts.values()) >= flow.sent // 3, lambda: f"more than {counts}")
    flow.finish(job, group)
    assert all(it.repeated and not it.lost and not it.invented for it in flow.verdicts()), flow.verdicts()
    assert counts == dict.fromkeys(range(3), flow.sent // 3)
    assert FALSE_ALARM.findall(caplog.text) == []


def test_a_partition_with_no_leader_holds_up_no_other(kafka, group, cluster):
    leader = other_than(kafka.coordinator())
    flow = Flow(kafka, topic := kafka.create_topic(leaders=[leader, other_than(leader)], copies=1))
    kafka.produce(topic, numbered(200))
    flow.sent = 200
    with kafka.killed(leader):
        wait_until(lambda: kafka.describe(topic)[0].leader == -1, "no leader", pause=0.2)
        job = cluster.submit(chain(KafkaSpout(kafka.servers, topic, group), calling(flow.note)))
        wait_until(lambda: len(flow.seen[1]) == 100, job.status)
        wait_until(lambda: f"leader of {topic}[0]" in str(source(job).outage), job.status)
    flow.finish(job, group)
    assert flow.verdicts() == [EXACT] * 2


def test_a_job_leaves_a_silent_broker_when_its_requests_time_out(kafka, topic, group, cluster, caplog):
    flow, copy = Flow(kafka, topic), kafka.create_topic()
    spout = KafkaSpout(kafka.servers, topic, group, settings=IMPATIENT)
    sink = KafkaPublish(kafka.servers, copy, payload="value", settings=IMPATIENT)
    job = cluster.submit(chain(spout, Filter(lambda tup: flow.note(tup) or True), sink))
    with flow.running():
        flow.advance(job)
        with kafka.frozen(kafka.coordinator()):
            flow.advance(job)
            goal = flow.sent
            wait_until(lambda: source(job).counters.acked > goal, job.status)
        flow.advance(job)
    flow.finish(job, group)
    assert flow.verdicts() == [EXACT] * 3
    assert_each_once(flow.sent, [int(record.value()) for record in kafka.records(copy)])
    assert FALSE_ALARM.findall(caplog.text) == []


def assert_each_once(count, numbers):
    """In any order, since they come from several partitions."""
    verdict = judge(range(count), numbers)
    assert verdict.lost == verdict.repeated == verdict.invented == [], verdict


def other_than(broker):
    return next(id for id in BROKERS if id != broker)


def await_no_outage(job, *components):
    wait_until(lambda: not any(job.status().components[name].outage for name in components), job.status)
