"""The two tables that all exactly-once sinks of a schema share: a fence for each task, and pages of keys."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from topology.api.errors import BadSetting
from topology.connect.sql.creating import create_unless_present, definition_of
from topology.connect.sql.database import Database
from topology.connect.sql.matching import table_named
from topology.connect.sql.once.seat import Seat
from topology.connect.sql.tables import Load, Role, TableColumn, TableName

FORMAT = 1
FENCES, PAGES = "topology_fences", "topology_seen"

_KEY = ("owner", "job", "task", "page")
_SHARED = {"format": int, "owner": str, "job": str}
_COLUMNS: dict[str, dict[str, type]] = {
    FENCES: _SHARED | {"task": int, "tasks": int, "term": int, "version": int, "component": str},
    PAGES: _SHARED | {"page": int, "body": bytes},
}


class SideTables:
    """Only numbers and hex digits are written into statements. No method commits."""

    def __init__(self, database: Database, target: TableName, seat: Seat, job: str) -> None:
        """Makes the tables beside `target` if they are missing, and checks them."""
        self._database = database
        self._seat = seat
        self._job = job
        self._of_owner = f"owner = {_literal(seat.owner)}"
        self._of_job = f"{self._of_owner} AND job = {_literal(job)}"
        self._of_rivals = f"{self._of_job} AND (task = {seat.task} OR tasks <> {seat.tasks})"
        self._fences, self._pages = (self._open(replace(target, name=name)) for name in _COLUMNS)

    def latest_rival(self) -> int:
        """The highest term among them, or 0."""
        terms = self._select("term", self._fences, self._of_rivals)
        return max((term for (term,) in terms), default=0)

    def lock_seats(self) -> None:
        self._database.lock_seats(self._fences.table)

    def take_seat(self, term: int, version: int, component: str) -> None:
        self._delete(self._fences, self._of_rivals)
        self._insert(self._fences, [(self._seat.task, self._seat.tasks, term, version, component[:250])])

    def move_fence(self, term: int, version: int) -> bool:
        """Says whether it was where this task had left it."""
        ours = f"{self._of_job} AND task = {self._seat.task} AND term = {term} AND version = {version}"
        move = f"UPDATE {self._fences.table.quoted} SET version = {version + 1} WHERE {ours}"
        return self._database.change(move) == 1

    def pages(self) -> dict[int, bytes]:
        return {page: bytes(body) for page, body in self._select("page, body", self._pages, self._of_job)}

    def change_pages(self, added: Mapping[int, bytes], deleted: Collection[int]) -> None:
        if deleted:
            self._delete(self._pages, f"{self._of_job} AND page IN ({', '.join(map(str, deleted))})")
        if added:
            self._insert(self._pages, list(added.items()))

    def other_jobs(self) -> set[str]:
        """A job that has pages has fences."""
        return {job for (job,) in self._select("job", self._fences, self._of_owner)} - {self._job}

    def forget(self, jobs: Collection[str]) -> None:
        for table in (self._fences, self._pages):
            self._delete(table, f"{self._of_owner} AND job IN ({', '.join(map(_literal, jobs))})")

    def _select(self, columns: str, empty: Load, condition: str) -> list[Any]:
        return self._database.query(f"SELECT {columns} FROM {empty.table.quoted} WHERE {condition}")

    def _delete(self, empty: Load, condition: str) -> None:
        self._database.change(f"DELETE FROM {empty.table.quoted} WHERE {condition}")

    def _insert(self, empty: Load, rows: Sequence[tuple[Any, ...]]) -> None:
        whole = [(FORMAT, self._seat.owner, self._job, *row) for row in rows]
        values = list(map(list, zip(*whole, strict=True)))
        self._database.insert(replace(empty, values=values, places=range(len(rows))))

    def _open(self, wanted: TableName) -> Load:
        """Returns an empty load of the table's shape."""
        database, names = self._database, _COLUMNS[wanted.name]
        table = table_named(str(wanted), database.tables(), []) or self._create(wanted)
        found = {column.name: column for column in database.columns(table)}
        if missing := [name for name in names if name not in found]:
            raise BadSetting(
                f"EXACTLY_ONCE keeps its records in {table}, but that has no column {missing[0]!r}. If the "
                "table is yours, rename it. If a later release of Topology made it, run that release."
            )
        empty = Load.empty(table, [found[name] for name in names])
        for (format,) in self._select("format", empty, f"{self._of_owner} AND format <> {FORMAT}"):
            raise BadSetting(
                f"{table} has this sink's records in format {format}, and this release of Topology reads "
                f"format {FORMAT}. Run the release that wrote them."
            )
        return empty

    def _create(self, table: TableName) -> TableName:
        try:
            create_unless_present(self._database, table, self._columns_for(table.name))
        except BadSetting as error:
            both = "; ".join(definition_of(replace(table, name=it), self._columns_for(it)) for it in _COLUMNS)
            raise BadSetting(
                f"EXACTLY_ONCE needs two tables of its own, but {error} Let this user create them, or "
                f"grant it SELECT, INSERT, UPDATE and DELETE on them after: {both}"
            ) from None
        return table

    def _columns_for(self, table: str) -> list[TableColumn]:
        types = {name: self._database.side_table_types[kind] for name, kind in _COLUMNS[table].items()}
        return [
            TableColumn(name, type, self._database.kind_of(type), role=Role.KEY if name in _KEY else None)
            for name, type in types.items()
        ]


def _literal(digits: str) -> str:
    return "'" + digits.replace("'", "''") + "'"
