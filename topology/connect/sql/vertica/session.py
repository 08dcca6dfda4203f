"""A connection that reads every answer to its end, and sorts the driver's errors into our kinds."""

import re
import ssl
import struct
import time
from contextlib import suppress
from io import BytesIO
from logging import Logger
from typing import Any

import vertica_python
from vertica_python import errors

from topology.api.errors import BadSetting, Unavailable
from topology.connect.patience import Patience
from topology.connect.remedies import CHECK_ADDRESS, trust_it, turn_tls_on
from topology.connect.sql.database import Refused

# Classes of SQLSTATE. Any other is taken for an outage, which loses nothing.
_BAD_DATA = ("22", "23", "54")
_BAD_LOGIN = ("28", "3D")
_BAD_STATEMENT = ("0A", "3F", "42")

# The driver unpacks a load balancer's answer without checking that all of it came.
_FAILURES: tuple[type[Exception], ...] = (errors.Error, OSError, struct.error)


class Session:
    def __init__(self, options: dict[str, Any], log: Logger, earlier: Session | None) -> None:
        self._patience: Patience = earlier._patience if earlier else Patience(options["connection_timeout"])
        self._slowest = 0.0
        self._server = f"Vertica at {options['host']}:{options['port']}"
        try:
            self._connection = vertica_python.connect(**options)
        except _FAILURES as error:
            raise self._login_failure(error, reconnecting=earlier is not None) from None
        self._connection.notice_handler = lambda notice: log.debug("%s: %s", self._server, notice.message)

    def run(self, sql: str, *parameters: Any, data: bytes = b"") -> list[Any]:
        began = time.monotonic()
        try:
            cursor = self._connection.cursor()
            self._connection.socket.settimeout(self._patience.seconds)
            cursor.execute(sql, parameters, copy_stdin=BytesIO(data))
            rows: list[Any] = cursor.fetchall()
            # An error may follow the rows, and the driver's next call would discard it.
            while cursor.nextset():
                cursor.fetchall()
        except _FAILURES as error:
            state, message = _details(error)
            if state.startswith(_BAD_DATA):
                raise Refused(f"Vertica refused the row: {message}") from None
            if state.startswith(_BAD_STATEMENT):
                raise BadSetting(
                    f"{self._server} says: {message}. Check the table and the user's grants."
                ) from None
            if not state and "timed out" in message:
                self._patience.ran_out()
            raise Unavailable(f"{self._server}: {message}", nothing_written=sql != "COMMIT") from None
        self._slowest = max(self._slowest, time.monotonic() - began)
        return rows

    def note_success(self) -> None:
        """Only now, since a batch's quick statements say nothing of its slow one."""
        self._patience.sufficed(self._slowest)
        self._slowest = 0.0

    def close(self) -> None:
        with suppress(*_FAILURES):
            # On a dead connection, close() would dial a new one to say goodbye.
            if self._connection.opened():
                self._connection.close()
            self._connection.close_socket()

    def _login_failure(self, error: Exception, reconnecting: bool) -> Exception:
        state, message = _details(error)
        if (
            state.startswith(_BAD_LOGIN)
            or message.endswith("has expired")
            or "no Kerberos package" in message
        ):
            return BadSetting(
                f"{self._server} refused the login: {message}. Check the URL's user, password and database."
            )
        # A server that hangs up as it restarts looks to the driver like one without TLS.
        if isinstance(error, errors.SSLNotSupported) and not reconnecting:
            return BadSetting(f"{self._server} does not offer TLS. {turn_tls_on('tlsmode=disable')}")
        if "CERTIFICATE_VERIFY_FAILED" in message:
            remedy = trust_it("tls_cafile", "tlsmode=require")
            return BadSetting(f"TLS to {self._server} failed: {message}. {remedy}")
        if isinstance(error, FileNotFoundError | PermissionError | IsADirectoryError | ssl.SSLError):
            return BadSetting(
                f"TLS to {self._server} failed: {message}. Check the URL's tlsmode and tls_ files."
            )
        # The driver keeps the reason to itself: a refused port, a timeout and an unknown host read alike.
        if message.startswith("Failed to establish"):
            message += f" {CHECK_ADDRESS}"
        return Unavailable(f"{self._server}: {message}", nothing_written=True)


def _details(error: Exception) -> tuple[str, str]:
    """The SQLSTATE and the message. At login and inside COPY, the driver has them only in its text."""
    # When a COPY fails, the driver tries to tell the server, and that may raise an error of its own.
    while isinstance(error.__context__, _FAILURES):
        error = error.__context__
    found = re.search(r"Message: (.*?), Sqlstate: (\w{5})", str(error), re.DOTALL)
    if isinstance(error, errors.QueryError):
        return error.sqlstate or "", error.message or ""
    return (found[2], found[1]) if found else ("", str(error))
