"""Writes batches to a table: one commit each, without the rows that cannot be stored."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from topology.api.tuples import Batch, Stream
from topology.connect.sql.database import Database, Refused
from topology.connect.sql.fitting import Feeds, fit_batch
from topology.connect.sql.matching import find_table, match_columns
from topology.connect.sql.tables import Load, Refusals, TableName


class TableWriter:
    """Any failure drops the connection, and with it the transaction. The next call connects again."""

    def __init__(self, database: Database, table: str, fields: Mapping[Stream, Mapping[str, str]]) -> None:
        """`fields` says, for each input, which field feeds which column."""
        self._database = database
        self._wanted = table
        self._fields = fields
        self._table: TableName | None = None
        self._feeds: dict[Stream, Feeds] = {}

    def open(self) -> None:
        """Connects and checks the table, so that a wrong setting shows before the first row."""
        with self._connected():
            pass

    def close(self) -> None:
        self._table = None
        self._database.close()

    def write(self, batch: Batch) -> Refusals:
        """When this returns, every row is committed or among the refusals."""
        with self._connected() as table:
            loads, misfits = fit_batch(batch, table, self._feeds)
            # A user who sees dead letters widens the column, and expects no restart to be needed.
            if misfits and self._read_columns(table):
                loads, misfits = fit_batch(batch, table, self._feeds)
            return misfits | self._store(loads)

    @contextmanager
    def _connected(self) -> Iterator[TableName]:
        try:
            if self._table is None:
                self._database.connect()
                self._table = find_table(
                    self._wanted, self._database.tables(), self._database.default_schemas()
                )
                self._read_columns(self._table)
            yield self._table
        except BaseException:
            self.close()
            raise

    def _read_columns(self, table: TableName) -> bool:
        """Returns whether they have changed."""
        columns, before = self._database.columns(table), self._feeds
        self._feeds = {stream: match_columns(table, columns, it) for stream, it in self._fields.items()}
        return self._feeds != before

    def _store(self, loads: Sequence[Load]) -> Refusals:
        """Only a transaction with no refusal in it is committed, whatever a refusal does to one."""
        refusals: Refusals = {}
        while loads := [load for load in loads if load]:
            try:
                for load in loads:
                    self._database.insert(load)
                self._database.commit()
                break
            except Refused:
                self._database.rollback()
                found = self._ask_database(loads) or self._try_halves(loads)
                if not found:
                    raise  # No row is at fault by itself. The engine will commit smaller batches.
            refusals |= found
            loads = [load.without(found) for load in loads]
        return refusals

    def _ask_database(self, loads: Sequence[Load]) -> Refusals:
        return {place: why for load in loads for place, why in self._database.find_refused(load).items()}

    def _try_halves(self, loads: Sequence[Load]) -> Refusals:
        """Accepted halves stay in the transaction meanwhile, so the later of two equal keys is refused."""
        refusals: Refusals = {}
        accepted = 0
        untried = list(reversed(loads))
        while untried:
            load = untried.pop()
            try:
                self._database.insert(load)
            except Refused as refusal:
                if len(load) == 1:
                    refusals[load.places[0]] = str(refusal)
                else:
                    untried += reversed(load.split(refusal.suspect))
                continue
            accepted += 1
            if accepted == self._database.max_uncommitted_loads:
                self._database.rollback()
                accepted = 0
        self._database.rollback()
        return refusals
