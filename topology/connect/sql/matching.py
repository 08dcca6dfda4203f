"""Finds the table and the columns that a user named, or says what to change."""

from collections.abc import Mapping, Sequence

from topology.api.errors import BadSetting, suggest
from topology.connect.sql.fitting import Feeds
from topology.connect.sql.tables import TableColumn, TableName, fold


def find_table(wanted: str, tables: Sequence[TableName], default_schemas: Sequence[str]) -> TableName:
    """Names are compared whole rather than split, so they may hold dots and quotes."""
    bare = [(it.name, it) for schema in default_schemas for it in tables if fold(it.schema) == fold(schema)]
    for name, table in [*((str(it), it) for it in tables), *bare]:
        if fold(name) == fold(wanted):
            return table
    namesakes = [str(it) for it in tables if fold(it.name) == fold(wanted)]
    names = [it.name if it.schema in default_schemas and "." not in wanted else str(it) for it in tables]
    hint = f"Did you mean {namesakes[0]!r}?" if namesakes else suggest(wanted, names)
    raise BadSetting(
        f"the database has no table {wanted!r} that this user can see. Create it, or correct the name. "
        f"{hint if len(hint) < 500 else ''}".strip()
    )


def match_columns(table: TableName, columns: Sequence[TableColumn], fields: Mapping[str, str]) -> Feeds:
    """`fields` says which field feeds each column, by the user's spelling of the column."""
    by_name = {fold(column.name): column for column in columns}
    feeds: dict[TableColumn, str] = {}
    for name, field in fields.items():
        column = by_name.get(fold(name))
        if column is None:
            raise BadSetting(
                f"table {table} has no column {name!r} for the field {field!r}. "
                f"{suggest(name, [it.name for it in columns])} "
                'Add the column, or say what to store with columns={"column": "field"}.'
            )
        if column.generated:
            raise BadSetting(
                f"the database fills column {column.name!r} of {table} itself, so the field {field!r} cannot "
                'go there. Say what to store with columns={"column": "field"}.'
            )
        feeds[column] = field
    for column in columns:
        if column not in feeds and not (column.nullable or column.has_default or column.generated):
            raise BadSetting(
                f"column {column.name!r} of {table} is NOT NULL and has no default, but no field feeds it. "
                f'Name one with columns={{"{column.name}": "field", ...}}, or give the column a default.'
            )
    return tuple(feeds.items())
