"""Stopped sinks, full journals, and brokers and stores that go away."""

import signal
import threading
from collections import Counter

import pytest

from local_cluster import LocalCluster
from spouts import MqttSpout
from tests.mqtt.reading import numbered, reader
from tests.sinks.relay import Relay
from tests.support.mosquitto import Mosquitto
from topology import BadSetting, Bolt, Guarantee, TopologyBuilder, TopologyFailed, Unavailable
from topology.connect.mqtt import packets
from topology.store.journal import StoredJournal


def test_a_burst_into_a_stopped_sink_arrives_whole(mosquitto, version):
    sent = [b"%080d" % number for number in range(20_000)]
    with reader(MqttSpout(mosquitto.url(version), "a"), stopped=True) as job:
        if version == "5":
            mosquitto.flood("a", sent)
        else:
            # Here the rate that survives depends on the machine, so the burst comes in lots that the broker
            # can queue beside one whose acks are still on their way. benchmarks/mqtt.py measures that rate.
            for stop in range(500, 20_001, 500):
                mosquitto.flood("a", sent[stop - 500 : stop])
                job.await_gauge("lag", stop)
        job.await_gauge("lag", 20_000)
        job.sink.is_stopped = False
        assert job.await_values(sent) == sent
        job.await_gauge("journal_bytes", 0)
    assert "being dropped" not in mosquitto.log


def test_a_backlog_larger_than_memory_keeps_its_order(mosquitto):
    sent = [number + b" " * 50_000 for number in numbered(0, 200)]
    with reader(MqttSpout(mosquitto.url(), "a"), stopped=True, max_pending=5) as job:
        mosquitto.publish("a", sent[:150])
        job.await_gauge("lag", 150)
        job.sink.is_stopped = False
        mosquitto.publish("a", sent[150:])
        assert job.await_values(sent) == sent


def test_a_full_journal_pauses_the_source_and_says_so(mosquitto, version):
    sent = [number + b" " * 2000 for number in numbered(0, 900)]
    spout = MqttSpout(mosquitto.url(version), "a", journal_bytes=100_000)
    with reader(spout, stopped=True) as job:
        mosquitto.publish("a", sent[:100])
        job.until(lambda: "journal is full" in (job.source.outage or ""))
        mosquitto.publish("a", sent[100:])
        assert job.source.gauges["lag"] <= 100
    with reader(spout) as job:
        assert job.await_values(sent) == sent
        job.until(lambda: job.job.status().healthy)


def test_the_broker_is_acked_only_after_the_journal_has_committed(mosquitto, version, monkeypatch):
    def refuse(*_):
        raise Unavailable("the store is down")

    spout = MqttSpout(mosquitto.url(version), "a")
    with monkeypatch.context() as patch, reader(spout) as job:
        patch.setattr(StoredJournal, "append", refuse)
        mosquitto.publish("a", sent := numbered(0, 50))
        job.until(lambda: "the store is down" in (job.source.outage or ""))
        assert job.values == []
    with reader(spout) as job:
        assert job.await_values(sent) == sent


def test_a_commit_whose_answer_was_lost_doubles_nothing(mosquitto, monkeypatch):
    append, failures = StoredJournal.append, [Unavailable("no answer")] * 2

    def append_unheard(*arguments):
        append(*arguments)
        if failures:
            raise failures.pop()

    monkeypatch.setattr(StoredJournal, "append", append_unheard)
    with reader(MqttSpout(mosquitto.url(), "a")) as job:
        mosquitto.publish("a", sent := numbered(0, 50))
        assert job.await_values(sent) == sent
        job.await_gauge("journal_bytes", 0)


def test_at_most_once_emits_nothing_that_the_broker_may_send_again(version, monkeypatch):
    acking, acks = threading.Event(), packets.acks

    def lose_acks(ids):
        if ids and not acking.is_set():
            relay.cut()
            acking.set()
        return acks(ids)

    with Mosquitto() as broker, Relay(broker.port) as relay:
        spout = MqttSpout(f"mqtt://127.0.0.1:{relay.port}?version={version}", "a")
        with reader(spout, guarantee=Guarantee.AT_MOST_ONCE) as job:
            monkeypatch.setattr(packets, "acks", lose_acks)
            broker.publish("a", sent := numbered(0, 10))
            assert job.await_values(sent) == sent
    assert acking.is_set()


