"""The packets that pass once per message, as bytes. paho handles the rest.

paho makes five system calls and several objects for each message. A broker drops what a subscriber is too
slow for, so here speed decides what is lost.
"""

import struct
from collections.abc import Sequence
from dataclasses import dataclass, field

PING = b"\xc0\x00"
DISCONNECT = b"\xe0\x00"
CONNACK_START = 0x20
VERSION_REFUSED = b"\x20\x02\x00\x01"
LAST_ID = 65_535
MOST_BYTES = (1 << 28) - 1
_PUBLISH, _PUBACK, _PINGRESP = 3, 4, 13

Delivery = tuple[bytes, bytes, int, bytes, int]
"""A payload, its topic, its flags, its properties and its packet id, which is 0 if it needs no ack."""


@dataclass
class Arrivals:
    deliveries: list[Delivery] = field(default_factory=list)
    receipts: list[tuple[int, int]] = field(default_factory=list)
    """The packet id and reason code of each PUBACK."""
    pongs: int = 0
    others: bytes = b""
    used: int = 0
    """How many bytes all these took. The rest is the start of a packet."""


def split(data: bytes, has_properties: bool) -> Arrivals:
    arrivals = Arrivals()
    start = 0
    while start + 1 < len(data):
        at, stop = _measure(data, start + 1)
        if stop > len(data):
            break
        kind = data[start] >> 4
        if kind == _PUBLISH:
            arrivals.deliveries.append(_delivery(data, data[start] & 15, at, stop, has_properties))
        elif kind == _PUBACK:
            arrivals.receipts.append((data[at] << 8 | data[at + 1], data[at + 2] if stop > at + 2 else 0))
        elif kind == _PINGRESP:
            arrivals.pongs += 1
        else:
            arrivals.others += data[start:stop]
        start = stop
    arrivals.used = start
    return arrivals


def first_size(data: bytes | bytearray) -> int:
    """How long the first packet is at least."""
    return _measure(bytes(data[:6]), 1)[1]


def qos_of(flags: int) -> int:
    return flags >> 1 & 3


def is_retained(flags: int) -> bool:
    return bool(flags & 1)


def is_resent(flags: int) -> bool:
    return bool(flags & 8)


def acks(ids: Sequence[int]) -> bytes:
    return struct.pack(f"!{len(ids)}I", *[_PUBACK << 28 | 2 << 16 | id for id in ids])


def publish(id: int, topic: bytes, payload: bytes, retain: bool, has_properties: bool) -> bytes:
    """At QoS 1."""
    head = len(topic).to_bytes(2) + topic + id.to_bytes(2) + b"\0" * has_properties
    start, size = bytearray([_PUBLISH << 4 | 2 | retain]), len(head) + len(payload)
    while size > 127:
        start.append(size & 127 | 128)
        size >>= 7
    return b"".join([start, bytes([size]), head, payload])


def _delivery(data: bytes, flags: int, at: int, stop: int, has_properties: bool) -> Delivery:
    topic = data[at + 2 : (at := at + 2 + (data[at] << 8 | data[at + 1]))]
    id, properties = 0, b""
    if flags & 6:
        id = data[at] << 8 | data[at + 1]
        at += 2
    if has_properties and data[at]:
        properties = data[at : (at := _measure(data, at)[1])]
    else:
        at += has_properties
    return data[at:stop], topic, flags, properties, id


def _measure(data: bytes, at: int) -> tuple[int, int]:
    """Reads a length, and gives the bounds of what follows it. They lie past the end if it is cut short."""
    size = 0
    for shift in (0, 7, 14, 21):
        byte = data[at] if at < len(data) else 0
        size |= (byte & 127) << shift
        at += 1
        if byte < 128:
            return at, at + size
    raise ValueError("a length has more than four bytes")
