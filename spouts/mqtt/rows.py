"""A message as the journal keeps it, and as the spout emits it."""

import time
from collections.abc import Iterable, Sequence
from hashlib import sha256
from typing import Any

from spouts.mqtt.backlog import Row
from topology.api.context import Context
from topology.api.reports import DeadLetter
from topology.api.tuples import DEFAULT_STREAM
from topology.connect.mqtt.packets import Delivery, is_retained, qos_of

FIELDS = ("value", "topic", "qos", "retained", "timestamp", "properties")
_KEPT_BYTES = 64 << 10


def rows_of(deliveries: Iterable[Delivery]) -> list[Row]:
    """`FIELDS`, and then the packet's id. This layout is part of the store's format."""
    now = time.time_ns() // 1_000_000
    return [
        (payload, topic_of(topic), qos_of(flags), is_retained(flags), now, properties or None, id)
        for payload, topic, flags, properties, id in deliveries
    ]


def topic_of(raw: bytes) -> str:
    return raw.decode(errors="replace")


def columns_of(rows: Sequence[Row]) -> list[list[Any]]:
    """One for each of `FIELDS`."""
    *columns, properties, _ = map(list, zip(*rows, strict=True))
    if any(properties):
        from topology.connect.mqtt.properties import decode

        properties = [(packed and decode(packed).copy()) or None for packed in properties]
    return [*columns, properties]


def oversized_letter(row: Row, context: Context, limit: int) -> DeadLetter:
    """It is the spout's own, so a replay passes it over: the start of a payload must not reach a bolt."""
    values = {name: column[0] for name, column in zip(FIELDS, columns_of([row]), strict=True)}
    payload, topic = values["value"], values["topic"]
    return DeadLetter(
        # By its content, so that a redelivery makes no second one.
        id=sha256(repr((context.component, topic)).encode() + sha256(payload).digest()).hexdigest()[:24],
        component=context.component,
        task_index=context.task_index,
        source=context.component,
        stream=DEFAULT_STREAM,
        values=values | {"value": payload[:_KEPT_BYTES]},
        reason=f"a message on the topic {topic!r} has {len(payload):,} bytes, and a field holds up to "
        f"{limit >> 20} MiB. Its first {_KEPT_BYTES >> 10} KiB are kept.",
    )