@pytest.mark.parametrize("tasks", [1, 2])
def test_a_broker_that_restarts_is_an_outage_and_loses_nothing(version, tasks):
    with Mosquitto("persistence true") as broker:
        spout = MqttSpout(broker.url(version), "a")
        with reader(spout, tasks, stopped=True) as job:
            broker.publish("a", numbered(0, 100))
            job.await_gauge("lag", 100)
        broker.publish("a", numbered(100, 150))
        broker.stop()
        broker.start()
        broker.publish("a", numbered(150, 200))  # Only a subscription that the broker has saved gets these.
        broker.stop()
        with reader(spout, tasks) as job:
            job.await_values(numbered(0, 100))  # From the journal, with no broker.
            broker.start()
            job.await_values(numbered(0, 200))
            with broker.stopped():
                job.until(lambda: str(broker.port) in (job.source.outage or ""))
            broker.publish("a", numbered(200, 300))
            job.await_values(numbered(0, 300))
            job.until(lambda: job.job.status().healthy)
            assert job.source.gauges["lost_sessions"] == 0


def test_a_lost_session_is_reported_and_made_again(mosquitto, version, caplog):
    with reader(MqttSpout(mosquitto.url(version), "a")) as job:
        mosquitto.stop()
        mosquitto.start()
        mosquitto.publish("a", [b"after"], retain=True)
        job.await_values([b"after"])
        job.await_gauge("lost_sessions", 1)
    assert "has lost the session" in caplog.text


@pytest.mark.parametrize(("filter", "tasks", "gaps"), [("$share/ours/a", 2, 2), ("a", 2, 0)])
def test_each_return_to_a_shared_subscription_is_reported(version, filter, tasks, gaps, caplog):
    with Mosquitto("persistence true") as broker:
        spout = MqttSpout(broker.url(version), filter)
        with reader(spout, tasks) as job:
            assert job.source.gauges["possible_gaps"] == 0
            with broker.stopped():
                job.until(lambda: job.source.outage)
            job.until(lambda: job.job.status().healthy)
            job.await_gauge("possible_gaps", gaps)
        with reader(spout, tasks) as job:  # The broker may have restarted while the job was stopped, too.
            job.await_gauge("possible_gaps", 2 * gaps)
    assert caplog.text.count("may be missing") == 2 * gaps


def test_a_silent_broker_is_an_outage(mosquitto):
    with reader(MqttSpout(mosquitto.url() + "?keepalive=1", "a")) as job:
        mosquitto.process.send_signal(signal.SIGSTOP)
        job.until(lambda: "answer" in (job.source.outage or ""))
        mosquitto.process.send_signal(signal.SIGCONT)
        mosquitto.publish("a", [b"after"])
        job.await_values([b"after"])


def test_a_rename_is_refused_and_a_reset_keeps_the_journal(mosquitto, caplog):
    spout = MqttSpout(mosquitto.url(), "a")
    with reader(spout, stopped=True) as job:
        mosquitto.publish("a", sent := numbered(0, 30))
        job.await_gauge("lag", 30)
    with pytest.raises(BadSetting, match="'source'"), reader(spout, name="renamed"):
        pass
    with reader(spout, name="renamed", reset=True):
        assert "keeps 30 unfinished messages in the journal of 'source'" in caplog.text
    with reader(spout, reset=True) as job:
        assert job.await_values(sent) == sent


def test_a_version_that_cannot_start_leaves_the_old_filters_alone(mosquitto):
    class Broken(Bolt):
        def prepare(self, context):
            subscribed.wait(30)
            raise BadSetting("no such table")

        def execute(self, tup):
            pass

    class Announcing(MqttSpout):
        def open(self, context):
            super().open(context)
            subscribed.set()

    subscribed = threading.Event()
    with reader(MqttSpout(mosquitto.url(), "old")):
        pass
    builder = TopologyBuilder("reading")
    builder.set_spout("source", Announcing(mosquitto.url(), "new"))
    builder.set_bolt("sink", Broken()).shuffle_grouping("source")
    with pytest.raises(TopologyFailed, match="no such table"):
        LocalCluster().run(builder.create_topology())
    mosquitto.publish("old", sent := numbered(0, 10))
    with reader(MqttSpout(mosquitto.url(), "old")) as job:
        assert Counter(job.await_values(sent)) == Counter(sent)
