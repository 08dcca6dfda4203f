"""Aggregates: a small state that takes values one by one, so that the values need not be kept."""

from collections.abc import Callable, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import repeat
from operator import add, is_not, ne
from types import NoneType
from typing import Any

import numpy as np

from bolts.windows.groups import Groups
from topology.api.columns import Errors, apply_each
from topology.api.errors import HALTS, BadRecord, GraphError
from topology.api.tuples import Column
from topology.engine.codec import SCALARS, Unsendable, copy_as_sent, detached

NUMBERS: frozenset[type] = frozenset({int, float, Decimal})


class Refused(Exception):
    """Some rows do not fit the state that they meet. The batch is tried again without them."""

    def __init__(self, errors: Errors) -> None:
        self.errors = errors


class Aggregate:
    """Extend this with `start`, `add` and perhaps `merge` and `result`. A state is any sendable value.

    `add` gets the field's value, or the whole tuple if there is no field. It may be called again for the same
    value, so it should have no other effect.
    """

    field: str | None = None
    skips_nulls = True
    may_refuse = True
    """Whether a value that has passed `check` can still fail, or its result meet an outage."""

    def __init_subclass__(cls) -> None:
        """Each class answers for itself, since a user's may extend a built-in with code that waits."""
        cls.may_refuse = vars(cls).get("may_refuse", True)

    def __init__(self, field: str | None = None) -> None:
        if not isinstance(field, str | None):
            raise GraphError(f"{type(self).__name__} takes the name of a field, not {field!r}.")
        self.field = field

    def __repr__(self) -> str:
        return f"{type(self).__name__}({'' if self.field is None else repr(self.field)})"

    def start(self) -> Any:
        """The state before any value."""
        return None

    def add(self, state: Any, value: Any) -> Any:
        """Returns the new state, which may be the old one changed in place."""
        raise NotImplementedError

    def merge(self, earlier: Any, later: Any) -> Any:
        """Returns the state of both together. Only tumbling windows and `Running` do without it."""
        raise NotImplementedError

    def result(self, state: Any) -> Any:
        return state

    # The cores call the four below, and the built-in aggregates replace them to take a batch at a time.

    def check(self, column: Column) -> Errors:
        """The values that no state could take."""
        return {}

    def fold(self, states: Sequence[Any], groups: Groups, column: Column) -> list[Any]:
        """Each group's state after its rows. It leaves `states` as they were, and may raise `Refused`."""
        folded = []
        errors: Errors = {}
        for state, rows in zip(states, groups.split(range(len(column))), strict=True):
            if self.skips_nulls:
                rows = [row for row in rows if column[row] is not None]
            try:
                folded.append(self._after(state, [column[row] for row in rows]))
            except HALTS:
                raise
            except Exception as error:
                errors |= self._culprits(state, rows, column) or dict.fromkeys(rows, error)
        if errors:
            raise Refused(errors)
        return folded

    def combine(self, states: Sequence[Any]) -> Any:
        """Merges states, given from early to late, and leaves them as they were."""
        first, *rest = map(_copy, states)
        return _copy(self._through(self.merge, first, rest))

    def result_column(self, states: list[Any]) -> tuple[list[Any], Errors]:
        """Each state's result. Other windows may still need the states, so a user's `result` gets copies."""
        if type(self).fold is Aggregate.fold:
            states = list(map(_copy, states))
        return (states, {}) if type(self).result is Aggregate.result else apply_each(self.result, states)

    def _after(self, state: Any, values: list[Any]) -> Any:
        """`add` may take a value for its state and change it, while another try or aggregate needs it."""
        own = [value if type(value) in SCALARS else detached(value) for value in values]
        return _copy(self._through(self.add, _copy(state), own))

    def _through(self, step: Callable[[Any, Any], Any], state: Any, items: list[Any]) -> Any:
        for item in items:
            before, state = state, step(state, item)
            if state is None and isinstance(before, list | dict | set):
                raise TypeError(
                    f"{type(self).__name__}.{step.__name__} returned None. It must return the state."
                )
        return state

    def _culprits(self, state: Any, rows: list[int], column: Column) -> Errors:
        errors: Errors = {}
        for row in rows:
            try:
                state = self._after(state, [column[row]])
            except HALTS:
                raise
            except Exception as error:
                errors[row] = error
        return errors


class Count(Aggregate):
    """How many tuples there are or, given a field, how many have a value in it."""

    may_refuse = False

    def __init__(self, field: str | None = None) -> None:
        if isinstance(field, int):
            raise GraphError(f"Count is an aggregate. A window of {field} tuples is CountWindow({field}).")
        super().__init__(field)

    def start(self) -> int:
        return 0

    def fold(self, states: Sequence[int], groups: Groups, column: Column | None) -> list[int]:
        counts = groups.sizes.tolist() if column is None else count_values(groups, column)
        return list(map(add, states, counts, strict=True))

    def combine(self, states: Sequence[int]) -> int:
        return sum(states)


class OfField(Aggregate):
    """A built-in aggregate that takes some kinds of value."""

    kinds = NUMBERS
    takes = "numbers"

    def __init__(self, field: str) -> None:
        if field is None:
            raise GraphError(f'{type(self).__name__} needs a field, as in {type(self).__name__}("price").')
        super().__init__(field)

    def check(self, column: Column) -> Errors:
        kinds = set(map(type, column)) - {NoneType}
        if kinds <= self.kinds and Decimal not in kinds and (float not in kinds or self._are_usual(column)):
            return {}
        return apply_each(self._check_value, column)[1]

    def _are_usual(self, column: Column) -> bool:
        return not any(map(ne, column, column, strict=True))

    def _check_value(self, value: Any) -> None:
        if value is not None and type(value) not in self.kinds:
            raise BadRecord(f"{self} takes {self.takes}, not the {type(value).__name__} {value!r:.60}.")
        if value.is_nan() if isinstance(value, Decimal) else value != value:
            raise BadRecord(f"{self} takes {self.takes}, not NaN.")


class _Extreme(OfField):
    # Not text, where "9" is above "10".
    kinds = NUMBERS | {datetime, date, time, timedelta}
    takes = "numbers or times"
    choose: Callable[..., Any]

    def add(self, state: Any, value: Any) -> Any:
        try:
            return value if state is None else self.choose(state, value)
        except TypeError:
            raise BadRecord(f"{self} cannot compare {value!r:.60} with the earlier {state!r:.60}.") from None

    def fold(self, states: Sequence[Any], groups: Groups, column: Column) -> list[Any]:
        parts = zip(states, groups.split(column), strict=True)
        try:
            return [self.combine([state, *values]) for state, values in parts]
        except TypeError:
            return super().fold(states, groups, column)

    def combine(self, states: Sequence[Any]) -> Any:
        values = [state for state in states if state is not None]
        return self.choose(values) if values else None


class Min(_Extreme):
    choose = min


class Max(_Extreme):
    choose = max


def count_values(groups: Groups, column: Column) -> list[int]:
    """How many of each group's values are not NULL."""
    present = np.frombuffer(bytes(map(is_not, column, repeat(None))), np.bool_)
    counts: list[int] = np.bincount(groups.codes[present], minlength=len(groups.keys)).tolist()
    return counts


def _copy(state: Any) -> Any:
    try:
        return state if type(state) in SCALARS else copy_as_sent([state])[0]
    except Unsendable as error:
        raise BadRecord(f"The aggregate's state cannot be saved: it holds {error}") from None
