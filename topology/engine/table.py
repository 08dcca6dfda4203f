"""Tuples in bulk. A `Table` is their values, and a `Parcel` adds their places in the tuple trees."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, reduce
from itertools import chain, pairwise
from operator import iadd
from sys import getsizeof
from typing import Any

import numpy as np
from numpy.typing import NDArray

from topology.api.tuples import Column, Rows, Stream, Tuple, TupleColumns, row_count
from topology.engine import codec
from topology.engine.identity import Identities, joined

Ints = NDArray[np.int64]
Edges = NDArray[np.uint64]
Selection = Ints | slice

_OBJECT_BYTES = 40
_POINTER_BYTES = 8
_SAMPLED_ROWS = 8


def ints(values: Sequence[int] | NDArray[Any]) -> Ints:
    if type(values) is list:  # A third quicker, since it need not look for a shape first.
        return np.fromiter(values, np.int64, len(values))
    return np.asarray(values, np.int64)


def concatenated(arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays, axis=-1)


def select(columns: Sequence[Column], rows: Selection) -> Sequence[Column]:
    if type(columns) is TupleColumns:
        return TupleColumns(columns.stream, select_items(columns.tuples, rows))
    if isinstance(rows, slice):
        return [column[rows] for column in columns]
    indexes = rows.tolist()
    return [[column[index] for index in indexes] for column in columns]


def select_items(items: Any, rows: Selection) -> Any:
    return items[rows] if isinstance(items, np.ndarray) else select([items], rows)[0]


@dataclass(slots=True)
class Table:
    stream: Stream
    columns: Sequence[Column]
    nested: bool
    """Whether a value may be a list or dict, which two tasks must never share."""
    row_bytes: int
    """The memory that a row takes, estimated."""
    tasks: Ints | None = None
    """Where each row goes, if the emitter chose."""
    only: str | None = None
    """The one subscriber that gets the rows, for replayed dead letters."""
    identities: Any = None
    """`Identities`, for tuples on their way to a task that remembers."""
    order: Any = None
    """Each row's place among the emits on all streams, where a subscriber takes several."""

    @classmethod
    def of(cls, stream: Stream, columns: Sequence[Column], nested: bool, tasks: Ints | None = None) -> Table:
        # Measuring every value would cost as much as parsing it. The step is odd to miss alternations.
        step = row_count(columns) // _SAMPLED_ROWS | 1
        sample = list(map(list, select(columns, slice(None, None, step))))
        size = 4 * len(codec.pack(sample)) if nested else sum(map(getsizeof, chain.from_iterable(sample)))
        beside = (_OBJECT_BYTES if nested else _POINTER_BYTES) * len(columns)
        return cls(stream, columns, nested, size // max(len(sample[0]), 1) + beside, tasks)

    def __len__(self) -> int:
        return row_count(self.columns)

    @property
    def bytes(self) -> int:
        return len(self) * self.row_bytes

    def take(self, rows: Selection) -> Table:
        if isinstance(rows, slice) and rows.indices(count := len(self)) == (0, count, 1):
            return self
        tasks = None if self.tasks is None else self.tasks[rows]
        identities = None if self.identities is None else self.identities[:, rows]
        order = None if self.order is None else self.order[rows]
        columns = select(self.columns, rows)
        return Table(self.stream, columns, self.nested, self.row_bytes, tasks, self.only, identities, order)

    def on(self, stream: Stream) -> Table:
        """The same rows, as the output of the component that passes them on."""
        return Table(stream, self.columns, self.nested, self.row_bytes)

    def unshared(self) -> Table:
        columns = codec.copy_as_sent([list(column) for column in self.columns])
        return Table(self.stream, columns, self.nested, self.row_bytes, identities=self.identities)

    def rows(self, tickets: Sequence[Any] | None = None) -> Rows:
        return Rows(self.stream, self.columns, tickets, self.identities)

    def tuple_at(self, row: int) -> Tuple:
        return self.stream.tuple_class(*(column[row] for column in self.columns))


@dataclass(slots=True)
class Parcel:
    table: Table
    roots: Ints
    """For each row, the tree that it belongs to."""
    edges: Edges
    """For each row, its share of that tree's balance in the `Ledger`."""

    def __len__(self) -> int:
        return len(self.roots)

    @property
    def identities(self) -> Identities:
        identities: Identities = self.table.identities
        return identities

    def identity_at(self, row: int) -> Identities | None:
        return None if self.table.identities is None else self.identities[:, row : row + 1]

    def take(self, rows: Selection) -> Parcel:
        table = self.table.take(rows)
        return self if table is self.table else Parcel(table, self.roots[rows], self.edges[rows])

    def keep(self) -> Callable[[], Parcel]:
        """Returns a way to get it as it is now, for a retry after a bolt has changed a list or dict in it."""
        if not self.table.nested:
            return lambda: self
        bare, roots, edges = replace(self.table, columns=()), self.roots, self.edges
        copy = codec.snapshot([list(column) for column in self.table.columns])
        return cache(lambda: Parcel(replace(bare, columns=copy()), roots, edges))

    def split(self, count: int) -> tuple[Parcel, Parcel]:
        return self.take(slice(count)), self.take(slice(count, None))


def merge(parcels: Sequence[Parcel]) -> Parcel:
    """One parcel from several of the same stream."""
    if len(parcels) == 1:
        return parcels[0]
    return Parcel(merge_tables([parcel.table for parcel in parcels]), *lineage_of(parcels))


def merge_tables(tables: Sequence[Table]) -> Table:
    if len(tables) == 1:
        return tables[0]
    columns = _joined_columns([table.columns for table in tables])
    row_bytes = sum(table.bytes for table in tables) // row_count(columns)
    nested, identities = any(it.nested for it in tables), joined([it.identities for it in tables])
    return Table(tables[0].stream, columns, nested, row_bytes, identities=identities)


def _joined_columns(parts: Sequence[Sequence[Column]]) -> Sequence[Column]:
    made = [it for it in parts if type(it) is TupleColumns]
    if len(made) == len(parts) and all(it.stream == made[0].stream for it in made):
        return TupleColumns(made[0].stream, reduce(iadd, (it.tuples for it in made), []))
    return [reduce(iadd, pieces, []) for pieces in zip(*parts, strict=True)]


def lineage_of(parcels: Sequence[Parcel]) -> tuple[Ints, Edges]:
    return concatenated([it.roots for it in parcels]), concatenated([it.edges for it in parcels])


def groups_of(keys: Ints) -> list[tuple[int, Selection]]:
    """Each distinct key, with the rows that have it, in their order."""
    if len(keys) == 1 or (len(keys) and not np.count_nonzero(keys != keys[0])):
        return [(int(keys[0]), slice(None))]
    # Small numbers, such as tasks', sort ten times as fast in a small type.
    is_small = not np.count_nonzero(keys >> 16)
    order = (keys.astype(np.uint16) if is_small else keys).argsort(kind="stable")
    ordered = keys[order]
    bounds = [0, *((ordered[1:] != ordered[:-1]).nonzero()[0] + 1).tolist(), len(keys)]
    return [(int(ordered[start]), order[start:end]) for start, end in pairwise(bounds) if end]
