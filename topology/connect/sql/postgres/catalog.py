"""What PostgreSQL's catalog says of a table."""

import re
from typing import Any

from topology.connect.sql import kinds
from topology.connect.sql.postgres.session import Session
from topology.connect.sql.tables import TableColumn, TableName

# A domain may rest on another, or on an array of others. `base` follows each column to its plain type.
_COLUMNS = """
WITH RECURSIVE base (attnum, type, modifier, lists, has_default, depth) AS (
    SELECT attnum, atttypid, atttypmod, 0, atthasdef OR attidentity <> '', 0
    FROM pg_attribute WHERE attrelid = $1::regclass AND attnum > 0 AND NOT attisdropped
  UNION ALL
    SELECT attnum, CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END, greatest(modifier, typtypmod),
        lists + (typtype <> 'd')::int, has_default OR typdefault IS NOT NULL, depth + 1
    FROM base JOIN pg_type ON oid = type WHERE typtype = 'd' OR typcategory = 'A'
)
SELECT DISTINCT ON (attnum) attname, format_type(type, modifier) || repeat('[]', lists), NOT attnotnull,
    has_default, attidentity = 'a' OR attgenerated <> ''
FROM base JOIN pg_attribute USING (attnum) WHERE attrelid = $1::regclass ORDER BY attnum, depth DESC
"""
_RELATIONS = """
SELECT nspname, relname FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
WHERE strpos($1, relkind::text) > 0 AND relpersistence <> 't'
    AND nspname NOT IN ('pg_catalog', 'information_schema')
"""
_INTEGER_BITS = {"smallint": 16, "integer": 32, "bigint": 64}


def tables(session: Session) -> list[TableName]:
    return [TableName(*row) for row in session.run(_RELATIONS, "rpf")]


def views(session: Session) -> list[TableName]:
    return [TableName(*row) for row in session.run(_RELATIONS, "vm")]


def columns(session: Session, table: TableName) -> list[TableColumn]:
    rows = session.run(_COLUMNS, table.quoted)
    return [TableColumn(name, type, kind_of(type), *traits) for name, type, *traits in rows]


def layout(session: Session, table: TableName) -> list[Any]:
    """It changes whenever a column's type does, and is much quicker to read than `columns`."""
    return session.run(
        "SELECT attname, atttypid, atttypmod FROM pg_attribute WHERE attrelid = $1::regclass AND attnum > 0 "
        "ORDER BY attnum",
        table.quoted,
    )


def kind_of(type: str) -> kinds.Kind:
    if type.endswith("[]"):
        return kinds.array_of(kind_of(type[:-2]))
    sizes = [int(size) for size in re.findall(r"(?<=[(,])-?\d+", type)]
    match name := re.sub(r"\(.*\)", "", type):
        case "smallint" | "integer" | "bigint":
            return kinds.Integer.of_bits(_INTEGER_BITS[name])
        case "double precision":
            return kinds.Float()
        case "real":
            return kinds.Float32()
        case "numeric":
            return kinds.Numeric(*sizes) if sizes else kinds.AnyNumeric()
        case "boolean":
            return kinds.Boolean()
        case "character varying" | "character" if sizes:
            return kinds.Text(max_characters=sizes[0], holds_nul=False)
        case "name":
            return kinds.Text(max_bytes=63, holds_nul=False)
        case '"char"':
            return kinds.Text(max_bytes=1, holds_nul=False)
        case "bytea":
            return kinds.Binary()
        case "date":
            return kinds.Date()
        case "time without time zone":
            return kinds.Time(*sizes)
        case "timestamp without time zone" | "timestamp with time zone":
            return kinds.Timestamp("without" not in name, *sizes)
        case "uuid":
            return kinds.Uuid()
        case "json" | "jsonb":
            return kinds.Json(keeps_repeated_keys=name == "json")
        case _ if name in ("money", "time with time zone") or re.match("interval[ (]", type):
            return kinds.Unsupported()
        case _:
            return kinds.Text(holds_nul=False)  # Also enums, addresses and the like, which the server parses.
