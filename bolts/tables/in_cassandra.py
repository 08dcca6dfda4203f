"""Specs as Cassandra tables."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from bolts.sinks.cassandra import CassandraInsert
from bolts.tables.destination import key_clash, type_clash
from bolts.tables.spec import ColumnSpec, Key, TableSpec
from topology.api.columns import Errors
from topology.api.config import Guarantee
from topology.api.context import Context
from topology.api.errors import BadRecord, BadSetting, Unavailable
from topology.connect.cassandra.catalog import Table, read_table
from topology.connect.cassandra.fitting import Run
from topology.connect.cassandra.url import CassandraUrl
from topology.connect.cassandra.writer import CassandraWriter
from topology.connect.sql.tables import TableName, quote

_MOST_REPLICAS = 3
_KEYSPACE = "SELECT * FROM system_schema.keyspaces WHERE keyspace_name = %s"


class CassandraTable:
    def __init__(self, writer: CassandraWriter) -> None:
        self._writer = writer

    def write(self, columns: Mapping[str, Sequence[Any]]) -> Errors:
        return self._writer.write([Run(max(map(len, columns.values())), columns)])

    def close(self) -> None:
        """The connections are the destination's."""


class InCassandra:
    batch_size = CassandraInsert.batch_size
    batch_seconds = CassandraInsert.batch_seconds
    writes_nulls = False

    def __init__(self, url: CassandraUrl, context: Context) -> None:
        self._client = url.client(context.launch_directory)
        self._log = context.log
        self._may_repeat = context.config.guarantee is not Guarantee.AT_MOST_ONCE

    def check_login(self) -> None:
        self._client.connect()

    def open(self, spec: TableSpec) -> CassandraTable:
        name = TableName(spec.keyspace, spec.table)
        if not read_table(self._client, name):
            self._create(spec, name)
        if missing := missing_columns(spec, self._described(name)):
            self._add(missing, spec, name)
        shapes = [[column.name for column in spec.columns]]
        return CassandraTable(CassandraWriter(self._client, name, shapes, may_repeat=self._may_repeat))

    def close(self) -> None:
        self._client.close()

    def _create(self, spec: TableSpec, name: TableName) -> None:
        # Asked first, since a user may be allowed to create tables but not keyspaces.
        if not any(self._client.query_each(_KEYSPACE, name.schema)):
            copies = replication(self._client.datacenters())
            self._define(f"CREATE KEYSPACE IF NOT EXISTS {quote(name.schema)} WITH replication = {copies}")
        key = _key(map(quote, spec.names_in(Key.PARTITION)), map(quote, spec.names_in(Key.CLUSTERING)))
        self._define(f"CREATE TABLE IF NOT EXISTS {name.quoted} ({_listed(spec.columns)}, PRIMARY KEY {key})")

    def _add(self, columns: Sequence[ColumnSpec], spec: TableSpec, name: TableName) -> None:
        try:
            self._define(f"ALTER TABLE {name.quoted} ADD ({_listed(columns)})")
        except BadSetting:
            # Another task may have been quicker.
            if missing_columns(spec, self._described(name)):
                raise

    def _define(self, cql: str) -> None:
        try:
            self._client.define(cql)
        except BadRecord as error:
            raise BadSetting(f"{cql} failed. {error}") from None
        self._log.info("%s", cql)

    def _described(self, name: TableName) -> Table:
        if not (table := read_table(self._client, name)):
            raise Unavailable(f"table {name} has yet to reach every node.", nothing_written=True)
        return table


def replication(datacenters: Sequence[str]) -> str:
    """Three copies in each datacenter, or one per node if it has fewer, so that a quorum can be had."""
    copies = {name: min(nodes, _MOST_REPLICAS) for name, nodes in sorted(Counter(datacenters).items())}
    entries = ["'{}': {}".format(name.replace("'", "''"), count) for name, count in copies.items()]
    return f"{{'class': 'NetworkTopologyStrategy', {', '.join(entries)}}}"


def missing_columns(spec: TableSpec, table: Table) -> list[ColumnSpec]:
    """Raises `SpecError` if adding them would not make the table suit the spec."""
    for column in spec.columns:
        if (found := table.column_named(column.name)) and table.types[found] != column.type:
            raise type_clash(spec, column, table.types[found])
    wanted = _key(spec.names_in(Key.PARTITION), spec.names_in(Key.CLUSTERING))
    if wanted != (existing := _key(table.partition_key, table.clustering_key)).lower():
        raise key_clash(spec, wanted, existing)
    return [column for column in spec.columns if not table.column_named(column.name)]


def _key(partition: Iterable[str], clustering: Iterable[str]) -> str:
    return "({})".format(", ".join([f"({', '.join(partition)})", *clustering]))


def _listed(columns: Iterable[ColumnSpec]) -> str:
    return ", ".join(f"{quote(column.name)} {column.type}" for column in columns)
