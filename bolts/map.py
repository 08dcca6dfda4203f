"""Turns each tuple into one new row, or into any number of them."""

import reprlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import itemgetter
from types import GeneratorType
from typing import Any

import numpy as np

from bolts.flatten import flatten
from bolts.functions import require_function
from topology.api.checks import streams_of
from topology.api.columns import ColumnBolt, Transformed, apply_each
from topology.api.errors import EmitError, GraphError
from topology.api.tuples import Column, Rows, Tuple
from topology.engine.codec import SCALARS, detached

Row = Sequence[Any] | Tuple

_TEXT = (str, bytes, bytearray, memoryview)


class _RowMaker(ColumnBolt):
    """Takes each row as soon as it is given, since the function may go on to change it."""

    def __init__(self, fn: Callable[[Tuple], object], outputs: Sequence[str]) -> None:
        name = type(self).__name__
        if isinstance(outputs, Mapping) or not streams_of(name, outputs):
            raise GraphError(f'{name} has one stream. List its fields, as in outputs=["id", "total"].')
        self.fn = fn
        self.outputs = tuple(outputs)
        self._width = len(self.outputs)

    def _taken(self, row: Any) -> Sequence[Any]:
        """Runs once per row, so the usual case makes no further call."""
        if (type(row) is not list and type(row) is not tuple) or len(row) != self._width:
            row = self._checked(row)
        for value in row:
            if type(value) not in SCALARS:
                return [detached(each) for each in row]
        return tuple(row)

    def _checked(self, row: Any) -> Row:
        if isinstance(row, np.ndarray):
            row = row.tolist()
        if isinstance(row, Mapping):
            slip = "Give the values alone, in that order."
        elif row is None:
            slip = "Is a return missing?"
        elif isinstance(row, _TEXT) or not isinstance(row, Iterable):
            slip = "Put even a single value in a list, as in [value]."
        elif not isinstance(row, Sequence | Tuple):
            slip = "Give a list or a tuple."
        elif len(row) != self._width:
            slip = f"That is {len(row)} values, not {self._width}."
        else:
            return tuple(row)
        raise EmitError(f"the function gave {reprlib.repr(row)} as a row of {list(self.outputs)}. {slip}")

    def _columns(self, rows: Sequence[Row]) -> list[Column]:
        return [list(map(itemgetter(at), rows)) for at in range(self._width)]


class Map(_RowMaker):
    """Emits one row per tuple. `fn(tup)` returns its values, in the order of `outputs`."""

    reads_only_tuples = True

    def __init__(self, fn: Callable[[Tuple], Row], outputs: Sequence[str]) -> None:
        require_function("Map", fn)
        super().__init__(fn, outputs)

    def transform(self, rows: Rows) -> Transformed:
        fn, taken = self.fn, self._taken
        made, errors = apply_each(lambda tup: taken(fn(tup)), rows.tuples, (None,) * self._width)
        return Transformed(self._columns(made), errors=errors)


class FlatMap(_RowMaker):
    """Emits the rows that `fn(tup)` returns or yields: all of them, or none if it raises on the way.

    With one field, a row may be its bare value, such as a word.
    """

    reads_only_tuples = True

    def __init__(self, fn: Callable[[Tuple], Iterable[Any]], outputs: Sequence[str]) -> None:
        require_function("FlatMap", fn, may_yield=True)
        super().__init__(fn, outputs)

    def transform(self, rows: Rows) -> Transformed:
        groups, errors = apply_each(self._made_from, rows.tuples, ())
        made, parents = flatten(groups)
        return Transformed([made] if self._width == 1 else self._columns(made), parents, errors)

    def _made_from(self, tup: Tuple) -> list[Any]:
        """Rows, or with one field their bare values."""
        result = self.fn(tup)
        rows = result if type(result) is list or type(result) is GeneratorType else _iterable(result)
        if self._width == 1:
            return [row if type(row) in SCALARS else self._taken(row)[0] for row in rows]
        return [self._taken(row) for row in rows]


def _iterable(result: object) -> Iterable[Any]:
    if isinstance(result, Iterable) and not isinstance(result, (*_TEXT, Mapping)):
        return result
    slip = "Return [] for no rows." if result is None else "Even one value goes in a list, as in [value]."
    raise EmitError(f"the function returned {reprlib.repr(result)}, not a list of rows. {slip}")
