"""Results that an action will not send, as dead letters."""

from collections.abc import Callable, Sequence
from uuid import uuid4

from bolts.rules.actions.action import Row
from bolts.rules.actions.backlog import Backlog
from topology.api.context import Journal
from topology.api.errors import BadRecord
from topology.api.reports import DeadLetter
from topology.api.tuples import DEFAULT_STREAM
from topology.engine.failures import reason_for

_BYTES_AT_ONCE = 1 << 20


def letter_for(key: str, rows: list[Row], error: Exception, *, component: str, source: str) -> DeadLetter:
    """A replay brings it to the action of that `key` alone."""
    return DeadLetter(
        id=uuid4().hex,
        component=component,
        task_index=0,
        source=source,
        stream=DEFAULT_STREAM,
        values={"rule": key, "rows": rows},
        reason=f"{key.rpartition('/')[0]}: {reason_for(error)}",
    )


def bury_backlogs(
    journal: Journal, bury: Callable[[Sequence[DeadLetter]], None], *, component: str, source: str
) -> None:
    """For a stream that is dropped, once its worker has ended."""
    error = BadRecord("its stream was dropped before this was sent.")
    for lane, key in journal.notes().items():
        backlog = Backlog(journal, lane)
        while entries := backlog.take(_BYTES_AT_ONCE):
            bury([letter_for(key, it.rows, error, component=component, source=source) for it in entries])
            backlog.finish(entries)
            Backlog.commit(journal, [backlog])
        journal.save_note(lane, "")
