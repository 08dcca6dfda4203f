"""What the spout emits, and from which subscriptions."""

import time
from collections import Counter

import pytest
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from spouts import MqttSpout
from tests.mqtt.reading import numbered, reader
from tests.support.mosquitto import Mosquitto
from topology import Guarantee


def test_payloads_and_metadata_arrive_as_they_were_sent(mosquitto, version):
    payloads = [b"", b"\x00\xff\xfe", b"x" * 127, b"y" * 20_000, bytes(range(256)) * 12_000]
    with reader(MqttSpout(mosquitto.url(version), "home/#")) as job:
        mosquitto.publish("home/küche/🙂", payloads)
        job.await_values(payloads)
        for qos in (0, 2):
            mosquitto.publish("home", [b"%d" % qos], qos)
            job.await_values([b"%d" % qos])
    assert job.values == [*payloads, b"0", b"2"]
    assert [(it.topic, it.qos) for it in job.tuples] == [("home/küche/🙂", 1)] * 5 + [
        ("home", 0),
        ("home", 1),
    ]
    assert {(it.retained, it.properties) for it in job.tuples} == {(False, None)}
    assert job.tuples[0].timestamp == pytest.approx(time.time() * 1000, abs=600_000)


def test_a_filter_that_nothing_matches_is_pointed_out(mosquitto, monkeypatch, caplog):
    monkeypatch.setattr("spouts.silence.PATIENCE_SECONDS", 0)
    with reader(MqttSpout(mosquitto.url("5"), "meters/*/power"), 2) as job:
        job.until(lambda: "compare their topics with 'meters/*/power'" in caplog.text)
    assert "subscribed to 'meters/*/power' at " in caplog.text
    assert caplog.text.count("no message has come") == caplog.text.count("Write + for one level") == 1


def test_a_filter_that_has_matched_is_not_doubted(mosquitto, monkeypatch, caplog):
    monkeypatch.setattr("spouts.silence.PATIENCE_SECONDS", 0)
    mosquitto.publish("meters/a/power", [b"1"], retain=True)
    with reader(MqttSpout(mosquitto.url("5"), "meters/+/power")) as job:
        job.await_values([b"1"])
        job.await_gauge("lag", 0)  # A tick has passed.
    assert "no message has come" not in caplog.text


def test_a_payload_too_large_for_a_field_is_a_dead_letter(mosquitto, version, monkeypatch):
    monkeypatch.setattr("spouts.mqtt.receiver.MAX_VALUE_BYTES", limit := 1 << 20)
    with reader(MqttSpout(mosquitto.url(version), "a")) as job:
        mosquitto.publish("a", [bytes(limit), b"start" + bytes(limit), b"last"])
        assert list(map(len, job.await_values([b"last"]))) == [limit, 4]
        job.await_gauge("oversized", 1)
        (letter,) = job.job.dead_letters()
    assert letter.values["value"] == b"start".ljust(64 << 10, b"\0")
    assert f"on the topic 'a' has {limit + 5:,} bytes" in letter.reason


def test_properties_come_through_the_journal(mosquitto):
    properties = Properties(PacketTypes.PUBLISH)
    properties.UserProperty = ("id", "7" * 200)
    properties.ContentType, properties.CorrelationData = "text/plain", b"\xff"
    spout = MqttSpout(mosquitto.url(), "a")
    with reader(spout, stopped=True) as job:
        mosquitto.publish("a", [b"with"], properties=properties)
        mosquitto.publish("a", [b"without"])
        job.await_gauge("lag", 2)
    with reader(spout) as job:
        job.await_values([b"with", b"without"])
    expected = {"id": "7" * 200, "content_type": "text/plain", "correlation_data": b"\xff"}
    assert [tup.properties for tup in job.tuples] == [expected, None]


def test_topics_go_to_the_first_stream_that_matches(mosquitto, version):
    topics = ["home/a/lamp", "home/b/lamp", "home/b/door", "ignored", "garden/x", "garden/x/y", "home"]
    streams = {"lamps": "home/+/lamp", "rest": ["home/b/#", "garden/#"]}
    with reader(MqttSpout(mosquitto.url(version), ["home/#", "garden/+"], streams=streams)) as job:
        mosquitto.publish(topics.__getitem__, topics)
        job.await_values([b"home", b"garden/x", b"home/b/lamp"])
    assert {tup.topic: tup._stream for tup in job.tuples} == {
        "home/a/lamp": "lamps",
        "home/b/lamp": "lamps",
        "home/b/door": "rest",
        "garden/x": "rest",
        "home": "default",
    }


