"""A checkpoint is a set of pages that never change. A commit adds some and deletes others."""

from collections.abc import Iterable, Mapping
from enum import StrEnum
from typing import Any, Protocol

from topology.api.errors import BadSetting
from topology.api.graph import Topology
from topology.engine import codec, identity
from topology.engine.table import Ints, Table, ints


class Kind(StrEnum):
    SUMMARY = "summary"
    ENTRIES = "entries"
    SEEN = "seen"
    HELD = "held"
    """Inputs that wait for their turn."""
    EMITTED = "emitted"
    """Outputs whose trees are not finished."""


Pages = dict[tuple[str, int], bytes]
"""By kind and number."""
Changes = dict[tuple[str, int], bytes | None]
"""None deletes a page."""


class Shelf(Protocol):
    """One component's checkpoints. Each call raises `Unavailable` while the store is down."""

    def summaries(self) -> dict[int, bytes]: ...

    def load(self, task: int | None) -> dict[int, Pages]:
        """By task index, from one moment. None asks for all."""

    def commit(self, task: int, changes: Changes) -> None:
        """All or none, and durable when it returns. It may be repeated."""

    def replace(self, summaries: Mapping[int, bytes], tasks: Mapping[int, Pages]) -> None:
        """Does nothing unless the component still has those summaries."""


def of_kind(pages: Pages, kind: Kind) -> dict[int, bytes]:
    return {number: pages[its, number] for its, number in sorted(pages) if its == kind}


def pack_tables(tables: Iterable[Table], topology: Topology) -> bytes:
    return codec.pack([_table_parts(table, topology) for table in tables])


def unpack_tables(body: bytes, topology: Topology) -> list[Table]:
    tables = []
    for source, name, fields, columns, nested, row_bytes, tasks, identities in codec.unpack(body):
        stream = topology.nodes[source].streams.get(name) if source in topology.nodes else None
        if not stream or list(stream.fields) != fields:
            raise BadSetting(
                f"it was stopped with unfinished tuples of stream {name!r} of {source!r}, with the fields "
                f"{fields}, which this graph no longer has. Let the old graph drain, or start afresh with "
                "--reset (reset=True)."
            )
        table = Table(stream, columns, nested, row_bytes, None if tasks is None else _ids(tasks, topology))
        table.identities = identity.from_bytes(identities)
        tables.append(table)
    return tables


def _table_parts(table: Table, topology: Topology) -> list[Any]:
    stream, tasks = table.stream, None if table.tasks is None else _addresses(table.tasks, topology)
    columns = list(map(codec.packable_column, table.columns))
    identities = identity.to_bytes(table.identities)
    return [
        stream.source,
        stream.name,
        list(stream.fields),
        columns,
        table.nested,
        table.row_bytes,
        tasks,
        identities,
    ]


def _addresses(tasks: Ints, topology: Topology) -> list[list[Any]]:
    """A component and an index for each, since another graph or size numbers the tasks differently."""
    names = ((task, topology.tasks[task].name) for task in tasks.tolist())
    return [[name, topology.task_ids[name].index(task)] for task, name in names]


def _ids(addresses: list[list[Any]], topology: Topology) -> Ints:
    """Tuples for a bolt that has been removed go to task 0, a spout's, and so to no subscriber."""
    choices = ((topology.task_ids.get(name, range(1)), index) for name, index in addresses)
    return ints([tasks[index % len(tasks)] for tasks, index in choices])
