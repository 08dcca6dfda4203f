"""The sink for SQL databases."""

from collections.abc import Iterator, Sequence
from functools import partial

from bolts.sinks.newest import Newest
from bolts.sinks.sql_guard import FencedGuard
from topology.api.components import BatchBolt, Outputs
from topology.api.config import Guarantee, require_count, require_seconds
from topology.api.context import Context
from topology.api.errors import BadRecord, GraphError, suggest
from topology.api.secrets import redact
from topology.api.tuples import Batch, Stream
from topology.connect.settings import expand
from topology.connect.sql import arguments
from topology.connect.sql.arguments import Names
from topology.connect.sql.database import Database
from topology.connect.sql.dialects import DatabaseUrl
from topology.connect.sql.fed import FedColumns
from topology.connect.sql.tables import Role
from topology.connect.sql.unwrapping import Wrapped, keys_of, named_values, source_of
from topology.connect.sql.writer import TableWriter


class SqlInsert(BatchBolt):
    """Stores each tuple as a row. Once that is committed, the tuple is acked and emitted as it came.

    Fields go to columns of the same name. `columns={"column": "field"}` stores only those that it names.
    A lone field `row` that is a dict stands for its keys.
    A row that the table would refuse or alter becomes a dead letter, and the rest of its batch is stored.

    With `key`, a row replaces the one with the same values in those fields, unless that one is newer: by the
    field `version` if there is one, or else by its place in the source's partition.
    `create` makes a missing table, with types that suit the first batch.
    """

    forwards = True
    skips_repeats = True

    def __init__(
        self,
        url: str,
        table: str,
        columns: Names | None = None,
        key: str | Sequence[str] | None = None,
        create: bool = False,
        version: str | None = None,
        *,
        batch_size: int | None = None,
        batch_seconds: float | None = None,
    ) -> None:
        arguments.require_url_and_table("SqlInsert", url, table)
        if not isinstance(create, bool):
            raise GraphError(f"SqlInsert: create is True or False, not {create!r}.")
        if batch_size is not None:
            require_count("SqlInsert: batch_size", batch_size)
        if batch_seconds is not None:
            require_seconds("SqlInsert: batch_seconds", batch_seconds)
        self._url = DatabaseUrl("SqlInsert", url)
        self._table = table
        self._columns = None if columns is None else arguments.fields_by_column("SqlInsert: columns", columns)
        self._roles = self._roles_by_column(key, version)
        self.skips_older = key is not None and version is None
        self._learns_columns = key is not None and columns is None
        self._create = create
        self._chosen_batch = (batch_size, batch_seconds)
        self._writer: TableWriter | None = None
        self._size_batches(self._url.dialect or BatchBolt)
        self.writes_local_files = self._url.is_a_local_file
        self.sole_use = self._url.sole_use

    def __repr__(self) -> str:
        return f"SqlInsert({self._url!r}, {self._table!r})"

    def declare_outputs(self, inputs: Sequence[Stream]) -> Outputs:
        for stream in inputs:
            if isinstance(fields := source_of(stream, self._columns), Wrapped):
                continue
            arguments.require_feeds(fields, stream)
            for column, role in self._roles.items():
                arguments.require_fields(f"{role}=", [fields.get(column, column)], stream)
        return super().declare_outputs(inputs)

    def shuffle_key(self, stream: Stream) -> Sequence[str] | None:
        """Only a task that gets all of a key's rows knows the newest, or which columns they have fed."""
        source = source_of(stream, self._columns)
        if isinstance(source, Wrapped):
            return () if self.skips_older or self._learns_columns else None
        return [source.get(column, column) for column in self._roles] if self.skips_older else None

    def prepare(self, context: Context) -> None:
        if context.dry_run:
            return
        database = self._url.database(context, creates=self._create)
        self._size_batches(type(database))
        fed = FedColumns(context) if self._learns_columns else None
        sources = {stream: source_of(stream, self._columns, fed) for stream in context.inputs}
        is_exact = context.config.guarantee is Guarantee.EXACTLY_ONCE
        guard = FencedGuard(database, context) if is_exact else None
        self._newest = Newest(context) if context.skips_older else None
        self._writer = TableWriter(database, expand(self._table), sources, self._roles, guard)
        self._writer.open()

    def execute_batch(self, batch: Batch) -> None:
        if self._writer is None:
            self._print(batch)
            return
        write = partial(self._writer.write, batch)
        refusals = self._newest.write(batch, self._keys(batch), write) if self._newest else write()
        for place, reason in sorted(refusals.items()):
            self.fail(batch[place], BadRecord(reason))

    def cleanup(self) -> None:
        if self._writer:
            self._writer.close()

    def _keys(self, batch: Batch) -> Iterator[object]:
        for part in batch.parts:
            yield from keys_of(part, source_of(part.stream, self._columns), list(self._roles))

    def _roles_by_column(self, key: str | Sequence[str] | None, version: str | None) -> dict[str, Role]:
        if key is None:
            if version is not None:
                raise GraphError("SqlInsert: version= compares rows that have the same key, so add key=.")
            return {}
        names = [key] if isinstance(key, str) else key
        if not (isinstance(names, list | tuple) and names and all(isinstance(it, str) for it in names)):
            raise GraphError(f'SqlInsert: key is like "id" or ["station", "day"], not {key!r}.')
        roles = {self._column_of(name): Role.KEY for name in names}
        if version is None:
            return roles
        if not isinstance(version, str) or self._column_of(version) in roles:
            raise GraphError(f"SqlInsert: version names one field that is not in the key, not {version!r}.")
        return roles | {self._column_of(version): Role.VERSION}

    def _column_of(self, name: str) -> str:
        """`name` is a field's, or else a column's."""
        if self._columns is None:
            return name
        known = {it: it for it in self._columns} | {field: column for column, field in self._columns.items()}
        if name not in known:
            raise GraphError(
                f"SqlInsert: {name!r} must be stored, but is not in columns=. {suggest(name, known)}"
            )
        return known[name]

    def _size_batches(self, defaults: type[Database] | type[BatchBolt]) -> None:
        size, seconds = self._chosen_batch
        self.batch_size = size or defaults.batch_size
        self.batch_seconds = seconds or defaults.batch_seconds

    def _print(self, batch: Batch) -> None:
        for part in batch.parts:
            for values in named_values(part, source_of(part.stream, self._columns)):
                row = ", ".join(f"{column}={value!r}" for column, value in values.items())
                print(redact(f"{self._table}: {row}\n"), end="", flush=True)
