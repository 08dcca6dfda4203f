"""What a spec's sources mean for the messages of each spout."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from hashlib import blake2b
from typing import Any

from bolts.parse.parser import payload_bytes
from topology.api.errors import BadRecord, GraphError, suggest
from topology.api.tuples import Column, Rows, Stream
from topology.connect.cassandra.kinds import EPOCH

FIELDS = ("value", "device_id", "message_id", "message_type", "content_type", "received", "properties")
"""As IotHubSpout has them. Any input field with one of these names is used as it is."""

_PLACE_IN_A_HUB = ("partition", "sequence_number")
_PROPERTIES = {
    "device_id": ("deviceId", "iothub-connection-device-id"),
    "message_id": ("messageId",),
    "message_type": ("$$messageType", "messageType"),
    "content_type": ("$$contentType", "contentType", "content_type", "content-type"),
}


def check_stream(stream: Stream) -> None:
    fields = set(stream.fields)
    if "value" not in fields:
        hint = suggest("value", stream.fields)
        raise GraphError(f"it reads the field 'value', which {stream.source!r} does not emit. {hint}")
    if _is_kafka(fields) and not fields >= {"timestamp", "headers"}:
        raise GraphError(
            f"table specs read a record's time and headers, so give {stream.source!r} "
            'extra_fields=["timestamp", "headers"].'
        )


def as_they_are(rows: Rows) -> list[Column]:
    """For rows with all of `FIELDS`. Many devices set no id, and a hub gives a whole batch one time."""
    columns = {field: rows.column(field) for field in FIELDS}
    if set(rows.stream.fields) >= set(_PLACE_IN_A_HUB):
        places = zip(columns["message_id"], *map(rows.column, _PLACE_IN_A_HUB), strict=True)
        columns["message_id"] = [id or f"{partition}:{number}" for id, partition, number in places]
    return list(columns.values())


def completed(given: Mapping[str, Any], now: float) -> tuple[Any, ...]:
    """A value for each of `FIELDS`: the field by that name, or a property, or the broker's nearest thing."""
    properties = _properties(given)

    def named(field: str) -> str:
        found = (given.get(field), *map(properties.get, _PROPERTIES[field]))
        return _text(next((value for value in found if value not in (None, "")), ""))

    return (
        given["value"],
        named("device_id") or _address(given),
        named("message_id") or _stand_in_id(given),
        named("message_type"),
        named("content_type"),
        given.get("received") or _received(given, properties, now),
        properties,
    )


def _is_kafka(fields: Any) -> bool:
    return all(field in fields for field in ("key", "topic", "partition", "offset"))


def _properties(given: Mapping[str, Any]) -> dict[str, Any]:
    try:
        found = dict(given.get("properties") or given.get("headers") or ())
    except TypeError, ValueError:
        raise BadRecord("the message's properties are neither a dict nor a list of pairs.") from None
    return {_text(name): _text(it) if isinstance(it, bytes) else it for name, it in found.items()}


def _text(value: Any) -> str:
    """Bytes that are not UTF-8, as in a binary key, are escaped so that they stay distinct."""
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def _address(given: Mapping[str, Any]) -> str:
    return _text(given.get("key") or given.get("routing_key") or given.get("topic") or "")


def _stand_in_id(given: Mapping[str, Any]) -> str:
    """The same in a replay, so that the row is replaced and not doubled."""
    if _is_kafka(given):
        return f"{given['topic']}:{given['partition']}:{given['offset']}"
    return blake2b(payload_bytes(given["value"], "a body"), digest_size=16).hexdigest()


def _received(given: Mapping[str, Any], properties: Mapping[str, Any], now: float) -> datetime:
    # AMQP's own timestamp is the publisher's, in whole seconds. RabbitMQ can add its own as this header.
    stamp = properties.get("timestamp_in_ms") if "routing_key" in given else given.get("timestamp")
    if isinstance(stamp, datetime):
        return stamp
    is_usable = isinstance(stamp, int) and 10**11 <= stamp < 10**14
    return EPOCH + timedelta(milliseconds=stamp if stamp and is_usable else int(now * 1000))
