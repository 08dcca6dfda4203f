"""The AMQP messages that the hub sends: events, and its answers on $cbs and $management."""

from proton import Message, int32, symbol, timestamp

from tests.support.iothub.hub import now_ms


def encode_event(event, last):
    annotations = {
        "x-opt-sequence-number": event.sequence_number,
        "x-opt-offset": str(event.offset),
        "x-opt-enqueued-time": timestamp(event.enqueued_time),
    }
    if event.device is not None:
        annotations["iothub-connection-device-id"] = event.device
        annotations["iothub-enqueuedtime"] = timestamp(event.enqueued_time)
    message = Message(
        event.body,
        id=event.id,
        properties=event.properties,
        annotations=_with_symbols(annotations),
        instructions=_with_symbols(_last_enqueued(last)),
        inferred=True,  # Bytes go in a data section.
    )
    if event.content_type:
        message.content_type = event.content_type
    return message.encode()


def answer(hub, node, payload):
    """The status, and the encoded reply."""
    request = Message()
    request.decode(payload)
    asked = {name: _text(value) for name, value in request.properties.items()}
    status, description, body = (_put_token if node == "$cbs" else _read)(hub, asked, request.body)
    outcome = {"status-code": int32(status), "status-description": description}
    return status, Message(body, correlation_id=request.id, properties=outcome).encode()


def _put_token(hub, asked, token):
    if hub.is_busy:
        return 503, "The hub is busy. Try again later.", None
    if not hub.admits(_text(token), hub.key.encode()):
        return 401, "InvalidSignature: The token has an invalid signature.", None
    return 202, "Accepted", None


def _read(hub, asked, _):
    if asked["name"] != hub.name:
        return 404, f"The messaging entity '{asked['name']}' could not be found.", None
    if asked["type"] == "com.microsoft:eventhub":
        ids = list(hub.partitions)
        return 200, "OK", {"name": hub.name, "created_at": timestamp(hub.created), "partition_ids": ids}
    if (partition := hub.partitions.get(asked["partition"])) is None:
        return 400, "The specified partition is invalid.", None
    with hub.changed:
        events = partition.events
        facts = {
            "name": hub.name,
            "partition": asked["partition"],
            "begin_sequence_number": min(partition.first, len(events) - 1),
            "is_partition_empty": partition.first == len(events),
            **_last_enqueued(events[-1] if events else None),
        }
    return 200, "OK", facts


def _last_enqueued(event):
    return {
        "last_enqueued_sequence_number": event.sequence_number if event else -1,
        "last_enqueued_offset": str(event.offset if event else -1),
        "last_enqueued_time_utc": timestamp(event.enqueued_time if event else 0),
        "runtime_info_retrieval_time_utc": timestamp(now_ms()),
    }


def _with_symbols(mapping):
    return {symbol(name): value for name, value in mapping.items()}


def _text(value):
    return bytes(value).decode() if isinstance(value, bytes | memoryview) else value
