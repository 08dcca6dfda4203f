"""The spout for IoT Hub, on the stand-in."""

import os
from itertools import islice
from queue import SimpleQueue
from threading import Thread

from azure.eventhub import EventHubConsumerClient

from benchmarks.cases.case import Case, digits, read_digits, running, serving
from spouts import IotHubSpout
from tests.support.iothub import StandIn


def send(rows):
    running.server.replace(1)
    for body in digits(rows):
        running.server.send(body)


def receive(rows):
    client, arrived = (
        EventHubConsumerClient.from_connection_string(os.environ["SERVER"], "$Default"),
        SimpleQueue(),
    )
    options = {"partition_id": "0", "starting_position": "-1"}
    Thread(
        target=client.receive, args=[lambda _, event: arrived.put(event)], kwargs=options, daemon=True
    ).start()
    for event in islice(iter(lambda: arrived.get(timeout=30), None), len(list(rows))):
        yield int(b"".join(event.body))


CASES = [
    Case(
        "IotHubSpout, on the stand-in",
        15_000,
        read_digits,
        receive,
        spout=lambda _: IotHubSpout(os.environ["SERVER"]),
        prepare=send,
        server=serving(lambda: StandIn(partitions=1), lambda hub: hub.connection_string),
    )
]
