"""Writes batches to a table: one commit each, without the rows that cannot be stored."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from topology.api.tuples import Batch, Stream
from topology.connect.sql.creating import Undecided, create_table
from topology.connect.sql.database import Database, Refused
from topology.connect.sql.fitting import Feeds, fit_batch
from topology.connect.sql.matching import find_table, match_columns, table_named
from topology.connect.sql.tables import Load, Refusals, Role, TableName


class TableWriter:
    """Any failure drops the connection, and with it the transaction. The next call connects again."""

    def __init__(
        self,
        database: Database,
        table: str,
        fields: Mapping[Stream, Mapping[str, str]],
        roles: Mapping[str, Role],
    ) -> None:
        """`fields` says, for each input, which field feeds which column. `roles` make it an upsert."""
        self._database = database
        self._wanted = table
        self._fields = fields
        self._roles = roles
        self._is_open = False
        self._table: TableName | None = None
        self._feeds: dict[Stream, Feeds] = {}

    def open(self) -> None:
        """Connects and checks the table, so that a wrong setting shows before the first row."""
        with self._connected():
            self._find_table(required=not self._database.creates)

    def close(self) -> None:
        self._is_open, self._table, self._feeds = False, None, {}
        self._database.close()

    def write(self, batch: Batch) -> Refusals:
        """When this returns, every row is committed, superseded by a committed one, or among the refusals."""
        with self._connected():
            if not self._table and not self._find_table(required=not self._database.creates):
                try:
                    create_table(self._database, self._wanted, batch, self._fields, self._roles)
                except Undecided as reason:
                    return dict.fromkeys(range(len(batch)), str(reason))
                self._find_table(required=True)
            assert self._table
            loads, misfits = fit_batch(batch, self._table, self._feeds)
            # A user who sees dead letters widens the column, and expects no restart to be needed.
            if misfits and self._read_columns(self._table):
                loads, misfits = fit_batch(batch, self._table, self._feeds)
            return misfits | self._store(loads)

    @contextmanager
    def _connected(self) -> Iterator[None]:
        try:
            if not self._is_open:
                self._database.connect()
                self._is_open = True
            yield
        except BaseException:
            self.close()
            raise

    def _find_table(self, *, required: bool) -> bool:
        find = find_table if required else table_named
        self._table = find(self._wanted, self._database.tables(), self._database.default_schemas())
        if self._table:
            self._read_columns(self._table)
        return self._table is not None

    def _read_columns(self, table: TableName) -> bool:
        """Returns whether they have changed."""
        columns, before = self._database.columns(table), self._feeds
        self._feeds = {
            stream: match_columns(self._database, table, columns, fields, self._roles)
            for stream, fields in self._fields.items()
        }
        if self._roles:
            for feeds in set(self._feeds.values()) - set(before.values()):
                self._database.prepare_to_upsert(Load.empty(table, [column for column, _ in feeds]))
        return self._feeds != before

    def _store(self, loads: Sequence[Load]) -> Refusals:
        """Only a transaction with no refusal in it is committed, whatever a refusal does to one."""
        refusals: Refusals = {}
        while loads := [load for load in loads if load]:
            try:
                for load in loads:
                    # The load keeps all its rows, so that an older one steps in if the newest is refused.
                    self._database.insert(load.newest())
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
                self._database.insert(load.newest())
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
