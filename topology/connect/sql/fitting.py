"""Fits a batch's values to their columns, so that the database gets nothing it would alter."""

import reprlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from operator import ne
from types import NoneType
from typing import Any

from topology.api.columns import apply_each
from topology.api.tuples import Column, kinds_of
from topology.connect.sql.kinds import Misfit
from topology.connect.sql.tables import Load, Refusals, TableColumn


def fit_loads(loads: Sequence[Load]) -> tuple[list[Load], Refusals]:
    """The loads without their misfits, none of them empty, and the misfits."""
    fitted = []
    misfits: Refusals = {}
    for load in loads:
        columns = list(map(fit_column, load.columns, load.values, strict=True))
        found = {load.places[at]: why for _, reasons in reversed(columns) for at, why in reasons.items()}
        fitted.append(replace(load, values=[values for values, _ in columns]).without(found))
        misfits |= found
    return list(filter(None, fitted)), misfits


def fit_every_row(load: Load) -> Load:
    """Raises `Misfit` if a row would be left out."""
    loads, misfits = fit_loads([load])
    if misfits:
        raise Misfit
    return loads[0]


def fit_column(column: TableColumn, values: Column) -> tuple[Column, dict[int, str]]:
    if column.kind.takes_unchanged(values):
        return values, {}
    types = kinds_of(values) or {NoneType}
    fitted = _fit_all(column, values, types)
    if fitted is not None and not (
        column.role and float in types and any(map(ne, fitted, fitted, strict=True))
    ):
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
