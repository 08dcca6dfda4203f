"""Checks of the arguments that name tables, columns and fields."""

from collections.abc import Iterable, Mapping, Sequence

from topology.api.errors import GraphError, suggest
from topology.api.tuples import Stream
from topology.connect.sql.tables import fold

Names = Mapping[str, str] | Sequence[str]
"""Fields by their columns, or names that are both."""


def require_url_and_table(owner: str, url: object, table: object) -> None:
    if not isinstance(url, str) or not isinstance(table, str) or not table or "://" in table:
        raise GraphError(f'{owner} takes a URL and a table first, such as "sqlite:///a.db", "readings".')


def fields_by_column(argument: str, names: Names) -> dict[str, str]:
    pairs = []
    if isinstance(names, Mapping):
        pairs = list(names.items())
    elif isinstance(names, list | tuple):
        pairs = [(name, name) for name in names]
    if not pairs or not all(isinstance(name, str) and name for pair in pairs for name in pair):
        raise GraphError(f'{argument} is like {{"column": "field"}} or ["field"], not {names!r}.')
    require_distinct(column for column, _ in pairs)
    return dict(pairs)


def require_distinct(columns: Iterable[str]) -> None:
    seen: dict[str, str] = {}
    for column in columns:
        if "\0" in column:
            raise GraphError(f"{column!r} has a NUL character, so it cannot name a column.")
        if fold(column) in seen:
            raise GraphError(
                f"{seen[fold(column)]!r} and {column!r} are one column to a database, which ignores case. "
                'Give each field its own with columns={"column": "field"}.'
            )
        seen[fold(column)] = column


def require_feeds(fields: Mapping[str, str], stream: Stream) -> None:
    """`fields` says which field feeds each column."""
    require_fields('columns={"column": "field"}', fields.values(), stream)
    require_distinct(fields)


def require_fields(argument: str, fields: Iterable[str], stream: Stream) -> None:
    for field in fields:
        if field not in stream.fields:
            raise GraphError(
                f"{argument} names the field {field!r}, which {stream.source!r} does not have. "
                f"{suggest(field, stream.fields)}"
            )
