"""Finds all the bad rows of a refused load at once, by loading it into a temporary table."""

from uuid import uuid4

from topology.connect.sql.constraints import duplicates, failed_checks
from topology.connect.sql.statements import PLACE, same
from topology.connect.sql.tables import Load, Refusals
from topology.connect.sql.vertica import catalog, copy
from topology.connect.sql.vertica.session import Session

# COPY appends to a rejects table that exists, so the name must be nobody else's.
_REJECTS = f"topology_rejects_{uuid4().hex}"


def find_refused(session: Session, load: Load) -> Refusals:
    """No transaction may be open, since DDL would commit it. The session is left with temporary tables."""
    stage = create_stage(session, load, "PRESERVE")
    statement = copy.statement(stage, load.columns, f"REJECTED DATA AS TABLE {_REJECTS}", PLACE)
    session.run(statement, data=copy.data(load, with_places=True))
    # Each rejected line starts with its place, so the server's own numbering is not relied on.
    rejects = session.run(f"SELECT rejected_data, rejected_reason FROM {_REJECTS}")
    refusals = {int(line.partition("|")[0]): f"Vertica refused the row: {why}" for line, why in rejects}
    refusals |= failed_checks(session.run, stage, load, catalog.enforced_checks(session, load.table))
    if load.key:
        return _ambiguous(session, stage, load) | refusals
    keys = catalog.enforced_keys(session, load.table)
    return duplicates(session.run, stage, load.without(refusals), keys) | refusals


def create_stage(session: Session, load: Load, on_commit: str) -> str:
    """Returns the name of a new temporary table for such loads, with their places."""
    stage = f"topology_stage_{uuid4().hex}"
    columns = ", ".join(column.definition for column in load.columns)
    session.run(f"CREATE LOCAL TEMPORARY TABLE {stage} ({PLACE} INT, {columns}) ON COMMIT {on_commit} ROWS")
    return stage


def _ambiguous(session: Session, stage: str, load: Load) -> Refusals:
    places = session.run(
        f"SELECT staged.{PLACE} FROM {stage} AS staged JOIN {load.table.quoted} AS stored "
        f"ON {same(load.key)} GROUP BY staged.{PLACE} HAVING COUNT(*) > 1"
    )
    reason = f"The table has several rows with this key ({', '.join(load.key)}). Delete all but one."
    return {place: reason for (place,) in places}
