"""One task's progress in all its partitions. A message's id is one integer, so ids travel as arrays."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from spouts.kafka.subscription import Partition
from topology.api.errors import BadSetting
from topology.connect.progress import Offsets, Progress

OFFSET_BITS = 47
OFFSET_MASK = (1 << OFFSET_BITS) - 1
MAX_CURSORS = 1 << (63 - OFFSET_BITS)


@dataclass(slots=True)
class Cursor:
    """The reading of one partition, from one start."""

    partition: Partition
    progress: Progress
    id_base: int
    """A message's id is this plus its offset."""
    end: int = 0
    """Where the partition ended when that was last asked."""

    @property
    def lag(self) -> int:
        return max(self.end, self.progress.next_offset) - self.progress.position

    def skip_to(self, offset: int) -> None:
        """Moves past offsets that hold no record."""
        self.progress.emitted(np.empty(0, np.int64), max(offset, self.progress.next_offset))


class Cursors:
    def __init__(self) -> None:
        self.current: dict[Partition, Cursor] = {}
        self._all: list[Cursor] = []
        self._finished: list[Offsets] = []

    def begin(self, partition: Partition, start: int) -> Cursor:
        """Replaces any earlier cursor of the partition, whose late acks then count for nothing."""
        if len(self._all) == MAX_CURSORS:
            raise BadSetting(f"one task can read {MAX_CURSORS:,} partitions. Raise the spout's parallelism.")
        cursor = self.current[partition] = Cursor(partition, Progress(start), len(self._all) << OFFSET_BITS)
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

    def describe(self, id: int) -> str:
        return f"{self._all[id >> OFFSET_BITS].partition} offset {id & OFFSET_MASK}"
