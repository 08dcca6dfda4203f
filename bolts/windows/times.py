"""Reads a column of event times as microseconds since the epoch."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import partial
from itertools import repeat
from operator import floordiv, sub
from typing import Any

import msgspec
import numpy as np

from bolts.parse.times import UNITS, to_datetime, unit_of
from bolts.windows.core import SECOND
from bolts.windows.groups import Integers, pick
from topology.api.columns import Errors, apply_each
from topology.api.errors import BadRecord
from topology.api.tuples import Column

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_EARLIEST = (datetime(1000, 1, 1, tzinfo=UTC) - _EPOCH) // _MICROSECOND
_MAX_SECONDS_AHEAD = 86400
"""Enough for any zone's local time."""


def as_datetimes(times: Sequence[int] | Integers) -> list[datetime]:
    """Each distinct one is made once, since the windows of all keys often have the same bounds."""
    distinct, places = np.unique(np.array(times, np.int64), return_inverse=True)
    return pick([_EPOCH + span for span in distinct.astype("timedelta64[us]").tolist()], places.tolist())


def read_times(column: Column, unit: str | None, now: float) -> tuple[Integers, Errors]:
    """A time with no offset is taken as UTC. A row that is in the errors has the time 0."""
    latest = round((now + _MAX_SECONDS_AHEAD) * SECOND)
    with suppress(ValueError, TypeError, ArithmeticError, msgspec.ValidationError):
        times = _read_alike(column, unit)
        if times.min() >= _EARLIEST and times.max() <= latest:
            return times, {}
    each, errors = apply_each(partial(_read, unit=unit, latest=latest), column, 0)
    return np.array(each, np.int64), errors


def _read_alike(column: Column, unit: str | None) -> Integers:
    """Raises unless the values are all of one usual form."""
    kinds = set(map(type, column))
    if kinds <= {int, float}:
        counts = np.array(column, np.int64 if kinds == {int} else np.float64)
        if unit is None:
            unit = unit_of(counts.min().item())
            if unit != unit_of(counts.max().item()):
                raise ValueError("the units differ")
        if not np.abs(counts.astype(np.float64)).max() < (10**11 * UNITS[unit] if kinds == {int} else 2**42):
            raise ValueError("too large to scale exactly")
        scaled = _scale(counts, unit)
        return np.asarray(scaled if kinds == {int} else np.rint(scaled), np.int64)
    moments = msgspec.convert(column, list[datetime]) if kinds == {str} else column
    epoch = _EPOCH if isinstance(moments[0], datetime) and moments[0].tzinfo else _EPOCH.replace(tzinfo=None)
    return np.fromiter(map(floordiv, map(sub, moments, repeat(epoch)), repeat(_MICROSECOND)), np.int64)


def _read(value: Any, unit: str | None, latest: int) -> int:
    try:
        microseconds = _convert(value, unit)
        if microseconds > latest:
            raise ValueError("is over a day ahead of this host's clock")
        if microseconds < _EARLIEST:
            raise ValueError("is before the year 1000")
    except ValueError as error:
        raise BadRecord(f"The event time {value!r:.60} {error}.") from None
    return microseconds


def _convert(value: Any, unit: str | None) -> int:
    if isinstance(value, str):
        value = _parse(value.strip())
    if isinstance(value, date):
        moment = value if isinstance(value, datetime) else datetime.combine(value, time.min)
        return ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH) // _MICROSECOND
    if type(value) not in (int, float, Decimal):
        raise ValueError("is not a datetime, ISO 8601 text or a number")
    if not (Decimal(value).is_finite() and -1e20 < value < 1e20):
        raise ValueError("is out of range")
    try:
        unit = unit or unit_of(value)
    except ValueError:
        raise ValueError('could be in seconds or a smaller unit. Say which, as in time_unit="s"') from None
    microseconds: int = round(_scale(value, unit))
    return microseconds


def _parse(text: str) -> datetime | Decimal:
    with suppress(ArithmeticError):
        return Decimal(text)
    try:
        return to_datetime(text)
    except ValueError:
        raise ValueError("is not ISO 8601. Have the parser read it as a datetime, with its format") from None


def _scale(count: Any, unit: str) -> Any:
    per_second = UNITS[unit]
    return count * (SECOND // per_second) if per_second <= SECOND else count // (per_second // SECOND)
