"""What MqttPublish does beyond the contract of all sinks."""

from types import SimpleNamespace

import pytest
from paho.mqtt.client import Client

from bolts import MqttPublish
from tests.sinks.contract import live, rows, store
from tests.sinks.relay import Relay
from tests.support.mosquitto import Mosquitto
from tests.support.waiting import wait_until
from topology import TopologyFailed


def reasons(letters):
    return {letter.values["id"]: letter.reason for letter in letters}


def test_a_topic_that_a_broker_would_hang_up_on_is_a_dead_letter(mosquitto, version):
    given = list(enumerate(["a/b", "+", "a#", "nul\0", "tab\t", "\uffff", "x" * 70_000, "/" * 300, "é"]))
    with mosquitto.listening("#") as messages:
        letters, _ = store(MqttPublish(mosquitto.url(version), "out/{text}", payload="id"), given)
        wait_until(lambda: len(messages) == 2)
    assert [(it.topic, it.payload, it.qos) for it in messages] == [("out/a/b", b"0", 1), ("out/é", b"8", 1)]
    assert sorted(reasons(letters)) == [1, 2, 3, 4, 5, 6, 7]
    assert "wildcard" in reasons(letters)[1] and "U+0009" in reasons(letters)[4]


def test_messages_do_not_wait_for_each_other_s_confirmations(mosquitto, version):
    with Relay(mosquitto.port) as relay, mosquitto.listening("a") as messages:
        sink = MqttPublish(f"mqtt://127.0.0.1:{relay.port}?version={version}", "a")
        sink.batch_size, sink.batch_seconds = 10, 3600
        with live(sink, first=10) as running, relay.withholding(lose=False):
            running.feed(rows(10, 20))
            wait_until(lambda: len(messages) == 20, "ten unconfirmed messages")
            assert running.forwarded == rows(0, 10)


def test_a_long_message_on_a_slow_link_is_waited_for(mosquitto, monkeypatch):
    """A stand-in for the link takes one piece at each try, and a minute by the client's clock for each."""
    send, clock = Client._sock_send, SimpleNamespace(now=0.0, has_room=True)

    def trickle(client, data):
        if len(data) > 100:
            clock.has_room = not clock.has_room
            if not clock.has_room:
                raise BlockingIOError
        count = send(client, data)
        clock.now += 60 * (len(client.outgoing) > len(data))
        return count

    for module in ("topology.connect.mqtt.client", "topology.connect.mqtt.connection", "bolts.sinks.mqtt"):
        monkeypatch.setattr(f"{module}.time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(Client, "_sock_send", trickle)
    given = [(0, "x" * 500_000)]
    assert store(MqttPublish(mosquitto.url(), "a"), given) == ([], given)
    assert mosquitto.log.count("New client connected") == 1


def test_a_refused_topic_is_a_dead_letter_unless_all_go_there(tmp_path):
    (rules := tmp_path / "acl").write_text("topic write open\n")
    with Mosquitto(f"acl_file {rules}") as broker:
        letters, forwarded = store(MqttPublish(broker.url(), "{text}"), [(0, "closed"), (1, "open")])
        assert "not authorized" in reasons(letters)[0] and forwarded == [(1, "open")]
        with pytest.raises(TopologyFailed, match="'closed': not authorized"):
            store(MqttPublish(broker.url(), "closed"), rows(0, 1))


@pytest.mark.parametrize(
    ("limit", "expected"), [("max_packet_size 500", "takes 500"), ("message_size_limit 500", "too large")]
)
def test_a_message_past_the_broker_s_limit_is_a_dead_letter(limit, expected):
    with Mosquitto(limit) as broker:
        letters, forwarded = store(MqttPublish(broker.url(), "a"), [(0, "x" * 600), (1, "small")])
    assert expected in reasons(letters)[0] and forwarded == [(1, "small")]


def test_retain_leaves_the_last_message_for_later_subscribers(mosquitto, version):
    store(MqttPublish(mosquitto.url(version), "a", payload="text", retain=True), rows(0, 3))
    with mosquitto.listening("a") as messages:
        assert wait_until(lambda: messages)[0].payload == b"text 2"


@pytest.mark.parametrize(
    ("setting", "expected"), [("retain_available false", "retain"), ("max_qos 0", "QoS 0")]
)
def test_a_broker_that_lacks_what_is_needed_stops_the_job(setting, expected):
    with Mosquitto(setting) as broker, pytest.raises(TopologyFailed, match=expected):
        store(MqttPublish(broker.url(), "a", retain=True), rows(0, 1))
