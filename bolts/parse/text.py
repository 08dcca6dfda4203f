"""Scalars from their text. Each `ValueError` is worded to follow the value: "'x' is not a number"."""

import math
import re
from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal, InvalidOperation
from typing import Any
from uuid import UUID

from bolts.parse import times

# Python's own limit for turning text into an int. Without one, "1e999999999" would take hours.
_MAX_DIGITS = 4300

_PLAIN = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?")
_AMBIGUOUS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_DECIMAL_COMMA = re.compile(r"[-+]?(\d+|[1-9]\d{0,2}(\.\d{3})+),\d+([eE][-+]?\d+)?")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?")
_SPACED = re.compile(r"[-+]?[1-9]\d{0,2}([ \xa0\u202f'\u2019]\d{3})+([.,]\d+)?")
_TRUTHS = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}


def _plain_number(text: str) -> str:
    if _PLAIN.fullmatch(text):
        return text
    text = text.replace("\N{MINUS SIGN}", "-")
    if _PLAIN.fullmatch(text) or _SPACED.fullmatch(text):
        return re.sub(r"[\s'\u2019]", "", text).replace(",", ".")
    if _AMBIGUOUS.fullmatch(text):
        raise ValueError("is ambiguous: the comma may mark thousands or decimals")
    if _DECIMAL_COMMA.fullmatch(text):
        return text.replace(".", "").replace(",", ".")
    if _GROUPED.fullmatch(text):
        return text.replace(",", "")
    raise ValueError("is not a number")


def to_float(text: str) -> float:
    number = float(_plain_number(text))
    if math.isinf(number):
        raise ValueError("is too large for a float")
    return number


def to_decimal(text: str) -> Decimal:
    try:
        return Decimal(_plain_number(text))
    except InvalidOperation:
        raise ValueError("has an exponent that is out of range") from None


def to_int(text: str) -> int:
    number = to_decimal(text)
    if number.adjusted() >= _MAX_DIGITS:
        raise ValueError(f"has more than {_MAX_DIGITS} digits")
    if number != number.to_integral_value():
        raise ValueError("is not a whole number")
    return int(number)


def to_bool(text: str) -> bool:
    if text.lower() not in _TRUTHS:
        raise ValueError("is neither true nor false")
    return _TRUTHS[text.lower()]


def to_uuid(text: str) -> UUID:
    try:
        return UUID(text)
    except ValueError:
        raise ValueError("is not a UUID") from None


PARSERS: dict[type, Callable[[str], Any]] = {
    str: str,
    int: to_int,
    float: to_float,
    bool: to_bool,
    Decimal: to_decimal,
    UUID: to_uuid,
    datetime: times.to_datetime,
    date: times.to_date,
}
