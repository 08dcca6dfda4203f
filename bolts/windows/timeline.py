"""Holds rows one by one, and gives them back in order of time."""

from collections.abc import Iterator
from heapq import heapify, heappop, heappush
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
        for time, key, trigger, states in zip(arrivals.times.tolist(), keys, triggers, cells, strict=True):
            self._serial += 1
            self._shelf.put(key, self._serial, [time, trigger, states])
            heappush(self._waiting, (time, self._serial, 0, Moment(time, self._serial, key, trigger, states)))

    def release(self, before: int) -> Iterator[Moment]:
        """They stay on the shelf, and come again after a restart, until they are dropped."""
        while self._waiting and self._waiting[0][0] < before:
            yield heappop(self._waiting)[-1]

    def disarm(self, moment: Moment) -> None:
        self._shelf.put(moment.key, moment.serial, [moment.time, False, moment.states])

    def drop(self, moment: Moment) -> None:
        self._shelf.drop(moment.key, moment.serial)
