"""Finds all the bad rows of a refused load at once, by loading it into a temporary table.

Trying halves would take thousands of loads when one row in a hundred is bad.
"""

from uuid import uuid4

from topology.connect.sql.tables import Load, Refusals, fold, quote
from topology.connect.sql.vertica import catalog, copy
from topology.connect.sql.vertica.copy import PLACE
from topology.connect.sql.vertica.session import Session

# COPY appends to a rejects table that exists, so the names must be nobody else's.
_STAGE = f"topology_stage_{uuid4().hex}"
_REJECTS = f"{_STAGE}_rejects"


def find_refused(session: Session, load: Load) -> Refusals:
    """No transaction may be open, since DDL would commit it. The session is left with temporary tables."""
    refusals = _stage(session, load)
    for name, predicate in catalog.enforced_checks(session, load.table).items():
        # The catalog qualifies a predicate's columns with their table's name.
        failing = session.run(
            f"SELECT {PLACE} FROM {_STAGE} AS {quote(load.table.name)} WHERE NOT ({predicate})"
        )
        for (place,) in failing:
            refusals.setdefault(place, f"The row fails the constraint {name!r}: CHECK {predicate}.")

    fed = {fold(column.name): at for at, column in enumerate(load.columns)}
    keys = {
        f"key {name!r} ({', '.join(columns)})": [fed[fold(column)] for column in columns]
        for name, columns in catalog.enforced_keys(session, load.table).items()
        if all(fold(column) in fed for column in columns)
    }
    for key, positions in keys.items():
        names = [quote(load.columns[at].name) for at in positions]
        same = " AND ".join(f"staged.{name} = stored.{name}" for name in names)
        for (place,) in session.run(
            f"SELECT staged.{PLACE} FROM {_STAGE} AS staged JOIN {load.table.quoted} AS stored ON {same}"
        ):
            refusals.setdefault(place, f"Duplicate {key}: the table has such a row already.")
    return refusals | _repeats(load.without(refusals), keys)


def _stage(session: Session, load: Load) -> Refusals:
    """Fills the temporary table, and returns the rows that Vertica could not parse."""
    columns = ", ".join(f"{quote(column.name)} {column.type}" for column in load.columns)
    session.run(f"CREATE LOCAL TEMPORARY TABLE {_STAGE} ({PLACE} INT, {columns}) ON COMMIT PRESERVE ROWS")
    statement = copy.statement(_STAGE, load.columns, f"REJECTED DATA AS TABLE {_REJECTS}", PLACE)
    session.run(statement, data=copy.data(load, with_places=True))
    # Each rejected line starts with its place, so the server's own numbering is not relied on.
    rejects = session.run(f"SELECT rejected_data, rejected_reason FROM {_REJECTS}")
    return {int(line.partition("|")[0]): f"Vertica refused the row: {reason}" for line, reason in rejects}


def _repeats(load: Load, keys: dict[str, list[int]]) -> Refusals:
    """The rows that repeat a key of an earlier row. A key with a NULL in it equals no other."""
    refusals: Refusals = {}
    seen: set[tuple[object, ...]] = set()
    for place, row in zip(load.places, zip(*load.values, strict=True), strict=True) if keys else ():
        held = [(key, *(row[at] for at in positions)) for key, positions in keys.items()]
        if repeated := [each[0] for each in held if each in seen]:
            refusals[place] = f"Duplicate {repeated[0]}: an earlier row has the same."
        else:
            seen.update(each for each in held if None not in each)
    return refusals
