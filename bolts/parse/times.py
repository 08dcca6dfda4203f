"""Times from their text: ISO 8601, a count since the epoch, or a given format."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import msgspec
import numpy as np

UNITS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
"""The units of epoch counts, each with how many make a second."""

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_COUNT = re.compile(r"-?\d{1,20}(\.\d+)?([eE][-+]?\d{1,2})?")
# Stricter than datetime.fromisoformat, which reads "2027-01-02-10-15" as ten o'clock at the offset -15:00.
_DAY_AND_TIME = re.compile(
    r"(?P<day>\d{8}|\w+\W{1,2}\w+?\W{1,2}\d+)"
    r"([T ](?P<time>\d\d:?\d\d(:?\d\d([.,]\d+)?)?) ?(?P<offset>Z|[-+]\d\d(:?\d\d)?)?)?"
)
_UNMISTAKABLE_DAYS = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")


def is_format(format: str) -> bool:
    """Whether it is a unit, or a format that gives back the year: `strptime` would make up 1900."""
    sample = datetime(2001, 2, 3, tzinfo=UTC)
    try:
        return format in UNITS or datetime.strptime(sample.strftime(format), format).year == sample.year
    except ValueError, re.error:
        return False


def to_datetime(text: str, format: str | None = None) -> datetime:
    """A time with no offset stays naive, since its zone is unknown. An epoch count is in UTC."""
    if format and format not in UNITS:
        try:
            return datetime.strptime(text, format)
        except ValueError:
            raise ValueError(f"is not a time in the format {format!r}") from None
    if _COUNT.fullmatch(text):
        return _from_count(Decimal(text), format)
    if format:
        raise ValueError(f"is not a count of {format} since 1970")
    # msgspec goes first because it also reads whole columns, and the two round nanoseconds differently.
    with suppress(ValueError, msgspec.ValidationError):
        return msgspec.convert(text, datetime)
    if parts := _DAY_AND_TIME.fullmatch(text):
        with suppress(ValueError):
            # Read together, since 24:00 belongs to the next day.
            clock = (parts["time"] or "00:00") + (parts["offset"] or "")
            return datetime.fromisoformat(f"{_day(parts['day'])}T{clock}")
    raise ValueError('is not an ISO 8601 time. Give the schema its format, as in "%d/%m/%Y"')


def to_date(text: str, format: str | None = None) -> date:
    moment = to_datetime(text, format)
    if not format and moment.time() != time.min:
        raise ValueError("has a time of day, which a date would lose. Declare the field as datetime")
    return moment.date()


def from_whole_counts(counts: Sequence[int], unit: str | None) -> list[datetime]:
    """`to_datetime` for a column. Raises `ValueError` or `OverflowError` unless all are alike and usual."""
    found = unit_of(min(counts))
    if found != unit_of(max(counts)) or unit not in (None, found):
        raise ValueError("the units differ")
    microseconds = np.array(counts, np.int64).view(f"timedelta64[{found}]").astype("timedelta64[us]")
    return list(map(_EPOCH.__add__, microseconds.tolist()))


def _day(text: str) -> date:
    with suppress(ValueError):
        return date.fromisoformat(text)
    words = " ".join(re.findall(r"\w+", text))
    for format in _UNMISTAKABLE_DAYS:
        with suppress(ValueError):
            return datetime.strptime(words, format).date()
    raise ValueError("the day and the month cannot be told apart")


def _from_count(count: Decimal, unit: str | None) -> datetime:
    try:
        return _EPOCH + timedelta(microseconds=int(count * 10**6 / UNITS[unit or unit_of(count)]))
    except OverflowError:
        raise ValueError("is out of range for a time") from None


def unit_of(count: Decimal | float) -> str:
    """From 1973 to 2286, no two units give counts of the same size."""
    for unit, per_second in UNITS.items():
        if 10**8 * per_second <= count < 10**10 * per_second:
            return unit
    raise ValueError(
        'is ambiguous as a time. Give the schema its unit or format, as in Annotated[datetime, "ms"]'
    )
