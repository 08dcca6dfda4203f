"""MERGE, with its traps: NULL keys match nothing, and repeated keys are an error only if they match."""

import re
from collections import Counter
from dataclasses import replace

from tests.support.vertica.copy import new_row
from tests.support.vertica.queries import query, quoted
from tests.support.vertica.tables import NAME, QUALIFIED, split_list
from tests.support.vertica.wire import SqlError

MERGE = (
    rf"MERGE INTO ({QUALIFIED}) AS (\w+) USING ({QUALIFIED}) AS (\w+) ON (.*?) "
    r"(?:WHEN MATCHED(?: AND (.*?))? THEN UPDATE SET (.*?) )?"
    r"WHEN NOT MATCHED THEN INSERT \((.*)\) VALUES \((.*)\)"
)


def merge(target, old_rows, source, new_rows, aliases, on, condition, assignments, names, values):
    """Returns the rows to add, and those of `old_rows` that some of them replace."""
    inserted = _positions(target, source, zip(split_list(names), split_list(values), strict=True))
    pairs = (
        [re.fullmatch(rf"({NAME}) = (.*)", it).groups() for it in split_list(assignments)]
        if assignments
        else []
    )
    updated = _positions(target, source, pairs)

    old, new = aliases
    lent = {replace(target, schema="m", name=old): old_rows, replace(source, schema="m", name=new): new_rows}
    _, matches = query(
        f"SELECT {old}.rowid - 1, {new}.rowid - 1, {condition or 1} "
        f"FROM m.{quoted(old)} JOIN m.{quoted(new)} ON {on}",
        lent,
    )
    for side in (0, 1):
        if max(Counter(match[side] for match in matches).values(), default=0) > 1:
            raise SqlError("23505", "Duplicate MERGE key detected in join")

    changes = [(old_rows[at], new_rows[by]) for at, by, passes in matches if passes and updated]
    matched = {by for _, by, _ in matches}
    added = [_filled(row, updated, given) for row, given in changes]
    added += [
        _filled(new_row(target), inserted, given) for by, given in enumerate(new_rows) if by not in matched
    ]
    for at, column in enumerate(target.columns):
        if not column.nullable and any(row[at] is None for row in added):
            raise SqlError("22004", f"Cannot set a NOT NULL column ({column.name}) to a NULL value")
    return added, [row for row, _ in changes]


def _positions(target, source, pairs):
    positions = {target.position(name): source.position(value.partition(".")[2]) for name, value in pairs}
    if any(target.columns[at].identity for at in positions):
        raise SqlError("42601", "Cannot merge into an IDENTITY column")
    return positions


def _filled(row, positions, given):
    return tuple(given[positions[at]] if at in positions else value for at, value in enumerate(row))
