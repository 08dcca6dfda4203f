"""Hands each window's tuples to the user's code."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from inspect import iscoroutinefunction
from typing import Any, Unpack

from bolts.functions import require_function
from bolts.windows.base import require_sendable
from bolts.windows.core import Fired
from bolts.windows.declaring import Fields
from bolts.windows.holding import Holding
from bolts.windows.shapes import Shape
from bolts.windows.windowing import Timing
from topology.api.components import Outputs, Values
from topology.api.context import Context
from topology.api.errors import HALTS, GraphError
from topology.api.tuples import DEFAULT_STREAM, Stream, Tuple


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
        self.fn = fn
        self.outputs = self.outputs if outputs is None else outputs
        self._emits: list[tuple[Any, str, int | None]] | None = None

    def __init_subclass__(cls) -> None:
        """Lets `prepare` be written as in any other bolt, with no call of `super()`."""
        if own := vars(cls).get("prepare"):

            def prepare(self: WindowedBolt, context: Context) -> Any:
                WindowedBolt.prepare(self, context)
                return own(self, context)

            cls.prepare = prepare  # type: ignore[method-assign,assignment]

    def execute_window(self, window: TupleWindow) -> None:
        """If it raises, its emits are withdrawn and the window becomes a dead letter."""
        for values in (self.fn and self.fn(window)) or ():
            self.emit(values)

    def emit(
        self,
        values: Values,
        stream: str = DEFAULT_STREAM,
        *,
        anchors: Iterable[Tuple] | None = None,
        task: int | None = None,
    ) -> None:
        if self._emits is None:
            super().emit(values, stream, task=task)
        else:
            self._emits.append(
                (require_sendable(list(values) if isinstance(values, Tuple) else values), stream, task)
            )

    def _declare(self, inputs: Sequence[Stream]) -> Outputs:
        return self.outputs

    def _deliver(self, fired: Fired) -> None:
        classes = [stream.tuple_class for stream in self._context.inputs]
        columns = self._heading_columns(fired)
        for at, (key, contents) in enumerate(zip(fired.keys, self._contents(fired), strict=True)):
            heading = [column[at] for column in columns]
            window = TupleWindow(classes[held[1]](*held[2:]) for held in contents)
            window.key = key[0] if len(key) == 1 else key or None
            window.start, window.end = heading[len(key) :] or (None, None)
            try:
                self._execute(window)
            except HALTS:
                raise
            except Exception as error:
                self._reject_window(heading, contents, error)

    def _execute(self, window: TupleWindow) -> None:
        self._emits = []
        emits = self._emits
        try:
            self.execute_window(window)
        finally:
            self._emits = None
        for values, stream, task in emits:
            self.emit(values, stream, task=task)
