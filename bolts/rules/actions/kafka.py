"""The action `kafka`."""

from collections.abc import Hashable
from functools import cached_property
from typing import Any

from bolts.rules.actions.action import Action, Dot
from bolts.rules.actions.brokers import kafka_settings
from bolts.rules.actions.properties import require_choice
from bolts.rules.actions.templates.filling import fill_address
from bolts.rules.actions.templates.template import Template
from bolts.sinks.kafka import TOPIC, TOPIC_RULE, KafkaPublish
from bolts.sinks.publishing import Message
from topology.api.errors import BadRecord, BadSetting
from topology.connect.settings import REFERENCE

# As in eKuiper, a broker may create a missing topic. One that will not holds the producer up this long.
_CREATING = {"allow.auto.create.topics": True, "topic.metadata.propagation.max.ms": 10_000}


class Kafka(Action, kw_only=True):
    NEEDLESS = (*Action.NEEDLESS, "maxAttempts", "requiredACKs", "batchBytes")
    ALIASES = {"saslPassword": "password"}

    brokers: str
    topic: str
    key: str = ""
    sasl_auth_type: str = "none"
    sasl_user_name: str = ""
    password: str = ""
    compression: str = "none"

    def check(self) -> None:
        require_choice("compression", self.compression, ("none", "gzip", "snappy", "lz4", "zstd"))
        if not TOPIC.fullmatch(REFERENCE.sub("x", "x".join(self._topic.literals))):
            raise BadSetting(f"{self.topic[:250]!r} {TOPIC_RULE}")
        _ = self._key
        super().check()

    @property
    def destination(self) -> Hashable:
        return "kafka", self.brokers, *self._settings.items()

    def sink(self) -> KafkaPublish:
        return KafkaPublish(self.brokers, "{topic}", settings=self._settings)

    def message(self, dot: Dot) -> Message:
        if not TOPIC.fullmatch(topic := fill_address(self._topic, dot)):
            raise BadRecord(f"{topic[:250]!r} {TOPIC_RULE}")
        return Message(self.body(dot), topic, fill_address(self._key, dot).encode() if self.key else None)

    @cached_property
    def _topic(self) -> Template:
        return Template("the topic", self.topic)

    @cached_property
    def _key(self) -> Template:
        return Template("the key", self.key)

    @cached_property
    def _settings(self) -> dict[str, Any]:
        login = kafka_settings(self.sasl_auth_type, self.sasl_user_name, self.password, self)
        return login | _CREATING | {"compression.type": self.compression.lower()}
