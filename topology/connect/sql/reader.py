"""Fetches a table's rows by their keys, many to a query."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from topology.api.tuples import Column
from topology.connect.sql.database import Database, Refused, TooMuch
from topology.connect.sql.fitting import fit_column
from topology.connect.sql.matching import find_column, find_table, require_comparable
from topology.connect.sql.tables import Load, Refusals

Key = tuple[Any, ...]
Row = tuple[Any, ...]

_KEYS_PER_QUERY = 1000


class TableReader:
    """Any failure drops the connection. The next call connects again."""

    def __init__(self, database: Database, table: str, key: Sequence[str], columns: Sequence[str]) -> None:
        self._database = database
        self._wanted = table
        self._key_names = key
        self._column_names = columns
        self._is_open = False

    def open(self) -> None:
        """Connects and checks the table, so that a wrong setting shows before the first tuple."""
        with self._connected():
            pass

    def close(self) -> None:
        self._is_open = False
        self._database.close()

    def keys(self, values: Sequence[Column]) -> tuple[list[Key], Refusals]:
        """Each row's key as the table would hold it. None stands in for a value that it cannot hold."""
        fitted = [fit_column(*each) for each in zip(self._key.columns, values, strict=True)]
        misfits = {at: reason for _, reasons in fitted for at, reason in reasons.items()}
        return list(zip(*(column for column, _ in fitted), strict=True)), misfits

    def fetch(self, keys: Sequence[Key]) -> tuple[dict[Key, Row], dict[Key, str]]:
        """The row of each key that has just one, and the fault of each that has more or cannot be read."""
        rows: dict[int, Row] = {}
        faults: Refusals = {}
        for first in range(0, len(keys), _KEYS_PER_QUERY):
            some = keys[first : first + _KEYS_PER_QUERY]
            values = list(map(list, zip(*some, strict=True)))
            with self._connected():
                self._select(
                    replace(self._key, values=values, places=range(first, first + len(some))), rows, faults
                )
        self._database.note_success()
        return {keys[at]: row for at, row in rows.items()}, {keys[at]: why for at, why in faults.items()}

    def _select(self, keys: Load, rows: dict[int, Row], faults: Refusals) -> None:
        """Halves the keys if they fail or reach the limit, which keeps a huge answer out of memory."""
        limit = 4 * len(keys)
        try:
            found = self._database.select(keys, self._columns, limit)
        except Refused as refusal:
            if len(keys) == 1:
                if self._is_readable(keys):
                    faults[keys.places[0]] = str(refusal)
                return
            found = None
        except TooMuch as error:
            if len(keys) == 1:
                raise error.alone from None
            found = None
        if found is None or (len(found) == limit and len(keys) > 1):
            for half in keys.split():
                self._select(half, rows, faults)
            return
        counts = Counter(row[0] for row in found)
        rows |= {place: tuple(row) for place, *row in found if counts[place] == 1}
        several = f"Table {keys.table} has several rows with this {', '.join(self._key_names)}."
        faults |= {place: several for place, count in counts.items() if count > 1}

    def _is_readable(self, key: Load) -> bool:
        """A key that the server cannot parse, such as an unknown label of an enum, merely has no row."""
        try:
            self._database.parse_keys(key)
        except Refused:
            return False
        return True

    @contextmanager
    def _connected(self) -> Iterator[None]:
        try:
            if not self._is_open:
                self._database.connect()
                self._read_columns()
                self._is_open = True
            yield
        except BaseException:
            self.close()
            raise

    def _read_columns(self) -> None:
        database = self._database
        table = find_table(self._wanted, [*database.tables(), *database.views()], database.default_schemas())
        columns = database.columns(table)
        key = [replace(find_column(table, columns, name), nullable=True) for name in self._key_names]
        for column in key:
            require_comparable(table, column)
        self._key = Load.empty(table, key)
        self._columns = [find_column(table, columns, name) for name in self._column_names]
        database.prepare_to_select(self._key)
