import json
import logging
from contextlib import closing, contextmanager

import pytest

from bolts.sinks import kafka_writer
from bolts.sinks.kafka import KafkaPublish
from bolts.sinks.publishing import Message
from tests.sinks.contract import Destination, SinkContract, live, rows, store
from tests.support.kafka import PASSWORD, USER
from tests.support.waiting import wait_until
from topology import GraphError, Guarantee, TopologyFailed, Unavailable
from topology.connect.kafka import ClientSettings
from topology.testing import run_bolt


class Topic(Destination):
    """A broker tells clients its own address, so no relay can stand between. It is paused instead."""

    secret = PASSWORD

    def __init__(self, kafka):
        self._kafka, self.name = kafka, kafka.create_topic()

    def sink(self, topic=None, password="${KAFKA_PASSWORD}"):
        settings = {
            "security.protocol": "SASL_SSL",
            "ssl.ca.location": self._kafka.ca_file,
            "sasl.mechanism": "PLAIN",
            "sasl.username": USER,
            "sasl.password": password,
        }
        return KafkaPublish(self._kafka.secure_servers, topic or self.name, settings=settings)

    def misconfigured_sink(self):
        return self.sink("no-such-topic"), "no records for the topic 'no-such-topic'.*Unknown topic"

    def received(self):
        return [tuple(json.loads(each.value()).values()) for each in self._kafka.records(self.name)]

    def outage(self):
        return self._kafka.paused()

    @contextmanager
    def withholding(self, lose):
        """Losing a report is the producer's own affair: see the test with a short socket timeout."""
        silence, silences = kafka_writer.RecordWriter._silence, []
        with pytest.MonkeyPatch.context() as patch, self.outage():
            patch.setattr(kafka_writer.RecordWriter, "_silence", lambda it: silences.append(1) or silence(it))
            yield lambda: silences


@pytest.fixture
def destination(kafka, monkeypatch):
    monkeypatch.setenv("KAFKA_PASSWORD", PASSWORD)
    monkeypatch.setattr(kafka_writer, "REPORT_SECONDS", 0.3)
    return Topic(kafka)


class TestContract(SinkContract):
    pass


@pytest.mark.parametrize("guarantee", [Guarantee.AT_LEAST_ONCE, Guarantee.AT_MOST_ONCE])
def test_requests_that_time_out_are_sent_again_and_stored_once(kafka, destination, guarantee, caplog):
    sink = KafkaPublish(kafka.servers, destination.name, settings={"socket.timeout.ms": 300})
    with live(sink, guarantee=guarantee) as running:
        with destination.outage():
            running.feed(rows(1, 50))
            wait_until(lambda: "Timed out ProduceRequest" in caplog.text, "the client to hang up")
        running.await_done(50)
        assert running.forwarded == rows(0, 50)
    assert destination.received() == rows(0, 50)


def test_at_most_once_what_the_client_gives_up_between_tries_is_not_sent_again(kafka, destination):
    class Late(KafkaPublish):
        def execute_batch(self, batch):
            self._writer._producer.flush(60)  # As if ticks had polled until the client's time was up.
            super().execute_batch(batch)

    sink = Late(kafka.servers, destination.name, settings={"message.timeout.ms": 3000})
    with live(sink, guarantee=Guarantee.AT_MOST_ONCE) as running:
        with destination.outage():
            running.feed(rows(1, 2))
            (letter,) = wait_until(running.job.dead_letters, "the record to be given up")
        running.feed(rows(2, 3))
        running.await_done(3)
    assert "may or may not have arrived" in letter.reason
    assert destination.received() in (rows(0, 3), rows(0, 3)[::2])


def test_keys_go_where_java_sends_them(kafka):
    # Java's murmur2 of each, from Kafka's own tests.
    hashes = {
        "21": -973932308,
        "foobar": -790332482,
        "a-little-bit-long-string": -985981536,
        "abc": 479470107,
    }
    topic = kafka.create_topic(partitions=7)
    keys = [21, "foobar", b"a-little-bit-long-string", "abc", None, [1]]
    result = run_bolt(KafkaPublish(kafka.servers, topic, key="k"), [{"k": key} for key in keys])
    found = {each.key() and each.key().decode(): each.partition() for each in kafka.records(topic)}
    assert found.pop(None) in range(7)
    assert found == {key: (hash & 0x7FFFFFFF) % 7 for key, hash in hashes.items()}
    assert ["not a single value" in letter.reason for letter in result.dead_letters] == [True]


@pytest.mark.parametrize("size", [5_000, 2_000_000], ids=["for the topic", "for the client"])
def test_an_oversized_record_is_the_only_dead_letter(kafka, size):
    topic = kafka.create_topic(config={"max.message.bytes": "2000"})
    values = [b"%d" % n if n != 5 else b"\xff" * size for n in range(12)]
    result = run_bolt(KafkaPublish(kafka.servers, topic, payload="v"), [{"v": value} for value in values])
    (letter,) = result.dead_letters
    assert f"{size:,} bytes" in letter.reason and "too large" in letter.reason
    assert ("'message.max.bytes'" in letter.reason) == (size > 1_000_000)
    assert sorted(each.value() for each in kafka.records(topic)) == sorted([*values[:5], *values[6:]])


