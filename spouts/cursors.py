"""One task's progress in all its partitions. A message's id is one integer, so ids travel as arrays."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from topology.api.components import Places, Spout
from topology.api.errors import BadSetting
from topology.connect.progress import Offsets, Progress

OFFSET_BITS = 47
OFFSET_MASK = (1 << OFFSET_BITS) - 1
MAX_CURSORS = 1 << (63 - OFFSET_BITS)
EPOCH_BITS = 32
NO_EPOCH = -1


@dataclass(slots=True)
class Cursor[Partition: Hashable]:
    """The reading of one partition, from one start."""

    partition: Partition
    lane: str
    progress: Progress
    id_base: int
    """A message's id is this plus its offset."""
    end: int = 0
    """Where the partition ended when that was last asked."""
    epochs: list[tuple[int, int]] = field(default_factory=lambda: [(0, NO_EPOCH)])
    """Each offset at which the records' leader epoch changed, and to what."""

    @property
    def lag(self) -> int:
        return max(self.end, self.progress.next_offset) - self.progress.position

    def skip_to(self, offset: int) -> None:
        """Moves past offsets that hold no record."""
        self.progress.emitted(np.empty(0, np.int64), max(offset, self.progress.next_offset))

    def epoch_at(self, position: int) -> int:
        """That of the record there, or else of the last one before it."""
        return next(epoch for start, epoch in reversed(self.epochs) if start <= position)

    def numbers_of(self, offsets: Offsets) -> Offsets:
        """A leader that has lost records gives their offsets to new ones, but under a higher epoch."""
        start, epoch = self.epochs[-1]
        if offsets[0] >= start:
            return offsets + ((epoch - NO_EPOCH) << EPOCH_BITS)
        starts, epochs = np.array(self.epochs, np.int64).T
        shifts = (epochs - NO_EPOCH) << EPOCH_BITS
        numbers: Offsets = offsets + shifts[starts.searchsorted(offsets, "right") - 1]
        return numbers


class Cursors[Partition: Hashable]:
    def __init__(self) -> None:
        self.current: dict[Partition, Cursor[Partition]] = {}
        self._all: list[Cursor[Partition]] = []
        self._finished: list[Offsets] = []

    def begin(self, partition: Partition, start: int, lane: str) -> Cursor[Partition]:
        """Replaces any earlier cursor of the partition, whose late acks then count for nothing."""
        if len(self._all) == MAX_CURSORS:
            raise BadSetting(f"one task can read {MAX_CURSORS:,} partitions. Raise the spout's parallelism.")
        cursor = Cursor(partition, lane, Progress(start), len(self._all) << OFFSET_BITS)
        self.current[partition] = cursor
        self._all.append(cursor)
        return cursor

    def finished(self, ids: ArrayLike) -> None:
        """Counts from the next `catch_up`. Acks come scattered, and together they mostly make whole runs."""
        self._finished.append(np.asarray(ids, np.int64))

    def catch_up(self) -> None:
        remaining: Offsets = np.sort(np.concatenate([np.empty(0, np.int64), *self._finished]))
        self._finished.clear()
        while len(remaining):
            cursor = self._all[remaining[-1] >> OFFSET_BITS]
            split = remaining.searchsorted(cursor.id_base)
            cursor.progress.finished(remaining[split:] - cursor.id_base)
            remaining = remaining[:split]

    def places(self, ids: Offsets) -> Places:
        """For ids in the order of their emits, which come in long runs from one partition."""
        owners, numbers = ids >> OFFSET_BITS, ids & OFFSET_MASK
        lanes: dict[str, int] = {}
        for start, stop in pairwise([0, *np.flatnonzero(owners[1:] != owners[:-1]) + 1, len(ids)]):
            cursor = self._all[owners[start]]
            owners[start:stop] = lanes.setdefault(cursor.lane, len(lanes))
            numbers[start:stop] = cursor.numbers_of(numbers[start:stop])
        return Places(list(lanes), owners, numbers)

    def describe(self, id: int, unit: str) -> str:
        return f"{self._all[id >> OFFSET_BITS].partition} {unit} {id & OFFSET_MASK}"


class PartitionSpout(Spout):
    """Its `open` sets `_cursors`, and it emits their ids."""

    tick_seconds = 0.1
    thread_bound = False

    _unit: str
    """What the source calls a message's place in its partition."""
    _cursors: Cursors[Any]

    def ack(self, id: int) -> None:
        self.ack_many([id])

    def ack_many(self, ids: Sequence[int]) -> None:
        self._cursors.finished(ids)

    def position(self, id: int) -> str:
        return self._cursors.describe(int(id), self._unit)

    def locate_many(self, ids: Sequence[int]) -> Places:
        return self._cursors.places(np.asarray(ids, np.int64))
