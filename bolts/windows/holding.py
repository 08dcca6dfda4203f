"""Windows that keep their tuples."""

from collections.abc import Sequence
from itertools import repeat
from operator import itemgetter
from typing import Any

from bolts.windows.aggregates import Aggregate
from bolts.windows.collect import Collect
from bolts.windows.core import Fired
from bolts.windows.groups import Integers
from bolts.windows.windowing import Windowing
from topology.api.tuples import Column, Rows

Held = list[Any]
"""A tuple's time, the index of its stream among the inputs, and then its values."""

_TUPLES_IN_A_LETTER = 1000


class Holding(Windowing):
    def _describe(self) -> str:
        return " and ".join(f"{stream.source} {list(stream.fields)}" for stream in self._context.inputs)

    def _aggregates(self) -> list[Aggregate]:
        return [Collect()]

    def _values(self, rows: Rows, times: Integers) -> Sequence[Column]:
        origin = repeat(self._context.inputs.index(rows.stream))
        return [list(map(list, zip(times.tolist(), origin, *rows.columns, strict=False)))]

    def _contents(self, fired: Fired) -> list[list[Held]]:
        """Each window's tuples, by time and then by arrival."""
        return [sorted(held, key=itemgetter(0)) for held in fired.values[0]]

    def _as_dict(self, held: Held) -> dict[str, Any]:
        return dict(zip(self._context.inputs[held[1]].fields, held[2:], strict=True))

    def _reject_window(self, heading: Sequence[Any], contents: list[Held], error: Exception) -> None:
        tuples = list(map(self._as_dict, contents[:_TUPLES_IN_A_LETTER]))
        self.reject(dict(zip(self._heading(), heading, strict=True)) | {"tuples": tuples}, error)
