"""The action `sql`."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

from bolts.rules.actions.action import Action, Dot, Row
from bolts.sinks.publishing import Message, Stage
from bolts.sinks.sql import SqlInsert
from topology.api.context import Context
from topology.api.errors import BadRecord
from topology.api.tuples import DEFAULT_STREAM, Batch, Rows, Stream, Tuple

_ROWS = Stream("rule", DEFAULT_STREAM, ("row",))
_COLUMNS_HINT = re.compile(r"with columns=\{.*\}")


class _Insertion(Message):
    rows: Sequence[Row] = ()


class _Inserter(SqlInsert):
    """Takes messages where `SqlInsert` takes tuples. Each tuple's ticket is its message."""

    def prepare(self, context: Context) -> None:
        super().prepare(replace(context, inputs=(_ROWS,)))

    def send(self, messages: Sequence[Any]) -> None:
        pairs = [(row, message) for message in messages for row in message.rows]
        try:
            if pairs:
                rows, tickets = map(list, zip(*pairs, strict=True))
                self.execute_batch(Batch([Rows(_ROWS, [rows], tickets)]))
        except BadRecord as error:  # No row is at fault by itself, so smaller commits may pass.
            if len(messages) == 1:
                messages[0].error = error
            else:
                self.send(messages[: len(messages) // 2])
                self.send(messages[len(messages) // 2 :])
        for message in messages:
            if message.is_open:
                message.stage = Stage.CONFIRMED

    def fail(self, tup: Tuple, reason: str | Exception | None = None) -> None:
        tup._ticket.refuse(_COLUMNS_HINT.sub('with "fields"', str(reason)))


class Sql(Action, kw_only=True):
    ALIASES = {"dburl": "url", "tableDataField": "dataField"}

    url: str
    table: str

    def __post_init__(self) -> None:
        self.send_single = True  # So that a row which the table refuses takes no other with it.

    @property
    def destination(self) -> Hashable:
        return "sql", self.url, self.table

    @property
    def is_a_local_file(self) -> bool:
        return self.sink().writes_local_files

    def sink(self) -> _Inserter:
        # eKuiper names a file as sqlite:/path/file.db.
        return _Inserter(re.sub(r"^sqlite3?:(?!//)", "sqlite:///", self.url), self.table)

    def message(self, dot: Dot) -> Message:
        rows = data if isinstance(data := self.data(dot), list) else [data]
        if not all(isinstance(row, dict) for row in rows):
            raise BadRecord("a table takes objects, and this result is a single value.")
        # A window with no messages gives an empty row, which would be stored as all NULLs.
        return _Insertion(b"", self.table, rows=[row for row in rows if row])
