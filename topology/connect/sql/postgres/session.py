"""A connection that sorts the driver's errors into our kinds."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus

from topology.api.errors import BadSetting, Unavailable
from topology.connect.postgres import driver_options, is_refused_login, login_remedy, one_line
from topology.connect.sql.database import Refused, TooMuch
from topology.connect.sql.postgres import copy
from topology.connect.sql.tables import Load
from topology.connect.url import Url

# Left alone, libpq waits for hours on a host that has gone.
_DEFAULTS: dict[str, Any] = {
    "connect_timeout": "10",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "4",
    "tcp_user_timeout": "60000",  # Keepalives are not sent while data is unconfirmed, as in mid-COPY.
    "fallback_application_name": "topology",
}
# A paused worker gives up its locks, and a commit is durable.
_REPLACE_LAX_SETTINGS = """
SELECT set_config(name, ours, false) FROM (VALUES
    ('idle_in_transaction_session_timeout', '0', '60s'),
    ('synchronous_commit', 'off', 'on')
) AS settings (name, lax, ours) WHERE current_setting(name) = lax
"""
# A long wait for a lock shows as an outage. It ends before the statement's time does, to be told from that.
_LIMIT_LOCK_WAITS = """
SELECT set_config('lock_timeout', min(
    CASE name WHEN 'lock_timeout' THEN coalesce(milliseconds, 30000) ELSE milliseconds / 2 + 1 END
)::text, false) FROM (
    SELECT name, nullif(setting, '0')::int AS milliseconds FROM pg_settings
    WHERE name IN ('lock_timeout', 'statement_timeout', 'transaction_timeout')
) AS limits
"""

# SQLSTATEs, or their classes. Any other, such as a deadlock, is taken for an outage, which loses nothing.
_BAD_STATEMENT = ("0A", "2200H", "3F", "42", "54011", "55000")
_BAD_DATA = ("21", "22", "23", "44", "54", "P0")
# These parsers report a malformed value as a syntax error of the statement, or as an internal error.
_VALUE_PARSERS = ("hstore_io", "jsonpath_", "ltree_io", "tsquery", "tsvector_parser")
# A trigger may RAISE any code. Only under these does it mean that the row may be taken later.
_TRY_LATER = ("08", "25", "40", "53", "55", "57", "58")
_OUT_OF_TIME = ("25P04", "57014")
_KEY_VIOLATIONS = ("23503", "23505")
# The server stores one piece while the next is being fitted and written.
_ROWS_PER_PIECE = 1000


class Session:
    def __init__(self, url: Url) -> None:
        options = _DEFAULTS | driver_options(url)
        self._server = f"PostgreSQL at {options.get('host', 'its socket')}:{options.get('port', 5432)}"
        try:
            self._connection = psycopg.connect(
                autocommit=True,
                client_encoding="UTF8",
                cursor_factory=psycopg.RawCursor,  # Its placeholders are the server's, so a name may hold %.
                prepare_threshold=None,
                **options,
            )
        except psycopg.Error as error:
            raise self._login_failure(error) from None

    @property
    def in_transaction(self) -> bool:
        return self._connection.info.transaction_status != TransactionStatus.IDLE

    def configure(self) -> None:
        self.run(_REPLACE_LAX_SETTINGS)
        self.run(_LIMIT_LOCK_WAITS)
        self.run("SET DateStyle = ISO")  # The driver reads a time with a zone in no other style.

    def run(self, sql: str, *parameters: Any) -> list[Any]:
        with self._translating(committing=sql == "COMMIT"):
            cursor = self._connection.execute(sql, parameters or None)
            return cursor.fetchall() if cursor.description else []

    def change(self, sql: str, *parameters: Any) -> int:
        """Returns how many rows were written."""
        with self._translating():
            return self._connection.execute(sql, parameters).rowcount

    def copy(self, load: Load, fit: Callable[[Load], Load]) -> int:
        """Returns how many rows were written."""
        types = copy.binary_types(load)
        sql = f"COPY {load.table.quoted} ({load.column_list}) FROM STDIN{' (FORMAT BINARY)' if types else ''}"
        with self._translating(load), self._connection.cursor() as cursor:
            with cursor.copy(sql) as stream:
                if types:
                    stream.set_types(types)
                for piece in map(fit, load.pieces(_ROWS_PER_PIECE)):
                    if not types:
                        stream.write(copy.text(piece))
                        continue
                    # What stream.write_row does, without its two Python calls for each row.
                    for data in filter(
                        None, map(stream.formatter.write_row, zip(*piece.values, strict=True))
                    ):
                        stream.writer.write(data)
            return cursor.rowcount

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def _translating(self, load: Load | None = None, *, committing: bool = False) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            state, message = error.sqlstate or "", error.diag.message_primary or one_line(error)
            if _is_refusal(error):
                reason = reason_for(state, message, error.diag.message_detail)
                raise Refused(reason, suspect=_suspect(error, load)) from None
            if state.startswith(_BAD_STATEMENT):
                raise BadSetting(
                    f"{self._server} says: {message}. Check the table and the user's grants."
                ) from None
            if state in _OUT_OF_TIME and not committing:
                # For a lone row it is an outage, since the server may only be slow.
                reason = f"{self._server}: {message}"
                advice = "Raise the timeout, or look for a slow trigger or a missing index."
                alone = Unavailable(f"{reason}, for one row. {advice}", nothing_written=True)
                raise TooMuch(reason, alone=alone) from None
            clean = not committing or state.startswith("40")
            raise Unavailable(f"{self._server}: {message}", nothing_written=clean) from None

    def _login_failure(self, error: psycopg.Error) -> Exception:
        message = one_line(error)
        if is_refused_login(error):
            return BadSetting(f"{self._server} refused the login: {message}. {login_remedy(error)}")
        return Unavailable(f"{self._server}: {message}", nothing_written=True)


def is_about_a_row(state: str) -> bool:
    return state.startswith(_BAD_DATA) and not state.startswith(_BAD_STATEMENT)


def reason_for(state: str, message: str, detail: str | None) -> str:
    """Other details repeat the whole row."""
    return f"PostgreSQL refused the row: {message}. {(state in _KEY_VIOLATIONS and detail) or ''}".strip()


def _is_refusal(error: psycopg.Error) -> bool:
    state = error.sqlstate or ""
    if (error.diag.source_file or "").startswith(_VALUE_PARSERS):
        return True
    if error.diag.source_function == "exec_stmt_raise":
        return not state.startswith(_BAD_STATEMENT + _TRY_LATER)
    return is_about_a_row(state) or (isinstance(error, psycopg.DataError) and state not in _BAD_STATEMENT)


def _suspect(error: psycopg.Error, load: Load | None) -> int | None:
    line = re.search(r", line (\d+)", error.diag.context or "")
    return load.places[int(line[1]) - 1] if load and line and 0 < int(line[1]) <= len(load) else None
