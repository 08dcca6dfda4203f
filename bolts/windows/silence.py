"""How far event time may be taken to have come while nothing arrives."""

from collections.abc import Callable, Sequence
from typing import Any

from bolts.windows.core import NEVER, SECOND

PRESENT = 60 * SECOND
"""A time this near to the wall clock is the present."""


class Silence:
    """`live` says whether event time goes on with the clock. None: if the data is of the present."""

    def __init__(self, wall: Callable[[], int], live: bool | None, saved: Sequence[Any]) -> None:
        self._wall, self._live = wall, live
        note: Sequence[int] = min(saved, default=(NEVER, NEVER, 0, NEVER))
        # The highest time and the longest recent delay, each with the wall clock's time when it came.
        self._top, self._top_at, self._delay, self._delay_at = note
        self._before_start = max(0, wall() - self._top_at)

    def saved(self) -> Any:
        return [self._top, self._top_at, self._delay, self._delay_at]

    def hear(self, oldest: int, highest: int) -> None:
        now, self._before_start = self._wall(), 0
        if highest >= self._top:
            self._top, self._top_at = highest, now
        if now - oldest >= self._delay or abs(now - self._delay_at) > PRESENT:
            self._delay, self._delay_at = now - oldest, now

    def time_after(self, seconds: float) -> int:
        newest_delay = self._top_at - self._top
        if self._top == NEVER or not (abs(newest_delay) <= PRESENT if self._live is None else self._live):
            return NEVER
        # A source that uploads an hour at a time will next send tuples that are an hour old.
        allowance = 0 if self._live else max(0, self._delay - newest_delay)
        return self._top + self._before_start + round(seconds * SECOND) - allowance
