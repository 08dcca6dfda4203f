"""What state knows a message by, and which of a broker's repeats are recognised."""

from types import SimpleNamespace

import pytest

from spouts import MqttSpout
from spouts.mqtt.repeats import Repeats
from spouts.mqtt.rows import rows_of
from tests.mqtt.reading import numbered, reader
from tests.sinks.relay import Relay
from tests.spouts.contract import locating
from topology.connect.mqtt import packets

FIRST, RESENT = 2, 10


def deliveries(ids, flags, payload=b"same"):
    return [(payload, b"a", flags, b"", id) for id in ids]


@pytest.mark.parametrize(
    ("journalled", "again", "new"),
    [
        ([5, 6, 7], deliveries([6, 7, 8], RESENT), [8]),
        ([5, 6, 7], deliveries([0], 0) + deliveries([7], RESENT), [0]),
        ([65_534, 65_535, 1], deliveries([65_535, 1, 2], RESENT), [2]),
        ([5, 6, 7], deliveries([6, 7], FIRST), [6, 7]),
        ([5, 6, 7], deliveries([6, 7], RESENT, b"other"), [6, 7]),
        ([5, 6, 7], deliveries([8, 6, 7], RESENT), [8, 6, 7]),
        ([5, 6, 7], deliveries([7, 5], RESENT), [5]),
        ([5, 6, None], deliveries([5, 6], RESENT), [5, 6]),
        ([1, 2, 3], deliveries([1, 2, 3], RESENT), [1, 2, 3]),
        ([2, 3, 1], deliveries([2, 3], RESENT), [2, 3]),
    ],
)
def test_only_the_flagged_end_of_what_was_received_is_a_repeat(journalled, again, new):
    latest = [id and rows_of(deliveries([id], FIRST))[0] for id in journalled]
    repeats = Repeats(SimpleNamespace(latest=lambda _: latest))
    repeats.expect()
    assert [id for *_, id in repeats.without(again)] == new


@pytest.fixture
def relay(mosquitto):
    with Relay(mosquitto.port) as relay:
        yield relay


@pytest.fixture
def spout(mosquitto, relay, version):
    """Its session is past the packet id 1."""
    spout = MqttSpout(f"mqtt://127.0.0.1:{relay.port}?version={version}", "a")
    with reader(spout) as job:
        mosquitto.publish("a", [b"first"])
        job.await_values([b"first"])
    return spout


def test_acks_lost_with_a_connection_double_nothing(mosquitto, relay, spout, monkeypatch):
    lost = []
    with reader(spout) as job:
        with monkeypatch.context() as patch:
            patch.setattr(packets, "acks", lambda ids: lost.extend(ids) or b"")
            mosquitto.publish("a", [b"same"] * 10)
            job.until(lambda: len(lost) == 10)
        relay.cut()
        mosquitto.publish("a", [b"same", b"last"])
        assert job.await_values([b"last"]) == [b"same"] * 11 + [b"last"]


def test_acks_lost_with_a_task_double_nothing(mosquitto, spout, monkeypatch):
    with monkeypatch.context() as patch, reader(spout, stopped=True) as job:
        patch.setattr(packets, "acks", lambda _: b"")
        mosquitto.publish("a", [b"same"] * 10)
        job.await_gauge("lag", 10)
    mosquitto.publish("a", [b"same", b"last"])
    with reader(spout) as job:
        assert job.await_values([b"last"]) == [b"same"] * 11 + [b"last"]


def test_numbers_rise_in_each_lane_when_topics_go_to_several_streams(mosquitto):
    spout = MqttSpout(mosquitto.url(), "#", streams={"odd": "1"})
    with reader(spout, stopped=True) as job:
        mosquitto.publish(lambda at: str(at % 2), sent := numbered(0, 40))
        job.await_gauge("lag", 40)
    with reader(locating(spout, found := [])) as job:
        job.await_values(sent)
    lanes = {lane for *_, (lane, _) in found}
    numbers = [[number for *_, (each, number) in found if each == lane] for lane in sorted(lanes)]
    assert numbers == [list(range(0, 40, 2)), list(range(1, 40, 2))]
