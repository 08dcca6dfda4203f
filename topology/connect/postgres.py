"""Logging in to PostgreSQL, for the SQL bolts and for the state store."""

import os
import re
from typing import Any
from urllib.parse import unquote

import psycopg
from psycopg.pq import Conninfo

from topology.connect.settings import expand
from topology.connect.url import Url, is_loopback, is_secret

OPTIONS = [it.keyword.decode() for it in Conninfo.get_defaults() if it.keyword != b"client_encoding"]

# At login libpq gives no code, only words.
_BAD_LOGIN = re.compile(
    "authentication failed|no password supplied|does not exist|pg_hba.conf|permission denied for database"
    "|not permitted to log in|invalid .*value|invalid port|certificate|does not support SSL"
)


def driver_options(url: Url) -> dict[str, Any]:
    """Beyond this host they insist on TLS, unless the URL or libpq's PGSSLMODE says otherwise."""
    given = {"host": url.host.strip("[]"), "port": url.port, "dbname": unquote(url.path)}
    given |= url.known_options(OPTIONS)
    options = {name: expand(text, secret=is_secret(name)) for name, text in given.items() if text}
    # An option beats libpq's environment, so a default of ours could weaken what is set there.
    if mode := os.environ.get("PGSSLMODE"):
        options.setdefault("sslmode", mode)
    host = options.get("hostaddr") or options.get("host") or os.environ.get("PGHOST") or "localhost"
    if "sslrootcert" in options:
        options.setdefault("sslmode", "verify-full")
    elif not is_loopback(host) and not host.startswith("/"):
        options.setdefault("sslmode", "require")
    return options


def is_refused_login(error: psycopg.Error) -> bool:
    is_told = error.sqlstate is None and _BAD_LOGIN.search(one_line(error))
    return bool(is_told) or isinstance(error, psycopg.ProgrammingError)


def one_line(error: psycopg.Error) -> str:
    """libpq says the same of each way in which it tried to connect."""
    lines = str(error).removeprefix("connection failed: ").splitlines()
    return ". ".join(dict.fromkeys(" ".join(line.split()).rstrip(".") for line in lines if line.strip()))
