"""A session's changes and locks, until it commits."""

import threading

from tests.support.vertica.wire import SqlError

# Loads share a table. UPDATE, DELETE and MERGE have all of it to themselves, and SELECT takes no lock.
INSERT, EXCLUSIVE = "I", "X"
_LOCK_SECONDS = 300
_unlocking = threading.Condition()


class Transaction:
    def __init__(self):
        self.changes = []
        """For each statement: a table, the rows that it adds and those that it removes."""
        self._locked = set()

    def lock(self, table, mode):
        def is_free():
            return not any(
                EXCLUSIVE in (mode, held) for owner, held in table.locks.items() if owner is not self
            )

        with _unlocking:
            if not _unlocking.wait_for(is_free, _LOCK_SECONDS):
                raise SqlError("55V03", f"Locking failure: Timed out {mode} locking Table:{table.name}")
            if table.locks.get(self) != EXCLUSIVE:
                table.locks[self] = mode
            self._locked.add(table)

    def visible(self, table):
        rows = list(table.rows)
        for changed, added, removed in self.changes:
            if changed is table:
                rows = without(rows, removed) + added
        return rows

    def loads(self, table):
        return sum(changed is table for changed, _, _ in self.changes)

    def commit(self):
        for table, added, removed in self.changes:
            if not table.empties_at_commit:
                table.rows = without(table.rows, removed)
                table.rows += added
                table.loads += 1
                table.containers += 1
        self.rollback()

    def rollback(self):
        self.changes.clear()
        with _unlocking:
            while self._locked:
                del self._locked.pop().locks[self]
            _unlocking.notify_all()


def without(rows, removed):
    """Rows are told apart by identity, since a table may hold equal ones."""
    gone = set(map(id, removed))
    return [row for row in rows if id(row) not in gone] if gone else rows
