"""SQLite's columns take any value and convert it by their affinity. These kinds let no conversion lose."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from topology.connect.sql.kinds import Binary, Boolean, Float, Integer, Kind, Misfit, Text, Timestamp
from topology.connect.sql.kinds.numbers import MAX_INTEGER, exact_number

_REAL = Float(holds_nan=False)
_NATIVE: dict[type, Kind] = {int: Integer(), bool: Integer(), float: _REAL, bytes: Binary()}
_READ_AS_NUMBER = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?\s*", re.ASCII | re.IGNORECASE)


@dataclass(frozen=True)
class Untyped(Kind):
    """Numbers and bytes stay what they are, and the rest is text."""

    def fit(self, value: Any) -> Any:
        return _NATIVE.get(type(value), Text()).fit(value)

    def fit_all(self, values: Sequence[Any], of_type: type) -> Sequence[Any] | None:
        return _NATIVE.get(of_type, Text()).fit_all(values, of_type)


@dataclass(frozen=True)
class Number(Kind):
    """NUMERIC and DECIMAL, which hold an integer or a float whatever their precision says."""

    def fit(self, value: Any) -> int | float:
        if not isinstance(value, float):
            number = exact_number(value)
            if -MAX_INTEGER - 1 <= number <= MAX_INTEGER and number == int(number):
                return int(number)
        return _REAL.fit(value)

    def fit_all(self, values: Sequence[Any], of_type: type) -> Sequence[Any] | None:
        return Untyped().fit_all(values, of_type) if of_type in (int, float) else None


@dataclass(frozen=True)
class UnknownType(Kind):
    """DATETIME, JSON, STRING and the like, where SQLite turns text that looks like a number into one."""

    def fit(self, value: Any) -> Any:
        if isinstance(value, Decimal):
            return Number().fit(value)
        fitted = Untyped().fit(value)
        if (
            isinstance(fitted, str)
            and _READ_AS_NUMBER.fullmatch(fitted)
            and str(Number().fit(fitted)) != fitted
        ):
            raise Misfit("would be rewritten as a number, which a TEXT column would not do")
        return fitted

    def fit_all(self, values: Sequence[Any], of_type: type) -> Sequence[Any] | None:
        if of_type is Decimal or (of_type is str and any(map(_READ_AS_NUMBER.fullmatch, values))):
            return None
        return Untyped().fit_all(values, of_type)


@dataclass(frozen=True)
class UtcText(Kind):
    """Times that are versions. In one zone and one form, they sort as text."""

    def fit(self, value: Any) -> str:
        return str(Timestamp(zoned=True).fit(value))


# SQLite's rules of affinity, in its order, and then the names that say more than their affinity.
_KINDS: list[tuple[str, Kind]] = [
    ("INT", Integer()),
    ("CHAR|CLOB|TEXT", Text()),
    ("BLOB", Binary()),
    ("^$", Untyped()),
    ("REAL|FLOA|DOUB", _REAL),
    ("^BOOL", Boolean()),
    ("^NUM|^DEC", Number()),
]


def kind_of(type: str) -> Kind:
    return next((kind for name, kind in _KINDS if re.search(name, type.upper())), UnknownType())


def version_kind_of(type: str) -> Kind | None:
    match kind := kind_of(type):
        case Integer() | Float() | Number():
            return kind
        case Untyped():
            return Number()
        case Text() | UnknownType():
            return UtcText()
        case _:
            return None
