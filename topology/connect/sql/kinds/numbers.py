"""Columns of numbers and booleans. Nothing is rounded."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import MAX_PREC, Context, Decimal
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
from msgspec import Meta

from topology.connect.sql.kinds.base import Kind, Misfit, conform, decoded

MAX_INTEGER = 2**63 - 1

# As in JSON. "007" and "+4930" are codes, which would not come back from a number.
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]{1,4})?")
# A float gives back any 15 digits.
_SHORT_NUMBER = re.compile(r"(?=.{1,15}$)-?(0|[1-9][0-9]*)(\.[0-9]+)?")
_EXACT = Context(prec=MAX_PREC)
_TRUTHS = {"true": True, "false": False, "1": True, "0": False}


@dataclass(frozen=True)
class Integer(Kind):
    lowest: int = -MAX_INTEGER - 1
    highest: int = MAX_INTEGER

    @classmethod
    def of_bits(cls, bits: int, *, signed: bool = True) -> Self:
        return cls(-(1 << bits - 1), (1 << bits - 1) - 1) if signed else cls(0, (1 << bits) - 1)

    def fit(self, value: Any) -> int:
        number = value if isinstance(value, int) else exact_number(value)
        if not self.lowest <= number <= self.highest:
            raise Misfit(f"is out of range ({self.lowest} to {self.highest})")
        if number != int(number):
            raise Misfit("is not a whole number")
        return int(value if isinstance(value, float) else number)

    def takes_unchanged(self, values: Sequence[Any]) -> bool:
        return conform(values, self._list_type)

    @cached_property
    def _list_type(self) -> Any:
        bounds = Meta(ge=max(self.lowest, -MAX_INTEGER), le=min(self.highest, MAX_INTEGER))
        return list[Annotated[int, bounds]]

    def fit_all(self, values: Sequence[Any], of_type: type) -> Sequence[Any] | None:
        in_range = of_type is int and self.lowest <= min(values) and max(values) <= self.highest
        return values if in_range else None


@dataclass(frozen=True)
class Float(Kind):
    holds_nan: bool = True

    def fit(self, value: Any) -> float:
        if isinstance(value, float) or (isinstance(value, Decimal) and not value.is_finite()):
            if math.isnan(value) and not self.holds_nan:
                raise Misfit("is NaN, which would become NULL")
            return float(value)
        number = exact_number(value)
        nearest = float(number)
        # No float is exactly 0.1. It is enough that it gives back the digits that were written.
        if Decimal(f"{nearest:.{len(number.as_tuple().digits) - 1}e}") != number != Decimal(repr(nearest)):
            raise Misfit("has more digits or range than a float")
        return nearest

    def fit_all(self, values: Sequence[Any], of_type: type) -> Sequence[Any] | None:
        if of_type is float:
            return values if self.holds_nan or not math.isnan(sum(values)) else None
        texts = list(map(str, values)) if of_type in (int, str) else None
        return list(map(float, values)) if texts and all(map(_SHORT_NUMBER.fullmatch, texts)) else None


@dataclass(frozen=True)
class Float32(Kind):
    """It takes what it holds exactly, and what it prints as it was written, such as 0.1."""

    def fit(self, value: Any) -> float:
        number = Float().fit(value)
        with np.errstate(all="ignore"):
            narrow = np.float32(number)
        if number not in (float(narrow), float(str(narrow))) and not math.isnan(number):
            raise Misfit("has more digits or range than a 4-byte float")
        return float(narrow)  # So that keys which the column calls equal are equal here.


@dataclass(frozen=True)
class AnyNumeric(Kind):
    """A decimal with no declared precision."""

    def fit(self, value: Any) -> Decimal:
        return exact_number(value)


@dataclass(frozen=True)
class Numeric(Kind):
    precision: int
    scale: int

    def fit(self, value: Any) -> Decimal:
        number = exact_number(value)
        if not number:
            return Decimal(0)
        if number.adjusted() >= self.precision - self.scale:
            raise Misfit(f"is out of range ({self.precision - self.scale} digits before the point)")
        rounded = number.quantize(Decimal(1).scaleb(-self.scale), context=_EXACT)
        if rounded != number:
            raise Misfit(f"would be rounded to {self.scale} decimal places")
        return rounded


@dataclass(frozen=True)
class Boolean(Kind):
    def fit(self, value: Any) -> bool:
        value = decoded(value)
        if isinstance(value, int) and value in (0, 1):
            return bool(value)
        if isinstance(value, str) and value.lower() in _TRUTHS:
            return _TRUTHS[value.lower()]
        raise Misfit("is neither true nor false")

    def fit_all(self, values: Sequence[Any], of_type: type) -> Sequence[Any] | None:
        return values if of_type is bool else None


def exact_number(value: Any) -> Decimal:
    """A finite number as it is written, so that the float 0.1 is one tenth."""
    value = decoded(value)
    if isinstance(value, str):
        if not _NUMBER.fullmatch(value):
            raise Misfit(
                "would lose its leading zeros" if re.fullmatch(r"0\d+", value) else "is not a number"
            )
    elif isinstance(value, bool) or not isinstance(value, int | float | Decimal):
        raise Misfit("is not a number")
    number = Decimal(str(value) if isinstance(value, float) else value)
    if not number.is_finite():
        raise Misfit("is not a finite number")
    return number
