"""Puts loads into a transaction, without the rows that the database refuses."""

from collections.abc import Sequence

from topology.connect.sql.constraints import Repeat
from topology.connect.sql.database import Database, Refused
from topology.connect.sql.tables import Load, Refusals


def insert_accepted(database: Database, loads: Sequence[Load], refusal: Refused | None = None) -> Refusals:
    """`refusal` is what these loads have met already, if they were tried.

    The transaction that is left open has had no refusal in it, whatever a refusal does to one.
    """
    refusals: Refusals = {}
    rest = loads
    while refusal := refusal or _try(database, rest):
        found = _ask(database, rest) or _try_halves(database, rest)
        if not found:
            raise refusal  # No row is at fault by itself. The engine will commit smaller batches.
        # The last round's repeats get another try, since the rows that they repeat may be among these.
        refusals = {place: why for place, why in refusals.items() if type(why) is not Repeat} | found
        rest, refusal = [left for load in loads if (left := load.without(refusals))], None
    return {place: str(why) for place, why in refusals.items()}


def _try(database: Database, loads: Sequence[Load]) -> Refused | None:
    try:
        for load in loads:
            # The load keeps all its rows, so that an older one steps in if the newest is refused.
            database.insert(load.newest())
    except Refused as refusal:
        database.rollback()
        return refusal
    return None


def _ask(database: Database, loads: Sequence[Load]) -> Refusals:
    return {place: why for load in loads for place, why in database.find_refused(load).items()}


def _try_halves(database: Database, loads: Sequence[Load]) -> Refusals:
    """Accepted halves stay in the transaction meanwhile, so the later of two equal keys is refused."""
    refusals: Refusals = {}
    accepted = 0
    untried = list(reversed(loads))
    while untried:
        load = untried.pop()
        try:
            database.insert(load.newest())
        except Refused as refusal:
            if len(load) == 1:
                refusals[load.places[0]] = str(refusal)
            else:
                untried += reversed(load.split(refusal.suspect))
            continue
        accepted += 1
        if accepted == database.max_uncommitted_loads:
            database.rollback()
            accepted = 0
    database.rollback()
    return refusals
