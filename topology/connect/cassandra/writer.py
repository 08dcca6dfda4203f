"""Writes rows to one table, and says of each whether it is done, bad, or to be tried again."""

from __future__ import annotations

import time
from collections.abc import Collection, Iterator, Sequence
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from topology.api.columns import Errors
from topology.api.errors import BadRecord, BadSetting, Unavailable, suggest
from topology.connect.cassandra.catalog import Table, find_table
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
        self._adopt(find_table(client, table))

    def keys(self, runs: Sequence[Run]) -> Iterator[object]:
        """Equal for two rows only if one replaces all that the other stores. None leaves a cell alone."""
        for run in runs:
            columns = [(self._table.column_named(name) or "", values) for name, values in run.values.items()]
            columns.sort(key=itemgetter(0))
            key = [values for name, values in columns if name in self._table.key]
            for at in range(run.size):
                yield [it[at] for it in key], [name for name, values in columns if values[at] is not None]

    def write(self, runs: Sequence[Run], skipped: Collection[int] = ()) -> Errors:
        """A row that has no error is confirmed, or was to be skipped."""
        if time.monotonic() >= self._trusted_until:
            self._read_again()
        rows, errors = fit_runs(self._table, runs, self._client.unset)
        # A user who sees dead letters adds the column, and expects no restart to be needed.
        if errors and self._read_again():
            rows, errors = fit_runs(self._table, runs, self._client.unset)
        for place in skipped:
            rows.pop(place, None)
            errors.pop(place, None)
        failures = self._client.write(self._statement, rows)
        if wrong := next((error for error in failures.values() if isinstance(error, BadSetting)), None):
            raise wrong
        return errors | self._in_order(self._reviewed(failures), list(rows))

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
        self._trusted_until = time.monotonic() + TRUSTED_SECONDS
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
