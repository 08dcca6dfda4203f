"""A connection to a file that only this process may have open, and that its tasks write in turns."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from topology.api.errors import BadSetting, Unavailable
from topology.connect.sql.duckdb import errors

ROWS = "topology_rows"
"""What SQL calls the Arrow table that `holding` lends it."""

# Otherwise a query, or merely opening a SQLite file, downloads and runs an extension.
CONFIG: dict[str, Any] = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}


@dataclass
class _Users:
    """A file's sessions in this process."""

    connections: set[duckdb.DuckDBPyConnection] = field(default_factory=set)
    turn: threading.Lock = field(default_factory=threading.Lock)
    """Transactions that touch one key do not wait for each other: one fails, as if its row were a repeat."""


_users: dict[Path, _Users] = {}


class Session:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._users = _users.setdefault(path, _Users())
        self._turn = self._users.turn
        self._is_fatal = False
        self.crash: str | None = None
        """A fatal error that the disk does not explain."""
        self._in_transaction = False
        with self._turn:
            is_new = not path.exists()
            try:
                self._connection = duckdb.connect(path, config=CONFIG)
            except duckdb.Error as error:
                if is_new and ("Could not write file" in str(error) or errors.lacks_locks(error)):
                    path.unlink(missing_ok=True)  # Without its header, DuckDB would never open it again.
                raise errors.translate_opening(error, path, CONFIG) from None
            self._users.connections.add(self._connection)

    def run(self, sql: str, *parameters: Any) -> list[Any]:
        with self._translating():
            try:
                return self._connection.execute(sql, parameters).fetchall()
            except duckdb.NotImplementedException as error:
                # A value may cause it, such as an unknown time zone. If the table does, planning fails too.
                self.end("ROLLBACK")
                self._connection.execute(f"EXPLAIN {sql.removeprefix('EXPLAIN ')}", parameters)
                raise errors.refusal(errors.message(error)) from None
            except OverflowError as error:
                raise errors.refusal(f"Python cannot hold one of its values: {error}") from None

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
                with self._translating(committing=statement == "COMMIT"):
                    self._connection.execute(statement)
            finally:
                self._in_transaction = False
                self._turn.release()

    def close(self) -> None:
        with suppress(Unavailable, BadSetting):
            self.end("ROLLBACK")
        with self._turn:
            # After a fatal error the file opens afresh only once nobody has it, and others may be idle.
            closing = {*self._users.connections} if self._is_fatal else {self._connection}
            self._users.connections -= closing
            for connection in closing:
                with suppress(duckdb.Error):
                    connection.close()

    @contextmanager
    def _translating(self, *, committing: bool = False) -> Iterator[None]:
        try:
            yield
        except UnicodeDecodeError as error:
            # The driver cannot raise a message that quotes a part of a value's character.
            text = error.object.decode(errors="replace")
            cause = duckdb.TransactionException(text) if committing else duckdb.DataError(text)
            raise errors.translate(cause, self._path, committing=committing) from None
        except duckdb.Error as error:
            is_fatal = isinstance(error, duckdb.FatalException)
            # A commit that runs out of memory may leave the database invalid, without saying so.
            self._is_fatal |= is_fatal or (committing and errors.is_out_of_memory(error))
            if is_fatal and not errors.is_of_the_disk(error):
                self.crash = errors.message(error)
            if not errors.is_durable(error):
                raise errors.translate(error, self._path, committing=committing) from None
