"""Keeps the order of the emits for a bolt that takes several streams of one component.

A table has one stream, so streams that take turns would travel and run a tuple at a time. A braid is a
made-up stream that holds the rows of all: which stream, then the values, padded to the widest.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import groupby
from typing import Any

import numpy as np

from topology.api.columns import ColumnBolt
from topology.api.components import BatchBolt, Bolt
from topology.api.graph import Topology
from topology.api.operator import Operator
from topology.api.tuples import Stream, Tuple
from topology.engine.table import Parcel, Selection, Table, groups_of, ints, merge, select_items


@dataclass(frozen=True)
class Braid(Stream):
    strands: tuple[Stream, ...]

    @cached_property
    def tuple_class(self) -> Callable[..., Tuple]:  # type: ignore[override]
        """Makes each row a tuple of its own stream."""
        classes = [strand.tuple_class for strand in self.strands]
        widths = [len(strand.fields) for strand in self.strands]
        widest = max(widths)
        return lambda strand, *rest: classes[strand](*rest[: widths[strand]], *rest[widest:])


def braid_between(topology: Topology, sender: int, receiver: int) -> Braid:
    source = topology.tasks[sender].name
    taken = (it for it in topology.tasks[receiver].inputs if it.source == source)
    return _braid(tuple(map(topology.stream_of, taken)))


@cache
def _braid(strands: tuple[Stream, ...]) -> Braid:
    """Cached, since a queue tells streams apart by identity."""
    widest = max(len(strand.fields) for strand in strands)
    return Braid(strands[0].source, "", ("strand", *map(str, range(widest))), strands)


def takers_of_several(topology: Topology, component: str) -> list[str]:
    """An ordered bolt, such as a join, is left out: it sorts each stream by itself anyway."""
    counts = Counter(it.subscriber for it in topology.subscriptions_to(component))
    return [name for name, count in counts.items() if count > 1 and name not in topology.remembering.ordered]


def takes_braids(bolt: Bolt) -> bool:
    """The others are given columns, which need one stream."""
    if isinstance(bolt, ColumnBolt):
        return bolt.reads_only_tuples
    return not isinstance(bolt, BatchBolt | Operator)


def braided(parcels: Sequence[Parcel], braid: Braid) -> Parcel:
    """What one task has emitted for another, in the order of the emits."""
    if len(parcels) == 1 or parcels[0].table.order is None:  # Then they are of one stream.
        return merge(parcels)
    rows = np.concatenate([it.table.order for it in parcels]).argsort(kind="stable")
    return merge([replace(it, table=_padded(it.table, braid)) for it in parcels]).take(rows)


def strands_of(parcel: Parcel) -> list[tuple[Parcel, Selection]]:
    """A parcel for each stream in one that may be a braid's, and which rows those are."""
    if not isinstance(braid := parcel.table.stream, Braid):
        return [(parcel, slice(None))]
    return [
        (replace(parcel, table=unpadded(parcel.table, braid.strands[index])).take(rows), rows)
        for index, rows in groups_of(ints(parcel.table.columns[0]))
    ]


def runs_of(parcel: Parcel) -> Iterator[Parcel]:
    """Cuts a braid's parcel at each change of stream."""
    indexes = parcel.table.columns[0]
    strands = {select_items(indexes, rows)[0]: strand for strand, rows in strands_of(parcel)}
    taken = dict.fromkeys(strands, 0)
    for index, run in groupby(indexes):
        start = taken[index]
        taken[index] += len(list(run))
        yield strands[index].take(slice(start, taken[index]))


def unpadded(table: Table, stream: Stream) -> Table:
    """A braid's rows, read as those of `stream`."""
    return replace(table, stream=stream, columns=table.columns[1 : 1 + len(stream.fields)])


def _padded(table: Table, braid: Braid) -> Table:
    columns: list[Any] = [[braid.strands.index(table.stream)] * len(table), *table.columns]
    columns += [[None] * len(table)] * (len(braid.fields) - len(columns))
    return Table(braid, columns, table.nested, table.row_bytes, identities=table.identities)
