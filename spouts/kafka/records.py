"""Turns the client's messages into columns.

This is the hot path. Whatever is done per record is a `map` over a C function, or NumPy.
"""

from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate, compress, groupby, pairwise, repeat
from operator import is_not, itemgetter
from typing import Any, NamedTuple

import numpy as np
from confluent_kafka import Message

from spouts.cursors import NO_EPOCH, Cursor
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


class Records(NamedTuple):
    columns: list[Column]
    """One for each of `FIELDS`, and then of the extra fields."""
    ids: Offsets
    skipped_tombstones: int


def track(
    messages: Sequence[Message],
    cursors: Mapping[tuple[str, int], Cursor[Partition]],
    layout: Layout,
) -> Records:
    """Notes the messages, of which there is at least one, as emitted in their partitions' cursors."""
    count, (only_topic, keep_tombstones, extra_fields) = len(messages), layout
    values = list(map(Message.value, messages))
    keys = list(map(Message.key, messages))
    topics: list[Any] = [only_topic] * count if only_topic else list(map(Message.topic, messages))
    partitions: list[Any] = list(map(Message.partition, messages))
    edges = _run_edges(partitions, None if only_topic else topics)
    offsets, ids = _offsets(messages, edges)
    columns: list[Column] = [values, keys, topics, partitions, offsets]
    columns += [EXTRA_FIELDS[name](messages) for name in extra_fields]

    kept = None
    if not keep_tombstones and not all(values):  # `all` is the quicker test, but empty values fail it too.
        kept = np.fromiter(map(is_not, values, repeat(None)), bool, count)

    for start, stop in pairwise(edges):
        cursor = cursors[topics[start], partitions[start]]
        run = ids[start:stop]
        cursor.progress.emitted(run.copy() if kept is None else run[kept[start:stop]], offsets[stop - 1] + 1)
        run += cursor.id_base
        cursor.epochs_end = offsets[stop - 1] + 1
        if _epoch_of(messages[stop - 1]) != cursor.epochs[-1][1]:
            _note_epochs(cursor, messages[start:stop])

    if kept is not None:
        columns, ids = [list(compress(column, kept.tobytes())) for column in columns], ids[kept]
    return Records(columns, ids, count - len(ids))


def _epoch_of(message: Message) -> int:
    epoch = message.leader_epoch()
    return NO_EPOCH if epoch is None else epoch


def _note_epochs(cursor: Cursor[Partition], messages: Sequence[Any]) -> None:
    cursor.epochs += [(next(run).offset(), epoch) for epoch, run in groupby(messages, _epoch_of)]


def _offsets(messages: Sequence[Any], edges: list[int]) -> tuple[Column, Offsets]:
    runs = [
        range(messages[start].offset(), messages[stop - 1].offset() + 1) for start, stop in pairwise(edges)
    ]
    if sum(map(len, runs)) == len(messages):  # No gaps, so none of the others need be asked.
        offsets = np.concatenate([np.arange(run.start, run.stop) for run in runs])
        return runs[0] if len(runs) == 1 else offsets.tolist(), offsets
    asked: list[Any] = list(map(Message.offset, messages))
    return asked, np.array(asked, np.int64)


def _run_edges(partitions: list[int], topics: list[str] | None) -> list[int]:
    """Messages come in runs from one partition. This gives where each begins, and where the last ends."""
    runs = groupby(zip(topics, partitions, strict=True) if topics else partitions)
    return [0, *accumulate(len(list(run)) for _, run in runs)]
