"""Columns of values as PostgreSQL reads them: in COPY's text format, and as arrays for parameters."""

import re

from topology.api.tuples import Column
from topology.connect.sql import kinds
from topology.connect.sql.delimited import escaped, lines, scalars
from topology.connect.sql.tables import Load, quote

_NULL = r"\N"
_COPY_ESCAPES = {"\\": r"\\", "\t": r"\t", "\n": r"\n", "\r": r"\r"}
_ARRAY_ESCAPES = {"\\": r"\\", '"': r"\""}
_BINARY_TYPES = {
    "boolean": "bool",
    "smallint": "int2",
    "integer": "int4",
    "bigint": "int8",
    "real": "float4",
    "double precision": "float8",
    "text": "text",
    "character": "text",
    "character varying": "text",
    "json": "text",
    "bytea": "bytea",
    "uuid": "uuid",
    "date": "date",
    "time without time zone": "time",
    "timestamp without time zone": "timestamp",
    "timestamp with time zone": "timestamptz",
}


def binary_types(load: Load) -> list[str] | None:
    """The driver's names for the columns' types, if all can go in binary, which the server reads faster."""
    names = [re.sub(r"\(\d+\)", "", column.type) for column in load.columns]
    return [_BINARY_TYPES[name] for name in names] if _BINARY_TYPES.keys() >= set(names) else None


def text(load: Load) -> bytes:
    return lines(
        [_fields(it.kind, values) for it, values in zip(load.columns, load.values, strict=True)], "\t"
    )


def arrays(load: Load) -> list[str]:
    return [array(it.kind, values) for it, values in zip(load.columns, load.values, strict=True)]


def casts(load: Load, prefix: str = "") -> str:
    """From the items of `arrays`, named c0, c1 and so on, to the load's columns."""
    # A cast to bit(n) cuts and pads.
    types = [re.sub(r"^bit( varying)?\(\d+\)", "varbit", column.type) for column in load.columns]
    return ", ".join(
        f"CAST({prefix}c{at} AS {type}) AS {quote(column.name)}"
        for at, (column, type) in enumerate(zip(load.columns, types, strict=True))
    )


def array(kind: kinds.Kind, values: Column) -> str:
    if not values:
        return "{}"
    if (texts := _texts(kind, values)) is None:
        return "{" + ",".join(scalars(values, "NULL")) + "}"
    return "{" + ",".join("NULL" if it is None else f'"{it}"' for it in escaped(texts, _ARRAY_ESCAPES)) + "}"


def _fields(kind: kinds.Kind, values: Column) -> Column:
    if (texts := _texts(kind, values)) is None:
        return scalars(values, _NULL)
    texts = escaped(texts, _COPY_ESCAPES)
    return texts if all(texts) else [_NULL if text is None else text for text in texts]


def _texts(kind: kinds.Kind, values: Column) -> Column | None:
    """None for a kind whose values never need escaping."""
    match kind:
        case kinds.Text() | kinds.Json():
            return values
        case kinds.Binary():
            return [None if value is None else rf"\x{value.hex()}" for value in values]
        case kinds.Array():
            return [None if value is None else array(kind.item, value) for value in values]
        case _:
            return None
