"""Finds all the rows of a staged load that break a constraint, with one query for each constraint.

Trying halves would take thousands of loads when one row in a hundred is bad.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from topology.connect.sql.statements import PLACE, same
from topology.connect.sql.tables import Load, Refusals, fold, quote

Query = Callable[[str], list[Any]]


class Repeat(str):
    """A reason that holds only if the earlier row is stored. That may have a fault which the queries miss."""


def failed_checks(query: Query, stage: str, load: Load, predicates: Mapping[str, str]) -> Refusals:
    refusals: Refusals = {}
    for name, predicate in predicates.items():
        # A catalog may qualify a predicate's columns with their table's name.
        for (place,) in query(
            f"SELECT {PLACE} FROM {stage} AS {quote(load.table.name)} WHERE NOT ({predicate})"
        ):
            refusals.setdefault(place, f"The row fails the constraint {name!r}: CHECK {predicate}.")
    return refusals


def duplicates(query: Query, stage: str, load: Load, unique: Mapping[str, Sequence[str]]) -> Refusals:
    """`load` holds the staged rows that have no other fault. `unique` gives each key's columns."""
    if load.key:
        return {}  # In an upsert, one row may free the value that another takes.
    fed = {fold(column.name): at for at, column in enumerate(load.columns)}
    keys = {
        f"key {name!r} ({', '.join(columns)})": [fed[fold(column)] for column in columns]
        for name, columns in unique.items()
        if all(fold(column) in fed for column in columns)
    }
    refusals: Refusals = {}
    for key, positions in keys.items():
        match = same(load.columns[at].name for at in positions)
        for (place,) in query(
            f"SELECT staged.{PLACE} FROM {stage} AS staged JOIN {load.table.quoted} AS stored ON {match}"
        ):
            refusals.setdefault(place, f"Duplicate {key}: the table has such a row already.")
    return refusals | _repeats(load.without(refusals), keys)


def _repeats(load: Load, keys: dict[str, list[int]]) -> Refusals:
    """The rows that repeat a key of an earlier row. A key with a NULL in it equals no other."""
    refusals: Refusals = {}
    seen: set[tuple[object, ...]] = set()
    for place, row in zip(load.places, zip(*load.values, strict=True), strict=True) if keys else ():
        held = [(key, *(row[at] for at in positions)) for key, positions in keys.items()]
        if repeated := [each[0] for each in held if each in seen]:
            refusals[place] = Repeat(f"Duplicate {repeated[0]}: an earlier row has the same.")
        else:
            seen.update(each for each in held if None not in each)
    return refusals
