"""The action `mqtt`."""

from collections.abc import Hashable
from functools import cached_property
from typing import Literal

from bolts.rules.actions.action import Action, Dot
from bolts.rules.actions.brokers import mqtt_url
from bolts.rules.actions.templates.filling import fill_address
from bolts.rules.actions.templates.template import Template
from bolts.sinks.mqtt import MqttPublish
from bolts.sinks.publishing import Message
from topology.api.errors import BadRecord, BadSetting
from topology.connect.drivers import require_driver
from topology.connect.mqtt.topics import fault_in_topic


class Mqtt(Action, kw_only=True):
    server: str
    topic: str
    qos: Literal[0, 1, 2] = 1
    """Whatever it is, the broker confirms each message at QoS 1."""
    retained: bool = False
    client_id: str = ""
    username: str = ""
    password: str = ""
    protocol_version: str | int = ""

    def check(self) -> None:
        require_driver("paho", "mqtt", "it")
        if fault := fault_in_topic("value".join(self._topic.literals)):
            raise BadSetting(f"it cannot publish to {self.topic[:200]!r}: {fault}.")
        super().check()

    @property
    def destination(self) -> Hashable:
        return "mqtt", self._url, self.retained, self.client_id

    def sink(self) -> MqttPublish:
        return MqttPublish(self._url, "{topic}", retain=self.retained, client_id=self.client_id or None)

    def message(self, dot: Dot) -> Message:
        if fault := fault_in_topic(topic := fill_address(self._topic, dot)):
            raise BadRecord(f"{topic[:200]!r} cannot be a topic: {fault}.")
        return Message(self.body(dot), topic)

    @cached_property
    def _topic(self) -> Template:
        return Template("the topic", self.topic)

    @cached_property
    def _url(self) -> str:
        return mqtt_url(self.server, self.username, self.password, self.protocol_version, self)
