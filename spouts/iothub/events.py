"""Turns the client's events into rows. Devices choose much of what is in one, so nothing here may raise."""

import json
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from azure.eventhub import EventData

EPOCH = datetime.fromtimestamp(0, UTC)


class Row(NamedTuple):
    value: bytes
    device_id: str
    message_id: str
    message_type: str
    content_type: str
    received: datetime
    properties: dict[str, str]
    partition: str
    sequence_number: int


def row_of(event: EventData, partition: str) -> Row:
    message: Any = event.raw_amqp_message
    stamps, header = message.annotations, message.properties
    properties = {_text(name): _text(value) for name, value in message.application_properties.items()}
    return Row(
        _payload(message),
        _text(stamps.get(b"iothub-connection-device-id")),
        _text(header and header.message_id),
        properties.get("$$messageType", ""),
        properties.get("$$contentType") or _text(header and header.content_type),
        EPOCH + timedelta(milliseconds=stamps[b"x-opt-enqueued-time"]),
        properties,
        partition,
        stamps[b"x-opt-sequence-number"],
    )


def _payload(message: Any) -> bytes:
    """Devices send data sections. Other AMQP senders may send a value or sequences instead."""
    match message.body_type.value:
        case "data":
            return b"".join(message.body)
        case "sequence":
            body = [item for section in message.body for item in section]
        case _:
            body = message.body
    return body if isinstance(body, bytes) else _text(body).encode()


def _text(value: Any) -> str:
    if value is None:
        return ""
    plain = _plain(value)
    return plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)


def _plain(value: Any) -> Any:
    """The client gives all strings as bytes."""
    match value:
        case bytes():
            return value.decode(errors="replace")
        case list():
            return list(map(_plain, value))
        case dict():
            return {_text(name): _plain(item) for name, item in value.items()}
        case None | int() | float():
            return value
    return str(value)
