"""A message as the journal keeps it, and as the spout emits it."""

import time
from collections.abc import Iterable, Sequence
from typing import Any

from spouts.mqtt.backlog import Row
from topology.connect.mqtt.packets import Delivery, is_retained, qos_of

FIELDS = ("value", "topic", "qos", "retained", "timestamp", "properties")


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
