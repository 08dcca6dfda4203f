"""Holds rows one by one, and gives them back in order of time."""

from collections.abc import Iterator, Sequence
from heapq import heapify, heappop, heappush
from itertools import count
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from bolts.windows.core import Found
from bolts.windows.fold import Arrivals, Fold, States
from bolts.windows.groups import Groups, pick
from bolts.windows.shelf import Key, Shelf


class Moment(NamedTuple):
    """One row."""

    time: int
    serial: int
    """Its slot on the shelf. It rises with arrival."""
    key: Key
    triggers: bool
    states: States


_PLACE = attrgetter("key", "serial")


class Timeline:
    def __init__(self, shelf: Shelf, fold: Fold, found: Found) -> None:
        self._shelf = shelf
        self._fold = fold
        # Serials of two earlier tasks may be equal, and keys need not be comparable.
        self._waiting = [
            (time, serial, tie, Moment(time, serial, key, triggers, states))
            for tie, (key, serial, (time, triggers, states)) in enumerate(found)
        ]
        heapify(self._waiting)
        self._serial = max((serial for _, serial, _ in found), default=0)

    @property
    def first(self) -> int | None:
        return self._waiting[0][0] if self._waiting else None

    def add(self, arrivals: Arrivals) -> None:
        groups = arrivals.groups()
        keys = pick(groups.keys, groups.codes.tolist())
        cells = self._fold.add(Groups(keys, np.arange(len(keys))), arrivals.values)
        triggers = [True] * len(keys) if arrivals.triggers is None else map(bool, arrivals.triggers)
        moments = list(map(Moment, arrivals.times.tolist(), count(self._serial + 1), keys, triggers, cells))
        self._serial += len(moments)
        self._shelf.put_each(map(_PLACE, moments), [[it.time, it.triggers, it.states] for it in moments])
        for moment in moments:
            heappush(self._waiting, (moment.time, moment.serial, 0, moment))

    def release(self, before: int) -> Iterator[Moment]:
        """They stay on the shelf, and come again after a restart, until they are dropped."""
        while self._waiting and self._waiting[0][0] < before:
            yield heappop(self._waiting)[-1]

    def disarm(self, moments: Sequence[Moment]) -> None:
        self._shelf.put_each(map(_PLACE, moments), [[it.time, False, it.states] for it in moments])

    def drop(self, moments: Sequence[Moment]) -> None:
        self._shelf.drop_each(map(_PLACE, moments))
