"""The sink for Apache Cassandra."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby

from bolts.sinks.newest import Newest
from topology.api.components import BatchBolt, Outputs
from topology.api.config import Guarantee
from topology.api.context import Context
from topology.api.errors import BadSetting, GraphError
from topology.api.secrets import redact
from topology.api.tuples import Batch, Rows, Stream
from topology.connect.cassandra.fitting import Run
from topology.connect.cassandra.url import CassandraUrl
from topology.connect.cassandra.writer import CassandraWriter
from topology.connect.settings import REFERENCE, expand
from topology.connect.sql import arguments
from topology.connect.sql.arguments import Names
from topology.connect.sql.tables import TableName
from topology.connect.sql.unwrapping import Wrapped, fields_in, named_values, source_of

_NO_KEYSPACE = 'name the keyspace, as in "keyspace.table" or cassandra://host/keyspace.'


class CassandraInsert(BatchBolt):
    """Stores each tuple as a row. Once that is confirmed, the tuple is acked and emitted as it came.

    Fields go to columns of the same name. `columns={"column": "field"}` stores only those that it names.
    None leaves a cell as it is. A lone field `row` that holds a dict stands for the dict's keys.
    A row is left out if this task has stored one in its place that came later in the source's partition.
    """

    forwards = True
    repeats_writes = True  # A replay adds no row, but writes it again.
    skips_older = True
    batch_size = 4096
    batch_seconds = 0.005

    def __init__(self, url: str, table: str, columns: Names | None = None) -> None:
        if not isinstance(url, str) or not isinstance(table, str) or not table or "://" in table:
            raise GraphError(
                'CassandraInsert takes a URL and a table, such as "cassandra://db", "iot.readings".'
            )
        self._url = CassandraUrl("CassandraInsert", url)
        if self._url.lacks_a_keyspace and "." not in table and not REFERENCE.search(table):
            raise GraphError(f"CassandraInsert: {_NO_KEYSPACE}")
        self._table = table
        self._columns = None
        if columns is not None:
            self._columns = arguments.fields_by_column("CassandraInsert: columns", columns)
        self._writer: CassandraWriter | None = None

    def __repr__(self) -> str:
        return f"CassandraInsert({self._url!r}, {self._table!r})"

    def declare_outputs(self, inputs: Sequence[Stream]) -> Outputs:
        for stream in inputs:
            if not isinstance(fields := source_of(stream, self._columns), Wrapped):
                arguments.require_feeds(fields, stream)
        return super().declare_outputs(inputs)

    def prepare(self, context: Context) -> None:
        if context.dry_run:
            return
        self._client = self._url.client(context.launch_directory)
        keyspace, _, name = expand(self._table).replace('"', "").rpartition(".")
        if not (keyspace := keyspace or self._client.settings.keyspace):
            raise BadSetting(_NO_KEYSPACE)
        shapes = [
            fields for stream in context.inputs if (fields := fields_in(source_of(stream, self._columns)))
        ]
        may_repeat = context.config.guarantee is not Guarantee.AT_MOST_ONCE
        self._newest = Newest(context) if context.skips_older else None
        try:
            self._writer = CassandraWriter(
                self._client, TableName(keyspace, name), shapes, may_repeat=may_repeat
            )
        except BaseException:
            self._client.close()
            raise

    def execute_batch(self, batch: Batch) -> None:
        runs = [run for part in batch.parts for run in self._runs_of(part)]
        if self._writer is None:
            print_rows(self._table, runs)
            return
        write = partial(self._writer.write, runs)
        errors = self._newest.write_cells(batch, self._writer.cells(runs), write) if self._newest else write()
        for place, error in sorted(errors.items()):
            self.fail(batch[place], error)

    def cleanup(self) -> None:
        if self._writer:
            self._client.close()

    def _runs_of(self, part: Rows) -> Iterator[Run]:
        source = source_of(part.stream, self._columns)
        if not isinstance(source, Wrapped):
            yield Run(len(part), {column: part.column(field) for column, field in source.items()})
            return
        for names, alike in groupby(named_values(part, source), tuple):
            rows = list(alike)
            yield Run(len(rows), {name: [row[name] for row in rows] for name in names})


def print_rows(table: str, runs: Sequence[Run]) -> None:
    """What a dry run does instead of writing."""
    for run in runs:
        for at in range(run.size):
            row = ", ".join(f"{column}={values[at]!r}" for column, values in run.values.items())
            print(redact(f"{table}: {row}\n"), end="", flush=True)
