"""Logging in to PostgreSQL, for the SQL bolts and for the state store."""

import os
import re
from typing import Any
from urllib.parse import unquote

import psycopg
from psycopg.conninfo import make_conninfo
from psycopg.pq import Conninfo, PGconn

from topology.connect.remedies import CHECK_ADDRESS, trust_it, turn_tls_on
from topology.connect.settings import expand
from topology.connect.tls import system_authorities
from topology.connect.url import Url, is_loopback, is_secret

OPTIONS = [it.keyword.decode() for it in Conninfo.get_defaults() if it.keyword != b"client_encoding"]

_USERS_AUTHORITY = "~/.postgresql/root.crt"

# At login libpq gives no code, only words.
_BAD_LOGIN = re.compile(
    "authentication failed|no password supplied|does not exist|pg_hba.conf|permission denied for database"
    "|not permitted to log in|invalid .*value|invalid port|certificate|does not support SSL"
    "|definition of service|service file|verified SSL"
)
_GUESSED_CRASH = re.compile(r"This probably means the server terminated abnormally\s+before or while.*")
_NOT_POSTGRES = re.compile("closed the connection unexpectedly|invalid response to|expected authentication")


def driver_options(url: Url) -> dict[str, Any]:
    """Beyond this host they verify the server, unless the URL, PGSSLMODE or a service says otherwise."""
    given = {"host": url.host.strip("[]"), "port": url.port, "dbname": unquote(url.path)}
    given |= url.known_options(OPTIONS)
    options = {name: expand(text, secret=is_secret(name)) for name, text in given.items() if text}
    found = _completed(options)
    options.setdefault("sslmode", _ssl_mode(options, found))
    has_authority = "sslrootcert" in found or os.path.exists(os.path.expanduser(_USERS_AUTHORITY))
    if options["sslmode"] == "verify-full" and not has_authority:
        # To the OpenSSL in psycopg's wheel, "system" is a folder on the machine that built it.
        options.setdefault("sslrootcert", system_authorities() or "system")
    return options


def _ssl_mode(options: dict[str, str], found: dict[str, str]) -> str:
    # An option beats libpq's other sources, so a default of ours could weaken what is set there.
    if (mode := found.get("sslmode", "prefer")) != "prefer" or os.environ.get("PGSSLMODE") == mode:
        return mode
    if "sslrootcert" in options:
        return "verify-full"
    # psycopg looks PGHOST up itself, even where a service has a host.
    hosts = [*found.get("hostaddr", "").split(","), *found.get("host", "").split(",")]
    hosts += [] if "host" in options else os.environ.get("PGHOST", "").split(",")
    is_local = all(is_loopback(host) or host.startswith(("/", "@")) for host in hosts if host)
    return mode if is_local else "verify-full"


def _completed(options: dict[str, str]) -> dict[str, str]:
    """With what the environment and a service file add. libpq reads those only on its way to connecting."""
    given = {name: options.get(name) for name in ("service", "host", "hostaddr")}
    # The invalid value stops it before it looks a host up.
    attempt = PGconn.connect_start(make_conninfo("", channel_binding="stop", **given).encode())
    try:
        return {it.keyword.decode(): os.fsdecode(it.val) for it in attempt.info if it.val}
    finally:
        attempt.finish()


def is_refused_login(error: psycopg.Error) -> bool:
    is_told = error.sqlstate is None and _BAD_LOGIN.search(one_line(error))
    return bool(is_told) or isinstance(error, psycopg.ProgrammingError)


def login_remedy(error: psycopg.Error) -> str:
    if "does not support SSL" in str(error):
        return turn_tls_on("sslmode=disable")
    if re.search("certificate verify failed|does not match host name|verified SSL", str(error)):
        return trust_it("sslrootcert", "sslmode=require")
    return "Check the URL's user, password, database and sslmode."


def one_line(error: psycopg.Error) -> str:
    """libpq says the same of each way in which it tried to connect."""
    text = _GUESSED_CRASH.sub("", str(error))
    lines = text.removeprefix("connection failed: ").splitlines()
    if text.startswith("connection failed: ") and _NOT_POSTGRES.search(text):
        lines.append(f"Another kind of server may be listening there. {CHECK_ADDRESS}")
    return ". ".join(dict.fromkeys(" ".join(line.split()).rstrip(".") for line in lines if line.strip()))
