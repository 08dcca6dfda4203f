"""Drives a window's core from a bolt: reads the time, turns late tuples away, and fires."""

from collections.abc import Sequence
from typing import Any, TypedDict

from bolts.parse.times import UNITS
from bolts.windows.aggregates import Aggregate
from bolts.windows.base import Aggregating
from bolts.windows.core import END, SECOND, Core, Fired
from bolts.windows.declaring import Fields, field_names, require_fields
from bolts.windows.fold import Arrivals
from bolts.windows.groups import Integers, columns_of, pick
from bolts.windows.shapes import CountWindow, Hopping, Seconds, Shape, microseconds
from bolts.windows.shelf import Shelves
from bolts.windows.timers import EventTimer, EventTiming, ProcessingTimer, Timer
from bolts.windows.times import as_datetimes
from topology.api.checks import streams_of
from topology.api.columns import Errors
from topology.api.components import Outputs, shared_fields
from topology.api.context import Context
from topology.api.errors import OUTAGES, GraphError, suggest
from topology.api.operator import Sources
from topology.api.tuples import DEFAULT_STREAM, Column, Rows, Stream


class Timing(TypedDict, total=False):
    """How a window tells the time. See `Windowing`."""

    time: str | None
    time_unit: str | None
    lateness: Seconds
    late: str | None
    idle_seconds: Seconds
    live: bool | None


class Windowing(Aggregating):
    """The base of `Window`, `WindowedBolt` and `Join`. With `time` it goes by event time."""

    _timer: Timer
    _core: Core

    def __init__(
        self,
        shape: Shape,
        *,
        key: Fields = None,
        time: str | None = None,
        time_unit: str | None = None,
        lateness: Seconds = 0,
        late: str | None = None,
        idle_seconds: Seconds = 10,
        live: bool | None = None,
    ) -> None:
        if not isinstance(shape, Shape):
            raise GraphError(f"The first argument is a kind of window, such as Tumbling(60), not {shape!r}.")
        if not isinstance(time, str | None):
            raise GraphError(f"time takes the name of the field that has the event time, not {time!r}.")
        if time is None and (time_unit or lateness or late or live is not None):
            raise GraphError('time_unit, lateness, late and live need event time, as in time="timestamp".')
        if time_unit not in (None, *UNITS):
            raise GraphError(f"There is no time_unit {time_unit!r}. {suggest(time_unit, UNITS)}")
        if not isinstance(late, str | None) or late == DEFAULT_STREAM:
            raise GraphError(f'late names a stream of its own, as in late="late", not {late!r}.')
        if key and isinstance(shape, Hopping) and shape.empty:
            raise GraphError("An empty window has no key. Drop key or empty=True.")
        self.shape, self.key = shape, field_names("key", key)
        self.time, self.late = time, late
        lateness = microseconds("lateness", lateness, least=0) / SECOND
        self._timing = EventTiming(
            time_unit, lateness, microseconds("idle_seconds", idle_seconds) / SECOND, live
        )
        self._is_counted = isinstance(shape, CountWindow)
        self.ordered = time is not None or self._is_counted

    def declare_outputs(self, inputs: Sequence[Stream]) -> Outputs:
        outputs = self._declare(inputs)
        for stream in inputs:
            require_fields(stream, [*self.key_fields(stream), self._time_field(stream)])
        streams: dict[str, Sequence[str]] = {
            name: stream.fields for name, stream in streams_of(type(self).__name__, outputs).items()
        }
        if self.late in streams:
            raise GraphError(
                f"late={self.late!r} is among its outputs. Late tuples need a stream of their own."
            )
        return streams | ({self.late: self._late_fields(inputs)} if self.late else {})

    def prepare(self, context: Context) -> None:
        self._context = context
        clock = "processing time" if self.time is None else "event time"
        self._open(self._resume(f"{self.shape} by {list(self.key)} on {clock} of {self._describe()}"))

    def process(self, rows: Rows, lane: int) -> Errors:
        keys = [rows.column(name) for name in self.key_fields(rows.stream)]
        time_before = self._timer.saved()
        times, errors, late = self._timer.stamp(rows, self._time_field(rows.stream), lane, keys, self._core)
        try:
            errors = self._core.add(Arrivals(keys, times, self._values(rows, times)), errors | late)
        except OUTAGES:
            self._timer.rewind(time_before)  # Or these rows would have made themselves late.
            raise
        if late and self.late:
            self.emit_columns(self._late_columns(rows, list(late)), self.late)
            errors = {row: error for row, error in errors.items() if row not in late}
        self._note(self._timer.saved())
        return errors

    def advance(self, sources: Sources) -> float | None:
        if self._timer.is_lost and not self._is_counted:
            self._fire(END)
            self._open([])
        self._timer.advance(sources)
        self._fire(END if sources.ended else self._timer.watermark)
        return None if (due := self._core.due) is None else self._timer.seconds_until(due)

    def _open(self, saved: list[Any]) -> None:
        if self.time is None:
            self._timer = ProcessingTimer(self._context, saved)
        else:
            self._timer = EventTimer(self._context, saved, self._timing)
        shelf, since = Shelves(self.memory)["w"], self._timer.watermark
        self._core = self.shape.open(shelf, self._aggregates(), since=since, event_time=self.time is not None)
        self._note(self._timer.saved())

    def _fire(self, watermark: int) -> None:
        # Not at every call, or the passing time alone would keep an idle task writing checkpoints.
        if (due := self._core.due) is not None and due <= watermark:
            self._note(self._timer.saved())
        if (fired := self._core.fire(watermark)).keys:
            self._deliver(fired)

    def _heading(self) -> list[str]:
        """The fields that tell one window from another."""
        return [*self.key, *([] if self._is_counted else ["window_start", "window_end"])]

    def _heading_columns(self, fired: Fired) -> list[list[Any]]:
        columns = columns_of(fired.keys)
        return (
            columns if self._is_counted else [*columns, as_datetimes(fired.starts), as_datetimes(fired.ends)]
        )

    def _time_field(self, stream: Stream) -> str | None:
        return self.time

    def _late_fields(self, inputs: Sequence[Stream]) -> Sequence[str]:
        return shared_fields(inputs)

    def _late_columns(self, rows: Rows, late: list[int]) -> list[list[Any]]:
        return [pick(column, late) for column in rows.columns]

    def _declare(self, inputs: Sequence[Stream]) -> Outputs:
        raise NotImplementedError

    def _describe(self) -> str:
        """What the state holds. Saved state that is described otherwise is refused."""
        raise NotImplementedError

    def _aggregates(self) -> Sequence[Aggregate]:
        raise NotImplementedError

    def _values(self, rows: Rows, times: Integers) -> Sequence[Column | None]:
        raise NotImplementedError

    def _deliver(self, fired: Fired) -> None:
        raise NotImplementedError
