"""What the operators do to values. Nothing is coerced, and a comparison with NULL gives None."""

import math
import operator
import sys
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any

from msgspec.json import encode

from bolts.rules.errors import Mismatch, show
from bolts.rules.functions.times import to_datetime
from topology.api.errors import BadRecord

NUMBERS = frozenset({int, float})
_ORDERED = frozenset({str, bool, bytes, datetime})
LARGEST = sys.float_info.max

Binary = Callable[[Any, Any], Any]


def in_range(number: Any) -> Any:
    """JSON has no infinity, and an integer that could grow without end would hang a worker."""
    if -LARGEST <= number <= LARGEST:
        return number
    raise BadRecord("a number is out of range.")


def whole(value: Any) -> int:
    if type(value) is int or (type(value) is float and value.is_integer()):
        return int(value)
    raise BadRecord(f"{show(value)} is not a whole number.")


def divide_whole(dividend: int, divisor: int) -> int:
    quotient = abs(dividend) // abs(divisor)
    return quotient if (dividend < 0) == (divisor < 0) else -quotient


def remainder(dividend: float, divisor: float) -> float:
    if type(dividend) is int and type(divisor) is int:
        return dividend - divisor * divide_whole(dividend, divisor)
    if not divisor:
        raise ZeroDivisionError
    return math.fmod(dividend, divisor)


def _arithmetic(symbol: str, operation: Binary) -> Binary:
    def calculate(left: Any, right: Any) -> Any:
        if type(left) in NUMBERS and type(right) in NUMBERS:
            try:
                result = operation(left, right)
            except ZeroDivisionError:
                raise BadRecord("division by zero.") from None
            except OverflowError:
                result = math.inf
            return result if -LARGEST <= result <= LARGEST else in_range(result)
        for value in (left, right):
            if value is not None and type(value) not in NUMBERS:
                raise BadRecord(f"{symbol} takes numbers, not {show(value)}.")
        return None

    return calculate


ARITHMETIC = {
    "+": _arithmetic("+", operator.add),
    "-": _arithmetic("-", operator.sub),
    "*": _arithmetic("*", operator.mul),
    "/": _arithmetic("/", operator.truediv),
    "%": _arithmetic("%", remainder),
    "&": _arithmetic("&", lambda left, right: whole(left) & whole(right)),
    "|": _arithmetic("|", lambda left, right: whole(left) | whole(right)),
    "^": _arithmetic("^", lambda left, right: whole(left) ^ whole(right)),
}
WHOLE_DIVISION = _arithmetic("/", divide_whole)


def _comparison(test: Binary) -> Binary:
    def compare(left: Any, right: Any) -> Any:
        kind, other = type(left), type(right)
        if (kind in NUMBERS and other in NUMBERS) or (kind is other and kind in (str, bool, bytes)):
            return test(left, right)
        if left is None or right is None:
            return None
        if datetime in (kind, other):
            return test(to_datetime(left), to_datetime(right))
        raise Mismatch(f"{show(left)} cannot be compared with {show(right)}.")

    return compare


COMPARISONS = {
    "=": _comparison(operator.eq),
    "!=": _comparison(operator.ne),
    "<": _comparison(operator.lt),
    "<=": _comparison(operator.le),
    ">": _comparison(operator.gt),
    ">=": _comparison(operator.ge),
}
_equal, _at_most = COMPARISONS["="], COMPARISONS["<="]


def truth(value: Any) -> bool | None:
    if value is None or type(value) is bool:
        return value
    raise BadRecord(f"a condition is true or false, not {show(value)}.")


def between(value: Any, low: Any, high: Any) -> bool | None:
    verdicts = (_at_most(low, value), _at_most(value, high))
    return False if False in verdicts else None if None in verdicts else True


def is_in(value: Any, choices: Any) -> bool | None:
    if choices is not None and type(choices) is not list:
        raise BadRecord(f"IN takes a list or an array, not {show(choices)}.")
    if value is None or choices is None:
        return None
    if any(_equal(value, choice) for choice in choices):
        return True
    return None if None in choices else False


def member(value: Any, name: str) -> Any:
    if value is None:
        return None
    if type(value) is not dict:
        raise BadRecord(f"{show(value)} is not an object, so it has no {name!r}.")
    return value.get(name)


def element(value: Any, index: Any) -> Any:
    if type(index) is str:
        return member(value, index)
    if value is None or index is None:
        return None
    if not -len(_array(value)) <= whole(index) < len(value):
        raise BadRecord(f"the index {index} is out of range for an array of {len(value)}.")
    return value[int(index)]


def elements(value: Any, start: Any, end: Any = sys.maxsize) -> Any:
    if value is None or start is None or end is None:
        return None
    if not -len(_array(value)) <= whole(start) <= len(value):
        raise BadRecord(f"the index {start} is out of range for an array of {len(value)}.")
    return value[int(start) : whole(end)]


def _array(value: Any) -> Sequence[Any]:
    if type(value) is not list:
        raise BadRecord(f"{show(value)} is not an array.")
    return value


def as_key(value: Any) -> Any:
    """A form to group by, in which 1 and 1.0 are stored alike, and true is not 1."""
    kind = type(value)
    if kind is float and value.is_integer():
        return int(value)
    return value if kind is str or kind in NUMBERS or value is None else encode(value, order="sorted")


def as_rank(value: Any) -> tuple[str, Any]:
    """A form to sort by, in which values of different types never meet."""
    kind = type(value)
    return ("", value) if kind in NUMBERS else (kind.__name__, value if kind in _ORDERED else as_key(value))
