"""One client's statements and transaction."""

import re
import struct

from tests.support.vertica.copy import Copy, enforce_constraints
from tests.support.vertica.merge import MERGE, merge
from tests.support.vertica.queries import query
from tests.support.vertica.tables import (
    NAME,
    QUALIFIED,
    Column,
    catalog,
    declare,
    folded,
    split_list,
    unquoted,
)
from tests.support.vertica.transaction import Transaction, without
from tests.support.vertica.types import type_named
from tests.support.vertica.wire import SqlError, text

_COUNT = [Column("Rows Loaded", type_named("int"))]
_REJECTS = "row_number INT, rejected_data LONG VARCHAR, rejected_reason VARCHAR"
_TEMPORARY = "v_temp_schema"


class Session:
    def __init__(self, server, wire):
        self.server = server
        self.wire = wire
        self.temporary = []
        self.transaction = Transaction()

    def execute(self, sql):
        self.server.statements.append(sql)
        statements = {
            r"COMMIT": self.commit,
            r"ROLLBACK": self.transaction.rollback,
            rf"CREATE SCHEMA (?:IF NOT EXISTS )?{NAME}": self._end_transaction,
            rf"DROP SCHEMA (?:IF EXISTS )?({NAME}) CASCADE": self._drop_schema,
            rf"DROP TABLE ({QUALIFIED})": self._drop_table,
            rf"CREATE TABLE ({QUALIFIED}) \((.*)\)": self._create,
            rf"CREATE LOCAL TEMPORARY TABLE ({NAME}) \((.*)\)(?: ON COMMIT (\w+) ROWS)?": self._create_local,
            rf"DELETE FROM ({QUALIFIED})": self._delete,
            MERGE: self._merge,
            rf"COPY ({QUALIFIED})(?: \((.*)\))? FROM (LOCAL )?STDIN(.*)": self._copy,
            r"SELECT CURRENT_SCHEMA\(\)": lambda: self._select("SELECT 'public'"),
            rf"SELECT (\*|{NAME}(?:, {NAME})*) FROM ({QUALIFIED})": self._select_columns,
            r"(SELECT .*)": self._select,
        }
        try:
            for pattern, run in statements.items():
                if found := re.fullmatch(pattern, sql.strip().rstrip(";"), re.I | re.DOTALL):
                    run(*found.groups())
                    self.wire.send(b"C", text(sql.split()[0]))
                    break
            else:
                raise SqlError("42601", f"The stand-in does not know this statement: {sql}")
        except SqlError as error:
            if error.severity == "ROLLBACK":
                self.transaction.rollback()
            self.wire.send_error(error)
        self.wire.send(b"Z", b"T" if self.transaction.changes else b"I")

    def commit(self):
        self.server.reach("before commit")
        self._end_transaction()
        self.server.reach("after commit")

    def _end_transaction(self):
        """DDL commits too."""
        with self.server.lock:
            self.server.commits += any(it.schema != _TEMPORARY for it, _, _ in self.transaction.changes)
            self.transaction.commit()

    def _create(self, name, definition):
        self._end_transaction()
        self.server.create_table(name, definition)

    def _create_local(self, name, definition, on_commit):
        if not self.server.allows_temporary_tables:
            raise SqlError("42501", "Permission denied for schema v_temp_schema")
        if any(folded(it.name) == folded(unquoted(name)) for it in self.temporary):
            raise SqlError("42710", f'Object "{name}" already exists', "ROLLBACK")
        self._end_transaction()
        self.temporary.append(declare(_TEMPORARY, unquoted(name), definition))
        self.temporary[-1].empties_at_commit = on_commit != "PRESERVE"

    def _delete(self, name):
        rows = self.transaction.visible(table := self._table(name))
        self.transaction.changes.append((table, [], rows))
        self._answer(_COUNT, [[len(rows)]])

    def _merge(self, target_name, target_alias, source_name, source_alias, *clauses):
        target, source = self._table(target_name), self._table(source_name)
        self.transaction.lock(target)
        self.server.reach("merge")
        self._require_room(target)
        old, new = self.transaction.visible(target), self.transaction.visible(source)
        added, removed = merge(target, old, source, new, (target_alias, source_alias), *clauses)
        self._answer(_COUNT, [[len(added)]])
        enforce_constraints(target, without(old, removed), added)
        if added:
            self.transaction.changes.append((target, added, removed))

    def _require_room(self, table):
        if table.containers + self.transaction.loads(table) >= self.server.max_containers:
            message = f"Too many ROS containers exist for the projections of {table.name}"
            raise SqlError("53000", message, "ROLLBACK")

    def _drop_table(self, name):
        self._end_transaction()
        self.server.tables.remove(self.server.table(name))

    def _drop_schema(self, name):
        self._end_transaction()
        self.server.tables[:] = [
            it for it in self.server.tables if folded(it.schema) != folded(unquoted(name))
        ]

    def _copy(self, name, column_list, local, options):
        table = self._table(name)
        copy = Copy(table, column_list, options)
        self.server.copies += 1
        rows, rejects = copy.parse(self._receive(local))
        self.server.reach("load")
        self._require_room(table)
        if local:
            self.wire.send_rows(_COUNT, [[len(rows)]])
        # After the count, so that a client which stops reading there misses the error.
        enforce_constraints(table, self.transaction.visible(table), rows)
        if rejects_name := copy.options["rejects"]:
            self.temporary.append(declare(_TEMPORARY, unquoted(rejects_name), _REJECTS))
            self.temporary[-1].rows = rejects
        if rows:
            self.transaction.changes.append((table, rows, []))
        if not copy.options["no_commit"]:
            self.commit()

    def _receive(self, local):
        if local:
            self.wire.send_header(_COUNT)
            self.wire.send(b"F", struct.pack("!H", 0) + text("") + text(""))
            self.wire.read()
        self.wire.send(b"G", struct.pack("!BH", 0, 0))
        chunks = []
        while True:
            match self.wire.read():
                case b"d", chunk:
                    chunks.append(chunk)
                    self.server.reach("data")
                case b"j", _:
                    self.server.reach("end of data")
                    self.wire.send(b"J")
                case b"c", _:
                    return b"".join(chunks)
                case _:
                    raise SqlError("08000", "COPY: the client gave up")

    def _select_columns(self, names, table_name):
        table = self._table(table_name)
        positions = (
            range(len(table.columns)) if names == "*" else list(map(table.position, split_list(names)))
        )
        rows = [[row[at] for at in positions] for row in self.transaction.visible(table)]
        self._answer([table.columns[at] for at in positions], rows)

    def _select(self, sql):
        unquoted_sql = re.sub(r"""("[^"]*")|'[^']*'""", r"\1", sql)
        tables = [
            self._table(name) for name in re.findall(rf"\b(?:FROM|JOIN) ({QUALIFIED})", unquoted_sql, re.I)
        ]
        names, rows = query(sql, {table: self.transaction.visible(table) for table in tables})
        known = {column.name: column for table in tables for column in table.columns}
        computed = [type_named("int" if "COUNT(" in name.upper() else "varchar") for name in names]
        columns = [known.get(name, Column(name, it)) for name, it in zip(names, computed, strict=True)]
        self._answer(columns, [list(map(_restored, columns, row)) for row in rows])

    def _answer(self, columns, rows):
        self.wire.send_header(columns)
        self.wire.send_rows(columns, rows)

    def _table(self, name):
        for table in self.temporary:
            if folded(table.name) == folded(unquoted(name)):
                return table
        system = catalog(self.server.tables) if name.startswith("v_catalog.") else []
        return self.server.table(name, system)


def _restored(column, value):
    """A decimal went to the scratch database as a float."""
    return column.type.parse(repr(value)) if isinstance(value, float) else value
