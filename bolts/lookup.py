"""Adds fields from a SQL table to each tuple."""

from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping, Sequence

from topology.api.columns import ColumnBolt, Errors, Transformed
from topology.api.components import Outputs, shared_fields
from topology.api.config import require_count, require_seconds
from topology.api.context import Context
from topology.api.errors import BadRecord, GraphError, Unavailable
from topology.api.tuples import Rows, Stream
from topology.connect.settings import expand
from topology.connect.sql import arguments
from topology.connect.sql.arguments import Names
from topology.connect.sql.dialects import DatabaseUrl
from topology.connect.sql.reader import Key, Row, TableReader


class SqlLookup(ColumnBolt):
    """Emits each tuple with `columns` of the row that has its `key`. Both may be `{"column": "field"}`.

    A tuple whose key has several rows is a dead letter. So is one with no row, unless `required` is false:
    then its new fields are None. With `cache_seconds`, a row that was found is remembered that long.
    """

    thread_bound = True  # It waits for a database.

    def __init__(
        self,
        url: str,
        table: str,
        key: str | Names,
        columns: Names,
        *,
        required: bool = True,
        cache_size: int = 100_000,
        cache_seconds: float = 0.0,
    ) -> None:
        arguments.require_url_and_table("SqlLookup", url, table)
        if not isinstance(required, bool):
            raise GraphError(f"SqlLookup: required is True or False, not {required!r}.")
        require_count("SqlLookup: cache_size", cache_size)
        if cache_seconds != 0:
            require_seconds("SqlLookup: cache_seconds", cache_seconds)
        self._url = DatabaseUrl("SqlLookup", url)
        self._table = table
        self._key = arguments.fields_by_column("SqlLookup: key", [key] if isinstance(key, str) else key)
        self._columns = arguments.fields_by_column("SqlLookup: columns", columns)
        self._required = required
        self._cache_limits = (cache_size, cache_seconds)
        self.writes_local_files = self._url.is_a_local_file  # It only reads, but from this host's file.
        self.sole_use = self._url.sole_use

    def __repr__(self) -> str:
        return f"SqlLookup({self._url!r}, {self._table!r})"

    def declare_outputs(self, inputs: Sequence[Stream]) -> Outputs:
        fields = shared_fields(inputs)
        arguments.require_fields("key=", self._key.values(), inputs[0])
        for column, field in self._columns.items():
            if field in fields:
                raise GraphError(
                    f"its input has a field {field!r} already. "
                    f'Name the new one with columns={{"{column}": "another name"}}.'
                )
        return [*fields, *self._columns.values()]

    def prepare(self, context: Context) -> None:
        self._cache = _Cache(*self._cache_limits, context.clock)
        self._gauges = context.gauges
        database = self._url.database(context)
        self._reader = TableReader(database, expand(self._table), list(self._key), list(self._columns))
        self._reader.open()

    def transform(self, rows: Rows) -> Transformed:
        keys, misfits = self._reader.keys([rows.column(field) for field in self._key.values()])
        distinct = dict.fromkeys(key for key in keys if None not in key)
        found = self._cache.recall(distinct)
        try:
            fetched, faults = self._reader.fetch([key for key in distinct if key not in found])
        except Unavailable as outage:
            return Transformed(errors={0: outage})
        self._cache.remember(fetched)
        self._gauges["cached"] = len(self._cache)
        found |= fetched

        nothing = (None,) * len(self._columns)
        added = [found.get(key, nothing) for key in keys]
        errors: Errors = {}
        for at in (at for at, row in enumerate(added) if row is nothing):
            if fault := faults.get(keys[at]):
                errors[at] = BadRecord(fault)
            elif self._required:
                reason = f"Table {self._table} has no row with this {', '.join(self._key)}."
                errors[at] = BadRecord(f"{reason} {misfits.get(at, '')}".strip())
        return Transformed([*rows.columns, *map(list, zip(*added, strict=True))], errors=errors)

    def cleanup(self) -> None:
        self._reader.close()


class _Cache:
    """Rows in the order of their fetching, which is the order in which they expire or make room."""

    def __init__(self, size: int, seconds: float, clock: Callable[[], float]) -> None:
        self._size = size
        self._seconds = seconds
        self._clock = clock
        self._entries: OrderedDict[Key, tuple[float, Row]] = OrderedDict()

    def __len__(self) -> int:
        return len(self._entries)

    def recall(self, keys: Iterable[Key]) -> dict[Key, Row]:
        now = self._clock()
        while self._entries and next(iter(self._entries.values()))[0] <= now:
            self._entries.popitem(last=False)
        return {key: entry[1] for key in keys if (entry := self._entries.get(key))}

    def remember(self, rows: Mapping[Key, Row]) -> None:
        if not self._seconds:
            return
        expiry = self._clock() + self._seconds
        self._entries.update((key, (expiry, row)) for key, row in rows.items())
        while len(self._entries) > self._size:
            self._entries.popitem(last=False)
