"""Columns of text, bytes and UUIDs. Lengths are in bytes."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any
from uuid import UUID

from topology.connect.sql.kinds.base import Kind, Misfit, decoded


@dataclass(frozen=True)
class Text(Kind):
    max_bytes: int | None = None

    def fit(self, value: Any) -> str:
        text = _as_text(decoded(value))
        _require_room(_encoded(text), self.max_bytes)
        return text

    def fit_all(self, values: Sequence[Any], of_type: type) -> Sequence[Any] | None:
        if of_type is bytes:
            return list(map(bytes.decode, values)) if _have_room(values, self.max_bytes) else None
        if of_type is str:
            sized = values if all(map(str.isascii, values)) else list(map(str.encode, values))
            return values if _have_room(sized, self.max_bytes) else None
        return None


@dataclass(frozen=True)
class Binary(Kind):
    max_bytes: int | None = None

    def fit(self, value: Any) -> bytes:
        data = (
            _encoded(value) if isinstance(value, str) else value.bytes if isinstance(value, UUID) else value
        )
        if not isinstance(data, bytes):
            raise Misfit("is neither bytes nor text")
        _require_room(data, self.max_bytes)
        return data

    def fit_all(self, values: Sequence[Any], of_type: type) -> Sequence[Any] | None:
        return values if of_type is bytes and _have_room(values, self.max_bytes) else None


@dataclass(frozen=True)
class Uuid(Kind):
    def fit(self, value: Any) -> UUID:
        try:
            return value if isinstance(value, UUID) else UUID(decoded(value))
        except (ValueError, AttributeError, TypeError):
            raise Misfit("is not a UUID") from None


def _as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    try:
        return _JSON.encode(value) if isinstance(value, dict | list | tuple | bool) else _scalar_text(value)
    except (TypeError, ValueError, RecursionError) as error:
        raise Misfit(f"cannot be written as text: {error}") from None


def _scalar_text(value: Any) -> str:
    if not isinstance(value, int | float | Decimal | UUID | datetime | date | time):
        raise TypeError(f"{type(value).__name__} has no text form")
    return str(value)


# Not msgspec, which writes NaN as null.
_JSON = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_scalar_text)


def _encoded(text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError:
        raise Misfit("has half of a surrogate pair, which UTF-8 cannot hold") from None


def _have_room(values: Sequence[Any], max_bytes: int | None) -> bool:
    return max_bytes is None or max(map(len, values)) <= max_bytes


def _require_room(data: bytes, max_bytes: int | None) -> None:
    if max_bytes is not None and len(data) > max_bytes:
        raise Misfit(f"is too long: {len(data)} bytes, with room for {max_bytes}")
