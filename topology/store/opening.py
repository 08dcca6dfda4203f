"""Opens a store's database by its URL."""

from pathlib import Path

from topology.api.errors import BadSetting
from topology.connect.drivers import require_driver
from topology.store.database import Database, SqliteDatabase

_SQLITE = "sqlite:///"


def sqlite_url(path: Path) -> str:
    return f"{_SQLITE}{path}"


def is_shared(url: str) -> bool:
    """Whether several hosts can use it."""
    return url.startswith(("postgresql://", "postgres://"))


def open_database(url: str, *, as_coordinator: bool = False) -> Database:
    """`as_coordinator` makes every transaction depend on a lock that keeps other pools out."""
    if is_shared(url):
        require_driver("psycopg", "postgres", "A PostgreSQL state store")
        from topology.store.postgres import PostgresDatabase

        return PostgresDatabase(url, as_coordinator)
    if not url.startswith(_SQLITE):
        raise BadSetting("The state store's URL has the form postgresql://USER:PASSWORD@HOST/DATABASE.")
    return SqliteDatabase(Path(url.removeprefix(_SQLITE)))
