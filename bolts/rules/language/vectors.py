"""A column of a batch as a NumPy array, on which tests and arithmetic agree with those of a rule's loop."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec import UNSET
from numpy.typing import NDArray

from bolts.rules.language.operators import NUMBERS
from topology.api.tuples import Column, kinds_of

EXACT = 2.0**53
"""A float holds every whole number below this."""
OPERATIONS = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "%": np.fmod}

_NULLS = {type(None), type(UNSET)}

Step = tuple[str, float]


class Subject(NamedTuple):
    """What is compared with literals: a column as text, or as numbers after any steps of arithmetic."""

    column: str
    is_text: bool
    steps: tuple[Step, ...] = ()


class Vector(NamedTuple):
    values: NDArray[Any]
    """A blank stands for NULL. Whatever a test makes of it, it is no stricter than the test of a NULL."""
    odd: Sequence[int]
    """The records that it cannot speak for, since their value has another type or is too large."""

    @classmethod
    def of(cls, column: Column, is_text: bool) -> Vector:
        kinds, blank = ({str}, "") if is_text else (NUMBERS, 0)
        odd = []
        if others := kinds_of(column) - kinds:
            if odd_kinds := others - _NULLS:
                odd = [at for at, it in enumerate(column) if type(it) in odd_kinds]
            column = [it if type(it) in kinds else blank for it in column]
        if is_text:
            return cls(np.fromiter(column, object, len(column)), odd)
        try:
            return _exact(np.fromiter(column, np.float64, len(column)), odd)
        except OverflowError:
            return cls(np.zeros(len(column)), range(len(column)))

    def after(self, symbol: str, literal: float) -> Vector:
        with np.errstate(all="ignore"):
            return _exact(OPERATIONS[symbol](self.values, literal), self.odd)


def _exact(floats: NDArray[np.float64], odd: Sequence[int]) -> Vector:
    """Infinity and NaN, as from a division by zero, are odd too."""
    is_exact = np.abs(floats) < EXACT
    if is_exact.all():
        return Vector(floats, odd)
    return Vector(np.where(is_exact, floats, 0), [*odd, *np.flatnonzero(~is_exact).tolist()])
