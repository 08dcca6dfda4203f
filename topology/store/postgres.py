"""PostgreSQL under the store, for a pool on several hosts."""

import threading
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import psycopg

from topology.api.errors import BadSetting, Unavailable
from topology.connect.postgres import driver_options, is_refused_login, login_remedy, one_line
from topology.connect.url import split_url
from topology.store.database import Transaction

_COORDINATOR_LOCK = 0x746F706F6C6F6779
# A client that is paused or cut off must not keep its locks, nor wait for ever on another's.
_SESSION_SETTINGS = {
    "idle_in_transaction_session_timeout": "4s",
    "lock_timeout": "5s",
    "tcp_keepalives_idle": "2",
    "tcp_keepalives_interval": "1",
    "tcp_keepalives_count": "3",
    "tcp_user_timeout": "5s",
    "synchronous_commit": "on",
}
_CLIENT_SETTINGS: dict[str, Any] = {
    "connect_timeout": "5",
    "tcp_user_timeout": "5000",
    "keepalives_idle": "2",
    "keepalives_interval": "1",
}


class _Cursor:
    def __init__(self, cursor: psycopg.Cursor[Any]) -> None:
        self._cursor = cursor

    def execute(self, sql: str, parameters: Sequence[Any] = (), /) -> Any:
        return self._cursor.execute(sql.replace("?", "%s"), parameters)

    def executemany(self, sql: str, rows: Iterable[Sequence[Any]], /) -> None:
        self._cursor.executemany(sql.replace("?", "%s"), rows)


class PostgresDatabase:
    def __init__(self, url: str, as_coordinator: bool) -> None:
        self._url = split_url(url)
        self._as_coordinator = as_coordinator
        self._lock = threading.Lock()
        self._connection: psycopg.Connection[Any] | None = None
        self._term: bytes | None = None

    @contextmanager
    def transaction(self, *, writes: bool = True) -> Iterator[Transaction]:
        with self._lock:
            try:
                connection = self._connection = self._connection or self._connect()
                with connection.transaction(), connection.cursor() as cursor:
                    yield _Cursor(cursor)
            except psycopg.Error as error:
                self._drop()
                raise self._translate(error) from error

    def close(self) -> None:
        with self._lock:
            self._drop()

    def _drop(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def _connect(self) -> psycopg.Connection[Any]:
        connection = psycopg.connect(autocommit=True, **_CLIENT_SETTINGS | driver_options(self._url))
        try:
            for setting in _SESSION_SETTINGS.items():
                connection.execute("SELECT set_config(%s, %s, false)", setting)
            if self._as_coordinator:
                self._take_office(_Cursor(connection.cursor()))
        except BaseException:
            connection.close()
            raise
        return connection

    def _take_office(self, sql: Transaction) -> None:
        """The lock lasts as long as the connection. The term shows whether another pool had it in between."""
        taken = BadSetting(
            f"Another pool is using the state store {self._url}. Stop it, or use another database."
        )
        try:
            sql.execute("SELECT pg_advisory_lock(?)", [_COORDINATOR_LOCK])
        except psycopg.errors.LockNotAvailable:
            if self._term and not self._is_superseded(sql):
                raise  # Our own earlier connection still has it.
            raise taken from None
        if not self._term:
            sql.execute("CREATE TABLE IF NOT EXISTS topology_coordinator (term BYTEA NOT NULL)")
            sql.execute("DELETE FROM topology_coordinator")
            sql.execute("INSERT INTO topology_coordinator VALUES (?)", [term := uuid.uuid4().bytes])
            self._term = term
        elif self._is_superseded(sql):
            raise taken

    def _is_superseded(self, sql: Transaction) -> bool:
        return not sql.execute("SELECT 1 FROM topology_coordinator WHERE term = ?", [self._term]).fetchone()

    def _translate(self, error: psycopg.Error) -> Exception:
        text = f"the state store {self._url} cannot be used: {one_line(error)}"
        return BadSetting(f"{text}. {login_remedy(error)}") if is_refused_login(error) else Unavailable(text)
