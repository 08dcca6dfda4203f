"""Turns the client's messages into columns.

This is the hot path. Whatever is done per record is a `map` over a C function, or NumPy.
"""

from array import array
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import accumulate, compress, groupby, pairwise, repeat
from operator import is_not, itemgetter
from typing import Any, NamedTuple

import numpy as np
from confluent_kafka import Message

from spouts.cursors import NO_EPOCH, OFFSET_MASK, Cursor
from spouts.kafka.subscription import Partition
from topology.api.tuples import Column
from topology.connect.progress import Offsets

FIELDS = ("value", "key", "topic", "partition", "offset")
# Reading one of these costs about as much as all of the others, so they are asked for by name.
EXTRA_FIELDS: dict[str, Callable[[Sequence[Message]], Column]] = {
    "timestamp": lambda messages: list(map(itemgetter(1), map(Message.timestamp, messages))),
    "headers": lambda messages: [headers or [] for headers in map(Message.headers, messages)],
}


class Layout(NamedTuple):
    only_topic: str | None
    keep_tombstones: bool
    extra_fields: Sequence[str]


class Records:
    """What one turn has read."""

    def __init__(self, cursors: Mapping[tuple[str, int], Cursor[Partition]], layout: Layout) -> None:
        self.skipped_tombstones = 0
        self._cursors = cursors
        self._layout = layout
        self._columns: list[list[Any]] = [[] for _ in (*FIELDS[:-1], *layout.extra_fields)]
        self._ids: list[Offsets] = []

    def __len__(self) -> int:
        return len(self._columns[0])

    def columns_and_ids(self) -> tuple[list[Column], Offsets]:
        """A column for each of `FIELDS`, and then of the extra fields. There must be a record."""
        ids, at = np.concatenate(self._ids), FIELDS.index("offset")
        offsets = array("q", (ids & OFFSET_MASK).tobytes())  # It makes no objects until someone reads it.
        return [*self._columns[:at], offsets, *self._columns[at:]], ids

    def add(self, messages: Sequence[Message]) -> None:
        """Notes the messages, of which there is at least one, as emitted in their partitions' cursors."""
        count, (only_topic, keep_tombstones, extra_fields) = len(messages), self._layout
        values = list(map(Message.value, messages))
        topics: list[Any] = [only_topic] * count if only_topic else list(map(Message.topic, messages))
        partitions: list[Any] = list(map(Message.partition, messages))
        columns: list[Iterable[Any]] = [values, map(Message.key, messages), topics, partitions]
        columns += [EXTRA_FIELDS[name](messages) for name in extra_fields]

        kept = None
        if not keep_tombstones and not all(values):  # `all` is the quicker, but empty values fail it too.
            kept = np.fromiter(map(is_not, values, repeat(None)), bool, count)
            columns = [compress(column, kept.tobytes()) for column in columns]
            self.skipped_tombstones += count - int(kept.sum())
        for gathered, column in zip(self._columns, columns, strict=True):
            gathered += column

        for start, stop in pairwise(_run_edges(partitions, None if only_topic else topics)):
            cursor = self._cursors[topics[start], partitions[start]]
            self._add_run(cursor, messages, range(start, stop), kept)

    def _add_run(self, cursor: Cursor[Partition], messages: Sequence[Any], run: range, kept: Any) -> None:
        first, end = messages[run[0]].offset(), messages[run[-1]].offset() + 1
        part = slice(run.start, run.stop)
        if end - first == len(run):  # No gaps, so none of the others need be asked.
            offsets = np.arange(first, end)
        else:
            offsets = np.fromiter(map(Message.offset, messages[part]), np.int64, len(run))
        offsets = offsets if kept is None else offsets[kept[part]]
        cursor.progress.emitted(offsets, end)
        self._ids.append(offsets + cursor.id_base)
        if _epoch_of(messages[run[-1]]) != cursor.epochs[-1][1]:
            _note_epochs(cursor, messages[part])


def _epoch_of(message: Message) -> int:
    epoch = message.leader_epoch()
    return NO_EPOCH if epoch is None else epoch


def _note_epochs(cursor: Cursor[Partition], messages: Sequence[Any]) -> None:
    cursor.epochs += [(next(run).offset(), epoch) for epoch, run in groupby(messages, _epoch_of)]


def _run_edges(partitions: list[int], topics: list[str] | None) -> list[int]:
    """Messages come in runs from one partition. This gives where each begins, and where the last ends."""
    if not topics and partitions.count(partitions[0]) == len(partitions):
        return [0, len(partitions)]
    runs = groupby(zip(topics, partitions, strict=True) if topics else partitions)
    return [0, *accumulate(len(list(run)) for _, run in runs)]
