import json
from contextlib import ExitStack

import pytest

from bolts import MqttPublish
from spouts import MqttSpout
from tests.sinks.contract import Destination, SinkContract
from tests.sinks.relay import Relay
from tests.spouts.contract import SpoutContract
from tests.support.mosquitto import Mosquitto


class TestSpout(SpoutContract):
    @pytest.fixture
    def source(self, mosquitto, version):
        """Only retained messages wait for a subscriber that does not exist yet."""

        def fill(values):
            mosquitto.publish(lambda at: f"in/{at}", values, retain=True)
            return lambda: MqttSpout(mosquitto.url(version), "in/#")

        return fill


class Topic(Destination):
    secret = "s3cret-of-the-broker"

    def __init__(self, resources, version):
        broker = resources.enter_context(Mosquitto(passwords={"etl": self.secret}))
        relay = resources.enter_context(Relay(broker.port))
        self._messages = resources.enter_context(broker.listening("out"))
        self._url = f"mqtt://etl:%s@127.0.0.1:{relay.port}?version={version}"
        self.outage, self.withholding = relay.outage, relay.withholding

    def sink(self):
        return MqttPublish(self._url % self.secret, "out")

    def misconfigured_sink(self):
        return MqttPublish(self._url % f"{self.secret}-not", "out"), "refused the connection.*password"

    def received(self):
        return [tuple(json.loads(message.payload).values()) for message in list(self._messages)]


class TestSink(SinkContract):
    @pytest.fixture
    def destination(self, version):
        with ExitStack() as resources:
            yield Topic(resources, version)
