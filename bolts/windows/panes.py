"""Panes: spans of time that no window's edge divides, so that a row is added once however many it is in."""

from bisect import bisect_left, insort
from itertools import pairwise

import numpy as np

from bolts.windows.fold import Arrivals, Fold, States
from bolts.windows.groups import Integers
from bolts.windows.shelf import Key, Shelf

Pane = dict[Key, States]


def pane_starts(times: Integers, size: int, hop: int) -> Integers:
    """For windows that end on multiples of `hop`: the latest start or end up to each time."""
    return times - np.minimum(times % hop, (times + size) % hop)


def next_multiple[Times: (int, Integers)](time: Times, step: int) -> Times:
    """The first above `time`."""
    return time - time % step + step


class Panes:
    def __init__(self, shelf: Shelf, fold: Fold) -> None:
        self._shelf = shelf
        self._fold = fold
        self._panes: dict[int, Pane] = {}
        self.starts: list[int] = []
        """Rising."""

    def at(self, start: int) -> Pane:
        if start not in self._panes:
            self._panes[start] = {}
            insort(self.starts, start)
        return self._panes[start]

    def add(self, arrivals: Arrivals, starts: Integers) -> None:
        """`starts` has each row's pane."""
        groups, slots = arrivals.groups().divided(starts)
        edges = [0, *(np.flatnonzero(np.diff(slots)) + 1).tolist(), len(slots)]
        runs = [(int(slots[first]), slice(first, stop)) for first, stop in pairwise(edges)]
        before, empty = [], self._fold.empty
        for start, run in runs:
            pane = self._panes.get(start, {})
            before += [pane.get(key, empty) for key in groups.keys[run]]
        after = self._fold.add(groups, arrivals.values, before)
        for start, run in runs:
            self.at(start).update(zip(groups.keys[run], after[run], strict=True))
            self._shelf.put_all(groups.keys[run], start, after[run])

    def before(self, time: int) -> list[Pane]:
        return [self._panes[start] for start in self.starts[: bisect_left(self.starts, time)]]

    def pop_first(self) -> Pane:
        start = self.starts.pop(0)
        self._shelf.drop_all(self._panes[start], start)
        return self._panes.pop(start)
