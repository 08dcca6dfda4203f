"""Finds the table and the columns that a user named, or says what to change."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from topology.api.errors import BadSetting, suggest
from topology.connect.sql import kinds
from topology.connect.sql.database import Database
from topology.connect.sql.tables import Role, TableColumn, TableName, fold

_REMEDY = 'say what to store with columns={"column": "field"}'


def table_named(wanted: str, tables: Sequence[TableName], default_schemas: Sequence[str]) -> TableName | None:
    """Names are compared whole rather than split, so they may hold dots and quotes."""
    bare = [(it.name, it) for schema in default_schemas for it in tables if fold(it.schema) == fold(schema)]
    alike = [
        (name, it) for name, it in (*((str(it), it) for it in tables), *bare) if fold(name) == fold(wanted)
    ]
    return min(alike, key=lambda each: each[0] != wanted)[1] if alike else None


def find_table(wanted: str, tables: Sequence[TableName], default_schemas: Sequence[str]) -> TableName:
    if table := table_named(wanted, tables, default_schemas):
        return table
    namesakes = [str(it) for it in tables if fold(it.name) == fold(wanted)]
    names = [it.name if it.schema in default_schemas and "." not in wanted else str(it) for it in tables]
    hint = f"Did you mean {namesakes[0]!r}?" if namesakes else suggest(wanted, names)
    raise BadSetting(
        f"the database has no table {wanted!r} that this user can see. Create it, or correct the name. "
        f"{hint if len(hint) < 500 else ''}".strip()
    )


def find_column(table: TableName, columns: Sequence[TableColumn], name: str, remedy: str = "") -> TableColumn:
    """The exact spelling wins, since PostgreSQL lets names differ only in case."""
    if alike := [column for column in columns if fold(column.name) == fold(name)]:
        return min(alike, key=lambda column: column.name != name)
    hint = suggest(name, [column.name for column in columns])
    raise BadSetting(f"table {table} has no column {name!r}. {hint} {remedy}".strip())


def match_columns(
    database: Database,
    table: TableName,
    columns: Sequence[TableColumn],
    fields: Mapping[str, str],
    roles: Mapping[str, Role],
) -> dict[TableColumn, str]:
    """`fields` says which field feeds each column. It and `roles` use the user's spelling of the column."""
    feeds: dict[TableColumn, str] = {}
    for name, field in fields.items():
        column = fed_column(table, columns, name, field)
        feeds[_in_role(database, table, column, roles[name]) if name in roles else column] = field
    fed = {column.name for column in feeds}
    for column in columns:
        if column.name not in fed and not (column.nullable or column.has_default or column.generated):
            raise BadSetting(
                f"column {column.name!r} of {table} is NOT NULL and has no default, but no field feeds it. "
                f'Name one with columns={{"{column.name}": "field", ...}}, or give the column a default.'
            )
    return feeds


def can_be_fed(column: TableColumn) -> bool:
    return not column.generated and not isinstance(column.kind, kinds.Unsupported)


def fed_column(table: TableName, columns: Sequence[TableColumn], name: str, field: str) -> TableColumn:
    column = find_column(table, columns, name, f"Add the column, or {_REMEDY}.")
    if column.generated:
        raise BadSetting(
            f"the database fills column {column.name!r} of {table} itself, so the field {field!r} cannot "
            f"go there. Leave it out: {_REMEDY}."
        )
    if not can_be_fed(column):
        raise BadSetting(
            f"column {column.name!r} of {table} has the type {column.type}, which could alter values "
            f"unnoticed. Change its type, or leave it out: {_REMEDY}."
        )
    return column


def require_comparable(table: TableName, column: TableColumn) -> None:
    if isinstance(column.kind, kinds.Array | kinds.Json | kinds.Unsupported):
        raise BadSetting(
            f"column {column.name!r} of {table} has the type {column.type}, so it cannot be a key."
        )


def _in_role(database: Database, table: TableName, column: TableColumn, role: Role) -> TableColumn:
    require_comparable(table, column)
    kind = database.version_kind(column) if role is Role.VERSION else column.kind
    if kind is None:
        raise BadSetting(
            f"column {column.name!r} of {table} has the type {column.type}, so it cannot be the version. "
            "Use a column of numbers or times: as text, 10 comes before 9."
        )
    return replace(column, kind=kind, nullable=False, role=role)
