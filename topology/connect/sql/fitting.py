"""Fits a batch's values to their columns, so that the database gets nothing it would alter."""

import reprlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import reduce
from operator import countOf, iadd, ne
from types import NoneType
from typing import Any

from topology.api.columns import apply_each
from topology.api.tuples import Batch, Column, Rows, Stream
from topology.connect.sql.kinds import Misfit
from topology.connect.sql.tables import Load, Refusals, TableColumn, TableName

Feeds = tuple[tuple[TableColumn, str], ...]
"""Columns, each with the field that feeds it."""


def fit_batch(batch: Batch, table: TableName, feeds: Mapping[Stream, Feeds]) -> tuple[list[Load], Refusals]:
    """One load for each set of fields in the batch, and the rows that were left out of them."""
    parts: defaultdict[Feeds, list[Rows]] = defaultdict(list)
    spans: defaultdict[Feeds, list[range]] = defaultdict(list)
    first = 0
    for part in batch.parts:
        parts[feeds[part.stream]].append(part)
        spans[feeds[part.stream]].append(range(first, first + len(part)))
        first += len(part)

    loads = []
    refusals: Refusals = {}
    for shape, rows in parts.items():
        places = range(first) if len(parts) == 1 else _joined(spans[shape])
        values = []
        for column, field in shape:
            fitted, reasons = fit_column(column, _joined([it.column(field) for it in rows]))
            values.append(fitted)
            for at, reason in reasons.items():
                refusals.setdefault(places[at], reason)
        loads.append(Load(table, [column for column, _ in shape], values, places).without(refusals))
    return loads, refusals


def _joined(runs: Sequence[Column]) -> list[Any]:
    """Extending a list copies a whole run at once, where `chain` would step through it."""
    return runs[0] if len(runs) == 1 and isinstance(runs[0], list) else reduce(iadd, runs, [])


def fit_column(column: TableColumn, values: Column) -> tuple[Column, dict[int, str]]:
    types = _types_of(values)
    fitted = _fit_all(column, values, types)
    if fitted is not None and not (column.role and float in types and any(map(ne, fitted, fitted))):
        return fitted, {}

    def fit(value: Any) -> Any:
        fitted = None if value is None else column.kind.fit(value)
        if column.role and (value is None or fitted != fitted):  # Only NaN differs from itself.
            raise Misfit(f"cannot be a {column.role}")
        if value is not None:
            return fitted
        if not column.nullable:
            raise Misfit("is not allowed, since the column is NOT NULL")
        return None

    fitted, errors = apply_each(fit, values)
    where = f"Column {column.name!r} ({column.type or 'no type'})"
    return fitted, {at: f"{where}: {_shown(values[at])} {error}." for at, error in errors.items()}


def _types_of(values: Column) -> set[type]:
    """Counting is quicker than filling a set, and most columns have one type."""
    first = type(values[0]) if values else NoneType
    return {first} if countOf(map(type, values), first) == len(values) else set(map(type, values))


def _fit_all(column: TableColumn, values: Column, types: set[type]) -> Sequence[Any] | None:
    """The fast path, for values of one type with or without NULLs among them."""
    has_nulls = column.nullable and NoneType in types
    if has_nulls:
        types = types - {NoneType}
    if len(types) != 1:
        return None
    present = [value for value in values if value is not None] if has_nulls else values
    fitted = None
    with suppress(ValueError):
        fitted = column.kind.fit_all(present, *types)
    if fitted is None or not has_nulls:
        return fitted
    remaining = iter(fitted)
    return values if fitted is present else [None if value is None else next(remaining) for value in values]


def _shown(value: Any) -> str:
    """Names the value by its type if it is long: a part of one could be a part of a secret."""
    with suppress(ValueError):  # An integer may be too long to write out.
        text = _SHORT.repr(value)
        if "..." not in text:
            return text
    return f"the {type(value).__name__} value"


_SHORT = reprlib.Repr()
_SHORT.maxstring = _SHORT.maxother = 60
