"""Sums and what follows from them, rounded once, at the end.

Adding floats gives a result that depends on their order, and so on batches and replays. Every number here is
an integer over a common denominator instead, and integers add exactly.
"""

from collections.abc import Sequence
from decimal import Context, Decimal
from functools import reduce
from itertools import repeat
from math import inf, isfinite, isqrt, lcm, ldexp
from types import NoneType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bolts.windows.aggregates import OfField, count_values
from bolts.windows.groups import Groups
from topology.api.errors import BadRecord
from topology.api.tuples import Column

State = Sequence[int]
"""The count, the widest kind of number, the denominator, the sum over it, and the squares over its square."""

_INT, _DECIMAL, _FLOAT = range(3)
_KINDS = {NoneType: _INT, int: _INT, Decimal: _DECIMAL, float: _FLOAT}
_MANTISSA_BITS = 53
_MAX_EXPONENT = 1000


class _Sums(OfField):
    needs_squares = False

    def start(self) -> State:
        return [0, _INT, 1, 0, 0]

    def fold(self, states: Sequence[State], groups: Groups, column: Column) -> list[State]:
        kinds = set(map(type, column))
        numbers = [value or 0 for value in column] if NoneType in kinds else column
        numerators, denominator = _as_fractions(numbers, kinds - {NoneType})
        if len(kinds) == 1:
            widest = [_KINDS[type(column[0])]] * len(states)
        else:
            widest = groups.reduce(np.maximum, np.fromiter(map(_KINDS.get, map(type, column)), np.int8))
        added = zip(
            count_values(groups, column) if NoneType in kinds else groups.sizes.tolist(),
            widest,
            repeat(denominator),
            groups.reduce(np.add, numerators),
            groups.reduce(np.add, numerators * numerators) if self.needs_squares else repeat(0),
            strict=False,
        )
        return list(map(_plus, states, added, strict=True))

    def combine(self, states: Sequence[State]) -> State:
        count, widest, denominator, total, squares = 0, _INT, states[0][2], 0, 0
        for its_count, kind, its_denominator, its_total, its_squares in states:
            if its_denominator != denominator:
                return reduce(_plus, states)
            count += its_count
            total += its_total
            squares += its_squares
            if kind > widest:
                widest = kind
        return [count, widest, denominator, total, squares]

    def _are_usual(self, column: Column) -> bool:
        try:
            return isfinite(sum(filter(None, column)))
        except OverflowError:
            return False

    def _check_value(self, value: Any) -> None:
        super()._check_value(value)
        if value in (inf, -inf):
            raise BadRecord(f"{self} takes finite numbers, not {value}.")
        if isinstance(value, Decimal) and abs(int(value.as_tuple().exponent)) > _MAX_EXPONENT:
            raise BadRecord(f"{self} takes decimals with exponents up to {_MAX_EXPONENT}, not {value:.3e}.")


class Sum(_Sums):
    """Of floats, it equals `math.fsum`."""

    may_refuse = False

    def result(self, state: State) -> int | float | Decimal | None:
        count, kind, denominator, total, _ = state
        if not count:
            return None
        if kind == _DECIMAL:
            # The usual 28 digits would round a DECIMAL(38, 18). No quotient here has more digits than bits.
            return Context(total.bit_length() + denominator.bit_length()).divide(total, denominator)
        return total // denominator if kind == _INT else total / denominator


class Avg(_Sums):
    """The sum divided by the count."""

    may_refuse = False

    def result(self, state: State) -> float | Decimal | None:
        count, kind, denominator, total, _ = state
        if not count:
            return None
        if kind == _DECIMAL:
            return Decimal(total) / (denominator * count)
        return total / denominator / count if kind == _FLOAT else total / (denominator * count)


class Variance(_Sums):
    """Of a sample, as in SQL, or else of the whole population."""

    may_refuse = False
    needs_squares = True

    def __init__(self, field: str, *, sample: bool = True) -> None:
        super().__init__(field)
        self.sample = sample

    def result(self, state: State) -> float | None:
        count, _, denominator, total, squares = state
        freedom = count - self.sample
        if freedom <= 0:
            return None
        return self._finish(count * squares - total * total, count * freedom * denominator * denominator)

    def _finish(self, numerator: int, denominator: int) -> float:
        return numerator / denominator


class StdDev(Variance):
    """It equals `statistics.stdev` or, with `sample=False`, `statistics.pstdev`."""

    may_refuse = False

    def _finish(self, numerator: int, denominator: int) -> float:
        # An integer root with bits to spare, made odd if it is inexact, rounds as the true root would.
        spare = max(0, 64 - (numerator.bit_length() - denominator.bit_length()) // 2)
        scaled = numerator << 2 * spare
        root = isqrt(scaled // denominator)
        return ldexp(root | (root * root * denominator != scaled), -spare)


def _plus(a: State, b: State) -> State:
    kind = a[1] if a[1] > b[1] else b[1]
    if a[2] == b[2] or not a[0]:
        return [a[0] + b[0], kind, b[2], a[3] + b[3], a[4] + b[4]]
    common = lcm(a[2], b[2])
    x, y = common // a[2], common // b[2]
    return [a[0] + b[0], kind, common, a[3] * x + b[3] * y, a[4] * x * x + b[4] * y * y]


def _as_fractions(numbers: Column, kinds: set[type]) -> tuple[NDArray[np.object_], int]:
    """Each number's numerator, as a Python integer, and the denominator of them all."""
    if kinds <= {int}:
        return np.array(numbers, object), 1
    if kinds == {float} or (Decimal not in kinds and max(map(abs, numbers)) < 1 << _MANTISSA_BITS):
        fractions, exponents = np.frexp(np.array(numbers, np.float64))
        lowest = min(int(exponents.min()), 0)
        mantissas = np.ldexp(fractions, _MANTISSA_BITS).astype(np.int64).astype(object)
        return mantissas << (exponents - lowest).astype(object), 1 << _MANTISSA_BITS - lowest
    ratios = [number.as_integer_ratio() for number in numbers]
    common = lcm(*{denominator for _, denominator in ratios})
    return np.array(
        [numerator * (common // denominator) for numerator, denominator in ratios], object
    ), common