def test_a_compacted_topic_refuses_only_records_with_no_key(kafka):
    topic = kafka.create_topic(config={"cleanup.policy": "compact"})
    result = run_bolt(KafkaPublish(kafka.servers, topic, key="k"), [{"k": k} for k in ["a", None, "b"]])
    assert [letter.values for letter in result.dead_letters] == [{"k": None}]
    assert sorted(each.key() for each in kafka.records(topic)) == [b"a", b"b"]


def test_a_key_keeps_its_order_when_a_request_is_rejected_after_an_outage(kafka):
    topic = kafka.create_topic(config={"cleanup.policy": "compact"})
    client = ClientSettings("KafkaPublish", kafka.servers, None, {})
    messages = [Message(b"%d" % n, topic, None if n == 2 else b"a") for n in range(4)]
    with closing(kafka_writer.RecordWriter(client, logging.getLogger(), topic)) as writer:
        writer.write(messages[:1])
        with kafka.paused(), pytest.raises(Unavailable):
            writer.write(messages[1:3])
        writer.write(messages[1:])
    assert [int(each.value()) for each in kafka.records(topic)] == [0, 1, 3]


@pytest.mark.parametrize(
    ("config", "keyless"),
    [({"cleanup.policy": "compact"}, [1]), ({"max.message.bytes": "600000"}, [])],
    ids=["for one record", "for its size"],
)
def test_a_key_keeps_its_order_when_a_request_is_rejected(kafka, config, keyless):
    topic = kafka.create_topic(config=config)
    given = [{"k": None if n in keyless else "a", "v": b"%10000d" % n} for n in range(150)]
    sink = KafkaPublish(kafka.servers, topic, key="k", payload="v")
    sink.batch_size, sink.batch_seconds = len(given), 60
    assert len(run_bolt(sink, given).dead_letters) == len(keyless)
    assert [int(each.value()) for each in kafka.records(topic)] == [n for n in range(150) if n not in keyless]


def test_a_full_client_queue_only_waits(kafka, destination):
    sink = KafkaPublish(kafka.servers, destination.name, settings={"queue.buffering.max.messages": 10})
    store(sink, rows(0, 45))
    assert destination.received() == rows(0, 45)


def test_a_topic_from_a_field_is_that_tuples_affair(kafka):
    topic = kafka.create_topic()
    result = run_bolt(KafkaPublish(kafka.servers, "{to}"), [{"to": to} for to in ["missing", topic, "a b"]])
    missing, illegal = (letter.reason for letter in result.dead_letters)
    assert "Unknown topic" in missing and "not a topic's name" in illegal
    assert result.emitted == [(topic,)] and len(kafka.records(topic)) == 1


def test_a_topic_that_the_broker_will_not_create_is_not_blamed_on_the_address(kafka, monkeypatch):
    monkeypatch.setattr(kafka_writer, "REPORT_SECONDS", 0.05)
    settings = {"allow.auto.create.topics": True, "topic.metadata.propagation.max.ms": 600_000}
    with live(KafkaPublish(kafka.servers, "never-created", settings=settings), first=0) as running:
        running.feed(rows(0, 1))
        wait_until(lambda: "a topic may be missing" in str(running.status("sink").outage))
        running.job.kill(wait=0)


def test_an_idle_sink_still_serves_its_client(kafka, destination, caplog):
    settings = {"statistics.interval.ms": 50, "stats_cb": lambda _: logging.warning("polled")}
    with live(KafkaPublish(kafka.servers, destination.name, settings=settings), first=0):
        wait_until(lambda: "polled" in caplog.text)


def test_a_wrong_password_stops_the_job(destination):
    with pytest.raises(TopologyFailed, match="Authentication failed") as stop:
        store(destination.sink(password="not-the-passw0rd"), rows(0, 1))
    assert "not-the-passw0rd" not in str(stop.value)


def test_a_job_that_is_killed_in_an_outage_ends(destination, caplog):
    with live(destination.sink()) as running, destination.outage():
        running.feed(rows(1, 5))
        running.await_outage()
        assert not running.job.kill(wait=0).drained
    assert "was not closed" not in caplog.text


@pytest.mark.parametrize(
    ("topic", "options", "message"),
    [
        ("a/b", {}, "not a topic's name"),
        (["a"], {}, "is text"),
        ("a", {"key": ["id"]}, "names one field"),
        ("a", {"settings": {"acks": 0}}, "in-sync replica"),
    ],
)
def test_wrong_arguments(topic, options, message):
    with pytest.raises(GraphError, match=message):
        KafkaPublish("127.0.0.1:9092", topic, **options)


@pytest.mark.soak
def test_a_broker_that_crashes_and_restarts_has_each_record_once(kafka, destination):
    with live(destination.sink()) as running:
        running.feed(rows(1, 50_000))
        running.await_done(2)
        kafka.stop()
        running.feed(rows(50_000, 51_000))
        running.await_outage()
        kafka.start()
        running.await_done(51_000)
    assert destination.received() == rows(0, 51_000)
