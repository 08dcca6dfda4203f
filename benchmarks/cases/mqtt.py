"""The spout and the sink for MQTT 5. Messages are retained, each on its own topic, to be read afterwards."""

import os
from itertools import islice
from queue import SimpleQueue
from urllib.parse import urlsplit

from paho.mqtt.client import Client, MQTTv5
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from benchmarks.cases.case import (
    Case,
    Step,
    as_json,
    batches,
    begin,
    digits,
    each_n,
    n_in,
    place,
    read_digits,
    running,
    serving,
)
from bolts import MqttPublish
from spouts import MqttSpout
from tests.support.mosquitto import Mosquitto

SERVER = serving(lambda: Mosquitto("max_queued_messages 0", "max_inflight_messages 1000"), Mosquitto.url)


def connected():
    window = Properties(PacketTypes.CONNECT)
    window.ReceiveMaximum = 65_535
    client = Client(CallbackAPIVersion.VERSION2, protocol=MQTTv5)
    client.max_inflight_messages = 1000
    client.connect("127.0.0.1", urlsplit(os.environ["SERVER"]).port, properties=window)
    client.loop_start()
    return client


def retained(count):
    client, arrived = connected(), SimpleQueue()
    client.on_message = lambda _client, _data, message: arrived.put(message.payload)
    client.subscribe(f"{place()}/#", 1)
    yield from islice(iter(lambda: arrived.get(timeout=30), None), count)
    client.disconnect()


def retain(rows):
    for batch in batches(rows, 10_000):  # paho has 65,535 ids for the messages that it holds.
        topics = [f"{place()}/{n}" for n in each_n(batch)]
        running.server.publish(topics.__getitem__, digits(batch), retain=True)


def publish(rows):
    client, topic = connected(), place()
    begin()
    for batch in batches(rows):
        for receipt in [client.publish(f"{topic}/{n}", as_json(key, n), 1, True) for key, n in batch]:
            receipt.wait_for_publish()
        yield from each_n(batch)


CASES = [
    Case(
        "MqttSpout",
        50_000,
        read_digits,
        lambda rows: map(int, retained(len(list(rows)))),
        spout=lambda _: MqttSpout(os.environ["SERVER"], f"{place()}/#"),
        prepare=retain,
        server=SERVER,
    ),
    Case(
        "MqttPublish",
        15_000,
        lambda: [Step(MqttPublish(os.environ["SERVER"], place() + "/{n}", retain=True))],
        publish,
        server=SERVER,
        stored=lambda: n_in(retained(int(os.environ["RECORDS"]))),
    ),
]
