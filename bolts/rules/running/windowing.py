"""Takes a rule's items through its window, by the clock or by the events' own times."""

from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np

from bolts.rules.language.compiler import Plan, WindowPlan
from bolts.rules.language.operators import NUMBERS
from bolts.rules.language.program import Input, Origin
from bolts.rules.running.grouping import Grouping, Window
from bolts.rules.running.records import Records
from bolts.windows.aggregates import Min
from bolts.windows.clock import ProcessingTime
from bolts.windows.core import END, NEVER, SECOND
from bolts.windows.fold import Arrivals
from bolts.windows.groups import Integers, columns_of
from bolts.windows.shapes import CountWindow
from bolts.windows.shelf import Shelves
from bolts.windows.times import read_times
from bolts.windows.watermark import Watermark
from topology.api.columns import Errors, apply_each
from topology.api.errors import BadRecord

_MILLISECOND = SECOND // 1000
_NOTE = "note"


class Clocks(NamedTuple):
    time: Callable[[], float]
    clock: Callable[[], float]


class Windowing:
    def __init__(self, plan: Plan, window: WindowPlan, shelves: Shelves, clocks: Clocks) -> None:
        options = plan.spec.options
        self._stream, self._time = plan.stream, clocks.time
        self._notes = shelves[plan.tag]
        note = self._notes.get((), _NOTE) or {"zone": _zone(clocks.time()), "since": None, "marks": []}
        self._zone: int = note["zone"]
        """The core aligns to its epoch, and rules to the local clock as it was when they started."""
        self._since: int | None = note["since"]
        self._watermark = None
        if options.is_event_time:
            lateness = options.late_tolerance / 1000
            self._watermark = Watermark(*clocks, lateness=lateness, live=False, saved=note["marks"])
        self._clock = ProcessingTime(*clocks, None if self._watermark else self._since)
        self._grouping = Grouping(window, options.is_event_time)
        self._is_counted = isinstance(window.shape, CountWindow)
        self._core = window.shape.open(
            shelves[f"{plan.tag}/windows"],
            [*self._grouping.aggregates, *([Min("time")] if self._is_counted else [])],
            since=None if self._since is None else self._local(self._since),
            event_time=options.is_event_time,
        )

    @property
    def wait(self) -> float | None:
        """In how many seconds `fire` has work, if nothing comes."""
        if self._watermark or (due := self._core.due) is None:
            return None
        return max(0, due - self._local(self._clock.now())) / SECOND

    def times(self, records: Records, lane: int) -> tuple[Integers, Errors]:
        """Each record's time, and the records that have none or are late."""
        if not self._watermark:
            return np.full(len(records), self._clock.now()), {}
        column = self._stream.options["TIMESTAMP"]
        stamps = [record.get(column) for record in records.read(Input(Origin.RECORD))]
        written, unread = apply_each(self._event_time, stamps, 0)
        times, errors = read_times(written, "ms", self._time())
        errors |= {at: BadRecord(f"in the column {column!r}, {error}") for at, error in unread.items()}
        timed = np.delete(np.arange(len(times)), list(errors))
        lateness = self._watermark.observe(lane, times[timed]) - times[timed]
        for at, by in zip(timed[lateness > 0].tolist(), lateness[lateness > 0].tolist(), strict=True):
            errors[at] = BadRecord(f"the event is late: {by / _MILLISECOND:,.0f} ms behind the watermark.")
        self._save()
        return times, errors

    def add(self, entries: Sequence[Any], times: Integers) -> Errors:
        """Takes what the plan's loop gave."""
        if not entries:
            return {}
        triggers, items = columns_of(entries)
        keys, values = self._grouping.columns(items, times)
        extra = [times.tolist()] if self._is_counted else []
        return self._core.add(Arrivals(keys, times + self._zone, [*values, *extra], triggers))

    def hear(self, quiet: Mapping[int, float] | None) -> None:
        if self._watermark:
            self._watermark.advance(quiet)

    def fire(self, *, ended: bool = False) -> list[Window]:
        now, due, is_first = self._clock.now(), self._core.due, self._since is None
        self._since = self._watermark.value if self._watermark else now
        until = END if ended else self._local(self._since)
        fired = self._core.fire(until)
        if is_first or (due is not None and due <= until):
            self._save()
        windows = []
        for at, groups in self._grouping.windows(fired):
            start, end = fired.starts[at] - self._zone, fired.ends[at] - self._zone
            if self._is_counted:
                start, end = fired.values[-1][at], now
            window = Window(start // _MILLISECOND, end // _MILLISECOND)
            windows.append(self._grouping.finish(window, groups, now // _MILLISECOND))
        return windows

    def _event_time(self, written: Any) -> Any:
        return written if type(written) in NUMBERS else self._stream.read_time(written)

    def _local(self, time: int) -> int:
        return time if time == NEVER else time + self._zone

    def _save(self) -> None:
        marks = [self._watermark.saved()] if self._watermark else []
        self._notes.put((), _NOTE, {"zone": self._zone, "since": self._since, "marks": marks})


def _zone(now: float) -> int:
    offset = datetime.fromtimestamp(now, UTC).astimezone().utcoffset()
    return round(offset.total_seconds()) * SECOND if offset else 0
