"""Turns rows as users write them into columns."""

import reprlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from operator import itemgetter
from typing import Any

import numpy as np

from topology.api.errors import BadSetting
from topology.api.tuples import Column, Tuple
from topology.engine.codec import SCALARS, detached

_ROW_TYPES = (list, tuple, Mapping, Tuple, np.ndarray)


def columns_of(rows: Sequence[Any], fields: Sequence[str], first: int) -> list[Column]:
    """`first` is the first row's number. Shapes are checked in bulk, and singly only if that fails."""
    types = set(map(type, rows))
    if len(fields) == 1 and not any(issubclass(each, _ROW_TYPES) for each in types):
        return [list(rows)]
    if (types <= {list, tuple} or types == {dict}) and set(map(len, rows)) == {len(fields)}:
        with suppress(KeyError):
            keys = fields if types == {dict} else range(len(fields))
            return [list(map(itemgetter(key), rows)) for key in keys]
    values = [_values(row, fields, number) for number, row in enumerate(rows, first)]
    return [list(column) for column in zip(*values, strict=True)]


def as_it_is_now(row: Any) -> Any:
    """A generator may go on to change a row that it has yielded, or a list or dict in it."""
    if isinstance(row, (list, tuple)):
        return [value if type(value) in SCALARS else detached(value) for value in row]
    if type(row) is not dict and isinstance(row, Mapping):
        row = dict(row)
    return row.tolist() if type(row) is np.ndarray else detached(row)


def _values(row: Any, fields: Sequence[str], number: int) -> Sequence[Any]:
    if isinstance(row, np.ndarray):
        row = row.tolist()
    if isinstance(row, Mapping):
        if row.keys() == set(fields):
            return [row[field] for field in fields]
    elif len(values := list(row) if isinstance(row, _ROW_TYPES) else [row]) == len(fields):
        return values
    slip = "Name its fields with outputs=, or wrap it as [row] to emit it whole." if len(fields) == 1 else ""
    raise BadSetting(
        f"row {number} is {reprlib.repr(row)}, which does not fit the fields {list(fields)}. "
        f"{slip or 'A row is a list, a tuple or a dict, with one value for each.'}"
    )
