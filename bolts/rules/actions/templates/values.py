"""Values as eKuiper spells them, in JSON and in text."""

from datetime import date, time
from math import isfinite
from typing import Any

import msgspec

from topology.api.errors import BadRecord

_EXACT = 2.0**53
_encode = msgspec.json.Encoder(decimal_format="number").encode


class Verbatim(str):
    """Text that the template's author wrote. All other text is a message's, and is escaped."""


class Formatted(str):
    """The text that `printf` made, with the `pieces` that it has."""

    pieces: list[Any]


def to_json(value: Any) -> bytes:
    try:
        return _encode(_plain(value))
    except (ValueError, TypeError, RecursionError) as error:
        raise BadRecord(f"the result cannot be sent as JSON: {error}") from None


def to_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if value is None:
        return "<no value>"
    text = to_json(value).decode()
    return text[1:-1] if isinstance(value, bytes | date | time) else text


def _plain(value: Any) -> Any:
    """Go writes 62.0 as 62, and a consumer may read that into an integer."""
    if (kind := type(value)) is float:
        if not isfinite(value):
            raise ValueError(f"it has {value}")
        return int(value) if value.is_integer() and abs(value) < _EXACT else value
    if kind is dict:
        return {key: _plain(item) for key, item in value.items()}
    if kind is list:
        return [_plain(item) for item in value]
    return str(value) if kind in (Verbatim, Formatted) else value
