"""Keeps a task from writing a row that it, or any task before it, has committed.

1. On connecting, a task takes its seat: it deletes the fences of its rivals, and adds its own.
2. Then it reads all that its component has written. No rival can add to that any more.
3. Each transaction moves its fence on from the version that it knows, and is dropped if that is gone.

After any failure the writer connects again, so an unknown commit is settled by steps 1 and 2.
"""

from collections.abc import Collection
from secrets import randbits

import numpy as np
from numpy.typing import NDArray

from topology.api.context import Context
from topology.api.errors import BadSetting, Unavailable
from topology.api.tuples import Batch
from topology.connect.sql.database import Database
from topology.connect.sql.once.seat import Seat
from topology.connect.sql.once.side_tables import SideTables
from topology.connect.sql.tables import TableName
from topology.engine.identity import Identities
from topology.engine.seen import Seen


class FencedGuard:
    def __init__(self, database: Database, context: Context) -> None:
        self._database = database
        self._context = context
        self._seat = database.seat = Seat(context.journal.identity(), context.task_index, context.task_count)
        self._job = context.job()
        self._term = context.new_term()
        self._seen: Seen | None = None

    def open(self, target: TableName) -> None:
        self._seen = None
        self._tables = tables = SideTables(self._database, target, self._seat, self._job)
        # The first look spares a successor from being evicted. The second is under the lock.
        self._require_no_successor()
        try:
            self._database.evict_rivals()
        except BadSetting as error:
            self._context.log.warning("An earlier worker may hold locks until it ends, because: %s", error)
        tables.lock_seats()
        self._require_no_successor()
        self._version = randbits(61)
        tables.take_seat(self._term, self._version, f"{self._context.topology}/{self._context.component}")
        self._database.commit()

    def repeats_in(self, batch: Batch) -> set[int]:
        seen = self._seen = self._seen or self._read()
        places, identities = _identified(batch)
        return set(places[seen.has(identities)].tolist()) if len(places) else set()

    def record(self, batch: Batch, unwritten: Collection[int]) -> None:
        """The last step before the commit, so that a task that is paused seldom holds these locks.

        A refused row is not recorded: its dead letter may yet be lost in a crash, and a replay must bring it.
        """
        assert self._seen
        places, identities = _identified(batch)
        self._seen.add(identities[:, ~np.isin(places, list(unwritten))] if unwritten else identities)
        self._seen.finish(self._context.finished, self._context.clock())
        if not self._tables.move_fence(self._term, self._version):
            raise Unavailable(
                "another worker has taken this task's place in the database.", nothing_written=True
            )
        self._version += 1
        self._tables.change_pages(*self._seen.changes())

    def _read(self) -> Seen:
        """This waits for the first batch. By then all tasks have their seats, and the job is sure to stay."""
        pages, others = self._tables.pages(), self._tables.other_jobs()
        # Asked after the reads: if this job is still the latest, its pages were whole, and others are over.
        if self._context.job() != self._job:
            raise Unavailable("the job has started afresh without this worker.", nothing_written=True)
        if others:
            self._tables.forget(others)
            self._database.commit()
        else:
            self._database.rollback()  # On Vertica a read begins a transaction too.
        return Seen(pages)

    def _require_no_successor(self) -> None:
        if self._tables.latest_rival() > self._term:
            raise Unavailable(
                "a later worker has taken this task's place in the database.", nothing_written=True
            )


def _identified(batch: Batch) -> tuple[NDArray[np.int64], Identities]:
    """The places of the rows that have identities, and those."""
    places, identities = [np.empty(0, np.int64)], [np.empty((3, 0), np.int64)]
    first = 0
    for part in batch.parts:
        if part.identities is not None:
            places.append(np.arange(first, first + len(part)))
            identities.append(part.identities)
        first += len(part)
    return np.concatenate(places), np.concatenate(identities, axis=1)
