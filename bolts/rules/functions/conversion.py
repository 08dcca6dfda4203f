"""Functions that turn values into other types, and those about NULL."""

import base64
import hashlib
from collections.abc import Callable
from datetime import datetime
from decimal import Decimal
from typing import Annotated, Any

import msgspec

from bolts.parse import text
from bolts.parse.json_messages import screen
from bolts.rules.errors import show
from bolts.rules.functions.catalog import limited, scalar
from bolts.rules.functions.times import to_datetime, to_milliseconds
from bolts.rules.language import types
from bolts.rules.language.operators import NUMBERS
from topology.api.errors import BadRecord, suggest

_LETTERS = {"t": "true", "f": "false"}


def as_text(value: Any) -> str:
    match value:
        case str():
            return value
        case None:
            return ""
        case float():
            return format(Decimal(repr(value)), "f").removesuffix(".0")
        case bytes():
            return value.decode()
        case datetime():
            return value.isoformat()
    return to_json(value)


def from_base64(encoded: str) -> bytes:
    try:
        return base64.b64decode(encoded, validate=True)
    except ValueError:
        raise BadRecord(f"{show(encoded)} is not base64.") from None


def _as_bytes(value: Any) -> bytes:
    return value if type(value) is bytes else as_text(value).encode()


def _as_number(value: Any) -> Any:
    if type(value) is str:
        text.to_float(value.strip())  # Refuses what is out of range, before it is written out in full.
        return text.to_decimal(value.strip())
    return to_milliseconds(value) if type(value) is datetime else value


def _as_boolean(value: Any) -> bool:
    if type(value) is str:
        return text.to_bool(_LETTERS.get(value.lower(), value.strip()))
    if type(value) not in (bool, *NUMBERS):
        raise TypeError
    return bool(value)


_CASTS: dict[str, Callable[[Any], Any]] = {
    "bigint": lambda value: int(_as_number(value)),
    "float": lambda value: float(_as_number(value)),
    "string": as_text,
    "boolean": _as_boolean,
    "datetime": to_datetime,
    "bytea": _as_bytes,
}


def _one_of(*known: str) -> Callable[[str], str]:
    def choose(name: str) -> str:
        if name.lower() not in known:
            raise BadRecord(f"{name!r} will not do here. {suggest(name, known)}")
        return name.lower()

    return choose


@scalar(typing=lambda arguments: types.SCALARS[arguments[1].example.lower()])
def cast(value: Any, target: Annotated[str, str, _one_of(*_CASTS)]) -> Any:
    try:
        return _CASTS[target](value)
    except TypeError, ValueError, OverflowError:
        raise BadRecord(f"{show(value)} cannot be cast to {target}.") from None


@scalar(takes_null=True)
def isnull(value: Any) -> bool:
    return value is None


@scalar(typing=types.common, takes_null=True)
def coalesce(first: Any, *others: Any) -> Any:
    return next((value for value in (first, *others) if value is not None), None)


@scalar()
def to_json(value: Any) -> str:
    encoded = msgspec.json.encode(value)
    limited(len(encoded))
    return encoded.decode()


@scalar()
def parse_json(encoded: Any) -> Any:
    [data], refused = screen([_as_bytes(encoded)])
    try:
        return msgspec.json.decode(data)
    except msgspec.DecodeError as error:
        raise BadRecord(f"parse_json() cannot read {show(encoded)}: {refused.get(0, error)}") from None


@scalar()
def encode(value: Any, _: Annotated[str, str, _one_of("base64")]) -> str:
    data = _as_bytes(value)
    limited(len(data))
    return base64.b64encode(data).decode()


@scalar()
def decode(encoded: str, _: Annotated[str, str, _one_of("base64")]) -> bytes:
    return from_base64(encoded)


def _digest(algorithm: str) -> Callable[[Any], str]:
    def digest(value: Any) -> str:
        return hashlib.new(algorithm, _as_bytes(value), usedforsecurity=False).hexdigest()

    return digest


for _algorithm in ("md5", "sha1", "sha256", "sha384", "sha512"):
    scalar(_algorithm)(_digest(_algorithm))
