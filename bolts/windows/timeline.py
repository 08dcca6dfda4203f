"""Holds rows one by one, and gives them back in order of time."""

from collections.abc import Sequence
from heapq import heapify, heappop, heappush
from itertools import count, repeat

import numpy as np
from msgspec import Struct

from bolts.windows.core import Found
from bolts.windows.fold import Arrivals, Fold, States
from bolts.windows.groups import Groups, pick
from bolts.windows.shelf import Entry, Key, Shelf


class Moment(Struct, order=True, gc=False):
    """One row. They sort by time, and then by arrival."""

    time: int
    rank: int
    key: Key
    entry: Entry
    """Its slot is a number that rises with arrival."""
    triggers: bool
    states: States


class Timeline:
    def __init__(self, shelf: Shelf, fold: Fold, found: Found) -> None:
        self._shelf = shelf
        self._fold = fold
        # The slots of two earlier tasks may be equal, so they cannot be the ranks.
        found = sorted(found, key=lambda it: it[1])
        self._waiting = [
            Moment(time, rank, key, shelf.entry(key, slot), triggers, states)
            for rank, (key, slot, (time, triggers, states)) in enumerate(found, -len(found))
        ]
        heapify(self._waiting)
        self._slot = found[-1][1] + 1 if found else 0

    @property
    def first(self) -> int | None:
        return self._waiting[0].time if self._waiting else None

    def add(self, arrivals: Arrivals) -> None:
        groups = arrivals.groups()
        keys = pick(groups.keys, groups.codes.tolist())
        cells = self._fold.add(Groups(keys, np.arange(len(keys))), arrivals.values)
        triggers = repeat(True) if arrivals.triggers is None else map(bool, arrivals.triggers)
        entries = list(map(self._shelf.entry, keys, count(self._slot)))
        moments = list(
            map(Moment, arrivals.times.tolist(), count(self._slot), keys, entries, triggers, cells)
        )
        self._slot += len(moments)
        self._shelf.set(entries, [[it.time, it.triggers, it.states] for it in moments])
        for moment in moments:
            heappush(self._waiting, moment)

    def release(self, before: int) -> list[Moment]:
        """They stay on the shelf, and come again after a restart, until they are dropped."""
        moments, waiting = [], self._waiting
        while waiting and waiting[0].time < before:
            moments.append(heappop(waiting))
        return moments

    def disarm(self, moments: Sequence[Moment]) -> None:
        self._shelf.set([it.entry for it in moments], [[it.time, False, it.states] for it in moments])

    def drop(self, moments: Sequence[Moment]) -> None:
        self._shelf.delete([it.entry for it in moments])
