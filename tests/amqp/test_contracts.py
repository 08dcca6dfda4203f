import json

import pytest

from bolts import AmqpPublish
from spouts import AmqpSpout
from tests.sinks.contract import Destination, SinkContract
from tests.sinks.relay import Relay
from tests.spouts.contract import SpoutContract
from tests.support.rabbitmq import PASSWORD


@pytest.fixture
def source(rabbit, queue):
    def fill(values):
        rabbit.publish(queue, values, message_id="the same for all")
        return lambda: AmqpSpout(rabbit.url(), queue)

    return fill


class Queue(Destination):
    secret = PASSWORD

    def __init__(self, rabbit, queue, relay):
        self._rabbit, self._queue = rabbit, queue
        self._url = rabbit.url(port=relay.port)
        self._received = []
        self.outage, self.withholding = relay.outage, relay.withholding

    def sink(self):
        return AmqpPublish(self._url, self._queue)

    def misconfigured_sink(self):
        return AmqpPublish(self._url, exchange="absent"), "no exchange 'absent'"

    def received(self):
        self._received += [tuple(json.loads(it).values()) for *_, it in self._rabbit.take_all(self._queue)]
        return self._received


@pytest.fixture
def destination(rabbit, queue):
    with Relay(rabbit.port) as relay:
        yield Queue(rabbit, queue, relay)


class TestSpout(SpoutContract):
    pass


class TestSink(SinkContract):
    pass
