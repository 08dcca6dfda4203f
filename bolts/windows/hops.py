"""Tumbling and hopping windows. A tumbling window hops by its size."""

from collections.abc import Sequence
from itertools import chain, repeat

from bolts.windows.aggregates import Aggregate
from bolts.windows.core import END, NEVER, Closed, Core, Found
from bolts.windows.fold import Arrivals
from bolts.windows.groups import Integers
from bolts.windows.panes import Pane, Panes, next_multiple, pane_starts
from bolts.windows.queue import Queue
from bolts.windows.shelf import Key, Shelf

MAX_EMPTY_WINDOWS = 1000
"""In a row. A clock that leaps a year must not fire a window for each second of it."""

# The end of a key's last result. A rebalance can set the watermark back, and the panes that later windows
# still need would then make that window fire again.
_FIRED = "fired"


class Hops(Core):
    def __init__(
        self, shelf: Shelf, aggregates: Sequence[Aggregate], size: int, hop: int, since: int, empty: bool
    ) -> None:
        self._size, self._hop, self._empty = size, hop, empty
        self._since = since
        self._queues: dict[Key, Queue] = {}
        self._queued = 0
        """How many of the first panes are in the queues. They have been in a window, so they take no more."""
        super().__init__(shelf, aggregates)

    @property
    def due(self) -> int | None:
        return next_multiple(self._since, self._hop) if self._fires_empty else self._next_filled()

    def earliest(self, watermarks: Integers) -> Integers:
        return watermarks - watermarks % self._hop

    @property
    def _fires_empty(self) -> bool:
        return self._empty and self._since != NEVER

    def _next_filled(self) -> int | None:
        starts = self._panes.starts
        return next_multiple(max(starts[0], self._since), self._hop) if starts else None

    def _restore(self, found: Found) -> None:
        self._panes = Panes(self._shelf, self._fold)
        for key, slot, states in found:
            if slot != _FIRED:
                self._panes.at(slot)[key] = states

    def _add(self, arrivals: Arrivals) -> None:
        self._panes.add(arrivals, pane_starts(arrivals.times, self._size, self._hop))

    def _close(self, watermark: int) -> list[Closed]:
        closed: list[Closed] = []
        since = self._since
        while (end := self._next_filled()) is not None and end <= watermark:
            closed += self._empties(end - 1)
            held = self._gather(end)
            closed += zip(held, repeat(end - self._size), repeat(end), held.values())
            self._since = end
        if watermark == END:
            # Dead letters may yet be replayed.
            self._since = since
            return closed
        closed += self._empties(watermark)
        self._since = max(since, watermark)
        return closed

    def _empties(self, until: int) -> list[Closed]:
        if not self._fires_empty:
            return []
        ends = range(next_multiple(self._since, self._hop), until + 1, self._hop)[-MAX_EMPTY_WINDOWS:]
        return [((), end - self._size, end, self._fold.empty) for end in ends]

    def _gather(self, end: int) -> Pane:
        """Each key's states in the window, whose panes go unless the next one needs them."""
        panes = self._panes.before(end)
        held = panes[0] if self._size == self._hop else self._totals(panes, end)
        while self._panes.starts and self._panes.starts[0] < end + self._hop - self._size:
            spent = self._panes.pop_first()
            if self._queued:
                self._dequeue(spent)
            if self._fold.collects:
                self._spent += spent.items()
        self._shelf.put_all(filter(held.__contains__, self._queues), _FIRED, repeat(end))
        return held

    def _totals(self, panes: list[Pane], end: int) -> Pane:
        for pane in panes[self._queued :]:
            for key, states in pane.items():
                if key not in self._queues:
                    self._queues[key] = Queue(self._fold)
                self._queues[key].push(states)
        self._queued = len(panes)
        # In the order of their first rows in this window, which the queues do not keep.
        keys = dict.fromkeys(chain.from_iterable(panes))
        unfired = [key for key in keys if (fired := self._shelf.get(key, _FIRED)) is None or fired < end]
        return {key: self._queues[key].total() for key in unfired}

    def _dequeue(self, pane: Pane) -> None:
        self._queued -= 1
        for key in pane:
            self._queues[key].pop()
        gone = [key for key in pane if not self._queues[key].parts]
        for key in gone:
            del self._queues[key]
        self._shelf.drop_all(gone, _FIRED)
