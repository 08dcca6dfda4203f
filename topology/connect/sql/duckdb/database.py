"""DuckDB as a dialect: each load is an Arrow table that one statement reads."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

import pyarrow as pa

from topology.api.errors import BadSetting
from topology.connect.sql import files, statements
from topology.connect.sql.database import ZONED, Database, Refused
from topology.connect.sql.duckdb import diagnosis, errors, types
from topology.connect.sql.duckdb.session import ROWS, Session
from topology.connect.sql.tables import Load, Refusals, TableColumn, TableName, quote
from topology.connect.url import Url

_HERE = "database_name = current_database() AND NOT internal"
# Values that have just been checked are still in the processor's cache when they are converted.
_ROWS_PER_PIECE = 4096
# Opening the file again mends a fatal error, unless its cause is in the file or the batch.
_MAX_CRASHES = 3


class DuckDb(Database):
    batch_size = 100_000
    batch_seconds = 0.5
    is_a_local_file = True
    is_for_one_process = True
    column_types = {
        bool: ["BOOLEAN"],
        int: ["BIGINT", "HUGEINT", "VARCHAR"],
        float: ["DOUBLE"],
        Decimal: ["DECIMAL(38,18)", "VARCHAR"],
        str: ["VARCHAR"],
        bytes: ["BLOB"],
        datetime: ["TIMESTAMP"],
        ZONED: ["TIMESTAMP WITH TIME ZONE"],
        date: ["DATE"],
        time: ["TIME", "VARCHAR"],
        timedelta: ["INTERVAL"],
        UUID: ["UUID"],
        dict: ["JSON"],
        object: ["VARCHAR"],
    }
    kind_of = staticmethod(types.kind_of)

    _session: Session | None = None
    _crashes: tuple[str, ...] = ()

    @staticmethod
    def check(url: Url) -> None:
        files.require_file_url(url, "DuckDB")
        url.known_options([])

    def connect(self) -> None:
        context = self._context
        if context.config.workers > 1 and context.task_count > 1:
            raise BadSetting(
                f"a DuckDB file can be open in one process only, but {context.task_count} tasks would be "
                f"spread over {context.config.workers} workers. Use parallelism=1, or Config(workers=1)."
            )
        self._file = files.DatabaseFile(self._url, "DuckDB", context.launch_directory, creates=self.creates)
        if len(self._crashes) == _MAX_CRASHES:
            raise BadSetting(f"the {self._file} keeps failing though it is reopened: {self._crashes[-1]}")
        self._written: set[TableName] = set()
        self._session = Session(self._file.path)
        self._file.require_in_place()
        # The file's name is its catalog's, which makes schema.table ambiguous if a schema has it too.
        [[self.catalog, file]] = self._open.run(
            f"SELECT database_name, path FROM duckdb_databases() WHERE {_HERE}"
        )
        if file is None:  # A CSV or Parquet file opens as a database in memory, which would keep nothing.
            raise BadSetting(f"{self._url} is a data file, not a DuckDB database.")

    def close(self) -> None:
        if self._session:
            if self._session.crash:
                self._crashes += (self._session.crash,)
            self._session.close()
            self._session = None

    def default_schemas(self) -> Sequence[str]:
        return ["main"]

    def tables(self) -> Sequence[TableName]:
        rows = self._open.run(f"SELECT schema_name, table_name FROM duckdb_tables() WHERE {_HERE}")
        return [TableName(schema, name, self.catalog) for schema, name in rows]

    def views(self) -> Sequence[TableName]:
        rows = self._open.run(f"SELECT schema_name, view_name FROM duckdb_views() WHERE {_HERE}")
        return [TableName(schema, name, self.catalog) for schema, name in rows]

    def columns(self, table: TableName) -> Sequence[TableColumn]:
        rows = self._open.run(
            "SELECT column_name, data_type, is_nullable, column_default IS NOT NULL, is_generated "
            f"FROM duckdb_columns() WHERE {_HERE} AND schema_name = ? AND table_name = ? "
            "ORDER BY column_index",
            table.schema,
            table.name,
        )
        return [TableColumn(name, type, types.kind_of(type), *traits) for name, type, *traits in rows]

    def query(self, sql: str) -> list[Any]:
        return self._open.run(sql)

    def define(self, sql: str) -> None:
        self._open.begin()
        try:
            self._open.run(sql)
        except BadSetting, Refused:
            self.rollback()
            raise
        self.commit()

    def prepare_to_upsert(self, load: Load) -> None:
        """Of two rows whose keys are equal only by a collation, DuckDB would keep either."""
        for name in diagnosis.collated(self._open, load.table, load.key):
            raise BadSetting(
                f"column {name!r} of {load.table} has a collation, under which DuckDB may keep the older "
                "of two rows, so it cannot be a key. Drop the collation, and normalize the field instead."
            )
        super().prepare_to_upsert(load)

    def change(self, sql: str) -> int:
        self._open.begin()
        [[count]] = self._open.run(sql)
        return int(count)

    def insert(self, load: Load) -> None:
        self._insert(load, types.arrow_table(load))

    def fit_and_insert(self, load: Load, fit: Callable[[Load], Load]) -> None:
        pieces = [types.arrow_table(fit(piece)) for piece in load.pieces(_ROWS_PER_PIECE)]
        self._insert(load, pa.concat_tables(pieces))

    def _insert(self, load: Load, rows: pa.Table) -> None:
        # An upsert compares versions before it casts them, and the widest integers come as text.
        casts = (f"CAST(c{at} AS {it.type})" for at, it in enumerate(load.columns))
        source = f"SELECT {', '.join(casts) if load.version else '*'} FROM {ROWS}"
        self._written.add(load.table)
        with self._open.holding(rows):
            self._open.begin()
            try:
                self._open.run(statements.insert(load, source))
            except Refused:
                self.rollback()  # There are no savepoints.
                raise

    def find_refused(self, load: Load) -> Refusals:
        refusals: Refusals = {}
        # A function in a CHECK may fail.
        with self._open.holding(types.arrow_table(load, with_places=True)), suppress(Refused):
            refusals = diagnosis.find_refused(self._open, _stage(load), load)
        if not refusals and len(load) > 1 and diagnosis.refers_to_itself(self._open, load.table):
            # A row does not see a parent in its own statement, and a refused half undoes the halves before
            # it. So each half needs a commit, which the engine gives it.
            raise Refused(f"DuckDB refused a batch whose rows may refer to each other in {load.table}.")
        return refusals

    def select(self, keys: Load, columns: Sequence[TableColumn], limit: int) -> list[Any]:
        self._file.require_in_place()
        wanted = [statements.stored(column.name) for column in columns]
        with self._open.holding(types.arrow_table(keys, with_places=True)):
            return self._open.run(statements.select(keys, _stage(keys), wanted, limit))

    def commit(self) -> None:
        written, self._written = self._written, set()
        try:
            self._open.end("COMMIT")
        except errors.FailedCommit as failure:
            # An index that is not unique computes its expression no sooner than in the commit.
            if any(diagnosis.indexes_an_expression(self._open, table) for table in written):
                raise errors.refusal(failure.cause) from None
            raise
        self._file.require_in_place()

    def rollback(self) -> None:
        self._open.end("ROLLBACK")

    @property
    def _open(self) -> Session:
        assert self._session
        return self._session


def _stage(load: Load) -> str:
    """The lent rows, under their columns' names and types. A value beyond its type's range is NULL."""
    casts = (f"TRY_CAST(c{at} AS {it.type}) AS {quote(it.name)}" for at, it in enumerate(load.columns, 1))
    return f"(SELECT c0 AS {statements.PLACE}, {', '.join(casts)} FROM {ROWS})"
