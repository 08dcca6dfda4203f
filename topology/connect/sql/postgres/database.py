"""PostgreSQL as a dialect: one COPY for each load, checked against the count that it returns."""

from collections.abc import Sequence

from topology.connect.sql.database import Database, Refused
from topology.connect.sql.postgres import catalog
from topology.connect.sql.postgres.session import OPTIONS, Session
from topology.connect.sql.tables import Load, TableColumn, TableName
from topology.connect.url import Url

# A deferred constraint would fail the commit, where no load can be blamed.
_BEGIN = "BEGIN ISOLATION LEVEL READ COMMITTED; SET CONSTRAINTS ALL IMMEDIATE"


class Postgres(Database):
    batch_size = 20_000
    batch_seconds = 0.2

    _session: Session | None = None

    @staticmethod
    def check(url: Url) -> None:
        url.known_options(OPTIONS)

    def connect(self) -> None:
        self._session = Session(self._url)
        self._session.configure()

    def close(self) -> None:
        if self._session:
            self._session.close()

    def default_schemas(self) -> Sequence[str]:
        return [schema for (schema,) in self._open.run("SELECT unnest(current_schemas(false))")]

    def tables(self) -> Sequence[TableName]:
        return catalog.tables(self._open)

    def columns(self, table: TableName) -> Sequence[TableColumn]:
        return catalog.columns(self._open, table)

    def insert(self, load: Load) -> None:
        nested = self._open.in_transaction
        self._open.run("SAVEPOINT load" if nested else _BEGIN)
        try:
            if self._open.copy(load.table.quoted, load) != len(load):
                raise Refused("PostgreSQL skipped the row, as a trigger told it to.")
        except Refused:
            self._open.run("ROLLBACK TO load; RELEASE load" if nested else "ROLLBACK")
            raise
        if nested:
            self._open.run("RELEASE load")

    def commit(self) -> None:
        self._open.run("COMMIT")

    def rollback(self) -> None:
        if self._open.in_transaction:
            self._open.run("ROLLBACK")

    @property
    def _open(self) -> Session:
        assert self._session
        return self._session
