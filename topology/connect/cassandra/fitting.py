"""Turns named values into rows for a table's one INSERT, which has a marker for every column."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import repeat
from typing import Any, NamedTuple

from topology.api.columns import Errors
from topology.api.errors import BadRecord, suggest
from topology.api.tuples import Column
from topology.connect.cassandra.catalog import Table
from topology.connect.sql.fitting import fit_column


class Run(NamedTuple):
    """Rows that name the same columns."""

    size: int
    values: Mapping[Any, Column]


def fit_runs(table: Table, runs: Sequence[Run], unset: object) -> tuple[dict[int, Sequence[Any]], Errors]:
    """The rows that fit and why the others do not, both by their place."""
    rows: list[Sequence[Any]] = []
    errors: Errors = {}
    for run in runs:
        given, reasons = _by_column(table, run)
        values: list[Iterable[Any]] = []
        for column in table.columns.values():
            if column.name not in given and not column.role:
                values.append(repeat(unset, run.size))
                continue
            fitted, misfits = fit_column(column, given.get(column.name) or [None] * run.size)
            values.append([unset if value is None else value for value in fitted])
            reasons = misfits | reasons
        errors |= {len(rows) + at: BadRecord(reason) for at, reason in reasons.items()}
        rows += zip(*values, strict=True)
    return {place: row for place, row in enumerate(rows) if place not in errors}, errors


def _by_column(table: Table, run: Run) -> tuple[dict[str, Column], dict[int, str]]:
    given: dict[str, Column] = {}
    for name, values in run.values.items():
        column = table.column_named(name)
        if column is None:
            reason = f"Table {table.name} has no column {name!r}. {suggest(name, table.columns)}"
        elif column in given:
            reason = f"Two keys, one of them {name!r}, are for the column {column!r}."
        else:
            given[column] = values
            continue
        return {}, dict.fromkeys(range(run.size), reason)
    return given, {}
