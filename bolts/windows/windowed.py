"""Hands each window's tuples to the user's code."""

from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from inspect import iscoroutinefunction
from itertools import chain
from typing import Any, Unpack

from bolts.functions import require_function
from bolts.windows.base import require_sendable
from bolts.windows.core import Fired
from bolts.windows.declaring import Fields
from bolts.windows.holding import Held, Holding
from bolts.windows.shapes import Shape
from bolts.windows.shelf import Key
from bolts.windows.windowing import Timing
from topology.api.checks import streams_of
from topology.api.components import Outputs, Values
from topology.api.context import Context
from topology.api.errors import HALTS, EmitError, GraphError
from topology.api.self_use import reads_state
from topology.api.tuples import DEFAULT_STREAM, Stream, Tuple
from topology.engine.codec import SCALARS, snapshot

_ROWS = (list, tuple, Tuple, Mapping)


class TupleWindow(list[Tuple]):
    """A window's tuples, in order of time."""

    key: Any
    """The key field's value, a tuple if there are several, or None."""
    start: datetime | None
    end: datetime | None
    """Both are None in a count window."""

    def column(self, field: str) -> list[Any]:
        return [tup[field] for tup in self]


class WindowedBolt(Holding):
    """Emits the rows that `fn(window)` returns or yields. Or extend it, and write `execute_window`."""

    def __init__(
        self,
        shape: Shape,
        fn: Callable[[TupleWindow], Iterable[Values] | None] | None = None,
        *,
        outputs: Outputs | None = None,
        key: Fields = None,
        **timing: Unpack[Timing],
    ) -> None:
        super().__init__(shape, key=key, **timing)
        if fn is not None:
            require_function("WindowedBolt", fn, may_yield=True)
        elif type(self).execute_window is WindowedBolt.execute_window:
            raise GraphError("WindowedBolt needs a function of a window, or a method execute_window(window).")
        if iscoroutinefunction(self.execute_window):
            raise GraphError("A WindowedBolt cannot await. Emit its result to a Bolt that does.")
        if reads_state(self):
            raise GraphError("A WindowedBolt has no self.state. Emit its result to a Bolt that keeps it.")
        self.fn = fn
        self.outputs = self.outputs if outputs is None else outputs
        self._emits: list[tuple[Any, str, int | None]] | None = None

    def __init_subclass__(cls) -> None:
        """Lets `prepare` be written as in any other bolt, with no call of `super()`."""
        if own := vars(cls).get("prepare"):

            def prepare(self: WindowedBolt, context: Context) -> Any:
                WindowedBolt.prepare(self, context)
                return own(self, context)

            cls.prepare = prepare  # type: ignore[method-assign]

    def prepare(self, context: Context) -> None:
        self._streams = streams_of(type(self).__name__, self.outputs)
        self._unexecuted: deque[tuple[Key, Sequence[Any], list[Held]]] = deque()
        """Each closed window's key, heading and tuples. An outage leaves them here."""
        super().prepare(context)

    def execute_window(self, window: TupleWindow) -> Iterable[Values] | None:
        """Emits rows, or else returns or yields them.

        If it raises, they are withdrawn. An outage is waited out, and else the window is a dead letter.
        """
        self._emit_all(self.fn(window) if self.fn else None)
        return None

    def emit(
        self,
        values: Values,
        stream: str = DEFAULT_STREAM,
        *,
        anchors: Iterable[Tuple] | None = None,
        task: int | None = None,
    ) -> None:
        # The engine explains an emit that does not fit, and must do so before the window's others are sent.
        if self._emits is None or not _fits(values, self._streams.get(stream)):
            super().emit(values, stream, task=task)
        else:
            self._emits.append(
                (require_sendable(list(values) if isinstance(values, Tuple) else values), stream, task)
            )

    def _declare(self, inputs: Sequence[Stream]) -> Outputs:
        return self.outputs

    def _deliver(self, fired: Fired) -> None:
        columns = self._heading_columns(fired)
        headings = ([column[at] for column in columns] for at in range(len(fired.keys)))
        self._unexecuted += zip(fired.keys, headings, self._contents(fired), strict=True)

    def _fire(self, watermark: int) -> None:
        super()._fire(watermark)
        classes = [stream.tuple_class for stream in self._context.inputs]
        while self._unexecuted:
            key, heading, contents = self._unexecuted[0]
            window = TupleWindow([classes[held[1]](*held[2:]) for held in _unshared(contents)])
            window.key = key[0] if len(key) == 1 else key or None
            window.start, window.end = heading[len(key) :] or (None, None)
            try:
                self._execute(window)
            except HALTS:
                raise
            except Exception as error:
                self._reject_window(heading, contents, error)
            self._unexecuted.popleft()

    def _execute(self, window: TupleWindow) -> None:
        self._emits = []
        emits = self._emits
        try:
            rows = self.execute_window(window)
            if all(stream != DEFAULT_STREAM for _, stream, _ in emits):
                self._emit_all(rows)
        finally:
            self._emits = None
        for values, stream, task in emits:
            super().emit(values, stream, task=task)

    def _emit_all(self, rows: Iterable[Values] | None) -> None:
        if isinstance(rows, Mapping) or not isinstance(rows, Iterable | None):
            raise _not_rows(rows)
        for values in () if rows is None else rows:
            if not isinstance(values, _ROWS):
                raise _not_rows(rows)
            self.emit(values)


def _not_rows(returned: object) -> EmitError:
    return EmitError(f"A window's function returns a list of rows, as in [[a, b]], not {returned!r:.60}.")


def _fits(values: Values, stream: Stream | None) -> bool:
    if stream is None or not isinstance(values, _ROWS):
        return False
    if isinstance(values, Mapping):
        return values.keys() == set(stream.fields)
    return len(values) == len(stream.fields)


def _unshared(contents: list[Held]) -> list[Held]:
    """The user's code may change a list or a dict that an overlapping window, or another try, needs too."""
    return contents if SCALARS.issuperset(map(type, chain.from_iterable(contents))) else snapshot(contents)()
