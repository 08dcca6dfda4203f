"""SQLite as a dialect: a load is a few INSERT statements of many rows each."""

import re
from collections.abc import Iterator, Sequence
from datetime import date, datetime
from typing import Any

from topology.api.errors import Unavailable
from topology.api.tuples import Column
from topology.connect.settings import expand
from topology.connect.sql import files, statements
from topology.connect.sql.database import ZONED, Database, Refused
from topology.connect.sql.kinds import Kind
from topology.connect.sql.sqlite.kinds import Untyped, UtcText, kind_of, version_kind_of
from topology.connect.sql.sqlite.session import CLASH, Session
from topology.connect.sql.tables import Load, TableColumn, TableName, quote
from topology.connect.url import Url, seconds

# sqlite3 gives up the GIL at each step, and a busy thread keeps it for 5 ms. executemany steps once per
# row, which can leave a thousand rows a second. A statement of many rows is one step.
_VALUES_PER_STATEMENT = 10_000
# It reads the times that others have stored, in any zone or as Unix time, but only to the millisecond.
# Text breaks a tie. A stored number counts as a blob there, which outranks any text, and so stays.
_BY_TIME = "(coalesce(julianday({0}), julianday({0}, 'unixepoch')), iif(typeof({0}) = 'text', {0}, x''))"
_COMMENT_OR_QUOTED = re.compile(r"""--[^\n]*|/\*.*?\*/|'[^']*'|"[^"]*"|`[^`]*`|\[[^]]*]""", re.DOTALL)


