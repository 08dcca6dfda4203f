"""Writes rows to one table, and says of each whether it is done, bad, or to be tried again."""

import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from topology.api.columns import Errors
from topology.api.errors import BadRecord, BadSetting, TopologyError, Unavailable, suggest
from topology.connect.cassandra.catalog import Table, find_table, seems_unchanged
from topology.connect.cassandra.fitting import Run, fit_runs
from topology.connect.sql.tables import TableName, quote

if TYPE_CHECKING:
    from topology.connect.cassandra.client import Client

TRUSTED_SECONDS = 1.0
"""How long a table's description is relied on. A node would take a double's bytes for a new bigint."""


class CassandraWriter:
    _table: Table
    _statement: Any

    def __init__(
        self, client: Client, table: TableName, shapes: Collection[Collection[str]], *, may_repeat: bool
    ) -> None:
        """Connects, and checks that the table suits rows with the columns of each of `shapes`."""
        self._client = client
        self._shapes = shapes
        self._may_repeat = may_repeat
        self._trusted_until = 0.0
        self._has_suspects = False
        self._adopt(find_table(client, table))

    def cells(self, runs: Sequence[Run]) -> Iterator[tuple[object, list[str]]]:
        """Each row's key, and the other columns that it sets. None leaves a cell alone."""
        for run in runs:
            columns = [(self._table.column_named(name) or "?", values) for name, values in run.values.items()]
            columns.sort(key=itemgetter(0))
            key = [values for name, values in columns if name in self._table.key]
            others = [(name, values) for name, values in columns if name not in self._table.key]
            for at in range(run.size):
                yield [it[at] for it in key], [name for name, values in others if values[at] is not None]

    def write(
        self, runs: Sequence[Run], skipped: Collection[int] = (), spared: Mapping[int, Collection[str]] = {}
    ) -> Errors:
        """A row that has no error is confirmed, or was to be skipped. It leaves `spared` columns alone."""
        if time.monotonic() >= self._trusted_until:
            if not seems_unchanged(self._client, self._table):
                self._read_again()
            self._trusted_until = time.monotonic() + TRUSTED_SECONDS
        rows, errors = fit_runs(self._table, runs, self._client.unset)
        # A user who sees dead letters adds the column, and expects no restart to be needed.
        if errors and self._read_again():
            rows, errors = fit_runs(self._table, runs, self._client.unset)
        for place in skipped:
            rows.pop(place, None)
            errors.pop(place, None)
        for place in spared.keys() & rows.keys():
            cells = zip(self._table.columns, rows[place], strict=True)
            rows[place] = [self._client.unset if name in spared[place] else it for name, it in cells]
        failures = self._client.write(self._statement, rows)
        if any(isinstance(error, Unavailable) for error in failures.values()):
            self._trusted_until = 0.0  # A table that was dropped looks like one that has yet to reach a node.
        if wrong := next((error for error in failures.values() if isinstance(error, BadSetting)), None):
            raise wrong
        return errors | self._in_order(self._reviewed(self._blamed(failures, rows)), list(rows))

    def _blamed(self, failures: Errors, rows: Mapping[int, Sequence[Any]]) -> Errors:
        """A replica fails on a row that breaks an index just as it does on a broken disk.

        A row uses an attempt only if its replicas take an empty write, and that in two calls running.
        """
        doubtful = {place: rows[place] for place, error in failures.items() if type(error) is TopologyError}
        suspects = doubtful.keys() - self._unwritable(doubtful) if doubtful else set()
        blamed = suspects if self._has_suspects else set()
        self._has_suspects = bool(suspects)
        return failures | {place: Unavailable(str(failures[place])) for place in doubtful.keys() - blamed}

    def _unwritable(self, rows: Mapping[int, Sequence[Any]]) -> Collection[int]:
        """An UPDATE that sets nothing goes to the row's replicas, and leaves no trace there."""
        table, columns = self._table, list(self._table.columns)
        if not (cells := [name for name in columns if name not in table.key]):
            return rows
        sets, wheres = ([f"{quote(name)} = ?" for name in names] for names in (cells, table.key))
        update = f"UPDATE {table.name.quoted} SET {', '.join(sets)} WHERE {' AND '.join(wheres)}"
        try:
            statement = self._client.prepare(update, table.name.schema)
            unset, key = [self._client.unset] * len(cells), list(map(columns.index, table.key))
            empty = {place: [*unset, *(row[at] for at in key)] for place, row in rows.items()}
            return self._client.write(statement, empty)
        except BadRecord, Unavailable:
            return rows

    def _reviewed(self, failures: Errors) -> Errors:
        """A node refuses a bad row just as it refuses every row of a table that was dropped or altered."""
        refused = [place for place, error in failures.items() if isinstance(error, BadRecord)]
        try:
            if not refused or not self._read_again():
                return failures
            retry = Unavailable(f"table {self._table.name} was altered.", nothing_written=True)
        except Unavailable as outage:
            retry = outage
        return failures | dict.fromkeys(refused, retry)

    def _in_order(self, failures: Errors, places: Sequence[int]) -> Errors:
        """A row that is sent again gets a new timestamp, so it would beat later rows with its key."""
        outages = {
            place: error for place, error in sorted(failures.items()) if isinstance(error, Unavailable)
        }
        if not outages:
            return failures
        first, outage = next(iter(outages.items()))
        if self._may_repeat:
            return {place: outage for place in places if place > first} | failures
        written = [
            it for it in places if it not in failures or (it in outages and not outages[it].nothing_written)
        ]
        overtaken = [place for place in outages if place < max(written, default=0)]
        return failures | {place: Unavailable(str(outages[place])) for place in overtaken}

    def _read_again(self) -> bool:
        """Returns whether the table has changed."""
        table = find_table(self._client, self._table.name)
        if changed := table != self._table:
            self._adopt(table)
        return changed

    def _adopt(self, table: Table) -> None:
        for names in self._shapes:
            _check_columns(table, names)
        columns, markers = ", ".join(map(quote, table.columns)), ", ".join("?" * len(table.columns))
        try:
            insert = f"INSERT INTO {table.name.quoted} ({columns}) VALUES ({markers})"
            self._statement = self._client.prepare(insert, table.name.schema)
        except BadRecord as error:
            raise BadSetting(f"table {table.name} cannot be written to. {error}") from None
        self._table = table


def _check_columns(table: Table, names: Collection[str]) -> None:
    for name in names:
        if not table.column_named(name):
            raise BadSetting(
                f"table {table.name} has no column {name!r}. {suggest(name, table.columns)} "
                'Add the column, or say what to store with columns={"column": "field"}.'
            )
    for column in table.key:
        if column not in map(table.column_named, names):
            raise BadSetting(
                f"column {column!r} is in the primary key of {table.name}, but no field feeds it. "
                f'Name one with columns={{"{column}": "field", ...}}.'
            )
