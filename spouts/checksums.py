"""Checksums of rows that are the same in every process, however the rows were chunked."""

import zlib
from collections import deque
from collections.abc import Sequence, Set
from contextlib import suppress
from typing import Any

import msgspec

from topology.api.tuples import Column
from topology.engine.codec import Unsendable, pack

# It sorts sets and keys, whose order may differ from one process to the next.
_encode = msgspec.msgpack.Encoder(order="deterministic").encode
_REFUSALS = (TypeError, ValueError, OverflowError, msgspec.EncodeError)
_LOT = 256  # Large values are not all copied at once.


def extended(sums: Sequence[int], columns: Sequence[Column], count: int) -> list[int]:
    """Each column's running checksum, after the first `count` of these values."""
    return [_extended(crc, column[:count]) for crc, column in zip(sums, columns, strict=True)]


def combined(sums: Sequence[int]) -> int:
    return zlib.crc32(_encode(sums))


def _extended(crc: int, values: Column) -> int:
    with suppress(RecursionError, Unsendable):  # The emit names such a value, and stops the run.
        for start in range(0, len(values), _LOT):
            crc = zlib.crc32(_joined(list(values[start : start + _LOT])), crc)
    return crc


def _joined(values: list[Any]) -> bytes:
    try:
        return _encode(values)[1 if len(values) < 16 else 3 :]  # Without the list's length.
    except _REFUSALS:
        return b"".join(map(_encoded, values))


def _encoded(value: Any) -> bytes:
    with suppress(*_REFUSALS):
        return _encode(value)
    if isinstance(value, dict | Set):
        return _encode(sorted(map(_encoded, value.items() if isinstance(value, dict) else value)))
    return _encode(list(map(_encoded, value))) if isinstance(value, list | tuple | deque) else pack(value)
