"""Turns each tuple into one new row, or into any number of them."""

import reprlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import countOf, itemgetter
from types import GeneratorType
from typing import Any

import numpy as np

from bolts.flatten import flatten
from bolts.functions import require_function
from topology.api.checks import streams_of
from topology.api.columns import ColumnBolt, Transformed, apply_each
from topology.api.components import Contents
from topology.api.errors import EmitError, GraphError
from topology.api.tuples import Column, Rows, Tuple, kinds_of
from topology.engine.codec import SCALARS, are_plain

Row = Sequence[Any] | Tuple

_TEXT = (str, bytes, bytearray, memoryview)
_LISTED = {list, tuple}


class _RowMaker(ColumnBolt):
    """Checks shapes a whole batch at a time, and looks at single rows only if that fails."""

    def __init__(self, fn: Callable[[Tuple], object], outputs: Sequence[str]) -> None:
        name = type(self).__name__
        if isinstance(outputs, Mapping) or not streams_of(name, outputs):
            raise GraphError(f'{name} has one stream. List its fields, as in outputs=["id", "total"].')
        self.fn = fn
        self.outputs = tuple(outputs)

    def _all_fit(self, rows: Sequence[Any]) -> bool:
        return kinds_of(rows) <= _LISTED and countOf(map(len, rows), len(self.outputs)) == len(rows)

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
        elif len(row) != len(self.outputs):
            slip = f"That is {len(row)} values, not {len(self.outputs)}."
        else:
            return tuple(row)
        raise EmitError(f"the function gave {reprlib.repr(row)} as a row of {list(self.outputs)}. {slip}")

    def _columns(self, rows: Sequence[Row]) -> list[Column]:
        return [list(map(itemgetter(at), rows)) for at in range(len(self.outputs))]


class Map(_RowMaker):
    """Emits one row per tuple. `fn(tup)` returns its values, in the order of `outputs`."""

    reads_only_tuples = True

    def __init__(self, fn: Callable[[Tuple], Row], outputs: Sequence[str]) -> None:
        require_function("Map", fn)
        super().__init__(fn, outputs)

    def transform(self, rows: Rows) -> Transformed:
        blank = (None,) * len(self.outputs)
        made, errors = apply_each(self.fn, rows.tuples, blank)
        if not self._all_fit(made):
            made, misfits = apply_each(self._checked, made, blank)
            errors |= misfits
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
        groups, errors = apply_each(self.fn, rows.tuples, ())
        if not (kinds := kinds_of(groups)) <= _LISTED:
            is_plain = kinds <= {*_LISTED, zip, map, GeneratorType}
            groups, broken = apply_each(tuple if is_plain else _listed, groups, ())
            errors |= broken
        made, parents = flatten(groups)
        if made and self._is_bare(made[0]) and are_plain(made):
            return Transformed([made], parents, errors, Contents.SCALARS)
        if not self._all_fit(made):
            groups, misfits = apply_each(lambda group: list(map(self._checked, group)), groups, ())
            errors |= misfits
            made, parents = flatten(groups)
        return Transformed(self._columns(made), parents, errors)

    def _is_bare(self, row: Any) -> bool:
        return len(self.outputs) == 1 and type(row) in SCALARS

    def _checked(self, row: Any) -> Row:
        return (row,) if self._is_bare(row) else super()._checked(row)


def _listed(result: object) -> list[Any]:
    if isinstance(result, Iterable) and not isinstance(result, (*_TEXT, Mapping)):
        return list(result)
    slip = "Return [] for no rows." if result is None else "Even one value goes in a list, as in [value]."
    raise EmitError(f"the function returned {reprlib.repr(result)}, not a list of rows. {slip}")
