"""Which database a URL means."""

from importlib import import_module
from os.path import normpath

from topology.api.context import Context
from topology.api.errors import BadSetting, GraphError, suggest
from topology.connect.drivers import require_driver
from topology.connect.settings import REFERENCE, expand
from topology.connect.sql.database import Database
from topology.connect.url import Url, split_url

# Named as text, so that a driver is imported only by those who use it.
_DIALECTS = {
    "duckdb": ("duckdb.database", "DuckDb"),
    "postgres": ("postgres.database", "Postgres"),
    "postgresql": ("postgres.database", "Postgres"),
    "sqlite": ("sqlite.database", "Sqlite"),
    "vertica": ("vertica.database", "Vertica"),
}
_DRIVERS = {"DuckDb": ["duckdb", "pyarrow"], "Postgres": ["psycopg"]}


class DatabaseUrl:
    """A component's URL. One that is a single reference can be split only where it is filled in."""

    def __init__(self, owner: str, text: str) -> None:
        try:
            self._url: Url | str = text if REFERENCE.fullmatch(text) else split_url(text)
            self.dialect = _dialect_of(self._url) if isinstance(self._url, Url) else None
        except BadSetting as error:
            raise GraphError(f"{owner}: {error}") from None

    def __repr__(self) -> str:
        return repr(str(self._url))

    @property
    def is_a_local_file(self) -> bool:
        return bool(self.dialect and self.dialect.is_a_local_file)

    @property
    def sole_use(self) -> str | None:
        if not (isinstance(self._url, Url) and self.dialect and self.dialect.is_for_one_process):
            return None
        return f"the file {normpath(self._url.path)}"

    def database(self, context: Context, *, creates: bool = False) -> Database:
        url = self._url if isinstance(self._url, Url) else split_url(expand(self._url))
        return _dialect_of(url)(url, context, creates=creates)


def _dialect_of(url: Url) -> type[Database]:
    if url.scheme not in _DIALECTS:
        raise BadSetting(f"there is no database of the kind {url.scheme!r}. {suggest(url.scheme, _DIALECTS)}")
    module, name = _DIALECTS[url.scheme]
    for driver in _DRIVERS.get(name, ()):
        require_driver(driver, extra=name.lower(), user=f"a {url.scheme}:// URL")
    dialect: type[Database] = getattr(import_module(f"{__package__}.{module}"), name)
    dialect.check(url)
    return dialect
