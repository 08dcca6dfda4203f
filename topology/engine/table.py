"""Tuples in bulk. A `Table` is their values, and a `Parcel` adds their places in the tuple trees."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, reduce
from itertools import pairwise
from operator import iadd, itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from topology.api.tuples import Column, Rows, Stream, Tuple
from topology.engine import codec
from topology.engine.identity import Identities, joined

Ints = NDArray[np.int64]
Edges = NDArray[np.uint64]
Selection = Ints | slice

_OBJECT_BYTES = 40
_SAMPLED_ROWS = 8


def ints(values: Sequence[int] | NDArray[Any]) -> Ints:
    return np.asarray(values, np.int64)


def select(columns: Sequence[Column], rows: Selection) -> list[Column]:
    if isinstance(rows, slice):
        return [column[rows] for column in columns]
    indexes = rows.tolist()
    if len(indexes) < 2:
        return [[column[index] for index in indexes] for column in columns]
    pick = itemgetter(*indexes)
    return [list(pick(column)) for column in columns]


def select_ids(ids: Any, rows: Selection) -> Any:
    return ids[rows] if isinstance(ids, np.ndarray) else select([ids], rows)[0]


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

    @classmethod
    def of(cls, stream: Stream, columns: Sequence[Column], nested: bool, tasks: Ints | None = None) -> Table:
        # Measuring every value would cost as much as parsing it. The step is odd to miss alternations.
        step = len(columns[0]) // _SAMPLED_ROWS | 1
        sample = [list(column[::step]) for column in columns]
        packed_bytes = len(codec.pack(sample)) // max(len(sample[0]), 1)
        row_bytes = packed_bytes * (4 if nested else 1) + _OBJECT_BYTES * len(columns)
        return cls(stream, columns, nested, row_bytes, tasks)

    def __len__(self) -> int:
        return len(self.columns[0])

    @property
    def bytes(self) -> int:
        return len(self) * self.row_bytes

    def take(self, rows: Selection) -> Table:
        if isinstance(rows, slice) and rows.indices(len(self)) == (0, len(self), 1):
            return self
        tasks = None if self.tasks is None else self.tasks[rows]
        identities = None if self.identities is None else self.identities[:, rows]
        columns = select(self.columns, rows)
        return Table(self.stream, columns, self.nested, self.row_bytes, tasks, self.only, identities)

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
        return Parcel(self.table.take(rows), self.roots[rows], self.edges[rows])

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
    columns: list[Column] = [
        reduce(iadd, parts, []) for parts in zip(*(table.columns for table in tables), strict=True)
    ]
    row_bytes = sum(table.bytes for table in tables) // len(columns[0])
    nested, identities = any(it.nested for it in tables), joined([it.identities for it in tables])
    return Table(tables[0].stream, columns, nested, row_bytes, identities=identities)


def lineage_of(parcels: Sequence[Parcel]) -> tuple[Ints, Edges]:
    if len(parcels) == 1:
        return parcels[0].roots, parcels[0].edges
    return np.concatenate([it.roots for it in parcels]), np.concatenate([it.edges for it in parcels])


def groups_of(keys: Ints) -> list[tuple[int, Selection]]:
    """Each distinct key, with the rows that have it, in their order."""
    if len(keys) == 1 or (len(keys) and (keys == keys[0]).all()):
        return [(int(keys[0]), slice(None))]
    order = keys.argsort(kind="stable")
    ordered = keys[order]
    bounds = [0, *((ordered[1:] != ordered[:-1]).nonzero()[0] + 1).tolist(), len(keys)]
    return [(int(ordered[start]), order[start:end]) for start, end in pairwise(bounds) if end]
