import pytest

from bolts import RouteToTables
from bolts.tables.route import FIELDS
from spouts.amqp.deliveries import FIELDS as AMQP
from spouts.iothub.events import Row
from spouts.kafka.records import FIELDS as KAFKA
from spouts.mqtt.rows import FIELDS as MQTT
from tests.tables.specs import NOON, by_id, message
from topology import GraphError
from topology.testing import run_bolt

HUB = Row._fields
MILLISECONDS = int(NOON.timestamp()) * 1000


def routed(fields, **values):
    given = dict.fromkeys(fields) | {"value": b"{}"} | values
    assert given.keys() == set(fields)
    (copy,) = run_bolt(RouteToTables([by_id("t")]), [given]).emitted
    return dict(zip(FIELDS, copy, strict=True))


def test_filters_are_exact_and_both_must_hold():
    filters = {"all": {}, "hall": {"deviceId": "hall"}, "both": {"deviceId": "hall", "messageType": "door"}}
    specs = [by_id(table, filters=wanted) for table, wanted in filters.items()]
    given = [
        message(0, {}, "hall", "door"),
        message(1, {}, "hall", "Door"),
        message(2, {}, "hallway", "door"),
    ]
    copies = [
        (copy[FIELDS.index("message_id")], copy[0]) for copy in run_bolt(RouteToTables(specs), given).emitted
    ]
    assert copies == [
        *(("0", "iot.all"), ("0", "iot.hall"), ("0", "iot.both")),
        *(("1", "iot.all"), ("1", "iot.hall")),
        ("2", "iot.all"),
    ]


def test_with_no_specs_nothing_is_emitted():
    result = run_bolt(RouteToTables([]), [message(0, {})])
    assert (result.emitted, result.dead_letters) == ([], [])


def test_a_hubs_messages_with_no_id_are_told_apart():
    assert routed(HUB, message_id="", partition="2", sequence_number=7)["message_id"] == "2:7"
    assert routed(HUB, message_id="m1", partition="2", sequence_number=7)["message_id"] == "m1"


def test_mqtt():
    properties = {"messageType": "door", "content_type": "application/json"}
    copy = routed(MQTT, topic="home/hall", timestamp=MILLISECONDS, properties=properties)
    assert (copy["device_id"], copy["message_type"], copy["received"]) == ("home/hall", "door", NOON)
    assert (copy["content_type"], copy["properties"]) == ("application/json", properties)
    assert copy["message_id"] == routed(MQTT)["message_id"] != routed(MQTT, value=b"[]")["message_id"]


def test_kafka():
    place = {"topic": "readings", "partition": 1, "offset": 7, "timestamp": MILLISECONDS}
    copy = routed(
        [*KAFKA, "timestamp", "headers"], key=b"hall", headers=[("$$messageType", b"door")], **place
    )
    assert (copy["device_id"], copy["message_type"], copy["received"]) == ("hall", "door", NOON)
    assert (copy["message_id"], copy["properties"]) == ("readings:1:7", {"$$messageType": "door"})
    with pytest.raises(GraphError, match=r'extra_fields=\["timestamp", "headers"\]'):
        routed(KAFKA)


def test_amqp():
    headers = {"deviceId": "hall", "timestamp_in_ms": MILLISECONDS}
    copy = routed(AMQP, routing_key="home.door", message_id="m1", headers=headers, timestamp=5)
    assert (copy["device_id"], copy["message_id"], copy["received"]) == ("hall", "m1", NOON)
    bare = routed(AMQP, routing_key="home.door", timestamp=5)
    assert (bare["device_id"], bare["message_type"]) == ("home.door", "") and bare["received"].year > 1970
