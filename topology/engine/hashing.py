"""Hashes of keys that are the same in every process, and equal for equal values."""

from collections.abc import Iterable, Sequence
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
        hashes ^= np.fromiter(_hash_column(column), np.int64, len(column)).view(np.uint64)
        # Twice, or keys such as 0, 8, 16 would not spread.
        for _ in range(2):
            hashes *= _GOLDEN_RATIO
            hashes ^= hashes >> np.uint64(32)
    return hashes


def _hash_column(column: Column) -> Iterable[int]:
    """`_hash` of each value, with no Python call per value for the usual kinds of key."""
    kinds = kinds_of(column)
    if kinds == {int}:
        return map(hash, column)
    if kinds == {bytes}:
        return map(crc32, column)
    if kinds == {str}:
        try:
            return list(map(crc32, map(str.encode, column)))
        except UnicodeEncodeError:
            pass
    return map(_hash, column)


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
