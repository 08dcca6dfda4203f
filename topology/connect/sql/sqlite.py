"""SQLite, through the standard library. The file's own settings, such as its journal mode, are left alone."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from topology.api.errors import BadSetting, Unavailable
from topology.connect.settings import expand
from topology.connect.sql.database import Database, Refused
from topology.connect.sql.sqlite_kinds import kind_of
from topology.connect.sql.tables import Load, TableColumn, TableName, quote
from topology.connect.url import Url, seconds

# sqlite3 gives up the GIL at each step, and a busy thread keeps it for 5 ms. executemany steps once per
# row, which can leave a thousand rows a second. A statement of many rows is one step.
_VALUES_PER_STATEMENT = 10_000

_REFUSALS = {sqlite3.SQLITE_CONSTRAINT, sqlite3.SQLITE_MISMATCH, sqlite3.SQLITE_TOOBIG}
# What a function in a CHECK, an index or a generated column raises, under the same code as a missing table.
_ERRORS_OF_A_ROW = {"malformed JSON", "integer overflow", "JSON cannot hold BLOB values"}
_CLEAN_OUTAGES = {sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_FULL}
_OUTAGES = {sqlite3.SQLITE_IOERR, sqlite3.SQLITE_NOMEM, sqlite3.SQLITE_PROTOCOL, sqlite3.SQLITE_CANTOPEN}


class Sqlite(Database):
    batch_size = 10_000
    batch_seconds = 0.2
    is_a_local_file = True

    _connection: sqlite3.Connection | None = None

    @staticmethod
    def check(url: Url) -> None:
        if url.host or url.path in ("", ":memory:"):
            raise BadSetting(
                "SQLite needs a file, as in sqlite:///relative.db or sqlite:////absolute/path.db."
            )
        url.known_options(["timeout"])

    def connect(self) -> None:
        self._path = self._launch_directory / expand(self._url.path)
        if not self._path.is_file():
            raise BadSetting(
                f"there is no SQLite file {self._path}. Create it with its table, or correct the URL: "
                "an absolute path comes after four slashes."
            )
        timeout = seconds("timeout", expand(self._url.options.get("timeout", "5")))
        with self._translating():
            self._connection = sqlite3.connect(
                f"{self._path.as_uri()}?mode=rw",
                uri=True,
                timeout=timeout,
                isolation_level=None,
                check_same_thread=False,
            )

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def default_schemas(self) -> Sequence[str]:
        return ["main"]

    def tables(self) -> Sequence[TableName]:
        rows = self._query("SELECT name FROM sqlite_master WHERE type = 'table'")
        return [TableName("main", name) for (name,) in rows]

    def columns(self, table: TableName) -> Sequence[TableColumn]:
        rows = self._query(
            'SELECT name, type, "notnull", dflt_value, pk, hidden FROM pragma_table_xinfo(?)', table.name
        )
        keys = [(name, type.upper()) for name, type, _, _, in_key, _ in rows if in_key]
        return [
            TableColumn(
                name,
                type,
                kind_of(type),
                nullable=not not_null,
                has_default=default is not None or keys == [(name, "INTEGER")],  # That is the rowid.
                generated=bool(hidden),
            )
            for name, type, not_null, default, _, hidden in rows
        ]

    def insert(self, load: Load) -> None:
        if not self._open.in_transaction:
            self._query("BEGIN IMMEDIATE")
        # A table's ON CONFLICT clause or trigger may keep a part of a statement, or undo everything.
        self._query("SAVEPOINT load")
        try:
            with self._translating():
                added = sum(self._open.execute(*each).rowcount for each in self._statements(load))
            if added != len(load):
                raise Refused(
                    "SQLite skipped the row, as the table's ON CONFLICT IGNORE or a trigger told it to."
                )
        except Refused:
            if self._open.in_transaction:
                self._query("ROLLBACK TO load")
                self._query("RELEASE load")
            raise
        self._query("RELEASE load")

    def commit(self) -> None:
        with self._translating(committing=True):
            self._open.commit()

    def rollback(self) -> None:
        with self._translating():
            self._open.rollback()

    def _statements(self, load: Load) -> Iterator[tuple[str, list[Any]]]:
        width = len(load.columns)
        head = f"INSERT INTO {load.table.quoted} ({', '.join(quote(it.name) for it in load.columns)}) VALUES "
        row = f"({','.join('?' * width)})"
        step = min(_VALUES_PER_STATEMENT, self._open.getlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER)) // width
        first = 0
        while left := len(load) - first:
            # Compiling a large statement costs more than running it, so there are few sizes, all cached.
            count = min(step, left if left < 64 else 1 << left.bit_length() - 1)
            values: list[Any] = [None] * (count * width)
            for at, column in enumerate(load.values):
                values[at::width] = column[first : first + count]
            yield head + ",".join([row] * count), values
            first += count

    @property
    def _open(self) -> sqlite3.Connection:
        assert self._connection
        return self._connection

    def _query(self, sql: str, *values: Any) -> list[Any]:
        with self._translating():
            return self._open.execute(sql, values).fetchall()

    @contextmanager
    def _translating(self, *, committing: bool = False) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code in _REFUSALS or str(error) in _ERRORS_OF_A_ROW:
                raise Refused(f"SQLite refused the row: {error}.") from None
            if code in _CLEAN_OUTAGES | _OUTAGES:
                clean = code in _CLEAN_OUTAGES or not committing
                raise Unavailable(f"SQLite file {self._path}: {error}.", nothing_written=clean) from None
            raise BadSetting(f"the SQLite file {self._path} cannot be used: {error}.") from None
