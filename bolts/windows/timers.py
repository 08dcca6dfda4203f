"""The two ways in which a window's bolt tells the time."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bolts.windows.clock import ProcessingTime
from bolts.windows.core import NEVER, SECOND, Core
from bolts.windows.groups import Integers
from bolts.windows.heritage import Heritage, Share
from bolts.windows.times import as_datetimes, read_times
from bolts.windows.watermark import Watermark
from topology.api.columns import Errors
from topology.api.context import Context
from topology.api.errors import BadRecord
from topology.api.operator import Sources
from topology.api.tuples import Column, Rows

_LONGEST_WAIT = 1.0
"""The wall clock may step forward meanwhile."""
_LONGEST_LEAD = 3600.0
"""A clock that steps back further was simply wrong, and waiting for it would mislabel windows for days."""


class Stamps(NamedTuple):
    times: Integers
    unreadable: Errors
    late: Errors


class EventTiming(NamedTuple):
    unit: str | None
    lateness: float
    idle_seconds: float
    live: bool | None


class ProcessingTimer:
    def __init__(self, context: Context, saved: Sequence[int]) -> None:
        self._clock = ProcessingTime(context.time, context.clock, max(saved, default=None))
        self.watermark = min(saved, default=NEVER)

    @property
    def is_lost(self) -> bool:
        return self._clock.lead > _LONGEST_LEAD

    def saved(self) -> Any:
        return self.watermark

    def rewind(self, saved: Any) -> None:
        """Rows that come again get a later time, so there is nothing to undo."""

    def stamp(self, rows: Rows, field: str | None, lane: int, keys: Sequence[Column], core: Core) -> Stamps:
        self.watermark = self._clock.now()
        return Stamps(np.full(len(rows), self.watermark), {}, {})

    def advance(self, sources: Sources) -> None:
        self.watermark = self._clock.now()

    def seconds_until(self, watermark: int) -> float:
        return min((watermark - self.watermark) / SECOND, _LONGEST_WAIT)


class EventTimer:
    is_lost = False

    def __init__(self, context: Context, saved: Sequence[Any], timing: EventTiming) -> None:
        self._time, self._unit = context.time, timing.unit
        self._mark = Watermark(
            context.time,
            context.clock,
            lateness=timing.lateness,
            idle_seconds=timing.idle_seconds,
            live=timing.live,
            saved=[note[0] for note in saved],
        )
        share = Share(context.task_index, context.task_count, context.key_width)
        self._heritage = Heritage(share, [note[1] for note in saved])

    @property
    def watermark(self) -> int:
        return self._mark.value

    def saved(self) -> Any:
        return [self._mark.saved(), self._heritage.saved(self.watermark)]

    def rewind(self, saved: Any) -> None:
        self._mark.rewind(saved[0])

    def stamp(self, rows: Rows, field: str | None, lane: int, keys: Sequence[Column], core: Core) -> Stamps:
        times, unreadable = read_times(rows.column(str(field)), self._unit, self._time())
        readable = np.delete(np.arange(len(times)), list(unreadable))
        marks = np.full(len(times), NEVER)
        marks[readable] = self._mark.observe(lane, times[readable])
        earliest = core.earliest(self._heritage.lift(marks, keys))
        behind = readable[times[readable] < earliest[readable]]
        late = _late(behind.tolist(), times[behind], earliest[behind]) if len(behind) else {}
        return Stamps(times, unreadable, late)

    def advance(self, sources: Sources) -> None:
        self._mark.advance(sources.quiet)

    def seconds_until(self, watermark: int) -> float:
        return _LONGEST_WAIT


Timer = ProcessingTimer | EventTimer


def _late(rows: list[int], times: Integers, limits: Integers) -> Errors:
    return {
        row: BadRecord(
            f"It is late: its time is {time}, and windows have closed up to {limit}. "
            "Allow more lateness, or name a stream for late tuples."
        )
        for row, time, limit in zip(rows, as_datetimes(times), as_datetimes(limits), strict=True)
    }
