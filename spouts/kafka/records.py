"""Turns the client's messages into columns.

This is the hot path. Whatever is done per record is a `map` over a C function, or NumPy.
"""

from collections.abc import Mapping, Sequence
from itertools import compress, pairwise, repeat
from operator import is_not, itemgetter, ne
from typing import Any, NamedTuple

import numpy as np
from confluent_kafka import Message

from spouts.kafka.offsets import Cursor
from topology.connect.progress import Offsets

FIELDS = ("value", "key", "topic", "partition", "offset", "timestamp")


class Records(NamedTuple):
    columns: list[list[Any]]
    """One for each of `FIELDS`."""
    ids: Offsets
    skipped_tombstones: int


def track(
    messages: Sequence[Message],
    cursors: Mapping[tuple[str, int], Cursor],
    only_topic: str | None,
    keep_tombstones: bool,
) -> Records:
    """Notes the messages, of which there is at least one, as emitted in their partitions' cursors."""
    count = len(messages)
    values = list(map(Message.value, messages))
    keys = list(map(Message.key, messages))
    topics: list[Any] = [only_topic] * count if only_topic else list(map(Message.topic, messages))
    partitions: list[Any] = list(map(Message.partition, messages))
    offsets: list[Any] = list(map(Message.offset, messages))
    timestamps = list(map(itemgetter(1), map(Message.timestamp, messages)))
    columns: list[list[Any]] = [values, keys, topics, partitions, offsets, timestamps]

    kept = None
    if not keep_tombstones and not all(values):  # `all` is the quicker test, but empty values fail it too.
        kept = np.fromiter(map(is_not, values, repeat(None)), bool, count)

    ids = np.fromiter(offsets, np.int64, count)
    for start, stop in pairwise(_run_edges(partitions, None if only_topic else topics)):
        cursor = cursors[topics[start], partitions[start]]
        run = ids[start:stop]
        cursor.progress.emitted(run.copy() if kept is None else run[kept[start:stop]], offsets[stop - 1] + 1)
        run += cursor.id_base

    if kept is not None:
        columns, ids = [list(compress(column, kept.tobytes())) for column in columns], ids[kept]
    return Records(columns, ids, count - len(ids))


def _run_edges(partitions: list[int], topics: list[str] | None) -> list[int]:
    """Messages come in runs from one partition. This gives where each begins, and where the last ends."""
    changes = np.diff(np.fromiter(partitions, np.int32, len(partitions))) != 0
    if topics:
        changes |= np.fromiter(map(ne, topics, topics[1:]), bool, len(changes))
    return [0, *(np.flatnonzero(changes) + 1).tolist(), len(partitions)]
