"""AMQP 1.0 frames, on Qpid Proton's codec.

Proton's own engine will not do: it drops a frame's trailing null fields, which Azure's client indexes.
"""

import struct
from enum import IntEnum

from proton import Data, Described, ulong

SASL_HEADER = b"AMQP\3\1\0\0"
AMQP_HEADER = b"AMQP\0\1\0\0"
_FRAME_HEADER = struct.Struct(">IBBH")
_MOST_FIELDS = 14
SESSION_CHANNEL = 1
"""Azure's client has one session to a connection, and always puts it here."""


class Kind(IntEnum):
    OPEN = 0x10
    BEGIN = 0x11
    ATTACH = 0x12
    FLOW = 0x13
    TRANSFER = 0x14
    DISPOSITION = 0x15
    DETACH = 0x16
    END = 0x17
    CLOSE = 0x18
    ERROR = 0x1D
    ACCEPTED = 0x24
    SOURCE = 0x28
    TARGET = 0x29
    SASL_MECHANISMS = 0x40
    SASL_INIT = 0x41
    SASL_OUTCOME = 0x44


_FIELD_COUNTS = {Kind.OPEN: 10, Kind.BEGIN: 8, Kind.ATTACH: 14, Kind.TRANSFER: 11, Kind.DISPOSITION: 6}


def described(kind, *fields):
    return Described(ulong(kind), _padded(fields, _FIELD_COUNTS.get(kind, 0)))


def frame(kind, *fields, payload=b""):
    data = Data()
    data.put_object(described(kind, *fields))
    body = data.encode() + payload
    is_sasl, channel = kind >= Kind.SASL_MECHANISMS, SESSION_CHANNEL if Kind.BEGIN <= kind <= Kind.END else 0
    return _FRAME_HEADER.pack(_FRAME_HEADER.size + len(body), 2, is_sasl, channel) + body


HEARTBEAT = _FRAME_HEADER.pack(_FRAME_HEADER.size, 2, 0, 0)


def read_frame(stream):
    """The kind, fields and payload of the next frame that is not a heartbeat."""
    body = b""
    while not body:
        size, offset, _, _ = _FRAME_HEADER.unpack(_exactly(stream, _FRAME_HEADER.size))
        body = _exactly(stream, size - _FRAME_HEADER.size)[offset * 4 - _FRAME_HEADER.size :]
    data = Data()
    used = data.decode(body)
    data.rewind()
    data.next()
    performative = data.get_object()
    return Kind(performative.descriptor), _padded(performative.value, _MOST_FIELDS), body[used:]


def _exactly(stream, count):
    if len(got := stream.read(count)) < count:
        raise ConnectionResetError
    return got


def _padded(fields, count):
    return [*fields, *[None] * (count - len(fields))]