@pytest.mark.parametrize("tasks", [1, 2])
@pytest.mark.parametrize("retained", [True, False])
def test_a_retained_message_comes_once_or_if_asked_never(mosquitto, version, tasks, retained):
    mosquitto.publish("a/state", [b"old"], retain=True)
    seen = []
    for run in range(2):
        with reader(MqttSpout(mosquitto.url(version), "a/#", retained=retained), tasks) as job:
            mosquitto.publish("a/state", live := numbered(run * 2, run * 2 + 2), retain=True)
            job.await_values(live)
        seen += [(tup.value, tup.retained) for tup in job.tuples]
    assert sorted(seen) == [(it, False) for it in numbered(0, 4)] + [(b"old", True)] * retained


@pytest.mark.parametrize("guarantee", [Guarantee.AT_LEAST_ONCE, Guarantee.AT_MOST_ONCE])
def test_parallel_tasks_share_the_messages(mosquitto, version, guarantee):
    with reader(MqttSpout(mosquitto.url(version), "$share/ours/a"), 3, guarantee=guarantee) as job:
        mosquitto.publish("a", sent := numbered(0, 300))
        assert Counter(job.await_values(sent)) == Counter(sent)
        job.until(lambda: job.source.counters.acked == 300)
        assert [it.counters.emitted for it in job.job._worker.report().tasks if it.is_spout] == [100] * 3


def test_a_filter_that_is_not_shared_is_the_first_task_s_alone(mosquitto, caplog):
    with reader(MqttSpout(mosquitto.url(), ["plain", "$share/ours/dealt"]), 2) as job:
        mosquitto.publish(lambda at: "plain" if at < 10 else "dealt", sent := numbered(0, 30))
        assert Counter(job.await_values(sent)) == Counter(sent)
        job.until(lambda: job.source.counters.acked == 30)
        assert sorted(it.counters.emitted for it in job.job._worker.report().tasks if it.is_spout) == [10, 20]
    mosquitto.publish("dealt", sent := numbered(30, 40))
    with reader(MqttSpout(mosquitto.url(), "plain"), 2) as job:  # The second task still empties its session.
        assert Counter(job.await_values(sent)) == Counter(sent)
    assert caplog.text.count("Only its first task receives") == 1


def test_a_rebalance_strands_and_doubles_nothing(version):
    with Mosquitto("log_type all") as broker:
        spout = MqttSpout(broker.url(version), "$share/ours/a", client_id="job")
        with reader(spout, 1):
            pass
        with reader(spout, 3, stopped=True) as job:
            broker.publish("a", numbered(0, 90))
            job.await_gauge("lag", 90)
        broker.publish("a", numbered(90, 300))  # Dealt to three sessions, none of them connected.

        with reader(spout, 1) as job:
            job.until(
                lambda: all(f"as job-{n} (p{5 if version == '5' else 2}, c1" in broker.log for n in (1, 2))
            )
            broker.publish("a", numbered(300, 330))
            assert Counter(job.await_values(numbered(0, 330))) == Counter(numbered(0, 330))
        with reader(spout, 2) as job:
            broker.publish("a", sent := numbered(330, 360))
            assert Counter(job.await_values(sent)) == Counter(sent)
            assert job.source.gauges["lost_sessions"] == 0


def test_a_filter_that_is_gone_is_unsubscribed(version):
    with Mosquitto("log_type all") as broker:
        with reader(MqttSpout(broker.url(version), "old")):
            pass
        broker.publish("old", [b"queued"])
        with reader(MqttSpout(broker.url(version), "new")) as job:
            job.until(lambda: "Sending UNSUBACK" in broker.log)
            broker.publish("old", [b"unwanted"])
            broker.publish("new", [b"wanted"])
            assert job.await_values([b"wanted"]) == [b"queued", b"wanted"]


@pytest.mark.parametrize("filter", ["a", "$share/mine/a"])
def test_a_dry_run_takes_nothing_from_a_live_job(mosquitto, filter):
    spout = MqttSpout(mosquitto.url(), filter, client_id="job")
    with reader(spout) as live, reader(spout, 2, dry=True) as dry:
        mosquitto.publish("a", sent := numbered(0, 50))
        assert Counter(dry.await_values(sent)) == Counter(live.await_values(sent)) == Counter(sent)


def test_another_home_has_a_session_of_its_own(mosquitto, monkeypatch, tmp_path):
    with reader(spout := MqttSpout(mosquitto.url(), "a")) as one:
        monkeypatch.setenv("TOPOLOGY_HOME", str(tmp_path / "other"))
        with reader(spout) as other:
            mosquitto.publish("a", sent := numbered(0, 50))
            assert one.await_values(sent) == other.await_values(sent) == sent
