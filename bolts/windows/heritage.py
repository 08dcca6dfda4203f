"""Keeps closed windows closed through a rebalance.

A task then starts from the lowest of the earlier tasks' watermarks, so that nothing on its way is made late.
But a key's windows have fired up to the watermark of the task that had it, and must not fire again.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bolts.windows.groups import Integers
from topology.api.tuples import Column
from topology.engine.hashing import hash_rows


class Share(NamedTuple):
    """The keys of one task."""

    task: int
    tasks: int
    width: int
    """How many of the key's fields choose the task."""

    def covers(self, keys: Sequence[Column], length: int) -> Any:
        hashes = hash_rows(keys[: self.width]) if self.width else np.zeros(length, np.uint64)
        return hashes % np.uint64(self.tasks) == self.task


class Heritage:
    """The watermarks of earlier tasks, for as long as they are ahead of this one's."""

    def __init__(self, share: Share, saved: Sequence[Any]) -> None:
        self._share = share
        self._marks = {Share(*it[1:]): it[0] for it in sorted(it for note in saved for it in note)}

    def saved(self, watermark: int) -> Any:
        self._marks = {share: mark for share, mark in self._marks.items() if mark > watermark}
        return [[mark, *share] for share, mark in (*self._marks.items(), (self._share, watermark))]

    def lift(self, watermarks: Integers, keys: Sequence[Column]) -> Integers:
        """Each row's watermark, or that of its key's earlier task if that is higher."""
        for share, mark in self._marks.items():
            watermarks = np.where(
                share.covers(keys, len(watermarks)), np.maximum(watermarks, mark), watermarks
            )
        return watermarks
