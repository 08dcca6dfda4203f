"""Makes a missing table, with the column types that suit a first batch."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from typing import Any

from topology.api.errors import BadRecord, BadSetting
from topology.api.tuples import Batch, Stream
from topology.connect.sql.database import ZONED, Database
from topology.connect.sql.fitting import fit_column
from topology.connect.sql.matching import table_named
from topology.connect.sql.tables import Role, TableColumn, TableName, fold, quote
from topology.connect.sql.unwrapping import Source, fields_in, named_values


class Undecided(BadRecord):
    """No row of the batch has a usable key or version, so none can be stored or give the column its type."""


def samples_of(
    database: Database, batch: Batch, sources: Mapping[Stream, Source], roles: Mapping[str, Role]
) -> dict[str, list[Any]]:
    """The values that are not None, for each column of any input."""
    declared = [name for source in sources.values() for name in fields_in(source)]
    found: dict[Any, list[Any]] = {name: [] for name in declared}
    for part in batch.parts:
        for row in named_values(part, sources[part.stream]):
            for name, value in row.items():
                found.setdefault(name, []).append(value)
    spellings = {fold(name): name for name in roles}
    samples: dict[str, list[Any]] = {}
    for name in (*found, *roles):
        if name in declared or _could_name_a_column(database, name):
            values = samples.setdefault(spellings.setdefault(fold(name), name), [])
            values += [value for value in found.pop(name, ()) if value is not None]
    if not samples:
        raise Undecided("The row has no key that could name a column.")
    return samples


def create_table(
    database: Database, wanted: str, samples: Mapping[str, Sequence[Any]], roles: Mapping[str, Role]
) -> None:
    columns = [_column(database, name, values, roles.get(name)) for name, values in samples.items()]
    if define_table(database, wanted, columns):
        for column in columns:
            if column.type and not samples[column.name]:
                database.log.warning(
                    "Column %r of %s had only NULLs, so it stores text.", column.name, wanted
                )


def define_table(database: Database, wanted: str, columns: Sequence[TableColumn]) -> bool:
    return create_unless_present(database, new_name(database, wanted), columns)


def create_unless_present(database: Database, table: TableName, columns: Sequence[TableColumn]) -> bool:
    """When this returns the table exists. It says whether this task made it."""
    for name in (table.schema, table.name, *(column.name for column in columns)):
        if len(name.encode()) > database.max_name_bytes:
            raise BadSetting(
                f"the name {name!r} is longer than the database's {database.max_name_bytes} bytes."
            )
    if table.schema not in database.default_schemas():
        # It may exist although we may not create one, or another task may be quicker.
        with suppress(BadSetting, BadRecord):
            database.define(f"CREATE SCHEMA IF NOT EXISTS {quote(table.catalog, table.schema)}")
    try:
        database.define(definition_of(table, columns))
    except (BadSetting, BadRecord) as error:
        if not table_named(str(table), database.tables(), []):
            raise BadSetting(f"table {table} cannot be created: {error}") from None
        return False
    database.log.info("Created table %s (%s).", table, _parts(columns))
    return True


def definition_of(table: TableName, columns: Sequence[TableColumn]) -> str:
    return f"CREATE TABLE {table.quoted} ({_parts(columns)})"


def _could_name_a_column(database: Database, key: object) -> bool:
    """A key comes from a message, so a bad one must cost its row and not stop the job."""
    return isinstance(key, str) and key.isprintable() and 0 < len(key.encode()) <= database.max_name_bytes


def _parts(columns: Sequence[TableColumn]) -> str:
    parts = [column.definition + (" NOT NULL" if column.role else "") for column in columns]
    if key := [quote(column.name) for column in columns if column.role is Role.KEY]:
        parts.append(f"PRIMARY KEY ({', '.join(key)})")
    return ", ".join(parts)


def _column(database: Database, name: str, values: Sequence[Any], role: Role | None) -> TableColumn:
    """Of the types for such values, the first that holds the most of them."""
    columns = [
        TableColumn(name, it, database.kind_of(it), role=role) for it in _types(database, values, role)
    ]
    if role is Role.VERSION:
        columns = [replace(it, kind=kind) for it in columns if (kind := database.version_kind(it))]
    held = [len(values) - len(fit_column(column, values)[1]) for column in columns]
    if role and not any(held):
        needed = "a number or a time" if role is Role.VERSION else "a value"
        raise Undecided(f"Column {name!r} is the {role}, so it needs {needed}.")
    return columns[held.index(max(held))]


def _types(database: Database, values: Sequence[Any], role: Role | None) -> Sequence[str]:
    known = database.column_types
    classes = {_class_of(value) for value in values}
    if len(classes) == 1:
        types = known.get(classes.pop(), known[str])
    elif classes and classes <= {int, float, Decimal}:
        types = [*known.get(Decimal if Decimal in classes else float, ()), *known[object]]
    else:
        types = known[object]
    # A version may come as text, which would put "10" before "9".
    return [*types, *known[int], *known[float], *known[ZONED]] if role is Role.VERSION else types


def _class_of(value: Any) -> object:
    if isinstance(value, datetime) and value.tzinfo:
        return ZONED
    return dict if isinstance(value, list | tuple) else type(value)


def new_name(database: Database, wanted: str) -> TableName:
    defaults = database.default_schemas()
    schema, dot, name = wanted.partition(".")
    known = {fold(it): it for it in (*(table.schema for table in database.tables()), *defaults)}
    if dot and schema and name and (database.has_schemas or fold(schema) in known):
        return TableName(known.get(fold(schema), schema), name, database.catalog)
    if not defaults:
        raise BadSetting(f"there is no current schema to create {wanted!r} in. Write it as schema.name.")
    return TableName(defaults[0], wanted, database.catalog)
