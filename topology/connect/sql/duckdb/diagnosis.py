"""Finds the bad rows of a refused load from the table's constraints."""

import re
from collections.abc import Iterable

from topology.connect.sql.constraints import duplicates, failed_checks
from topology.connect.sql.duckdb.session import ROWS, Session
from topology.connect.sql.statements import PLACE
from topology.connect.sql.tables import Load, Refusals, TableName, quote

_OF_TABLE = "database_name = current_database() AND schema_name = ? AND table_name = ?"


def find_refused(session: Session, stage: str, load: Load) -> Refusals:
    table, fed = load.table, {column.name for column in load.columns}
    # A CHECK follows a collation and an index does not. Our queries would do the opposite.
    fed -= collated(session, table, fed)
    checks, keys = {}, {name: it for name, it in _unique_indexes(session, load).items() if fed.issuperset(it)}
    refusals: Refusals = {}
    for type, name, columns, predicate, parent, parent_columns in session.run(
        "SELECT constraint_type, constraint_name, constraint_column_names, expression, referenced_table, "
        f"referenced_column_names FROM duckdb_constraints() WHERE {_OF_TABLE}",
        table.schema,
        table.name,
    ):
        if not fed.issuperset(columns):
            continue
        if type == "CHECK":
            checks[name] = predicate
        elif type in ("PRIMARY KEY", "UNIQUE"):
            keys[name] = columns
        elif type == "FOREIGN KEY" and parent != table.name:
            orphans = _orphans(stage, columns, quote(table.catalog, table.schema, parent), parent_columns)
            reason = f"The row fails the foreign key {name!r}: {parent} has no such row."
            refusals |= {place: reason for (place,) in session.run(orphans)}
    refusals |= failed_checks(session.run, stage, load, checks) | _failed_casts(session, load)
    return duplicates(session.run, stage, load.without(refusals), keys) | refusals


def refers_to_itself(session: Session, table: TableName) -> bool:
    sql = f"SELECT 1 FROM duckdb_constraints() WHERE {_OF_TABLE} AND referenced_table = table_name"
    return bool(session.run(sql, table.schema, table.name))


def indexes_an_expression(session: Session, table: TableName) -> bool:
    sql = f"SELECT 1 FROM duckdb_indexes() WHERE {_OF_TABLE} AND contains(expressions, '(')"
    return bool(session.run(sql, table.schema, table.name))


def collated(session: Session, table: TableName, columns: Iterable[str]) -> set[str]:
    [[sql]] = session.run(f"SELECT sql FROM duckdb_tables() WHERE {_OF_TABLE}", table.schema, table.name)
    return {
        name
        for name in columns
        if re.search(rf"[( ]({re.escape(name)}|{re.escape(quote(name))}) VARCHAR COLLATE", sql)
    }


def _failed_casts(session: Session, load: Load) -> Refusals:
    """Such as a list of another length than its array's. TRY_CAST would hide a bad item as a NULL."""
    return {
        place: f"Column {column.name!r} ({column.type}): DuckDB cannot convert the value to that type."
        for at, column in enumerate(load.columns, 1)
        for (place,) in session.run(
            f"SELECT c0 FROM {ROWS} WHERE c{at} IS NOT NULL AND TRY(CAST(c{at} AS {column.type})) IS NULL"
        )
    }


def _unique_indexes(session: Session, load: Load) -> dict[str, list[str]]:
    """The catalog words each as "[a, b]". An expression is no column's name, and so is left to the halves."""
    rows = session.run(
        f"SELECT index_name, expressions FROM duckdb_indexes() WHERE is_unique AND {_OF_TABLE}",
        load.table.schema,
        load.table.name,
    )
    return {name: expressions[1:-1].split(", ") for name, expressions in rows}


def _orphans(stage: str, columns: list[str], parent: str, parent_columns: list[str]) -> str:
    ours = [f"staged.{quote(name)}" for name in columns]
    same = " AND ".join(f"{it} = parent.{quote(name)}" for it, name in zip(ours, parent_columns, strict=True))
    present = " AND ".join(f"{it} IS NOT NULL" for it in ours)
    return f"SELECT {PLACE} FROM {stage} AS staged ANTI JOIN {parent} AS parent ON {same} WHERE {present}"
