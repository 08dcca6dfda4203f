"""Which database a URL means."""

from importlib import import_module

from topology.api.errors import BadSetting, suggest
from topology.connect.drivers import require_driver
from topology.connect.sql.database import Database
from topology.connect.url import Url

# Named as text, so that a driver is imported only by those who use it.
_DIALECTS = {
    "postgres": ("postgres.database", "Postgres"),
    "postgresql": ("postgres.database", "Postgres"),
    "sqlite": ("sqlite", "Sqlite"),
    "vertica": ("vertica.database", "Vertica"),
}
_DRIVERS = {"Postgres": ["psycopg"]}


def dialect_of(url: Url) -> type[Database]:
    if url.scheme not in _DIALECTS:
        raise BadSetting(f"there is no database of the kind {url.scheme!r}. {suggest(url.scheme, _DIALECTS)}")
    module, name = _DIALECTS[url.scheme]
    for driver in _DRIVERS.get(name, ()):
        require_driver(driver, extra=name.lower(), user=f"a {url.scheme}:// URL")
    dialect: type[Database] = getattr(import_module(f"{__package__}.{module}"), name)
    dialect.check(url)
    return dialect
