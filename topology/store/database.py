"""The database under the store."""

import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any, Protocol

from topology.api.errors import BadSetting, Unavailable


class Transaction(Protocol):
    """Takes SQL with `?` for parameters."""

    def execute(self, sql: str, parameters: Sequence[Any] = ..., /) -> Any: ...

    def executemany(self, sql: str, rows: Iterable[Sequence[Any]], /) -> Any: ...


class Database(Protocol):
    def transaction(self, *, writes: bool = True) -> AbstractContextManager[Transaction]:
        """Durable once the block ends. Raises `Unavailable` for what may pass. Any thread may call it."""

    def close(self) -> None: ...


class SqliteDatabase:
    def __init__(self, path: Path | None) -> None:
        """With no path it is in memory."""
        self._path = path or ":memory:"
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None

    @contextmanager
    def transaction(self, *, writes: bool = True) -> Iterator[Transaction]:
        try:
            with self._lock, self._connect() as connection:
                connection.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
                yield connection
        except sqlite3.OperationalError as error:
            raise Unavailable(f"the state store {self._path} cannot be used: {error}") from error
        except sqlite3.DatabaseError as error:
            if type(error) is not sqlite3.DatabaseError:
                raise
            raise BadSetting(f"the state store {self._path} is damaged: {error}") from error

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
                self._connection = None

    def _connect(self) -> sqlite3.Connection:
        if not self._connection:
            connection = sqlite3.connect(self._path, timeout=5, isolation_level=None, check_same_thread=False)
            # SQLite refuses this at once if another connection is making the same, lasting, change.
            with suppress(sqlite3.OperationalError):
                connection.execute("PRAGMA journal_mode = WAL")
            # A source forgets a message once its dead letter is here, so a commit must be on disk.
            connection.execute("PRAGMA synchronous = FULL")
            self._connection = connection
        return self._connection
