"""Hashes of keys that are the same in every process, and equal for equal values."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from topology.api.tuples import Column, kinds_of

_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def hash_rows(columns: Sequence[Column]) -> NDArray[np.uint64]:
    hashes = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        hashes ^= _hash_column(column).view(np.uint64)
        # Twice, or keys such as 0, 8, 16 would not spread.
        for _ in range(2):
            hashes *= _GOLDEN_RATIO
            hashes ^= hashes >> np.uint64(32)
    return hashes


def _hash_column(column: Column) -> NDArray[np.int64]:
    """`_hash` of each value, with no Python call per value for the usual kinds of key."""
    with suppress(TypeError, UnicodeEncodeError):  # Raised by the first key that is not plain text.
        return np.fromiter(map(crc32, map(str.encode, column)), np.int64, len(column))
    kinds = kinds_of(column)
    quickest = hash if kinds == {int} else crc32 if kinds == {bytes} else _hash
    return np.fromiter(map(quickest, column), np.int64, len(column))


def _hash(value: Any) -> int:
    match value:
        case str():
            return crc32(value.encode(errors="surrogatepass"))
        case bytes():
            return crc32(value)
        case Decimal() if value.is_nan():
            return 0
        case int() | float() | Decimal():
            # Python's hash of a number is the same in every process, except for NaN.
            return hash(value) if value == value else 0
        case datetime() if value.utcoffset() is not None:
            return _hash(value - _EPOCH)
        case list() | tuple():
            return _hash(repr([_hash(item) for item in value]))
        case set() | frozenset():
            return _hash(sorted(map(_hash, value)))
        case dict():
            return _hash(sorted(map(_hash, value.items())))
        case _:
            return _hash(str(value))
