"""A connection that sorts the driver's errors into our kinds. The file's own settings are left alone."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from topology.api.errors import BadSetting, Unavailable
from topology.connect.sql.database import Refused, TooMuch
from topology.connect.sql.files import DatabaseFile

CLASH = "topology_clash"
"""An SQL function that adds its argument to `Session.clashes`, and gives NULL."""

_REFUSALS = {sqlite3.SQLITE_CONSTRAINT, sqlite3.SQLITE_MISMATCH, sqlite3.SQLITE_TOOBIG}
_CLOCK_WORDS = ("now", "subsec", "subsecond", "localtime", "utc")
_CLEAN_OUTAGES = {sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_FULL}
_OUTAGES = {sqlite3.SQLITE_IOERR, sqlite3.SQLITE_PROTOCOL, sqlite3.SQLITE_CANTOPEN}
# Any of these may be for want of a permission, and none says so.
_OF_FILES = {sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY}


class Session:
    def __init__(self, file: DatabaseFile, timeout: float, *, creates: bool) -> None:
        self._file = file
        with self._translating():
            self._connection = sqlite3.connect(
                f"{file.path.as_uri()}?mode={'rwc' if creates else 'rw'}",
                uri=True,
                timeout=timeout,
                autocommit=True,
                check_same_thread=False,
            )
        self.max_values = self._connection.getlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER)
        self.clashes: list[int] = []
        self._connection.create_function(CLASH, 1, self.clashes.append)

    @property
    def in_transaction(self) -> bool:
        return self._connection.in_transaction

    def configure(self) -> None:
        self._file.require_in_place()
        self.run("PRAGMA synchronous = EXTRA")  # With less, a power cut may undo a commit that was acked.
        self.run("PRAGMA foreign_keys = ON")

    def run(self, sql: str, values: Sequence[Any] = ()) -> list[Any]:
        with self._translating(committing=sql == "COMMIT"):
            return self._connection.execute(sql, values).fetchall()

    def select(self, sql: str, keys: Sequence[Any]) -> list[Any]:
        with self._translating(), self._blaming_rows(sql, keys):
            return self._connection.execute(sql, keys).fetchall()

    def change(self, sql: str, values: Sequence[Any] = ()) -> int:
        """Returns how many rows were written."""
        with self._translating(), self._blaming_rows(sql, values):
            return self._connection.execute(sql, values).rowcount

    def begin(self) -> None:
        if not self.in_transaction:
            self.run("BEGIN IMMEDIATE")

    def end(self, statement: str) -> None:
        if self.in_transaction:
            self.run(statement)

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def _blaming_rows(self, sql: str, values: Sequence[Any]) -> Iterator[None]:
        """A function that fails on a value has the code of a missing table, but its statement compiles."""
        try:
            yield
        except sqlite3.OperationalError as error:
            if _code(error) == sqlite3.SQLITE_ERROR and not _table_reads_the_clock(error, values):
                self._connection.executescript(f"EXPLAIN {sql}")  # `execute` would use its cache.
                raise _refusal(error) from None
            if str(error).startswith("Could not decode to UTF-8"):  # The driver's own, which has no code.
                raise _refusal(error) from None
            raise

    @contextmanager
    def _translating(self, *, committing: bool = False) -> Iterator[None]:
        try:
            yield
        except MemoryError:  # The driver's word for SQLITE_NOMEM.
            message = f"{self._file}: out of memory."
            raise TooMuch(message, alone=BadSetting(f"{message} That was for one row.")) from None
        except sqlite3.Error as error:
            code = _code(error)
            if code in _REFUSALS:
                raise _refusal(error) from None
            if getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_READONLY_DBMOVED:
                self._file.require_in_place()  # SQLite's own words blame a read-only file.
            if code in _OF_FILES:
                self._file.require_access("-journal", "-wal", "-shm")
            if code in _CLEAN_OUTAGES | _OUTAGES:
                clean = code in _CLEAN_OUTAGES or not committing
                raise Unavailable(f"{self._file}: {error}.", nothing_written=clean) from None
            raise BadSetting(f"the {self._file} cannot be used: {error}.") from None


def _code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _refusal(error: sqlite3.Error) -> Refused:
    return Refused(f"SQLite refused the row: {error}.")


def _table_reads_the_clock(error: sqlite3.Error, values: Sequence[Any]) -> bool:
    """A table's date functions may not. If no value told them to, the table is at fault."""
    return str(error).startswith("non-deterministic use") and not any(
        isinstance(it, str) and it.strip().lower() in _CLOCK_WORDS for it in values
    )
