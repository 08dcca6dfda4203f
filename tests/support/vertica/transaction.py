"""A session's changes and locks, until it commits."""


class Transaction:
    def __init__(self):
        self.changes = []
        """For each statement: a table, the rows that it adds and those that it removes."""
        self._locked = []

    def lock(self, table):
        if table not in self._locked:
            table.exclusive.acquire()
            self._locked.append(table)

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
        while self._locked:
            self._locked.pop().exclusive.release()


def without(rows, removed):
    """Rows are told apart by identity, since a table may hold equal ones."""
    gone = set(map(id, removed))
    return [row for row in rows if id(row) not in gone] if gone else rows
