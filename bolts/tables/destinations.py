"""Which destination a URL means."""

import logging
import time
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any, cast

from bolts.tables.destination import Destination
from bolts.tables.in_cassandra import InCassandra
from bolts.tables.in_sql import InSql
from bolts.tables.spec import TableSpec
from topology.api.config import Config
from topology.api.context import Context
from topology.api.errors import BadSetting, GraphError
from topology.connect.cassandra.url import SCHEME, CassandraUrl
from topology.connect.settings import REFERENCE, expand
from topology.connect.sql.dialects import DatabaseUrl


class DestinationUrl:
    """One that is a single reference can be told only where it is filled in."""

    def __init__(self, owner: str, text: str) -> None:
        self._owner = owner
        self._url = text if REFERENCE.fullmatch(text) else self._parsed(text)
        self.is_a_local_file = isinstance(self._url, DatabaseUrl) and self._url.is_a_local_file

    def __repr__(self) -> str:
        return repr(self._url)

    def destination(self, context: Context) -> Destination:
        try:
            url = self._parsed(expand(self._url)) if isinstance(self._url, str) else self._url
        except GraphError as error:
            raise BadSetting(str(error)) from None
        return InCassandra(url, context) if isinstance(url, CassandraUrl) else InSql(url, context)

    def _parsed(self, text: str) -> CassandraUrl | DatabaseUrl:
        return (CassandraUrl if text.lower().startswith(SCHEME) else DatabaseUrl)(self._owner, text)


def create_tables(url: str, specs: Iterable[TableSpec], launch_directory: Path | None = None) -> None:
    """Does outside a topology what `FillTables` would do first: creates each table, or adds its new columns.

    It raises `SpecError` for a clash with a table that exists, and else `Unavailable` or `BadSetting`.
    """
    context = _context_outside_a_task(launch_directory or Path.cwd())
    with closing(DestinationUrl("create_tables", url).destination(context)) as destination:
        for spec in specs:
            destination.open(spec).close()


def _context_outside_a_task(launch_directory: Path) -> Context:
    no_store = cast(Any, None)
    return Context(
        topology="",
        component="",
        task_id=0,
        task_index=0,
        task_count=1,
        config=Config(),
        inputs=(),
        dry_run=False,
        launch_directory=launch_directory,
        positions=no_store,
        journal=no_store,
        log=logging.getLogger("topology.tables"),
        clock=time.monotonic,
        wake=lambda: None,
        task_ids={},
    )
