"""Columns of dates and times. Text must be ISO 8601, since a server would guess at 01/02/03."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from typing import Annotated, Any

from msgspec import Meta

from topology.connect.sql.kinds.base import Kind, Misfit, conform, decoded

# fromisoformat drops these digits without a word.
_BELOW_MICROSECONDS = re.compile(r"[.,]\d{6}0*[1-9]")
_ALL_NAIVE = list[Annotated[datetime, Meta(tz=False)]]


@dataclass(frozen=True)
class Timestamp(Kind):
    """An aware time is moved to UTC. With `zoned`, a naive one is taken to be in UTC."""

    zoned: bool = False
    digits: int = 6

    def fit(self, value: Any) -> datetime:
        moment = _as_datetime(value)
        _require_digits(moment, self.digits)
        if moment.tzinfo is None:
            return moment.replace(tzinfo=UTC) if self.zoned else moment
        try:
            moment = moment.astimezone(UTC)
        except OverflowError:
            raise Misfit("is out of range in UTC") from None
        return moment if self.zoned else moment.replace(tzinfo=None)

    def takes_unchanged(self, values: Sequence[Any]) -> bool:
        return not self.zoned and self.digits == 6 and conform(values, _ALL_NAIVE)

    def fit_all(self, values: Sequence[Any], of_type: type) -> Sequence[Any] | None:
        if of_type is not datetime or self.digits < 6:
            return None
        zone = UTC if self.zoned else None
        return None if [each for each in values if each.tzinfo is not zone] else values


@dataclass(frozen=True)
class Date(Kind):
    def fit(self, value: Any) -> date:
        moment = _as_datetime(value)
        if moment.time() != time() or moment.utcoffset():
            raise Misfit("would lose its time of day")
        return moment.date()

    def fit_all(self, values: Sequence[Any], of_type: type) -> Sequence[Any] | None:
        return values if of_type is date else None


@dataclass(frozen=True)
class Time(Kind):
    digits: int = 6

    def fit(self, value: Any) -> time:
        moment = _parsed(value, time)
        if moment.tzinfo is not None:
            raise Misfit("would lose its time zone")
        _require_digits(moment, self.digits)
        return moment


def _as_datetime(value: Any) -> datetime:
    if isinstance(value, date) and not isinstance(value, datetime):
        return datetime.combine(value, time())
    return _parsed(value, datetime)


def _parsed[Moment: (datetime, time)](value: Any, wanted: type[Moment]) -> Moment:
    if isinstance(value, wanted):
        return value
    text = decoded(value)
    try:
        moment = wanted.fromisoformat(text)
    except TypeError, ValueError:
        raise Misfit(f"is neither a {wanted.__name__} nor ISO 8601 text") from None
    if _BELOW_MICROSECONDS.search(text):
        raise Misfit("would be rounded to microseconds")
    if wanted is time and text.removeprefix("T").startswith("24"):
        raise Misfit("is the end of a day, and would be stored as its start")
    return moment


def _require_digits(moment: datetime | time, digits: int) -> None:
    if moment.microsecond % 10 ** (6 - digits):
        raise Misfit(f"would be rounded to {digits} decimal places of a second")
