"""One topology's part of the store, as one of its workers or an operator sees it."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

from topology.api.errors import TopologyError
from topology.store.database import Database, Transaction


class Fenced(TopologyError):
    """This worker has been replaced, and may write no more."""


@dataclass(frozen=True)
class Scope:
    database: Database
    topology: str
    life: int | None = None
    """A pool's worker writes only while its life is current, so one that wakes from a pause does no harm."""

    def reading(self) -> AbstractContextManager[Transaction]:
        return self.database.transaction(writes=False)

    @contextmanager
    def writing(self) -> Iterator[Transaction]:
        with self.database.transaction() as sql:
            # An update, not a select, so that the row stays locked until the commit.
            touch = "UPDATE topology_lives SET life = life WHERE topology = ? AND life = ?"
            if self.life is not None and not sql.execute(touch, [self.topology, self.life]).rowcount:
                raise Fenced("the pool has replaced this worker")
            yield sql
