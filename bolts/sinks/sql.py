"""The sink for SQL databases."""

from collections.abc import Mapping, Sequence

from topology.api.components import BatchBolt, Outputs
from topology.api.config import require_count, require_seconds
from topology.api.context import Context
from topology.api.errors import BadRecord, BadSetting, GraphError, suggest
from topology.api.secrets import redact
from topology.api.tuples import Batch, Stream
from topology.connect.settings import REFERENCE, expand
from topology.connect.sql.database import Database
from topology.connect.sql.dialects import dialect_of
from topology.connect.sql.tables import fold
from topology.connect.sql.writer import TableWriter
from topology.connect.url import Url, split_url


class SqlInsert(BatchBolt):
    """Stores each tuple as a row. Once that is committed, the tuple is acked and emitted as it came.

    Fields go to columns of the same name. `columns={"column": "field"}` stores only those that it names.
    A row that the table would refuse or alter becomes a dead letter, and the rest of its batch is stored.
    """

    forwards = True

    def __init__(
        self,
        url: str,
        table: str,
        columns: Mapping[str, str] | Sequence[str] | None = None,
        *,
        batch_size: int | None = None,
        batch_seconds: float | None = None,
    ) -> None:
        if not isinstance(url, str) or not isinstance(table, str) or not table or "://" in table:
            raise GraphError(
                'SqlInsert takes a URL and a table, as in SqlInsert("sqlite:///a.db", "readings").'
            )
        if batch_size is not None:
            require_count("SqlInsert: batch_size", batch_size)
        if batch_seconds is not None:
            require_seconds("SqlInsert: batch_seconds", batch_seconds)
        self._table = table
        self._columns = None if columns is None else _checked_columns(columns)
        self._chosen_batch = (batch_size, batch_seconds)
        self._writer: TableWriter | None = None
        try:
            # A URL that is one reference can be split only where it is filled in.
            self._url: Url | str = url if REFERENCE.fullmatch(url) else split_url(url)
            dialect = dialect_of(self._url) if isinstance(self._url, Url) else None
        except BadSetting as error:
            raise GraphError(f"SqlInsert: {error}") from None
        self._size_batches(dialect or BatchBolt)
        self.writes_local_files = bool(dialect and dialect.is_a_local_file)

    def __repr__(self) -> str:
        return f"SqlInsert({str(self._url)!r}, {self._table!r})"

    def declare_outputs(self, inputs: Sequence[Stream]) -> Outputs:
        for stream in inputs:
            fields = self._fields_by_column(stream)
            for field in fields.values():
                if field not in stream.fields:
                    raise GraphError(
                        f"columns= names the field {field!r}, which {stream.source!r} does not have. "
                        f'{suggest(field, stream.fields)} Entries read "column": "field".'
                    )
            _require_distinct(list(fields))
        return super().declare_outputs(inputs)

    def prepare(self, context: Context) -> None:
        if context.dry_run:
            return
        url = self._url if isinstance(self._url, Url) else split_url(expand(self._url))
        dialect = dialect_of(url)
        self._size_batches(dialect)
        fields = {stream: self._fields_by_column(stream) for stream in context.inputs}
        self._writer = TableWriter(dialect(url, context), expand(self._table), fields)
        self._writer.open()

    def execute_batch(self, batch: Batch) -> None:
        if self._writer is None:
            self._print(batch)
            return
        for place, reason in sorted(self._writer.write(batch).items()):
            self.fail(batch[place], BadRecord(reason))

    def cleanup(self) -> None:
        if self._writer:
            self._writer.close()

    def _size_batches(self, defaults: type[Database] | type[BatchBolt]) -> None:
        size, seconds = self._chosen_batch
        self.batch_size = size or defaults.batch_size
        self.batch_seconds = seconds or defaults.batch_seconds

    def _fields_by_column(self, stream: Stream) -> Mapping[str, str]:
        return self._columns or {field: field for field in stream.fields}

    def _print(self, batch: Batch) -> None:
        for part in batch.parts:
            fields = self._fields_by_column(part.stream)
            for tup in part:
                row = ", ".join(f"{column}={tup[field]!r}" for column, field in fields.items())
                print(redact(f"{self._table}: {row}\n"), end="", flush=True)


def _checked_columns(columns: Mapping[str, str] | Sequence[str]) -> dict[str, str]:
    pairs = []
    if isinstance(columns, Mapping):
        pairs = list(columns.items())
    elif isinstance(columns, list | tuple):
        pairs = [(name, name) for name in columns]
    if not pairs or not all(isinstance(name, str) and name for pair in pairs for name in pair):
        raise GraphError(f'SqlInsert: columns is like {{"column": "field"}} or ["field"], not {columns!r}.')
    _require_distinct([column for column, _ in pairs])
    return dict(pairs)


def _require_distinct(columns: Sequence[str]) -> None:
    seen: dict[str, str] = {}
    for column in columns:
        if fold(column) in seen:
            raise GraphError(
                f"{seen[fold(column)]!r} and {column!r} are one column to a database, which ignores case. "
                'Give each field its own with columns={"column": "field"}.'
            )
        seen[fold(column)] = column
