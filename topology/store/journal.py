"""Messages that a source has already forgotten, kept until they are finished. See `Journal`."""

import json
import uuid
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from hashlib import sha256
from itertools import accumulate

from topology.api.context import Extent, Page
from topology.store import records
from topology.store.scope import Scope

_LANE = "topology = ? AND component = ? AND lane = ?"
_MOST_PAGES_IN_A_READ = 2000


@dataclass(frozen=True)
class StoredJournal:
    scope: Scope
    component: str

    def identity(self) -> str:
        with self.scope.writing() as sql:
            naming = "INSERT INTO topology_records VALUES ('store', 'identity', ?) ON CONFLICT DO NOTHING"
            sql.execute(naming, [uuid.uuid4().bytes])
            store = records.get(sql, "store", "identity") or b""
        return sha256(store + f"{self.scope.topology}/{self.component}".encode()).hexdigest()

    def notes(self) -> dict[int, str]:
        with self.scope.reading() as sql:
            query = "SELECT lane, note FROM topology_journal_lanes WHERE topology = ? AND component = ?"
            return dict(sql.execute(query, [self.scope.topology, self.component]).fetchall())

    def save_note(self, lane: int, note: str) -> None:
        with self.scope.writing() as sql:
            sql.execute(
                "INSERT INTO topology_journal_lanes VALUES (?, ?, ?, 0, ?) "
                "ON CONFLICT (topology, component, lane) DO UPDATE SET note = excluded.note",
                [*self._key(lane), note],
            )

    def extent(self, lane: int) -> Extent:
        with self.scope.reading() as sql:
            query = f"SELECT MAX(stop) FROM topology_journal_lanes WHERE {_LANE}"
            (deleted_stop,) = sql.execute(query, self._key(lane)).fetchone()
            totals = sql.execute(
                f"SELECT MAX(stop), SUM(remaining), SUM(LENGTH(body)) FROM topology_journal WHERE {_LANE}",
                self._key(lane),
            ).fetchone()
        stop, messages, size = (int(total or 0) for total in totals)
        return Extent(max(stop, deleted_stop or 0), messages, size)

    def append(self, lane: int, numbers: range, body: bytes) -> None:
        self.append_many([(lane, numbers, body)])

    def append_many(self, pages: Iterable[tuple[int, range, bytes]]) -> None:
        # One statement, since a broker's narrow window waits for each of these commits.
        with self.scope.writing() as sql:
            sql.executemany(
                "INSERT INTO topology_journal VALUES (?, ?, ?, ?, ?, ?, NULL, ?) "
                "ON CONFLICT (topology, component, lane, start) "
                "DO UPDATE SET stop = excluded.stop, remaining = excluded.remaining, body = excluded.body",
                [(*self._key(lane), it.start, it.stop, len(it), body) for lane, it, body in pages],
            )

    def read(self, lane: int, numbers: range, size: int) -> list[Page]:
        pages = f"FROM topology_journal WHERE {_LANE} AND start >= ? AND start < ? ORDER BY start LIMIT ?"
        bounds = [*self._key(lane), numbers.start, numbers.stop]
        with self.scope.reading() as sql:
            sizes = sql.execute(f"SELECT LENGTH(body) {pages}", [*bounds, _MOST_PAGES_IN_A_READ]).fetchall()
            count = sum(total <= size for total in accumulate(each for (each,) in sizes)) or 1
            rows = sql.execute(f"SELECT start, stop, unfinished, body {pages}", [*bounds, count]).fetchall()
        return [
            Page(start, json.loads(unfinished) if unfinished else range(start, stop), body)
            for start, stop, unfinished, body in rows
        ]

    def finish(self, lane: int, unfinished: Mapping[int, Collection[int]], stop: int) -> None:
        self.finish_many([(lane, unfinished, stop)])

    def finish_many(self, lanes: Iterable[tuple[int, Mapping[int, Collection[int]], int]]) -> None:
        changes, page = list(lanes), f"{_LANE} AND start = ?"
        pages = [((*self._key(lane), start), left) for lane, it, _ in changes for start, left in it.items()]
        with self.scope.writing() as sql:
            sql.executemany(
                f"DELETE FROM topology_journal WHERE {page}", [key for key, left in pages if not left]
            )
            sql.executemany(
                f"UPDATE topology_journal SET remaining = ?, unfinished = ? WHERE {page}",
                [(len(left), json.dumps(sorted(left)), *key) for key, left in pages if left],
            )
            sql.executemany(
                "INSERT INTO topology_journal_lanes VALUES (?, ?, ?, ?, '') "
                "ON CONFLICT (topology, component, lane) DO UPDATE SET stop = excluded.stop",
                [(*self._key(lane), stop) for lane, _, stop in changes],
            )

    def _key(self, lane: int) -> tuple[str, str, int]:
        return self.scope.topology, self.component, lane
