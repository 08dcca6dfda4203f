"""Runs a SELECT, by lending the rows that it names to a scratch SQLite database."""

import sqlite3
from contextlib import closing
from decimal import Decimal

from tests.support.vertica.wire import SqlError


def query(sql, rows_by_table):
    """Returns the result's column names and its rows."""
    with closing(sqlite3.connect(":memory:")) as scratch:
        for schema in {table.schema for table in rows_by_table}:
            scratch.execute("ATTACH ':memory:' AS ?", [schema])
        for table, rows in rows_by_table.items():
            name = f"{quoted(table.schema)}.{quoted(table.name)}"
            scratch.execute(f"CREATE TABLE {name} ({', '.join(quoted(it.name) for it in table.columns)})")
            insert = f"INSERT INTO {name} VALUES ({', '.join('?' * len(table.columns))})"
            scratch.executemany(insert, (list(map(_comparable, row)) for row in rows))
        try:
            cursor = scratch.execute(sql)
        except sqlite3.OperationalError as error:
            raise SqlError("42703" if "no such column" in str(error) else "42601", str(error)) from None
        return [name for name, *_ in cursor.description], cursor.fetchall()


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def _comparable(value):
    if value is None or isinstance(value, int | float | str | bytes):
        return value
    return float(value) if isinstance(value, Decimal) else str(value)
