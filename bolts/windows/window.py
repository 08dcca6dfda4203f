"""Aggregates over windows."""

from collections.abc import Mapping, Sequence
from typing import Unpack

from bolts.windows.aggregates import Aggregate
from bolts.windows.base import values_for
from bolts.windows.core import Fired
from bolts.windows.declaring import Fields, distinct, named_aggregates, require_fields
from bolts.windows.groups import Integers
from bolts.windows.shapes import Shape
from bolts.windows.windowing import Timing, Windowing
from topology.api.components import Outputs
from topology.api.tuples import Column, Rows, Stream


class Window(Windowing):
    """Emits each window's key, `window_start`, `window_end` and aggregates. Count windows have no bounds."""

    def __init__(
        self,
        shape: Shape,
        *,
        key: Fields = None,
        aggregates: Mapping[str, Aggregate],
        **timing: Unpack[Timing],
    ) -> None:
        super().__init__(shape, key=key, **timing)
        self.aggregates = named_aggregates(aggregates, merged=shape.merges)
        self._fields = distinct([*self._heading(), *self.aggregates])

    def _declare(self, inputs: Sequence[Stream]) -> Outputs:
        for stream in inputs:
            require_fields(stream, (aggregate.field for aggregate in self.aggregates.values()))
        return self._fields

    def _describe(self) -> str:
        return repr(self._aggregates())

    def _aggregates(self) -> list[Aggregate]:
        return list(self.aggregates.values())

    def _values(self, rows: Rows, times: Integers) -> Sequence[Column | None]:
        return values_for(self.aggregates.values(), rows)

    def _deliver(self, fired: Fired) -> None:
        heading = self._heading_columns(fired)
        self._emit_results(self._fields, [*heading, *fired.values], fired.errors, own=len(heading))
