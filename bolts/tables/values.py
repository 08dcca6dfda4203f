"""Gives text and JSON the type that a spec declares. A `ValueError` is worded to follow the value."""

from collections.abc import Callable
from datetime import UTC, datetime, time, timedelta
from typing import Any

import msgspec
import numpy as np
from msgspec import Raw
from msgspec.json import Decoder

from bolts.parse import text, times
from topology.connect.cassandra.kinds import kind_of
from topology.connect.cassandra.types import CqlType

_TEXTS = ("text", "ascii", "blob")
_NEED_NO_FITTING = ("text", "float", "double", "duration")
_string, _array, _object = (Decoder(it).decode for it in (str, list[Raw], dict[str, Raw]))


def from_json(type: CqlType, value: bytes) -> Any:
    if value == b"null":
        return None
    if value.startswith(b'"'):
        return from_text(type, _decoded(_string, value, "text"))
    if type.items:
        return _container(type, value)
    # A number keeps the digits that it was sent with, and an object in a text column stays JSON.
    return from_text(type, value.decode())


def from_text(type: CqlType, written: str) -> Any:
    if type.name not in _TEXTS:
        written = written.strip()
        if written.lower() in ("", "null"):
            return None
    if type.items:
        return _container(type, written.encode())
    parsed = _PARSERS.get(type.name, str)(written)
    # The type's range holds in a SQL database too.
    return parsed if type.name in _NEED_NO_FITTING else kind_of(type, {}).fit(parsed)


def _container(type: CqlType, value: bytes) -> Any:
    if type.name == "map":
        key_type, item_type = type.items
        members = _decoded(_object, value, "an object")
        # A member that is null is as good as absent, and a map cannot hold one.
        entries = {_item(key_type, msgspec.json.encode(k)): _item(item_type, it) for k, it in members.items()}
        if len(entries) < len(members):
            raise ValueError("has two keys that would be stored as one")
        return {key: item for key, item in entries.items() if item is not None}
    items = _decoded(_array, value, "an array")
    types = type.items if type.name == "tuple" else type.items * (type.dimension or len(items))
    if len(items) != len(types):
        raise ValueError(f"has {len(items)} items, not {len(types)}")
    return tuple(map(_item, types, items, strict=True))


def _item(type: CqlType, value: Raw | bytes) -> Any:
    try:
        return from_json(type, bytes(value))
    except ValueError as error:
        raise ValueError(f"has an item that {error}") from None


def _decoded(decode: Callable[[bytes], Any], value: bytes, shape: str) -> Any:
    try:
        return decode(value)
    except msgspec.DecodeError, RecursionError:
        raise ValueError(f"is not {shape} in JSON") from None


def _moment(written: str) -> datetime:
    try:
        moment = times.to_datetime(written)
    except ValueError:
        raise ValueError("is neither an ISO 8601 time nor a count since 1970 that falls after 1973") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _narrow_float(written: str) -> float:
    """Whoever declares a float accepts its seven digits."""
    with np.errstate(all="ignore"):
        narrow = np.float32(text.to_float(written))
    if np.isinf(narrow):
        raise ValueError("is too large for a float")
    return float(str(narrow))


def _iso(wanted: type) -> Callable[[str], Any]:
    def parse(written: str) -> Any:
        try:
            return msgspec.convert(written, wanted)
        except msgspec.ValidationError:
            raise ValueError(
                f"is not an ISO 8601 {'time of day' if wanted is time else 'duration'}"
            ) from None

    return parse


_PARSERS: dict[str, Callable[[str], Any]] = {
    **dict.fromkeys(("tinyint", "smallint", "int", "bigint", "varint"), text.to_int),
    "boolean": text.to_bool,
    "float": _narrow_float,
    "double": text.to_float,
    "decimal": text.to_decimal,
    "timestamp": _moment,
    "date": lambda written: _moment(written).date(),
    "time": _iso(time),
    "duration": _iso(timedelta),
}
