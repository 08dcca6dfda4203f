"""PostgreSQL as a dialect: a load is one COPY, or for an upsert one INSERT that takes an array per column."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any
from uuid import UUID

from topology.api.errors import BadSetting, Unavailable
from topology.connect.postgres import OPTIONS
from topology.connect.sql import kinds, statements
from topology.connect.sql.database import ZONED, Database, Refused
from topology.connect.sql.postgres import catalog, copy, diagnosis, seats
from topology.connect.sql.postgres.session import Session
from topology.connect.sql.tables import Load, Refusals, TableColumn, TableName, quote
from topology.connect.url import Url

# A deferred constraint would fail the commit, where no load can be blamed.
_BEGIN = "BEGIN ISOLATION LEVEL READ COMMITTED; SET CONSTRAINTS ALL IMMEDIATE"
_PLACE = TableColumn(statements.PLACE_NAME, "bigint", kinds.Integer())


class Postgres(Database):
    batch_size = 20_000
    batch_seconds = 0.05
    max_name_bytes = 63
    column_types = {
        bool: ["boolean"],
        int: ["bigint", "numeric"],
        float: ["double precision"],
        Decimal: ["numeric"],
        str: ["text"],
        bytes: ["bytea"],
        datetime: ["timestamp without time zone"],
        ZONED: ["timestamp with time zone"],
        date: ["date"],
        time: ["time without time zone", "text"],
        UUID: ["uuid"],
        dict: ["json"],  # jsonb would reorder keys and rewrite numbers.
        object: ["text"],
    }
    side_table_types = {int: "bigint", str: "text", bytes: "bytea"}
    kind_of = staticmethod(catalog.kind_of)

    _session: Session | None = None

    @staticmethod
    def check(url: Url) -> None:
        url.known_options(OPTIONS)

    def connect(self) -> None:
        self._session = Session(self._url)
        self._session.configure()
        self._layouts: dict[TableName, list[Any]] = {}

    def close(self) -> None:
        if self._session:
            self._session.close()

    def default_schemas(self) -> Sequence[str]:
        return [schema for (schema,) in self._open.run("SELECT unnest(current_schemas(false))")]

    def tables(self) -> Sequence[TableName]:
        return catalog.tables(self._open)

    def views(self) -> Sequence[TableName]:
        return catalog.views(self._open)

    def columns(self, table: TableName) -> Sequence[TableColumn]:
        self._layouts[table] = catalog.layout(self._open, table)
        return catalog.columns(self._open, table)

    def query(self, sql: str) -> list[Any]:
        return self._open.run(sql)

    def select(self, keys: Load, columns: Sequence[TableColumn], limit: int) -> list[Any]:
        keys_and_places = replace(
            keys, columns=[_PLACE, *keys.columns], values=[list(keys.places), *keys.values]
        )
        source, arrays = _unnested(keys_and_places)
        return self._open.run(statements.select(keys, f"({source})", map(_readable, columns), limit), *arrays)

    def parse_keys(self, keys: Load) -> None:
        source, arrays = _unnested(keys)
        self._open.run(source, *arrays)

    def change(self, sql: str) -> int:
        self._begin()
        return self._open.change(sql)

    def evict_rivals(self) -> None:
        assert self.seat
        seats.evict_rivals(self._open, self.seat)

    def lock_seats(self, fences: TableName) -> None:
        assert self.seat
        self._begin()
        self._open.run(seats.locking(self.seat))

    def insert(self, load: Load) -> None:
        self.fit_and_insert(load, lambda fitted: fitted)

    def fit_and_insert(self, load: Load, fit: Callable[[Load], Load]) -> None:
        nested = self._open.in_transaction
        if nested:
            self._open.run("SAVEPOINT load")
        self._begin()
        try:
            written = self._upsert(load) if load.key else self._open.copy(load, fit)
            if written != len(load) and load.writes_every_row:
                raise Refused("PostgreSQL skipped the row, as a trigger told it to.")
        except Refused:
            self._open.run("ROLLBACK TO load; RELEASE load" if nested else "ROLLBACK")
            if not nested:
                self._require_same_layout(load.table)
            raise
        if nested:
            self._open.run("RELEASE load")
        else:
            self._require_same_layout(load.table)

    def find_refused(self, load: Load) -> Refusals:
        if not load.key:
            return {}  # COPY names its row.
        self._begin()
        try:
            return diagnosis.find_refused(self._open, load.newest())
        except BadSetting as error:  # The user may lack the right to use PL/pgSQL.
            self.log.warning("Looking for bad rows the slow way, by halves, because: %s", error)
            return {}
        finally:
            self.rollback()

    def commit(self) -> None:
        if self._open.in_transaction:
            self._open.run("COMMIT")

    def rollback(self) -> None:
        if self._open.in_transaction:
            self._open.run("ROLLBACK")

    def _begin(self) -> None:
        if not self._open.in_transaction:
            self._open.run(f"{_BEGIN}; {seats.marking(self.seat)}" if self.seat else _BEGIN)

    def _require_same_layout(self, table: TableName) -> None:
        """After ALTER TABLE, binary values would be misread. A load's lock holds it off until the commit."""
        if catalog.layout(self._open, table) != self._layouts[table]:
            raise Unavailable(
                f"the columns of {table} have changed, and are read again.", nothing_written=True
            )

    def _upsert(self, load: Load) -> int:
        source, arrays = _unnested(load)
        # Tasks that all lock rows in one order wait for each other, and do not deadlock.
        in_order = f"{source} ORDER BY {', '.join(map(quote, load.key))}"
        return self._open.change(statements.insert(load, in_order), *arrays)

    @property
    def _open(self) -> Session:
        assert self._session
        return self._session


def _unnested(load: Load) -> tuple[str, list[str]]:
    """A SELECT that gives the load's rows, and its parameters."""
    numbers = range(len(load.columns))
    parameters = ", ".join(f"${at + 1}::text[]" for at in numbers)
    names = ", ".join(f"c{at}" for at in numbers)
    return f"SELECT {copy.casts(load)} FROM unnest({parameters}) AS given ({names})", copy.arrays(load)


def _readable(column: TableColumn) -> str:
    """The driver would turn addresses, ranges and the like into objects that no tuple can hold."""
    name = statements.stored(column.name)
    match column.kind:
        case kinds.Text() | kinds.Unsupported():
            return f"CAST({name} AS text)"
        case kinds.Array(item=kinds.Text()):
            return f"CAST({name} AS text[])"
        case _:
            return name
