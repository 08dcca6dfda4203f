"""A connection to a file that only this process may have open, and that its tasks write in turns."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from topology.api.errors import BadSetting, Unavailable
from topology.connect.sql.database import Refused

ROWS = "topology_rows"
"""What SQL calls the Arrow table that `holding` lends it."""

# Otherwise a query, or merely opening a SQLite file, downloads and runs an extension.
CONFIG: dict[str, Any] = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}

_BAD_DATA = (duckdb.IntegrityError, duckdb.DataError, duckdb.InvalidInputException)
_BAD_STATEMENT = (duckdb.ProgrammingError, duckdb.NotSupportedError, duckdb.PermissionException)

# Two transactions that touch one key do not wait for each other: one fails, as if its row were a duplicate.
_turns: dict[Path, threading.Lock] = {}


class Session:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._turn = _turns.setdefault(path, threading.Lock())
        self._in_transaction = False
        try:
            with self._turn:
                self._connection = duckdb.connect(path, config=CONFIG)
        except duckdb.Error as error:
            raise self._opening_failure(error) from None

    def run(self, sql: str, *parameters: Any) -> list[Any]:
        with self._translating(committing=sql == "COMMIT"):
            return self._connection.execute(sql, parameters).fetchall()

    @contextmanager
    def holding(self, rows: pa.Table) -> Iterator[None]:
        with self._translating():
            self._connection.register(ROWS, rows)
        try:
            yield
        finally:
            with suppress(duckdb.Error):
                self._connection.unregister(ROWS)

    def begin(self) -> None:
        if not self._in_transaction:
            self._turn.acquire()
            self._in_transaction = True
            self.run("BEGIN")

    def end(self, statement: str) -> None:
        if self._in_transaction:
            try:
                self.run(statement)
            finally:
                self._in_transaction = False
                self._turn.release()

    def close(self) -> None:
        with suppress(Unavailable, BadSetting):
            self.end("ROLLBACK")
        with self._turn, suppress(duckdb.Error):
            self._connection.close()

    @contextmanager
    def _translating(self, *, committing: bool = False) -> Iterator[None]:
        try:
            yield
        except _BAD_DATA as error:
            raise Refused(f"DuckDB refused the row: {_message(error)}") from None
        except _BAD_STATEMENT as error:
            raise BadSetting(f"the DuckDB file {self._path} cannot be used: {_message(error)}") from None
        except duckdb.Error as error:
            message = f"DuckDB file {self._path}: {_message(error)}"
            raise Unavailable(message, nothing_written=not committing) from None

    def _opening_failure(self, error: duckdb.Error) -> Exception:
        message = _message(error)
        if "Could not set lock" in message or "used by another process" in message:
            return Unavailable(
                f"DuckDB file {self._path} is open in another process, and only one may have it. Close it "
                f"there, or use Config(workers=1) if that is another worker of this topology. {message}",
                nothing_written=True,
            )
        if isinstance(error, duckdb.ConnectionException):
            message = (
                f"this process has it open with other settings. Use duckdb.connect(path, config={CONFIG})."
            )
        return BadSetting(f"the DuckDB file {self._path} cannot be used: {message}")


def _message(error: duckdb.Error) -> str:
    return str(error).partition("\n\n")[0]
