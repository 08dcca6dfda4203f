"""A connection to a file that only this process may have open, and that its tasks write in turns."""

import errno
import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from topology.api.errors import BadSetting, Unavailable
from topology.connect.sql.database import Refused, TooMuch

ROWS = "topology_rows"
"""What SQL calls the Arrow table that `holding` lends it."""

# Otherwise a query, or merely opening a SQLite file, downloads and runs an extension.
CONFIG: dict[str, Any] = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}

_BAD_DATA = (duckdb.IntegrityError, duckdb.DataError, duckdb.InvalidInputException)
_OUTAGES = (duckdb.OperationalError, duckdb.FatalException, duckdb.InterruptException)
# A failed commit has one class whatever its cause, and so has failed I/O. Only the words tell them apart.
# An index that is not unique computes its expression no sooner than in the commit.
_BAD_DATA_IN_A_COMMIT = re.compile(
    r"TransactionContext Error: Failed to commit: "
    r"(Could not (cast|convert|parse)|Overflow|(invalid )?\w+ field|Type \w+ with value|Malformed JSON)"
)
_FORBIDDEN = tuple(map(os.strerror, (errno.EACCES, errno.EROFS)))
_SHORTAGES = tuple(map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EMFILE)))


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
        self._in_transaction = False
        with self._turn:
            is_new = not path.exists()
            try:
                self._connection = duckdb.connect(path, config=CONFIG)
            except duckdb.Error as error:
                if is_new and "Could not write file" in str(error):
                    path.unlink(missing_ok=True)  # Without its header, DuckDB would never open it again.
                raise self._opening_failure(error) from None
            self._users.connections.add(self._connection)

    def run(self, sql: str, *parameters: Any) -> list[Any]:
        with self._translating():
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
        except _BAD_DATA as error:
            raise Refused(f"DuckDB refused the row: {_message(error)}") from None
        except _OUTAGES as error:
            self._is_fatal |= isinstance(error, duckdb.FatalException)
            # Only the checkpoint after it failed, which the next statement will report.
            if committing and str(error).startswith("FATAL Error: Transaction COMMIT succeeded"):
                return
            message = f"DuckDB file {self._path}: {_message(error)}"
            if _BAD_DATA_IN_A_COMMIT.match(str(error)):
                raise Refused(f"DuckDB refused the row: {_message(error)}") from None
            if message.endswith(_FORBIDDEN) or f'read enough bytes from file "{self._path}"' in message:
                raise self._unusable(_message(error)) from None
            if _is_out_of_memory(error):
                alone = BadSetting(f"{message}. That was for one row, so it needs more memory or disk.")
                raise TooMuch(message, alone=alone) from None
            raise Unavailable(message, nothing_written=not committing) from None
        except duckdb.Error as error:
            raise self._unusable(_message(error)) from None

    def _opening_failure(self, error: duckdb.Error) -> Exception:
        message = _message(error)
        if "Could not set lock" in message or "used by another process" in message:
            return Unavailable(
                f"DuckDB file {self._path} is open in another process, and only one may have it. Close it "
                f"there, or use Config(workers=1) if that is another worker of this topology. {message}",
                nothing_written=True,
            )
        if message.endswith(_SHORTAGES):
            return Unavailable(f"DuckDB file {self._path}: {message}", nothing_written=True)
        if isinstance(error, duckdb.ConnectionException):
            message = (
                f"this process has it open with other settings. Use duckdb.connect(path, config={CONFIG})."
            )
        return self._unusable(message)

    def _unusable(self, message: str) -> BadSetting:
        return BadSetting(f"the DuckDB file {self._path} cannot be used: {message}")


def _is_out_of_memory(error: duckdb.Error) -> bool:
    is_in_a_commit = isinstance(error, duckdb.TransactionException) and "memory_limit" in str(error)
    return is_in_a_commit or isinstance(error, duckdb.OutOfMemoryException)


def _message(error: duckdb.Error) -> str:
    return str(error).partition("\n\n")[0]
