"""Functions of numbers."""

import math
from collections.abc import Callable

from bolts.rules.functions.catalog import like, scalar
from bolts.rules.language.operators import remainder

_MOST_PLACES = 308


def _of_one_number(function: Callable[[float], float]) -> Callable[[float], float]:
    def apply(number: float) -> float:
        return function(number)

    return apply


for _name in ("sqrt", "exp", "floor", "sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh"):
    scalar(_name)(_of_one_number(getattr(math, _name)))
scalar("ceil", "ceiling")(_of_one_number(math.ceil))
scalar("ln")(_of_one_number(math.log))
scalar("abs", typing=like(0))(_of_one_number(abs))
scalar("mod")(remainder)


@scalar("round")
def round_half_away(number: float, places: int = 0) -> float:
    if abs(places) > _MOST_PLACES:
        raise ValueError
    scale: int = 10 ** abs(places)
    if type(number) is int:
        units = abs(number) if places >= 0 else (abs(number) + scale // 2) // scale * scale
        return -units if number < 0 else units
    scaled = abs(number) * scale if places >= 0 else abs(number) / scale
    if scaled >= 2**52:
        return number
    units = int(scaled) + (scaled % 1 >= 0.5)
    units = -units if number < 0 else units
    return units / scale if places > 0 else units * scale


@scalar()
def trunc(number: float, places: int = 0) -> float:
    """eKuiper's rounds, whatever its name says, and working rules depend on that."""
    return round_half_away(number, min(max(places, 0), _MOST_PLACES))


@scalar()
def sign(number: float) -> int:
    return (number > 0) - (number < 0)


@scalar("power", "pow")
def power(base: float, exponent: float) -> float:
    return math.pow(base, exponent)


@scalar()
def log(first: float, number: float = math.nan) -> float:
    """Of `first` to base 10, or of `number` to base `first`."""
    if math.isnan(number):
        return math.log10(first)
    return math.log10(number) if first == 10 else math.log2(number) / math.log2(first)


@scalar()
def pi() -> float:
    return math.pi


@scalar()
def bitand(left: int, right: int) -> int:
    return left & right


@scalar()
def bitor(left: int, right: int) -> int:
    return left | right


@scalar()
def bitxor(left: int, right: int) -> int:
    return left ^ right
