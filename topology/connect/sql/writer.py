"""Writes batches to a table: one commit each, without the rows that cannot be stored."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Protocol

from topology.api.tuples import Batch, Stream
from topology.connect.sql.creating import Undecided, create_table, new_name, samples_of
from topology.connect.sql.database import Database, Refused, TooMuch
from topology.connect.sql.fitting import fit_every_row, fit_loads
from topology.connect.sql.inserting import insert_accepted
from topology.connect.sql.kinds import Misfit
from topology.connect.sql.matching import find_table, table_named
from topology.connect.sql.shaping import Shaper
from topology.connect.sql.tables import Load, Refusals, Role, TableColumn, TableName
from topology.connect.sql.unwrapping import Source


class Guard(Protocol):
    """Keeps rows from being written twice."""

    def open(self, target: TableName) -> None:
        """Called on each new connection. The table may not exist yet."""

    def repeats_in(self, batch: Batch) -> Collection[int]:
        """The places of the rows that must not be written."""

    def record(self, batch: Batch, unwritten: Collection[int]) -> None:
        """Adds to the transaction that the other rows are written. If it raises, they are not."""


class TableWriter:
    """Any failure drops the connection, and with it the transaction. The next call connects again."""

    def __init__(
        self,
        database: Database,
        table: str,
        sources: Mapping[Stream, Source],
        roles: Mapping[str, Role],
        guard: Guard | None = None,
    ) -> None:
        """`roles` make it an upsert."""
        self._database = database
        self._wanted = table
        self._sources = sources
        self._roles = roles
        self._guard = guard
        self._is_open = False
        self._shaper: Shaper | None = None
        self._prepared: set[Sequence[TableColumn]] = set()

    def open(self) -> None:
        """Connects and checks the table, so that a wrong setting shows before the first row."""
        with self._connected():
            pass

    def close(self) -> None:
        self._is_open, self._shaper, self._prepared = False, None, set()
        self._database.close()

    def write(self, batch: Batch, skipped: Collection[int] = ()) -> Refusals:
        """When this returns, each row is committed, superseded by a committed one, skipped or refused.

        After `Refused`, nothing is written and each half of the batch should be tried.
        """
        with self._connected():
            repeats = {*skipped, *(self._guard.repeats_in(batch) if self._guard else ())}
            if len(repeats) == len(batch):
                return {}
            try:
                shaper = self._shaper or self._create_table(batch)
            except Undecided as reason:
                return {place: str(reason) for place in range(len(batch)) if place not in repeats}
            try:
                refusals = self._insert(shaper, batch, repeats)
                if self._guard:
                    self._guard.record(batch, {*repeats, *refusals})
                self._database.commit()
                self._database.note_success()
            except TooMuch as error:
                raise error.alone if len(batch) == 1 else Refused(str(error)) from None
            return refusals

    def _insert(self, shaper: Shaper, batch: Batch, repeats: Collection[int]) -> Refusals:
        loads, strays = self._loads(shaper, batch, repeats)
        refusal = None
        if not strays and not self._roles:
            # Most batches are clean, and the database can work on one while the rest of it is being fitted.
            try:
                for load in loads:
                    self._database.fit_and_insert(load, fit_every_row)
                return {}
            except (Misfit, Refused) as error:
                self._database.rollback()
                refusal = error if isinstance(error, Refused) else None
        loads, misfits = fit_loads(loads)
        # A user who sees dead letters widens or adds the column, and expects no restart to be needed.
        if (strays or misfits) and (latest := self._read_columns(shaper.table)).columns != shaper.columns:
            return self._insert(latest, batch, repeats)
        return strays | misfits | insert_accepted(self._database, loads, None if misfits else refusal)

    def _loads(self, shaper: Shaper, batch: Batch, repeats: Collection[int]) -> tuple[list[Load], Refusals]:
        loads, strays = shaper.loads(batch)
        for load in loads:
            self._prepare(load.table, load.columns)
        loads = [rest for load in loads if (rest := load.without(repeats))]
        return loads, {place: why for place, why in strays.items() if place not in repeats}

    @contextmanager
    def _connected(self) -> Iterator[None]:
        try:
            if not self._is_open:
                self._database.connect()
                shaper = self._find_table(required=not self._database.creates)
                if self._guard:
                    self._guard.open(shaper.table if shaper else new_name(self._database, self._wanted))
                self._is_open = True
            yield
        except BaseException:
            self.close()
            raise

    def _create_table(self, batch: Batch) -> Shaper:
        if not (shaper := self._find_table(required=False)):
            samples = samples_of(self._database, batch, self._sources, self._roles)
            create_table(self._database, self._wanted, samples, self._roles)
            shaper = self._find_table(required=True)
        assert shaper
        return shaper

    def _find_table(self, *, required: bool) -> Shaper | None:
        find = find_table if required else table_named
        table = find(self._wanted, self._database.tables(), self._database.default_schemas())
        return self._read_columns(table) if table else None

    def _read_columns(self, table: TableName) -> Shaper:
        self._shaper = Shaper(self._database, table, self._sources, self._roles)
        for columns in self._shaper.usual_shapes():
            self._prepare(table, columns)
        return self._shaper

    def _prepare(self, table: TableName, columns: Sequence[TableColumn]) -> None:
        if self._roles and columns not in self._prepared:
            self._database.prepare_to_upsert(Load.empty(table, columns))
            self._prepared.add(columns)
