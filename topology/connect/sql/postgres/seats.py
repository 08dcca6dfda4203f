"""Advisory locks that show which seat a transaction writes for, so that a paused rival's can be ended.

They last as long as the transaction, so they are right behind a connection pooler too.
"""

from topology.connect.sql.once.seat import Seat
from topology.connect.sql.postgres.session import Session

_TASKS = 1 << 15
_HOLDERS = """
SELECT pid, objid::bigint FROM pg_locks JOIN pg_database ON pg_database.oid = database
WHERE locktype = 'advisory' AND datname = current_database() AND objsubid = 2 AND classid::bigint = $1
    AND objid <> 0 AND pid <> pg_backend_pid()
"""


def marking(seat: Seat) -> str:
    return f"SELECT pg_advisory_xact_lock_shared({_owner(seat)}, {seat.tasks * _TASKS + seat.task})"


def locking(seat: Seat) -> str:
    return f"SELECT pg_advisory_xact_lock({_owner(seat)}, 0)"


def evict_rivals(session: Session, seat: Seat) -> None:
    """The server's limit on idle transactions would not do: one that is paused inside COPY is not idle."""
    for pid, mark in session.run(_HOLDERS, _owner(seat)):
        if seat.is_rival_of(mark % _TASKS, mark // _TASKS):
            session.run("SELECT pg_terminate_backend($1::int)", pid)


def _owner(seat: Seat) -> int:
    return int(seat.owner[:8], 16) >> 1
