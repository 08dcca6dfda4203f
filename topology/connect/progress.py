"""How far one ordered source is finished, when its records finish in any order."""

from bisect import bisect_right
from dataclasses import dataclass
from operator import attrgetter

import numpy as np
from numpy.typing import ArrayLike, NDArray

Offsets = NDArray[np.int64]
_TABLE_SPAN = 1 << 17


@dataclass(slots=True)
class _Run:
    """What is left of one emitted batch. `first` stays as it was, to keep the runs searchable."""

    first: int
    unfinished: Offsets


class Progress:
    """Offsets increase and may have gaps. Only unfinished ones are kept, and work is done per batch."""

    def __init__(self, start: int) -> None:
        self.next_offset = start
        self._runs: list[_Run] = []

    @property
    def position(self) -> int:
        """Where a restart must read from: the lowest unfinished offset, or else `next_offset`."""
        return int(self._runs[0].unfinished[0]) if self._runs else self.next_offset

    def emitted(self, offsets: Offsets, next_offset: int) -> None:
        """Adds increasing offsets, above all earlier ones. With none, it only moves past a gap."""
        if len(offsets):
            self._runs.append(_Run(int(offsets[0]), offsets))
        self.next_offset = next_offset

    def finished(self, offsets: ArrayLike) -> None:
        """Takes offsets in any order. Repeated and unknown ones are ignored."""
        done = np.sort(np.asarray(offsets, np.int64), kind="stable")  # Linear on what is nearly sorted.
        # From the top down, visiting only the runs that `done` touches.
        while len(done) and (index := bisect_right(self._runs, done[-1], key=attrgetter("first")) - 1) >= 0:
            run = self._runs[index]
            split = done.searchsorted(run.first)
            run.unfinished = _without(run.unfinished, done[split:])
            if not len(run.unfinished):
                del self._runs[index]
            done = done[:split]


def _without(offsets: Offsets, done: Offsets) -> Offsets:
    """Both are sorted, and `done` is not empty."""
    if np.array_equal(offsets, done):
        return offsets[:0]
    if (span := offsets[-1] + 1 - offsets[0]) < _TABLE_SPAN:  # A table is quicker than a search.
        is_left = np.ones(span, np.bool_)
        is_left[done[slice(*done.searchsorted([offsets[0], offsets[0] + span]))] - offsets[0]] = False
        stays = is_left[offsets - offsets[0]]
    else:
        stays = done.take(done.searchsorted(offsets), mode="clip") != offsets
    remaining: Offsets = offsets[stays]
    return remaining
