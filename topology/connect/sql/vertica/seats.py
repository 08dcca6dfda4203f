"""Labels that show which seat a session writes for, so that a paused rival's can be closed."""

import re

from topology.connect.sql.once.seat import Seat
from topology.connect.sql.vertica.session import Session


def label(seat: Seat, users_label: str) -> str:
    return f"{_prefix(seat)}{seat.task}/{seat.tasks} {users_label}".rstrip()


def evict_rivals(session: Session, seat: Seat) -> None:
    """UPDATE and DELETE lock a whole table, and nothing else would take that lock from a paused worker."""
    [[ours]] = session.run("SELECT session_id FROM v_monitor.current_session")
    for id, its_label in session.run("SELECT session_id, client_label FROM v_monitor.sessions"):
        found = re.match(rf"{_prefix(seat)}(\d+)/(\d+)", its_label or "")
        if found and id != ours and seat.is_rival_of(int(found[1]), int(found[2])):
            session.run("SELECT CLOSE_SESSION(%s)", id)


def _prefix(seat: Seat) -> str:
    return f"topology-{seat.owner[:16]}-"
