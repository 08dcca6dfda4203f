"""The same specs, fed by each real broker."""

import pytest
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from local_cluster import LocalCluster
from spouts import AmqpSpout, KafkaSpout, MqttSpout
from tests.sinks.databases import SqliteFile
from tests.support.mosquitto import mosquitto  # noqa: F401
from tests.support.rabbitmq import rabbit  # noqa: F401
from tests.support.waiting import wait_until
from tests.tables.specs import filling, full_log, living_room

pytestmark = pytest.mark.soak

BODIES = [b'{"value": %d}' % n for n in range(50)]


def check(spout, device, tmp_path):
    """`spout` has `BODIES` to read."""
    file = SqliteFile(tmp_path / "test.db")
    specs = [full_log("iot"), living_room("iot") | {"filters": {"deviceId": device}}]
    with LocalCluster() as cluster:
        job = cluster.submit(filling(spout, file.url, specs))
        wait_until(lambda: job.wait(0) or job.status().components["fill"].counters.acked >= 2 * len(BODIES))
    assert set(file.run('SELECT device, content FROM "iot.full_log"')) == {
        (device, it.decode()) for it in BODIES
    }
    latest = set(file.run('SELECT device, value FROM "iot.livingroomtemperature"'))
    assert latest and latest <= {(device, n) for n in range(len(BODIES))}


def test_kafka(kafka, tmp_path):
    topic = kafka.create_topic()
    kafka.produce(topic, BODIES, keys=[b"hall"] * len(BODIES))
    check(
        KafkaSpout(kafka.servers, topic, group=topic, extra_fields=["timestamp", "headers"]), "hall", tmp_path
    )


def test_amqp(rabbit, tmp_path):  # noqa: F811
    queue = rabbit.create_queue()
    rabbit.publish(queue, BODIES, headers={"deviceId": "hall"})
    check(AmqpSpout(rabbit.url(), queue=queue), "hall", tmp_path)


def test_mqtt(mosquitto, tmp_path):  # noqa: F811
    properties = Properties(PacketTypes.PUBLISH)
    properties.UserProperty = ("deviceId", "hall")
    # Retained, so that they wait for the subscription.
    mosquitto.publish(lambda at: f"home/{at}", BODIES, retain=True, properties=properties)
    check(MqttSpout(mosquitto.url(), "home/#", retained=True), "hall", tmp_path)
