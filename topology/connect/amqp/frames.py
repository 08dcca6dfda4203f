"""Picks deliveries out of a connection's bytes, and leaves every other frame to pika.

This is the hot path. pika spends most of its time on a message in routing its three frames through objects
and callbacks. It would also discard one whose headers it cannot decode, payload and all.
"""

from collections.abc import Callable
from struct import Struct
from typing import Any

from pika.exceptions import MessageBodyTooLargeError, ProtocolSyntaxError
from pika.spec import FRAME_BODY, FRAME_HEADER, FRAME_METHOD, Basic, BasicProperties

OnDelivery = Callable[[Any, Any, bytes], None]
"""Takes a message's method, properties and body. Messages may share their properties."""

_FRAME_START = Struct(">BxxI")  # The frame's kind, its channel, and the size of its payload.
_BODY_SIZE = Struct(">4xQ")
_DELIVER = Basic.Deliver.INDEX.to_bytes(4)


class DeliveryReader:
    """For a connection with one channel, which only consumes."""

    def __init__(self, on_delivery: OnDelivery, on_other: Callable[[bytes], None], largest_body: int) -> None:
        self._on_delivery = on_delivery
        self._on_other = on_other
        self._largest_body = largest_body
        self._rest = b""
        self._method = Basic.Deliver()
        self._properties, self._encoded_properties = BasicProperties(), b""
        self._pieces: list[bytes] = []
        self._missing = 0

    def feed(self, data: bytes) -> None:
        data, at = self._rest + data, 0
        while (start := at + _FRAME_START.size) < len(data):
            kind, size = _FRAME_START.unpack_from(data, at)
            end = start + size  # One more byte closes the frame.
            if end >= len(data):
                break
            if kind == FRAME_BODY:
                self._add_to_body(data[start:end])
            elif kind == FRAME_HEADER:
                self._begin_body(data[start:end])
            elif kind == FRAME_METHOD and data.startswith(_DELIVER, start):
                self._method = Basic.Deliver().decode(data, start + len(_DELIVER))
            else:
                self._on_other(data[at : end + 1])
            at = end + 1
        self._rest = data[at:]

    def _begin_body(self, header: bytes) -> None:
        (self._missing,) = _BODY_SIZE.unpack_from(header)
        if self._missing > self._largest_body:
            raise MessageBodyTooLargeError(self._missing, self._largest_body)
        if (encoded := header[_BODY_SIZE.size :]) != self._encoded_properties:
            self._properties, self._encoded_properties = _decode_properties(encoded), encoded
        if not self._missing:
            self._add_to_body(b"")

    def _add_to_body(self, piece: bytes) -> None:
        self._pieces.append(piece)
        self._missing -= len(piece)
        if not self._missing:
            self._on_delivery(self._method, self._properties, b"".join(self._pieces))
            self._pieces.clear()


def _decode_properties(encoded: bytes) -> BasicProperties:
    try:
        return BasicProperties().decode(encoded)
    except ProtocolSyntaxError:
        return BasicProperties()
