"""One client's statements and transaction."""

import re
import struct
from dataclasses import replace
from uuid import uuid4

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
from tests.support.vertica.transaction import EXCLUSIVE, INSERT, Transaction, without
from tests.support.vertica.types import type_named
from tests.support.vertica.wire import SqlError, text

_COUNT = [Column("Rows Loaded", type_named("int"))]
_REJECTS = "row_number INT, rejected_data LONG VARCHAR, rejected_reason VARCHAR"
_TEMPORARY = "v_temp_schema"


class Session:
    def __init__(self, server, wire):
        self.server = server
        self.wire = wire
        self.id = uuid4().hex
        self.label = ""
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
            rf"ALTER TABLE ({QUALIFIED}) ADD COLUMN (.*)": self._add_column,
            rf"DELETE FROM ({QUALIFIED})(?: WHERE (.*))?": self._delete,
            rf"UPDATE ({QUALIFIED}) SET ({NAME}) = (\d+) WHERE (.*)": self._update,
            MERGE: self._merge,
            rf"COPY ({QUALIFIED})(?: \((.*)\))? FROM (LOCAL )?STDIN(.*)": self._copy,
            r"SELECT CLOSE_SESSION\('(.*)'\)": self._close_session,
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
        if not self.server.allows_new_tables:
            raise SqlError("42501", "Permission denied for schema", "ROLLBACK")
        self._end_transaction()
        self.server.create_table(name, definition)

    def _add_column(self, name, definition):
        table, [column] = self._table(name), declare("", "", definition).columns
        self._end_transaction()
        self.transaction.lock(table, EXCLUSIVE)
        if any(folded(it.name) == folded(column.name) for it in table.columns):
            raise SqlError("42701", f'Column "{column.name}" already exists', "ROLLBACK")
        with self.server.lock:
            table.columns.append(column)
            table.rows = [(*row, None) for row in table.rows]
        self._end_transaction()

    def _create_local(self, name, definition, on_commit):
        if not self.server.allows_temporary_tables:
            raise SqlError("42501", "Permission denied for schema v_temp_schema")
        if any(folded(it.name) == folded(unquoted(name)) for it in self.temporary):
            raise SqlError("42710", f'Object "{name}" already exists', "ROLLBACK")
        self._end_transaction()
        self.temporary.append(declare(_TEMPORARY, unquoted(name), definition))
        self.temporary[-1].empties_at_commit = on_commit != "PRESERVE"

    def _delete(self, name, condition):
        rows = self._locked_rows(table := self._table(name), condition)
        if rows:
            self.transaction.changes.append((table, [], rows))
        self._answer(_COUNT, [[len(rows)]])

    def _update(self, name, column, number, condition):
        """It deletes rows and adds others, which takes a container as a load does."""
        rows = self._locked_rows(table := self._table(name), condition)
        self._require_room(table)
        at = table.position(column)
        if rows:
            self.transaction.changes.append(
                (table, [(*it[:at], int(number), *it[at + 1 :]) for it in rows], rows)
            )
        self._answer(_COUNT, [[len(rows)]])

    def _locked_rows(self, table, condition):
        self.transaction.lock(table, EXCLUSIVE)
        rows = self.transaction.visible(table)
        if not condition:
            return rows
        _, found = query(
            f"SELECT rowid - 1 FROM m.t WHERE {condition}", {replace(table, schema="m", name="t"): rows}
        )
        return [rows[at] for (at,) in found]

    def _close_session(self, id):
        self.server.close_session(id)
        self._select("SELECT 'Session close command sent.'")

    def _merge(self, target_name, target_alias, source_name, source_alias, *clauses):
        target, source = self._table(target_name), self._table(source_name)
        self.transaction.lock(target, EXCLUSIVE)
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
        self.transaction.lock(table, INSERT)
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
        with self.server.lock:  # A statement sees each commit whole or not at all.
            snapshot = {table: self.transaction.visible(table) for table in tables}
        names, rows = query(sql, snapshot)
        known = {column.name: column for table in tables for column in table.columns}
        computed = [type_named("int" if "COUNT(" in name.upper() else "varchar") for name in names]
        columns = [known.get(name, Column(name, it)) for name, it in zip(names, computed, strict=True)]
        self._answer(columns, [list(map(_restored, columns, row, strict=True)) for row in rows])

    def _answer(self, columns, rows):
        self.wire.send_header(columns)
        self.wire.send_rows(columns, rows)

    def _table(self, name):
        for table in self.temporary:
            if folded(table.name) == folded(unquoted(name)):
                return table
        system = catalog(self.server.tables) if name.startswith("v_catalog.") else []
        return self.server.table(name, self._monitors() if name.startswith("v_monitor.") else system)

    def _monitors(self):
        for name, sessions in [("sessions", list(self.server.sessions)), ("current_session", [self])]:
            view = declare("v_monitor", name, "session_id VARCHAR, client_label VARCHAR(255)")
            view.rows = [(it.id, it.label) for it in sessions]
            yield view


def _restored(column, value):
    """A decimal went to the scratch database as a float."""
    return column.type.parse(repr(value)) if isinstance(value, float) else value
