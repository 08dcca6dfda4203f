"""How tuples become the bodies of messages: JSON objects of their fields, or one field as it is.

A tuple whose only field is `row`, a dict, stands for that dict: its keys are the fields.
"""

import math
from collections.abc import Callable, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import repeat
from types import NoneType
from typing import Any
from uuid import UUID

from msgspec.json import Encoder

from topology.api.columns import Errors, apply_each
from topology.api.errors import BadRecord
from topology.api.tuples import Column, Rows, Stream

# msgspec writes these faithfully. It would write NaN as null, and bytes as base64.
_FAITHFUL = {NoneType, bool, int, str, datetime, date, time, timedelta, UUID}
_ROW = "row"
_encode = Encoder(decimal_format="number").encode


def is_wrapped(stream: Stream) -> bool:
    return stream.fields == (_ROW,)


def read_field(
    rows: Rows, field: str, convert: Callable[[Any], Any], placeholder: Any = None
) -> tuple[list[Any], Errors]:
    """Each tuple's value, converted. One that `convert` refuses is a `BadRecord` that names the field."""
    if field in rows.stream.fields:
        values, faults = apply_each(convert, rows.column(field), placeholder)
    else:
        values, faults = apply_each(lambda row: convert(_member(row, field)), rows.column(_ROW), placeholder)
    return values, _blame(field, faults)


def json_bodies(rows: Rows) -> tuple[list[bytes], Errors]:
    if is_wrapped(rows.stream):
        return _unwrapped_bodies(rows.column(_ROW))
    columns = []
    errors: Errors = {}
    for field, column in zip(rows.stream.fields, rows.columns, strict=True):
        if not _is_faithful(column):
            column, faults = apply_each(_writable, column)
            errors = _blame(field, faults) | errors
        columns.append(column)
    records = list(map(dict, map(zip, repeat(rows.stream.fields), zip(*columns, strict=True))))
    bodies, faults = apply_each(_encode, records, b"")
    if faults:  # Such as half a surrogate pair. Only now is it worth looking for the field.
        for field, column in zip(rows.stream.fields, columns, strict=True):
            errors = _blame(field, apply_each(_encode, column)[1]) | errors
    return bodies, faults | errors


def field_bodies(rows: Rows, field: str) -> tuple[Sequence[bytes], Errors]:
    """Bytes go unchanged, text as UTF-8, and any other value as JSON."""
    if field in rows.stream.fields and set(map(type, rows.column(field))) == {bytes}:
        return rows.column(field), {}
    return read_field(rows, field, _as_it_is, b"")


def as_text(value: Any) -> str:
    """A single value for a topic or a key, spelled as in JSON but with no quotes."""
    if isinstance(value, list | tuple | set | frozenset | dict):
        raise ValueError("it is not a single value")
    text = _as_it_is(value).decode()
    return text if isinstance(value, str | bytes) else text.strip('"')


def as_key(value: Any) -> bytes | None:
    return value if value is None or isinstance(value, bytes) else as_text(value).encode()


def _blame(field: str, faults: Errors) -> Errors:
    return {at: BadRecord(f"the field {field!r} cannot be sent: {why}.") for at, why in faults.items()}


def _member(row: Any, field: str) -> Any:
    if not isinstance(row, dict) or field not in row:
        raise ValueError("the row does not have it")
    return row[field]


def _unwrapped_bodies(column: Column) -> tuple[list[bytes], Errors]:
    records = [row if isinstance(row, dict) else {_ROW: row} for row in column]
    bodies, faults = apply_each(_json, records, b"")
    errors = _blame(_ROW, faults)
    for at in faults:
        for field, value in records[at].items():
            if fault := apply_each(_json, [value])[1]:
                errors |= _blame(field, {at: fault[0]})
    return bodies, errors


def _json(value: Any) -> bytes:
    return _encode(_writable(value))


def _is_faithful(column: Column) -> bool:
    types = set(map(type, column))
    if float in types and types <= {float, NoneType}:
        return all(map(math.isfinite, filter(None, column)))
    return types <= _FAITHFUL


def _as_it_is(value: Any) -> bytes:
    if value is None:
        raise ValueError("it is null")
    if isinstance(value, bytes):
        return value
    return value.encode() if isinstance(value, str) else _json(value)


def _writable(value: Any) -> Any:
    if type(value) in _FAITHFUL:
        return value
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            raise ValueError("it has bytes that are not UTF-8, which JSON cannot hold") from None
    if isinstance(value, float | Decimal):
        if not (value.is_finite() if isinstance(value, Decimal) else math.isfinite(value)):
            raise ValueError(f"it has {value}, which JSON cannot hold")
        return value
    if isinstance(value, dict):
        members = {_key(key): _writable(item) for key, item in value.items()}
        if len(members) < len(value):
            raise ValueError("it has two keys that are the same as text")
        return members
    return list(map(_writable, value))


def _key(key: Any) -> str:
    if key is None or isinstance(key, tuple | frozenset):
        raise ValueError(f"it has the key {key!r}, which JSON cannot hold")
    return key if isinstance(key, str) else as_text(key)
