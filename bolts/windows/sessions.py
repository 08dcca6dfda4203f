"""Session windows.

The rows of a pane that is no longer than the gap are all in one session. So rows go into panes in any order,
and each pane is joined to its key's session, or starts one, when the watermark has passed it.
"""

from collections.abc import Sequence
from dataclasses import replace
from heapq import heappop, heappush
from itertools import count
from operator import itemgetter

import numpy as np

from bolts.windows.aggregates import Aggregate, Max, Min
from bolts.windows.core import Closed, Core, Fired, Found
from bolts.windows.fold import Arrivals, States
from bolts.windows.panes import Panes, next_multiple
from bolts.windows.shelf import Key, Shelf
from topology.api.columns import Errors

_SESSION = "session"
_FIRST = -2
"""Where a pane's first and last times are, after the states of the user's aggregates."""


class Sessions(Core):
    """A session is stored as its first time, its last time and its states."""

    def __init__(self, shelf: Shelf, aggregates: Sequence[Aggregate], gap: int, longest: int | None) -> None:
        self._gap, self._longest = gap, longest
        self._ends: list[tuple[int, int, Key]] = []
        """A heap. An end that its session has since outgrown is skipped."""
        self._ties = count()
        super().__init__(shelf, [*aggregates, Min("time"), Max("time")])

    @property
    def due(self) -> int | None:
        times = [*map(self._pane_end, self._panes.starts[:1]), *(end for end, _, _ in self._ends[:1])]
        return min(times, default=None)

    def add(self, arrivals: Arrivals, errors: Errors | None = None) -> Errors:
        times = arrivals.times.tolist()
        return super().add(replace(arrivals, values=[*arrivals.values, times, times]), errors)

    def fire(self, watermark: int) -> Fired:
        fired = super().fire(watermark)
        return replace(fired, values=fired.values[:_FIRST])

    def _restore(self, found: Found) -> None:
        self._panes = Panes(self._shelf, self._fold)
        for key, slot, value in found:
            if slot == _SESSION:
                heappush(self._ends, (self._end(*value[:2]), next(self._ties), key))
            else:
                self._panes.at(slot)[key] = value

    def _add(self, arrivals: Arrivals) -> None:
        times = arrivals.times
        self._panes.add(arrivals, times - np.minimum(times % self._gap, times % (self._longest or self._gap)))

    def _close(self, watermark: int) -> list[Closed]:
        closed: list[Closed] = []
        starts = self._panes.starts
        while starts and self._pane_end(starts[0]) <= watermark:
            for key, states in self._panes.pop_first().items():
                closed += self._join(key, states)
        unfinished = self._panes.at(starts[0]) if starts else {}
        while self._ends and self._ends[0][0] <= watermark:
            end, _, key = heappop(self._ends)
            session = self._shelf.get(key, _SESSION)
            goes_on = key in unfinished and unfinished[key][_FIRST] < end
            if session and self._end(*session[:2]) == end and not goes_on:
                closed.append(self._finish(key, *session))
        return sorted(closed, key=itemgetter(2))

    def _join(self, key: Key, states: States) -> list[Closed]:
        """Returns the key's session so far, if the pane comes too long after it."""
        closed = []
        first, last = states[_FIRST:]
        if session := self._shelf.get(key, _SESSION):
            if first < self._end(*session[:2]):
                first, last = min(first, session[0]), max(last, session[1])
                states = self._fold.absorb(key, session[2], states)
            else:
                closed.append(self._finish(key, *session))
        self._shelf.put(key, _SESSION, [first, last, states])
        heappush(self._ends, (self._end(first, last), next(self._ties), key))
        return closed

    def _finish(self, key: Key, first: int, last: int, states: States) -> Closed:
        self._shelf.drop(key, _SESSION)
        self._spent.append((key, states))
        return key, first, self._end(first, last), states

    def _end(self, first: int, last: int) -> int:
        if self._longest is None:
            return last + self._gap
        return min(last + self._gap, next_multiple(first + self._longest - 1, self._longest))

    def _pane_end(self, start: int) -> int:
        return min(next_multiple(start, self._gap), next_multiple(start, self._longest or self._gap))
