"""Sliding windows: one for each row, from `size` before it to `delay` after it, both included."""

from collections import deque
from collections.abc import Sequence

from bolts.windows.aggregates import Aggregate
from bolts.windows.core import Closed, Core, Found
from bolts.windows.fold import Arrivals
from bolts.windows.queue import Queue
from bolts.windows.shelf import Key, Shelf
from bolts.windows.timeline import Moment, Timeline


class Slides(Core):
    def __init__(
        self, shelf: Shelf, aggregates: Sequence[Aggregate], size: int, delay: int, event_time: bool
    ) -> None:
        self._size, self._delay = size, delay
        self._waits = int(event_time or delay > 0)
        """1 if a window waits for other rows with the very time at which it ends, else 0."""
        self._queues: dict[Key, Queue] = {}
        self._queued: deque[Moment] = deque()
        self._triggers: deque[Moment] = deque()
        self._fired: list[Moment] = []
        self._expired: list[Moment] = []
        """These two gather what the shelf is told at the end of a call, which is quicker than one by one."""
        super().__init__(shelf, aggregates)

    @property
    def due(self) -> int | None:
        times = [] if self._timeline.first is None else [self._timeline.first + self._waits]
        if self._triggers:
            times.append(self._triggers[0].time + self._delay + self._waits)
        if self._queued:
            times.append(self._queued[0].time + self._size + self._delay + 1)
        return min(times, default=None)

    def _restore(self, found: Found) -> None:
        self._timeline = Timeline(self._shelf, self._fold, found)

    def _add(self, arrivals: Arrivals) -> None:
        self._timeline.add(arrivals)

    def _close(self, watermark: int) -> list[Closed]:
        closed: list[Closed] = []
        for moment in self._timeline.release(watermark + 1 - self._waits):
            closed += self._ended(moment.time)
            if moment.key not in self._queues:
                self._queues[moment.key] = Queue(self._fold)
            self._queues[moment.key].push(moment.states)
            self._queued.append(moment)
            if moment.triggers:
                self._triggers.append(moment)
        closed += self._ended(watermark)
        self._expire(watermark - self._delay - self._size)
        self._timeline.disarm(self._fired)
        self._timeline.drop(self._expired)
        self._fired, self._expired = [], []
        return closed

    def _ended(self, now: int) -> list[Closed]:
        closed = []
        while self._triggers and self._triggers[0].time + self._delay + self._waits <= now:
            moment = self._triggers.popleft()
            start = moment.time - self._size
            self._expire(start)
            self._fired.append(moment)
            closed.append((moment.key, start, moment.time + self._delay, self._queues[moment.key].total()))
        return closed

    def _expire(self, before: int) -> None:
        while self._queued and self._queued[0].time < before:
            moment = self._queued.popleft()
            self._expired.append(moment)
            self._queues[moment.key].pop()
            if not self._queues[moment.key].parts:
                del self._queues[moment.key]
