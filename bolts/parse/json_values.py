"""Gives JSON values their declared types: a whole column in one call if it can, else one by one.

`_read` defines the result. The bulk forms only accept values for which they give the same.
"""

import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from functools import cache, partial
from itertools import repeat
from operator import is_
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Raw
from msgspec.json import Decoder

from bolts.parse import times
from bolts.parse.json_keys import MISSING
from bolts.parse.schema import Kind
from topology.api.columns import Errors, apply_each

NOT_IN_BULK = (msgspec.DecodeError, ValueError, OverflowError)

# When not strict, msgspec takes a quoted "NaN", and rounds 9007199254740993.0 on its way to an int.
_BOUNDED = {
    float: Annotated[float, Meta(ge=-sys.float_info.max, le=sys.float_info.max)],
    int: Annotated[int, Meta(gt=-(2**53), lt=2**53)],
}
_PLAIN_DECIMALS = re.compile(rb'\[(?:[-\d.,"]++|null)*+\]')


def native_type(kind: Kind) -> Any:
    """The type with which msgspec, when not strict, reads this kind rightly. Else `Raw`."""
    if kind.format or kind.base in (datetime, Decimal):
        return Raw
    native: Any = _BOUNDED.get(kind.base, kind.base)
    if kind.item:
        item = native_type(kind.item)
        if item is Raw:
            return Raw
        native = _container(kind, item)
    return native | None if kind.optional else native


def read_column(kind: Kind, values: Sequence[Raw]) -> tuple[list[Any], Errors]:
    """Each error is a `ValueError`, worded to follow the field's name."""
    if kind.optional or not any(map(is_, values, repeat(MISSING))):
        with suppress(*NOT_IN_BULK):
            # Each value is known to be whole JSON, so joining them cannot move a boundary.
            return read_array(kind, b"[%b]" % b",".join(values)), {}
    return apply_each(partial(_read, kind), values)


def read_array(kind: Kind, array: bytes) -> list[Any]:
    """Raises one of `NOT_IN_BULK` unless all its values are regular."""
    native = native_type(kind)
    if kind.base is int and b'"' not in array:
        return _decode_list(array, int | None if kind.optional else int)
    if native is not Raw:
        return _decode_list(array, native, strict=False)
    if kind.base is datetime and kind.format in (None, *times.UNITS) and b'"' not in array:
        return times.from_whole_counts(_decode_list(array, int), kind.format)
    if (kind.base is datetime and not kind.format) or (
        kind.base is Decimal and _PLAIN_DECIMALS.fullmatch(array)
    ):
        return _decode_list(array, kind.base | None if kind.optional else kind.base)
    if not kind.is_scalar:
        raise ValueError("there is no bulk form")
    return list(map(kind.from_text, _decode_list(array, str)))


def _read(kind: Kind, value: Raw) -> Any:
    written = bytes(value).decode()
    if written == "null":
        if kind.optional or (kind.base is Any and value is not MISSING):
            return None
        raise ValueError("is missing" if value is MISSING else "is null, but is not declared with `| None`")
    if kind.item:
        blank = kind.optional and written.lower() in ('""', '"null"')
        return None if blank else _read_items(kind, kind.item, written)
    try:
        if kind.base is Any:
            return _decoder(Any).decode(written)
        if written[0] in "[{":
            raise ValueError("is not a single value")
        # A number keeps the digits that it was sent with, so quoting it changes nothing.
        return kind.from_text(_decoder(str).decode(written) if written[0] == '"' else written)
    except msgspec.DecodeError as error:
        raise ValueError(f"holds {_shorten(written)}, which cannot be read: {error}") from None
    except ValueError as error:
        raise ValueError(f"holds {_shorten(written)}, which {error}") from None


def _read_items(kind: Kind, item: Kind, written: str) -> Any:
    try:
        items = _decoder(_container(kind, Raw)).decode(written)
    except msgspec.DecodeError:
        shape = "an array" if kind.base is list else "an object"
        raise ValueError(f"holds {_shorten(written)}, which is not {shape}") from None
    for key in range(len(items)) if kind.base is list else items:
        try:
            items[key] = _read(item, items[key])
        except ValueError as error:
            raise ValueError(f"at [{key!r}] {error}") from None
    return items


def _container(kind: Kind, item: Any) -> Any:
    return list[item] if kind.base is list else dict[str, item]


def _decode_list(array: bytes, item: Any, *, strict: bool = True) -> list[Any]:
    values: list[Any] = _decoder(list[item], strict).decode(array)
    return values


@cache
def _decoder(type: Any, strict: bool = True) -> Decoder[Any]:
    return Decoder(type, strict=strict)


def _shorten(written: str) -> str:
    return written if len(written) <= 60 else f"{written[:57]}..."
