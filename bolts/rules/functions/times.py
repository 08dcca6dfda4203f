"""Times, and the Java-style patterns in which rules write them. A time with no offset is local."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache, partial
from typing import Annotated, Any

from bolts.parse import times
from bolts.rules.errors import show
from bolts.rules.functions.catalog import scalar
from topology.api.errors import BadRecord, suggest

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
_PIECE = re.compile(r"'[^']*'|([A-Za-z])\1*|.", re.DOTALL)
_DIRECTIVES = {
    "yyyy": "%Y",
    "YYYY": "%Y",
    "yy": "%y",
    "YY": "%y",
    "MMMM": "%B",
    "MMM": "%b",
    "MM": "%m",
    "M": "%m",
    "dd": "%d",
    "d": "%d",
    "EEEE": "%A",
    "EEE": "%a",
    "HH": "%H",
    "H": "%H",
    "hh": "%I",
    "h": "%I",
    "mm": "%M",
    "m": "%M",
    "ss": "%S",
    "s": "%S",
    "a": "%p",
    "z": "%Z",
    "Z": "%z",
    "XX": "%z",
    "XXX": "%z",
    **{"S" * digits: "%f" for digits in range(1, 10)},
}


class TimePattern:
    def __init__(self, pattern: str) -> None:
        self._pattern = pattern
        self._pieces = [found[0] for found in _PIECE.finditer(pattern)]
        for piece in self._pieces:
            if piece.isascii() and piece.isalpha() and piece not in _DIRECTIVES and piece != "T":
                raise BadRecord(f"a time's pattern cannot have {piece!r}. {suggest(piece, _DIRECTIVES)}")
        self._format = "".join(_DIRECTIVES.get(it) or _plain(it).replace("%", "%%") for it in self._pieces)

    def write(self, moment: datetime) -> str:
        local = moment.astimezone()
        return "".join(_written(piece, local) for piece in self._pieces)

    def read(self, text: str) -> datetime:
        return datetime.strptime(text, self._format)

    def require_readable(self) -> None:
        if not times.is_format(self._format):
            raise BadRecord(
                f"times cannot be read by {self._pattern!r}. It needs a year, and each part once."
            )


def _plain(piece: str) -> str:
    return piece.strip("'") or "'"


def _written(piece: str, moment: datetime) -> str:
    if piece not in _DIRECTIVES:
        return _plain(piece)
    text = moment.strftime(_DIRECTIVES[piece])
    if piece[0] == "S":
        return f"{text}000"[: len(piece)]
    if piece == "XXX":
        return f"{text[:3]}:{text[3:]}"
    return text.removeprefix("0") if piece in "MdHhms" else text


def to_datetime(value: Any, pattern: TimePattern | None = None) -> datetime:
    """From milliseconds since 1970, or from text in ISO 8601 or the pattern. It is given in UTC."""
    with suppress(ValueError, OverflowError, OSError):
        if type(value) in (int, float):
            return _EPOCH + timedelta(milliseconds=value)
        if type(value) is str:
            text = value.strip()
            unit = "ms" if text.isdigit() else None
            return (pattern.read(text) if pattern else times.to_datetime(text, unit)).astimezone(UTC)
        if type(value) is datetime:
            return value.astimezone(UTC)
    raise BadRecord(f"{show(value)} is not a time.")


def to_milliseconds(moment: datetime) -> int:
    return (moment - _EPOCH) // _MILLISECOND


@lru_cache
def time_reader(pattern: str | None) -> Callable[[Any], datetime]:
    if not pattern:
        return to_datetime
    parsed = TimePattern(pattern)
    parsed.require_readable()
    return partial(to_datetime, pattern=parsed)


@scalar()
def format_time(time: Any, pattern: Annotated[TimePattern, str, TimePattern]) -> str:
    return pattern.write(to_datetime(time))
