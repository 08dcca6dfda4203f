"""The sink for Kafka topics."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from bolts.sinks.kafka_writer import RecordWriter
from bolts.sinks.payloads import as_key, read_field
from bolts.sinks.publishing import Message, Publisher
from bolts.sinks.templates import Template
from topology.api.context import Context
from topology.api.errors import GraphError
from topology.api.tuples import Rows
from topology.connect.kafka import ClientSettings

ACKS_FOLLOW_REPORTS = "The sink acks a tuple when every in-sync replica has it. Leave this setting out."
RESERVED = {
    "acks": ACKS_FOLLOW_REPORTS,
    "request.required.acks": ACKS_FOLLOW_REPORTS,
    "on_delivery": ACKS_FOLLOW_REPORTS,
    "delivery.report.only.error": ACKS_FOLLOW_REPORTS,
    "enable.idempotence": "The sink needs it on, so that retries keep order and repeat nothing.",
    "transactional.id": "The sink uses no transactions. Leave this setting out.",
}

TOPIC = re.compile(r"(?!\.\.?$)[a-zA-Z0-9._-]{1,249}")
TOPIC_RULE = "is not a topic's name, which has 1 to 249 letters, digits, dots, dashes and underscores."


class KafkaPublish(Publisher):
    """Writes each tuple as a record, and acks it on the broker's delivery report.

    The record is a JSON object of the tuple's fields, or the one field that `payload` names. `topic` may have
    fields in braces. The field `key` picks the partition as Java clients do. `settings` are librdkafka's.
    """

    batch_size = 10_000
    tick_seconds = 1.0

    def __init__(
        self,
        servers: str | Sequence[str],
        topic: str,
        *,
        key: str | None = None,
        payload: str | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        self._client = ClientSettings("KafkaPublish", servers, settings, RESERVED)
        super().__init__(Template("KafkaPublish: topic", topic), payload)
        if not TOPIC.fullmatch(re.sub(r"\$?\{[^}]+\}", "x", topic)):
            raise GraphError(f"KafkaPublish: {topic!r} {TOPIC_RULE}")
        if not isinstance(key, str | None):
            raise GraphError(f'KafkaPublish: key names one field, as in key="SensorID", not {key!r}.')
        self._key = key

    def __repr__(self) -> str:
        return f"KafkaPublish(topic={self._address.text!r})"

    def fields_read(self) -> list[str]:
        return [*super().fields_read(), *([] if self._key is None else [self._key])]

    def messages_of(self, rows: Rows) -> list[Message]:
        messages = super().messages_of(rows)
        if self._key is not None:
            keys, errors = read_field(rows, self._key, as_key)
            for message, key in zip(messages, keys, strict=True):
                message.key = key
            for at, error in errors.items():
                messages[at].error = error
        if self._address.fields:
            for message in messages:
                if message.is_open and not TOPIC.fullmatch(message.address):
                    message.refuse(f"{message.address[:250]!r} {TOPIC_RULE}")
        return messages

    def describe(self, message: Message) -> str:
        key = "" if message.key is None else f" key={message.key.decode(errors='backslashreplace')}"
        return message.address + key

    def connect(self, context: Context) -> None:
        fixed_topic = None if self._address.fields else self._address.expanded()[0]
        self._writer = RecordWriter(self._client, context.log, fixed_topic)
        self._writer.open()

    def send(self, messages: Sequence[Message]) -> None:
        self._writer.write(messages)

    def tick(self) -> None:
        if not self._is_dry:
            self._writer.poll()

    def disconnect(self) -> None:
        self._writer.close()
