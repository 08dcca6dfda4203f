"""A topology's dead letters. They stay until they are replayed or purged."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec import structs

from topology.api.errors import Unavailable
from topology.api.reports import DeadLetter
from topology.engine import codec
from topology.store.database import Transaction
from topology.store.scope import Scope

MAX_BYTES = 1 << 30
_IDS_PER_STATEMENT = 500


@dataclass(frozen=True)
class DeadLetters:
    scope: Scope

    def add(self, letters: Sequence[DeadLetter]) -> None:
        name, now = self.scope.topology, time.time()
        bodies = [codec.pack(structs.asdict(letter) | {"time": now}) for letter in letters]
        with self.scope.writing() as sql:
            _, used = self._account(sql, 0, 0)
            if used >= MAX_BYTES:
                raise Unavailable(
                    f"the dead letters of {name!r} have reached their limit of {MAX_BYTES:,} bytes. "
                    f"Make room with: topology dead-letters {name} --purge"
                )
            freed = self._delete(sql, [letter.id for letter in letters])
            last, _ = self._account(sql, len(letters), sum(map(len, bodies)) - freed)
            sql.executemany(
                "INSERT INTO topology_dead_letters VALUES (?, ?, ?, ?, 0, ?)",
                [
                    (name, letter.id, number, letter.source, body)
                    for number, (letter, body) in enumerate(
                        zip(letters, bodies, strict=True), last - len(letters) + 1
                    )
                ],
            )

    def remove(self, ids: Sequence[str]) -> None:
        with self.scope.writing() as sql:
            self._account(sql, 0, 0)
            self._account(sql, 0, -self._delete(sql, ids))

    def purge(self) -> int:
        with self.scope.writing() as sql:
            self._account(sql, 0, -self._account(sql, 0, 0)[1])
            return int(
                sql.execute("DELETE FROM topology_dead_letters WHERE topology = ?", self._key).rowcount
            )

    def mark_all(self) -> int:
        """Asks for a replay. The topology takes marked letters up when told to, or when it next starts."""
        with self.scope.writing() as sql:
            marking = "UPDATE topology_dead_letters SET marked = 1 WHERE topology = ?"
            return int(sql.execute(marking, self._key).rowcount)

    def marked(self, source: str, skip: int, limit: int) -> list[DeadLetter]:
        return self._select("marked = 1 AND source = ?", source, skip, limit)

    def read(self, *, after: int = 0, skip: int = 0, limit: int = 1 << 62) -> list[DeadLetter]:
        """Oldest first. `after` takes an earlier `last_number`."""
        return self._select("number > ?", after, skip, limit)

    def count(self) -> int:
        return self._scalar("SELECT COUNT(*) FROM topology_dead_letters WHERE topology = ?")

    def last_number(self) -> int:
        return self._scalar("SELECT MAX(last_number) FROM topology_dead_letter_totals WHERE topology = ?")

    @property
    def _key(self) -> list[str]:
        return [self.scope.topology]

    def _scalar(self, query: str) -> int:
        with self.scope.reading() as sql:
            return int(sql.execute(query, self._key).fetchone()[0] or 0)

    def _select(self, condition: str, value: object, skip: int, limit: int) -> list[DeadLetter]:
        with self.scope.reading() as sql:
            rows = sql.execute(
                f"SELECT body FROM topology_dead_letters WHERE topology = ? AND {condition} "
                "ORDER BY number LIMIT ? OFFSET ?",
                [*self._key, value, limit, skip],
            ).fetchall()
        return [DeadLetter(**codec.unpack(body)) for (body,) in rows]

    def _account(self, sql: Transaction, letters: int, size: int) -> tuple[int, int]:
        """Adds to the totals and returns them. Their row is also the lock that writers queue on."""
        last_number, used = sql.execute(
            "INSERT INTO topology_dead_letter_totals AS totals VALUES (?, ?, ?) "
            "ON CONFLICT (topology) DO UPDATE "
            "SET last_number = totals.last_number + excluded.last_number, "
            "bytes = totals.bytes + excluded.bytes "
            "RETURNING last_number, bytes",
            [*self._key, letters, size],
        ).fetchall()[0]
        return last_number, used

    def _delete(self, sql: Transaction, ids: Sequence[str]) -> int:
        freed = 0
        for start in range(0, len(ids), _IDS_PER_STATEMENT):
            some = ids[start : start + _IDS_PER_STATEMENT]
            marks = ", ".join("?" * len(some))
            sizes = sql.execute(
                f"DELETE FROM topology_dead_letters WHERE topology = ? AND id IN ({marks}) "
                "RETURNING LENGTH(body)",
                [*self._key, *some],
            ).fetchall()
            freed += sum(size for (size,) in sizes)
        return freed
