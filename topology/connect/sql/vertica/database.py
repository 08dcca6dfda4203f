"""Vertica as a dialect: one COPY for each load, checked against the count that it returns."""

from collections.abc import Sequence

from topology.api.errors import BadSetting
from topology.connect.sql.database import Database, Refused
from topology.connect.sql.tables import Load, Refusals, TableColumn, TableName
from topology.connect.sql.vertica import catalog, copy, diagnosis
from topology.connect.sql.vertica.options import check_url, driver_options
from topology.connect.sql.vertica.session import Session
from topology.connect.url import Url


class Vertica(Database):
    # Each load makes a storage container, and at 1,024 of them a table refuses loads until they are merged.
    batch_size = 100_000
    batch_seconds = 10.0
    max_uncommitted_loads = 100

    _session: Session | None = None

    @staticmethod
    def check(url: Url) -> None:
        check_url(url)

    def connect(self) -> None:
        self._session = Session(driver_options(self._url), self._log, reconnecting=self._session is not None)

    def close(self) -> None:
        if self._session:
            self._session.close()

    def default_schemas(self) -> Sequence[str]:
        [[current]] = self._open.run("SELECT CURRENT_SCHEMA()")
        return [current or "public", "public"]

    def tables(self) -> Sequence[TableName]:
        return catalog.tables(self._open)

    def columns(self, table: TableName) -> Sequence[TableColumn]:
        return catalog.columns(self._open, table)

    def insert(self, load: Load) -> None:
        # A lone NULL would be an empty line, which COPY skips without a word.
        padded = len(load.columns) == 1 and None in load.values[0]
        filler = f"{copy.PLACE} FILLER INT" if padded else None
        statement = copy.statement(load.table.quoted, load.columns, "ABORT ON ERROR", filler)
        [[count]] = self._open.run(statement, data=copy.data(load, with_places=padded))
        if count != len(load):
            self.rollback()
            raise Refused(f"Vertica loaded {count} rows of {len(load)}, and gave no reason.")

    def find_refused(self, load: Load) -> Refusals:
        try:
            refusals = diagnosis.find_refused(self._open, load)
        except (BadSetting, Refused) as error:
            # The user may lack the right to make a temporary table, or to read the target.
            self._log.warning("Looking for bad rows the slow way, by halves, because: %s", error)
            refusals = {}
        self.close()  # The temporary tables go with the session.
        self.connect()
        return refusals

    def commit(self) -> None:
        self._open.run("COMMIT")

    def rollback(self) -> None:
        self._open.run("ROLLBACK")

    @property
    def _open(self) -> Session:
        assert self._session
        return self._session
