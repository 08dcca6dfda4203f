"""What Vertica's catalog says of a table."""

import re
from collections import defaultdict

from topology.connect.sql import kinds
from topology.connect.sql.kinds.numbers import MAX_INTEGER
from topology.connect.sql.tables import TableColumn, TableName
from topology.connect.sql.vertica.session import Session

_OF_TABLE = "table_schema = %s AND table_name = %s"


def tables(session: Session) -> list[TableName]:
    return [TableName(*row) for row in session.run("SELECT table_schema, table_name FROM v_catalog.tables")]


def columns(session: Session, table: TableName) -> list[TableColumn]:
    rows = session.run(
        "SELECT column_name, data_type, is_nullable, column_default, is_identity "
        f"FROM v_catalog.columns WHERE {_OF_TABLE} ORDER BY ordinal_position",
        table.schema,
        table.name,
    )
    return [
        TableColumn(name, type, kind_of(type), nullable, has_default=bool(default), generated=identity)
        for name, type, nullable, default, identity in rows
    ]


def enforced_checks(session: Session, table: TableName) -> dict[str, str]:
    """Each CHECK constraint's predicate, by its name."""
    rows = session.run(
        "SELECT constraint_name, predicate FROM v_catalog.table_constraints "
        "WHERE constraint_type = 'c' AND is_enabled "
        f"AND table_id IN (SELECT table_id FROM v_catalog.tables WHERE {_OF_TABLE})",
        table.schema,
        table.name,
    )
    return dict(rows)


def enforced_keys(session: Session, table: TableName) -> dict[str, list[str]]:
    """The columns of each primary or unique key that is ENABLED, by its name."""
    keys = defaultdict(list)
    for name, column in session.run(
        "SELECT constraint_name, column_name FROM v_catalog.constraint_columns "
        f"WHERE constraint_type IN ('p', 'u') AND is_enabled AND {_OF_TABLE}",
        table.schema,
        table.name,
    ):
        keys[name].append(column)
    return keys


def kind_of(type: str) -> kinds.Kind:
    sizes = [int(size) for size in re.findall(r"\d+", type)]
    match type.lower().partition("(")[0].strip():
        case "int" | "integer":
            return kinds.Integer(lowest=-MAX_INTEGER)  # The one below stands for NULL.
        case "float":
            return kinds.Float()
        case "numeric":
            return kinds.Numeric(*sizes)
        case "boolean":
            return kinds.Boolean()
        case "char" | "varchar" | "long varchar":
            return kinds.Text(sizes[0] if sizes else None)
        case "binary" | "varbinary" | "long varbinary":
            return kinds.Binary(*sizes)
        case "date":
            return kinds.Date()
        case "time":
            return kinds.Time(*sizes)
        case "timestamp" | "timestamptz" as name:
            return kinds.Timestamp(name == "timestamptz", *sizes)
        case "uuid":
            return kinds.Uuid()
        case _:
            return kinds.Text()  # Intervals, arrays and the like, which the server parses.