class Sqlite(Database):
    batch_size = 10_000
    batch_seconds = 0.2
    is_a_local_file = True
    has_schemas = False
    column_types = {
        bool: ["BOOLEAN"],
        int: ["INTEGER", "TEXT"],
        float: ["REAL"],
        str: ["TEXT"],
        bytes: ["BLOB"],
        datetime: ["DATETIME"],
        ZONED: ["DATETIME"],
        date: ["DATE"],
        object: [""],  # With no type, each value keeps its own.
    }
    kind_of = staticmethod(kind_of)

    _session: Session | None = None

    @staticmethod
    def check(url: Url) -> None:
        files.require_file_url(url, "SQLite")
        url.known_options(["timeout"])

    def version_kind(self, column: TableColumn) -> Kind | None:
        return version_kind_of(column.type)

    def connect(self) -> None:
        directory = self._context.launch_directory
        self._file = files.DatabaseFile(self._url, "SQLite", directory, creates=self.creates)
        timeout = seconds("timeout", expand(self._url.options.get("timeout", "5")))
        self._session = Session(self._file, timeout, creates=self.creates)
        self._session.configure()

    def close(self) -> None:
        if self._session:
            self._session.close()
            self._session = None

    def default_schemas(self) -> Sequence[str]:
        return ["main"]

    def tables(self) -> Sequence[TableName]:
        rows = self.query("SELECT name FROM sqlite_master WHERE type = 'table'")
        return [TableName("main", name) for (name,) in rows]

    def views(self) -> Sequence[TableName]:
        rows = self.query("SELECT name FROM sqlite_master WHERE type = 'view'")
        return [TableName("main", name) for (name,) in rows]

    def columns(self, table: TableName) -> Sequence[TableColumn]:
        rows = self.query(
            'SELECT name, type, "notnull", dflt_value, pk, hidden FROM pragma_table_xinfo(?)', table.name
        )
        is_strict = self._definition_has(table, r"\bSTRICT\b[^)]*$")
        keys = [(name, type.upper()) for name, type, _, _, in_key, _ in rows if in_key]
        return [
            TableColumn(
                name,
                type,
                Untyped() if is_strict and type.upper() == "ANY" else kind_of(type),
                nullable=not not_null,
                has_default=default is not None or keys == [(name, "INTEGER")],  # That is the rowid.
                generated=bool(hidden),
            )
            for name, type, not_null, default, _, hidden in rows
        ]

    def query(self, sql: str, *values: Any) -> list[Any]:
        return self._open.run(sql, values)

    def select(self, keys: Load, columns: Sequence[TableColumn], limit: int) -> list[Any]:
        if not self._file.is_in_place():
            raise Unavailable(f"the {self._file} was replaced, and is opened again.", nothing_written=True)
        source, values = _values([keys.places, *keys.values])
        wanted = [statements.stored(column.name) for column in columns]
        join = statements.select(keys, "topology_keys", wanted, limit)
        return self._open.select(
            f"WITH topology_keys ({statements.PLACE}, {keys.column_list}) AS ({source}) {join}", values
        )

    def insert(self, load: Load) -> None:
        self._open.begin()
        # A table's ON CONFLICT clause or trigger may keep a part of a statement, or undo everything.
        self.query("SAVEPOINT load")
        try:
            self._add(load)
        except Refused:
            if self._open.in_transaction:
                self.query("ROLLBACK TO load")
                self.query("RELEASE load")
            raise
        self.query("RELEASE load")

    def change(self, sql: str) -> int:
        self._open.begin()
        return self._open.change(sql)

    def commit(self) -> None:
        self._open.end("COMMIT")
        self._file.require_in_place()

    def rollback(self) -> None:
        self._open.end("ROLLBACK")

    def _add(self, load: Load) -> None:
        clashes = self._open.clashes
        clashes.clear()
        added = sum(self._open.change(*each) for each in self._statements(load))
        if not all(clashes):
            raise Refused(
                "A different row has the same unique value, and the table's ON CONFLICT clause would lose "
                "one of the two. To replace rows, give the sink key=."
            )
        if added + len(clashes) != len(load) and load.writes_every_row:
            raise Refused("SQLite skipped the row, as a trigger or the table's ON CONFLICT told it to.")

    def _statements(self, load: Load) -> Iterator[tuple[str, list[Any]]]:
        width = len(load.columns)
        step = min(_VALUES_PER_STATEMENT, self._open.max_values) // width
        loses_rows = self._definition_has(load.table, r"\bON\s+CONFLICT\s+(IGNORE|REPLACE)\b")
        # OR ABORT overrules the table, but also the OR IGNORE of a trigger, so it is used only where needed.
        verb = "INSERT OR ABORT" if loses_rows else "INSERT"
        order = _BY_TIME if any(isinstance(it.kind, UtcText) for it in load.columns) else "{0}"
        first = 0
        while left := len(load) - first:
            # Compiling a large statement costs more than running it, so there are few sizes, all cached.
            count = min(step, left if left < 64 else 1 << left.bit_length() - 1)
            source, values = _values([column[first : first + count] for column in load.values])
            if loses_rows and not load.key:
                yield _insert_noting_clashes(load, source), values
            else:
                yield statements.insert(load, source, verb=verb, order=order.format), values
            first += count

    def _definition_has(self, table: TableName, pattern: str) -> bool:
        rows = self.query("SELECT sql FROM sqlite_master WHERE type = 'table' AND name = ?", table.name)
        return any(re.search(pattern, _COMMENT_OR_QUOTED.sub(" ", sql), re.IGNORECASE) for (sql,) in rows)

    @property
    def _open(self) -> Session:
        assert self._session
        return self._session


def _insert_noting_clashes(load: Load, source: str) -> str:
    """Overrules the table's clause, changes no row, and notes whether each clash is a mere repeat."""
    names = [quote(column.name) for column in load.columns]
    ours = ", ".join(f"excluded.{name} COLLATE BINARY" for name in names)
    is_a_repeat = f"({ours}) IS ({load.column_list})"
    # Without the alias, a table named "excluded" would be compared with itself.
    return (
        f"INSERT INTO {load.table.quoted} AS stored ({load.column_list}) {source} "
        f"ON CONFLICT DO UPDATE SET {names[0]} = {names[0]} WHERE {CLASH}({is_a_repeat})"
    )


def _values(columns: Sequence[Column]) -> tuple[str, list[Any]]:
    """A VALUES clause and its parameters."""
    width, count = len(columns), len(columns[0])
    values: list[Any] = [None] * (count * width)
    for at, column in enumerate(columns):
        values[at::width] = column
    return "VALUES " + ",".join([f"({','.join('?' * width)})"] * count), values
