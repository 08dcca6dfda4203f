"""Columns of text, bytes and UUIDs."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import cached_property
from typing import Annotated, Any
from uuid import UUID

import msgspec

from topology.connect.sql.kinds.base import Kind, Misfit, conform, decoded

_SCALARS = (int, float, Decimal, UUID, datetime, date, time)


@dataclass(frozen=True)
class Text(Kind):
    max_bytes: int | None = None
    max_characters: int | None = None
    holds_nul: bool = True

    def fit(self, value: Any) -> str:
        text = _as_text(decoded(value))
        _require_room(_encoded(text), self.max_bytes)
        if not _have_room([text], self.max_characters):
            raise Misfit(f"is too long: {len(text)} characters, with room for {self.max_characters}")
        if not self.holds_nul and "\0" in text:
            raise Misfit("has a NUL character, which the column cannot hold")
        return text

    def takes_unchanged(self, values: Sequence[Any]) -> bool:
        if not conform(values, self._list_type):
            return False
        everything = "".join(values)
        return everything.isascii() and (self.holds_nul or "\0" not in everything)

    @cached_property
    def _list_type(self) -> Any:
        limits = [it for it in (self.max_bytes, self.max_characters) if it is not None]
        return list[Annotated[str, msgspec.Meta(max_length=min(limits, default=None))]]

    def fit_all(self, values: Sequence[Any], of_type: type) -> Sequence[Any] | None:
        if of_type is bytes:
            values = list(map(bytes.decode, values))
        elif of_type in _SCALARS:
            values = list(map(str, values))
        elif of_type is not str:
            return None
        everything = "".join(values)
        encoded = values if everything.isascii() else list(map(str.encode, values))
        have_room = _have_room(encoded, self.max_bytes) and _have_room(values, self.max_characters)
        return values if have_room and (self.holds_nul or "\0" not in everything) else None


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
        except ValueError, AttributeError, TypeError:
            raise Misfit("is not a UUID") from None

    def fit_all(self, values: Sequence[Any], of_type: type) -> Sequence[Any] | None:
        return values if of_type is UUID else None


def json_text(value: Any) -> str:
    return _written(_JSON.encode, value)


def _as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return (
        json_text(value) if isinstance(value, dict | list | tuple | bool) else _written(_scalar_text, value)
    )


def _written(write: Callable[[Any], str], value: Any) -> str:
    try:
        return write(value)
    except (TypeError, ValueError, RecursionError) as error:
        raise Misfit(f"cannot be written as text: {error}") from None


def _scalar_text(value: Any) -> str:
    if isinstance(value, timedelta):
        return str(msgspec.to_builtins(value))  # ISO 8601.
    if not isinstance(value, _SCALARS):
        raise TypeError(f"{type(value).__name__} has no text form")
    return str(value)


# Not msgspec, which writes NaN as null.
_JSON = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_scalar_text)


def _encoded(text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError:
        raise Misfit("has half of a surrogate pair, which UTF-8 cannot hold") from None


def _have_room(values: Sequence[Any], room: int | None) -> bool:
    return room is None or max(map(len, values)) <= room


def _require_room(data: bytes, max_bytes: int | None) -> None:
    if max_bytes is not None and len(data) > max_bytes:
        raise Misfit(f"is too long: {len(data)} bytes, with room for {max_bytes}")
