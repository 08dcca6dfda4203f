"""Functions of a window's rows. Each says which of the windows' aggregates keeps what, and what comes of it.

A row that WHERE rejects may still count towards its window. It gives every aggregate None, so a value that
may itself be NULL is kept in a list of one.
"""

from collections.abc import Callable, Sequence
from datetime import datetime
from functools import partial
from math import ceil
from typing import Annotated, Any, NamedTuple

from bolts.rules.errors import show
from bolts.rules.functions.catalog import Catalog, Flag, always, like
from bolts.rules.language import types
from bolts.rules.language.operators import LARGEST, NUMBERS, WHOLE_DIVISION, as_key, in_range
from bolts.rules.language.types import Type
from bolts.windows.aggregates import Aggregate, Count, Max, Min
from bolts.windows.collect import Collect
from bolts.windows.groups import Groups
from bolts.windows.sums import Avg, StdDev, Sum, Variance
from topology.api.errors import BadRecord
from topology.api.tuples import Column

AGGREGATE_FUNCTIONS = Catalog(skipped=1)
"""A body is called as the rule is made, with its first argument's type, then None, then the literals."""

_FIELD = "value"


class Recipe(NamedTuple):
    aggregates: Sequence[Aggregate]
    admit: Callable[..., Any] | None = None
    """Checks a row's value, and gives what the aggregates take."""
    finish: Callable[..., Any] | None = None
    """Makes the function's result of the aggregates'."""
    needs_record: bool = False
    """Whether `admit` also gets the whole row."""


class First(Aggregate):
    def fold(self, states: Sequence[Any], groups: Groups, column: Column) -> list[Any]:
        parts = zip(states, groups.split(column), strict=True)
        return [self.combine([state, *values]) for state, values in parts]

    def combine(self, states: Sequence[Any]) -> Any:
        return next((state for state in states if state is not None), None)


class Last(First):
    def combine(self, states: Sequence[Any]) -> Any:
        return super().combine(states[::-1])


class _Least(Min):
    kinds = NUMBERS | {str, datetime}


class _Most(Max):
    kinds = _Least.kinds


def _number(function: str) -> Callable[[Any], Any]:
    def admit(value: Any) -> Any:
        if type(value) in NUMBERS:
            return value if -LARGEST <= value <= LARGEST else in_range(value)
        if value is not None:
            raise BadRecord(f"{function}() takes a number, not {show(value)}.")
        return None

    return admit


def _boxed(*values: Any) -> list[Any]:
    return list(values)


def _present(values: Sequence[Any]) -> list[Any]:
    return [value for value in values if value is not None]


def _fraction(fraction: float) -> float:
    if not 0 <= fraction <= 1:
        raise BadRecord("a percentile is from 0 to 1.")
    return fraction


Fraction = Annotated[float, float, _fraction]


@AGGREGATE_FUNCTIONS.add(typing=always(types.BIGINT))
def count(_: Type, value: Any) -> Recipe:
    return Recipe([Count(_FIELD)])


@AGGREGATE_FUNCTIONS.add(typing=like(0))
def sum_(_: Type, value: float) -> Recipe:
    return Recipe([Sum(_FIELD)], _number("sum"))


@AGGREGATE_FUNCTIONS.add(typing=like(0))
def avg(of: Type, value: float) -> Recipe:
    if of == types.BIGINT:
        return Recipe([Sum(_FIELD), Count(_FIELD)], _number("avg"), WHOLE_DIVISION)
    return Recipe([Avg(_FIELD)], _number("avg"))


def _extreme(name: str, aggregate: Aggregate) -> None:
    @AGGREGATE_FUNCTIONS.add(name, typing=like(0))
    def extreme(of: Type, value: Any) -> Recipe:
        # Unless its type is known it takes only numbers, or one stray text could fail all that follow it.
        return Recipe([aggregate], None if of in (types.STRING, types.DATETIME) else _number(name))


def _spread(name: str, aggregate: Aggregate) -> None:
    @AGGREGATE_FUNCTIONS.add(name, typing=always(types.FLOAT))
    def spread(_: Type, value: float) -> Recipe:
        return Recipe([aggregate], _number(name))


_extreme("min", _Least(_FIELD))
_extreme("max", _Most(_FIELD))
_spread("stddev", StdDev(_FIELD, sample=False))
_spread("stddevs", StdDev(_FIELD, sample=True))
_spread("var", Variance(_FIELD, sample=False))
_spread("vars", Variance(_FIELD, sample=True))


def _interpolated(fraction: float, values: Sequence[Any]) -> Any:
    if not (ordered := sorted(_present(values))):
        return None
    place = fraction * (len(ordered) - 1)
    low, high = ordered[int(place)], ordered[ceil(place)]
    return low if low == high else in_range(low + (high - low) * (place % 1))


@AGGREGATE_FUNCTIONS.add(typing=always(types.FLOAT))
def median(_: Type, value: float) -> Recipe:
    return Recipe([Collect()], _number("median"), partial(_interpolated, 0.5))


@AGGREGATE_FUNCTIONS.add(typing=always(types.FLOAT))
def percentile_cont(_: Type, value: float, fraction: Fraction) -> Recipe:
    return Recipe([Collect()], _number("percentile_cont"), partial(_interpolated, fraction))


@AGGREGATE_FUNCTIONS.add(typing=always(types.FLOAT))
def percentile_disc(_: Type, value: float, fraction: Fraction) -> Recipe:
    def finish(values: Sequence[Any]) -> Any:
        ordered = sorted(_present(values))
        return next((it for rank, it in enumerate(ordered, 1) if rank / len(ordered) >= fraction), None)

    return Recipe([Collect()], _number("percentile_disc"), finish)


@AGGREGATE_FUNCTIONS.add(typing=always(types.ARRAY))
def collect(_: Type, value: Any) -> Recipe:
    return Recipe([Collect()], _boxed, lambda boxes: [value for [value] in _present(boxes)] or None)


@AGGREGATE_FUNCTIONS.add(typing=like(0))
def last_value(_: Type, value: Any, ignore_null: Flag) -> Recipe:
    return Recipe([Last()]) if ignore_null else Recipe([Last()], _boxed, lambda box: box and box[0])


@AGGREGATE_FUNCTIONS.add()
def deduplicate(_: Type, value: Any, all_rows: Flag) -> Recipe:
    """The first row with each value. Or else only the last row, if its value is new."""

    def finish(boxes: Sequence[Any]) -> Any:
        firsts: dict[Any, list[Any]] = {}
        for box in (boxes := _present(boxes)):
            firsts.setdefault(as_key(box[0]), box)
        if all_rows or not boxes:
            return [record for _, record in firsts.values()] or None
        return boxes[-1][1] if firsts[as_key(boxes[-1][0])] is boxes[-1] else None

    return Recipe([Collect()], _boxed, finish, needs_record=True)


@AGGREGATE_FUNCTIONS.add(typing=always(types.STRUCT))
def merge_agg(_: Type, value: Any) -> Recipe:
    def finish(values: Sequence[Any]) -> Any:
        objects = [value for value in values if type(value) is dict]
        return {key: member for each in objects for key, member in each.items()} if objects else None

    return Recipe([Collect()], finish=finish)
