"""Count windows. They hop as time windows do, but along each key's own row numbers."""

from collections.abc import Sequence
from operator import itemgetter

import numpy as np

from bolts.windows.aggregates import Aggregate
from bolts.windows.core import END, NEVER, Closed, Core, Found
from bolts.windows.fold import Arrivals, States
from bolts.windows.panes import pane_starts
from bolts.windows.queue import Queue
from bolts.windows.shelf import Key, Shelf
from bolts.windows.timeline import Timeline
from topology.engine.identity import ordinals

_OPEN = "open"
"""The slot of a key's count and of the states of the pane that is filling. Full panes are at (_PANE, end)."""
_PANE = "pane"


class Counts(Core):
    def __init__(
        self,
        shelf: Shelf,
        aggregates: Sequence[Aggregate],
        size: int,
        every: int,
        partial: bool,
        event_time: bool,
    ) -> None:
        self._size, self._every, self._partial, self._event_time = size, every, partial, event_time
        self._counts: dict[Key, int] = {}
        self._queues: dict[Key, Queue] = {}
        """Each key's full panes."""
        self._full: list[Closed] = []
        super().__init__(shelf, aggregates)

    @property
    def due(self) -> int | None:
        if self._full:
            return NEVER
        return None if self._timeline.first is None else self._timeline.first + 1

    def _restore(self, found: Found) -> None:
        self._timeline = Timeline(self._shelf, self._fold, [it for it in found if isinstance(it[1], int)])
        self._counts = {key: value[0] for key, slot, value in found if slot == _OPEN}
        for key, _, states in sorted((it for it in found if isinstance(it[1], tuple)), key=itemgetter(1)):
            self._queue(key).push(states)

    def _add(self, arrivals: Arrivals) -> None:
        if self._event_time:
            self._timeline.add(arrivals)
            return
        by_key = arrivals.groups()
        counts = np.array([self._counts.get(key, 0) for key in by_key.keys])
        numbers = counts[by_key.codes] + ordinals(by_key.codes)
        groups, _ = by_key.divided(pane_starts(numbers, self._size, self._every))
        runs = list(
            zip(groups.keys, groups.sizes.tolist(), self._fold.add(groups, arrivals.values), strict=True)
        )
        # In the order of their last rows, so that results come as they would from one row at a time.
        for at in np.argsort(groups.reduce(np.maximum, np.arange(len(arrivals)))).tolist():
            self._extend(*runs[at])

    def _close(self, watermark: int) -> list[Closed]:
        moments = self._timeline.release(watermark)
        self._timeline.drop(moments)
        for moment in moments:
            self._extend(moment.key, 1, moment.states)
        if watermark == END:
            for key in list(self._counts):
                self._finish(key)
        full, self._full = self._full, []
        return full

    def _extend(self, key: Key, rows: int, states: States) -> None:
        """Takes a run of rows that lies within one pane."""
        count, filling = self._shelf.get(key, _OPEN) or (0, None)
        count += rows
        if filling is not None:
            states = self._fold.absorb(key, filling, states)
        if is_full := count % self._every == 0 or (count + self._size) % self._every == 0:
            self._complete(key, count, states)
        self._counts[key] = count
        self._shelf.put(key, _OPEN, [count, None if is_full else states])
        if count == self._size == self._every:
            self._forget(key)

    def _complete(self, key: Key, count: int, states: States) -> None:
        queue = self._queue(key)
        queue.push(states)
        self._shelf.put(key, (_PANE, count), states)
        if count % self._every == 0:
            if self._partial or count >= self._size:
                self._full.append((key, max(0, count - self._size), count, queue.total()))
            for end in self._pane_ends(count - self._size, count - self._size + self._every):
                self._spent.append((key, queue.pop()))
                self._shelf.drop(key, (_PANE, end))

    def _finish(self, key: Key) -> None:
        """Fires the window that was filling, if some row has been in none."""
        count, filling = self._shelf.get(key, _OPEN)
        parts = [*self._queue(key).parts, *([] if filling is None else [filling])]
        start = max(0, count - count % self._every + self._every - self._size)
        if self._partial and count % self._every:
            self._full.append((key, start, count, self._fold.combine(parts)))
        self._spent += [(key, states) for states in parts]
        for end in self._pane_ends(start, count):
            self._shelf.drop(key, (_PANE, end))
        self._forget(key)

    def _forget(self, key: Key) -> None:
        del self._counts[key], self._queues[key]
        self._shelf.drop(key, _OPEN)

    def _pane_ends(self, after: int, until: int) -> list[int]:
        after, every = max(after, 0), self._every
        firsts = {after + 1 + (edge - after - 1) % every for edge in (0, -self._size)}
        return [end for first in firsts for end in range(first, until + 1, every)]

    def _queue(self, key: Key) -> Queue:
        if key not in self._queues:
            self._queues[key] = Queue(self._fold)
        return self._queues[key]
