"""Specs as tables of a SQL database. The keyspace is the schema, and the two keys make the primary key."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from datetime import date, time, timedelta
from decimal import Decimal
from functools import partial
from typing import Any
from uuid import UUID

import msgspec

from bolts.tables.destination import key_clash, type_clash
from bolts.tables.spec import ColumnSpec, Key, Source, TableSpec
from topology.api.columns import Errors
from topology.api.context import Context
from topology.api.errors import BadRecord, BadSetting, TopologyError
from topology.api.tuples import DEFAULT_STREAM, Batch, Rows, Stream
from topology.connect.sql import kinds
from topology.connect.sql.creating import define_table
from topology.connect.sql.database import ZONED, Database
from topology.connect.sql.dialects import DatabaseUrl
from topology.connect.sql.matching import find_table, table_named
from topology.connect.sql.tables import Load, Role, TableColumn, TableName, fold
from topology.connect.sql.writer import TableWriter

_CLASSES: dict[str, object] = {
    **dict.fromkeys(("tinyint", "smallint", "int", "bigint"), int),
    **dict.fromkeys(("float", "double"), float),
    **dict.fromkeys(("decimal", "varint"), Decimal),
    **dict.fromkeys(("uuid", "timeuuid"), UUID),
    "boolean": bool,
    "blob": bytes,
    "timestamp": ZONED,
    "date": date,
    "time": time,
    "duration": timedelta,
}
# A table that was made by hand may have a neighbour of the type that a spec would give it.
_ALIKE: dict[type, type] = {
    kinds.Json: kinds.Text,
    kinds.Float32: kinds.Float,
    kinds.AnyNumeric: kinds.Numeric,
}


class SqlTable:
    def __init__(self, database: Database, spec: TableSpec) -> None:
        names = tuple(column.name for column in spec.columns)
        self._stream = Stream(spec.name, DEFAULT_STREAM, names)
        self._nested = {column.name for column in spec.columns if column.type.items}
        fields = {self._stream: dict(zip(names, names, strict=True))}
        self._writer = TableWriter(database, spec.name, fields, dict.fromkeys(spec.key, Role.KEY))
        self._writer.open()

    def write(self, columns: Mapping[str, Sequence[Any]]) -> Errors:
        values = [_as_json(each) if name in self._nested else each for name, each in columns.items()]
        try:
            refusals = self._writer.write(Batch([Rows(self._stream, values)]))
        except BadRecord as error:  # No row is at fault by itself, so the engine must try smaller batches.
            raise TopologyError(str(error)) from None
        return {place: BadRecord(reason) for place, reason in refusals.items()}

    def close(self) -> None:
        self._writer.close()


class InSql:
    """Each table has a connection, so that it commits or fails by itself."""

    writes_nulls = True

    def __init__(self, url: DatabaseUrl, context: Context) -> None:
        self._new_database: Callable[[], Database] = partial(url.database, context, creates=True)
        dialect = type(self._new_database())
        self.batch_size, self.batch_seconds = dialect.batch_size, dialect.batch_seconds

    def check_login(self) -> None:
        with closing(self._new_database()) as database:
            database.connect()

    def open(self, spec: TableSpec) -> SqlTable:
        with closing(self._new_database()) as database:
            database.connect()
            columns = [_column(database, column) for column in spec.columns]
            if not table_named(spec.name, database.tables(), database.default_schemas()):
                define_table(database, spec.name, sorted(columns, key=partial(_key_order, spec)))
            table = find_table(spec.name, database.tables(), database.default_schemas())
            for column in _missing_columns(database, table, spec, columns):
                _add(database, table, column)
        # A table that is dropped must not come back with types guessed from a batch.
        database.creates = False
        return SqlTable(database, spec)

    def close(self) -> None:
        """The connections are the tables'."""


def _column(database: Database, column: ColumnSpec) -> TableColumn:
    known = database.column_types
    role = None if column.key is Key.NONE else Role.KEY
    holds = dict if column.type.items and not role else _CLASSES.get(column.type.name, str)
    types = known.get(holds, known[str])
    # Where text has a size, the usual one is too small for the largest message.
    is_body = holds in (str, bytes) and column.source is Source.CONTENT and not column.path and not role
    type = types[:2][-1] if is_body else types[0]
    return TableColumn(column.name, type, database.kind_of(type), nullable=not role, role=role)


def _key_order(spec: TableSpec, column: TableColumn) -> int:
    return (*spec.key, column.name).index(column.name)


def _missing_columns(
    database: Database, table: TableName, spec: TableSpec, columns: Sequence[TableColumn]
) -> list[TableColumn]:
    existing = {fold(column.name): column for column in database.columns(table)}
    for declared, column in zip(spec.columns, columns, strict=True):
        if (found := existing.get(column.name)) and _family(found) is not _family(column):
            raise type_clash(spec, declared, found.type)
    key = [existing[name] for name in spec.key if name in existing]
    if len(key) < len(spec.key) or not _is_the_key(database, table, key):
        raise key_clash(spec, f"({', '.join(spec.key)})", "another")
    return [column for column in columns if column.name not in existing]


def _family(column: TableColumn) -> type:
    return _ALIKE.get(type(column.kind), type(column.kind))


def _is_the_key(database: Database, table: TableName, key: Sequence[TableColumn]) -> bool:
    try:
        database.prepare_to_upsert(Load.empty(table, [replace(column, role=Role.KEY) for column in key]))
    except BadSetting as error:
        if "key=" not in str(error):
            raise
        return False
    return True


def _add(database: Database, table: TableName, column: TableColumn) -> None:
    try:
        database.define(f"ALTER TABLE {table.quoted} ADD COLUMN {column.definition}")
    except (BadSetting, BadRecord) as error:
        # Another task may have been quicker.
        if column.name not in [fold(each.name) for each in database.columns(table)]:
            raise BadSetting(f"column {column.name!r} cannot be added to {table}: {error}") from None


def _as_json(values: Sequence[Any]) -> list[str | None]:
    return [None if value is None else msgspec.json.encode(value).decode() for value in values]
