"""The checkpoints of a component's tasks. See `Shelf`."""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass

from topology.engine import codec
from topology.engine.keeping.pages import Changes, Kind, Pages
from topology.store.database import Transaction
from topology.store.scope import Scope

_COMPONENT = "topology = ? AND component = ?"
_PAGE = f"{_COMPONENT} AND task = ? AND kind = ? AND number = ?"


@dataclass(frozen=True)
class StoredShelf:
    scope: Scope
    component: str

    def summaries(self) -> dict[int, bytes]:
        with self.scope.reading() as sql:
            query = f"SELECT task, body FROM topology_state WHERE {_COMPONENT} AND kind = ?"
            return dict(sql.execute(query, [*self._key, Kind.SUMMARY.value]).fetchall())

    def load(self, task: int | None) -> dict[int, Pages]:
        first, last = (0, 1 << 30) if task is None else (task, task)
        with self.scope.reading() as sql:
            rows = sql.execute(
                f"SELECT task, kind, number, body FROM topology_state WHERE {_COMPONENT} "
                "AND task BETWEEN ? AND ?",
                [*self._key, first, last],
            ).fetchall()
        tasks: dict[int, Pages] = {}
        for index, kind, number, body in rows:
            tasks.setdefault(index, {})[kind, number] = body
        return tasks

    def commit(self, task: int, changes: Changes) -> None:
        with self.scope.writing() as sql:
            self._write(sql, task, changes)

    def replace(self, summaries: Mapping[int, bytes], tasks: Mapping[int, Pages]) -> None:
        first = min(summaries)
        with self.scope.writing() as sql:
            # Of the tasks that try at once, only one can delete this page.
            claim = f"DELETE FROM topology_state WHERE {_PAGE} AND body = ?"
            if sql.execute(claim, [*self._key, first, Kind.SUMMARY.value, 0, summaries[first]]).rowcount:
                sql.execute(f"DELETE FROM topology_state WHERE {_COMPONENT}", self._key)
                for task, pages in tasks.items():
                    self._write(sql, task, pages)

    @property
    def _key(self) -> tuple[str, str]:
        return self.scope.topology, self.component

    def _write(self, sql: Transaction, task: int, changes: Mapping[tuple[str, int], bytes | None]) -> None:
        rows = [(*self._key, task, str(kind), number, body) for (kind, number), body in changes.items()]
        sql.executemany(
            f"DELETE FROM topology_state WHERE {_PAGE}", [it[:-1] for it in rows if it[-1] is None]
        )
        sql.executemany(
            "INSERT INTO topology_state VALUES (?, ?, ?, ?, ?, ?) "
            "ON CONFLICT (topology, component, task, kind, number) DO UPDATE SET body = excluded.body",
            [row for row in rows if row[-1] is not None],
        )


def advance_job(scope: Scope, terms: int) -> tuple[str, int]:
    """The job's id and latest term. They are a page of no component, to be forgotten with the state."""
    with scope.writing() as sql:
        naming = "INSERT INTO topology_state VALUES (?, '', 0, 'job', 0, ?) ON CONFLICT DO NOTHING"
        sql.execute(naming, [scope.topology, codec.pack([uuid.uuid4().hex, 0])])
        page = "topology = ? AND component = ''"
        # An update, so that the row stays locked.
        reading = f"UPDATE topology_state SET task = 0 WHERE {page} RETURNING body"
        job, term = codec.unpack(sql.execute(reading, [scope.topology]).fetchall()[0][0])
        body = codec.pack([job, term + terms])
        sql.execute(f"UPDATE topology_state SET body = ? WHERE {page}", [body, scope.topology])
    return job, term + terms
