"""The groupings: which of a subscriber's tasks gets which rows."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from topology.api.graph import Grouping, Subscription
from topology.api.remembering import BY_CHANCE
from topology.engine.flow import Window
from topology.engine.hashing import hash_rows
from topology.engine.identity import Identities, LaneKind, mix
from topology.engine.table import Ints, Selection, Table, groups_of, ints

Shares = Sequence[tuple[int | Exception, Selection]]
"""Rows for each task. An exception stands in for the task where a user's grouping raised."""

_EVERY_ROW = slice(None)


class Route:
    """Sends every row to every one of `windows`' tasks. Subclasses choose among them."""

    def __init__(self, subscription: Subscription, windows: Mapping[int, Window]) -> None:
        self.subscription = subscription
        self._windows = windows
        self._tasks = list(windows)

    def room(self) -> int:
        return min([window.room for window in self._windows.values()])

    def split(self, table: Table) -> Shares:
        if table.tasks is None:
            return self._choose(table)
        return [(task, rows) for task, rows in groups_of(table.tasks) if task in self._windows]

    def _choose(self, table: Table) -> Shares:
        return [(task, _EVERY_ROW) for task in self._tasks]


class ShuffleRoute(Route):
    def __init__(
        self, subscription: Subscription, windows: Mapping[int, Window], local: Sequence[int]
    ) -> None:
        super().__init__(subscription, windows)
        self._tiers = [local, [task for task in windows if task not in local]]
        self._dealt = dict.fromkeys(windows, 0)

    def room(self) -> int:
        return sum([window.room for window in self._windows.values()])

    def _choose(self, table: Table) -> Shares:
        counts = dict.fromkeys(self._tasks, 0)
        left = len(table)
        for tier in self._tiers:
            fitting = min(left, sum(self._windows[task].room for task in tier))
            _level(counts, fitting, self._dealt, {task: self._windows[task].slack for task in tier})
            left -= fitting
        if left:
            backlogs = {task: window.backlog + counts[task] for task, window in self._windows.items()}
            _level(counts, left, backlogs, dict.fromkeys(self._tasks, left))
        shares, start = [], 0
        for task, count in counts.items():
            if count:
                shares.append((task, slice(start, start + count)))
                start += count
        return shares


def _level(counts: dict[int, int], rows: int, loads: dict[int, int], rooms: dict[int, int]) -> None:
    """Adds `rows` to `counts` so as to even out `loads`, within `rooms`, where they must fit."""
    while rows:
        tasks = sorted((task for task in rooms if rooms[task]), key=loads.__getitem__)
        # Pour into the lowest, and take in the next only if the level would rise past it.
        total, wet = rows, 0
        while wet < len(tasks) and (not wet or loads[tasks[wet]] * wet < total):
            total += loads[tasks[wet]]
            wet += 1
        for task in tasks[:wet]:
            share = min(max(total // wet - loads[task], 0) or int(rows < wet), rooms[task], rows)
            counts[task] += share
            loads[task] += share
            rooms[task] -= share
            rows -= share


class FieldsRoute(Route):
    def room(self) -> int:
        return super().room() * len(self._tasks)

    def _choose(self, table: Table) -> Shares:
        rows = table.rows()
        hashes = hash_rows([rows.column(key) for key in self.subscription.keys])
        return [(self._tasks[index], where) for index, where in groups_of(self._indexes(hashes))]

    def _indexes(self, hashes: NDArray[np.uint64]) -> Ints:
        return (hashes % np.uint64(len(self._tasks))).astype(np.int64)


class IdentityRoute(FieldsRoute):
    """Stands in for a shuffle where a replay must reach the task that has seen its tuple."""

    def _choose(self, table: Table) -> Shares:
        indexes = spread_identities(table.identities, len(self._tasks))
        return [(self._tasks[index], where) for index, where in groups_of(indexes)]


def spread_identities(identities: Identities, count: int) -> Ints:
    """Neighbours stay together, since runs are cheap. A publisher's id keeps only its key in a redelivery."""
    lanes, numbers, keys = identities
    hashes: Ints = np.where(lanes & 3 == LaneKind.NAMED, keys, mix(lanes, numbers >> 4))
    return hashes % count


class PartialKeyRoute(FieldsRoute):
    def __init__(self, subscription: Subscription, windows: Mapping[int, Window]) -> None:
        super().__init__(subscription, windows)
        self._sent = [0] * len(windows)

    def _indexes(self, hashes: NDArray[np.uint64]) -> Ints:
        count, sent = len(self._tasks), self._sent
        firsts = super()._indexes(hashes)
        seconds = (firsts + 1 + (hashes >> np.uint64(32)).astype(np.int64) % (count - 1)) % count
        chosen = []
        for first, second in zip(firsts.tolist(), seconds.tolist(), strict=True):
            index = first if sent[first] <= sent[second] else second
            sent[index] += 1
            chosen.append(index)
        return ints(chosen)


class CustomRoute(Route):
    def _choose(self, table: Table) -> Shares:
        choose, tasks = self.subscription.chooser, tuple(self._tasks)
        assert choose
        shares: dict[int | Exception, list[int]] = {}
        for row, tup in enumerate(table.rows()):
            targets: Sequence[int | Exception]
            try:
                chosen = choose(tup, tasks)
                targets = [chosen] if isinstance(chosen, int) else list(chosen)
                if not self._windows.keys() >= set(targets):
                    raise ValueError(f"its custom grouping chose {chosen}, but its tasks are {list(tasks)}")
            except Exception as error:
                targets = [error]
            for target in targets:
                shares.setdefault(target, []).append(row)
        return [(target, ints(rows)) for target, rows in shares.items()]


def route_for(
    subscription: Subscription, windows: Mapping[int, Window], local: Sequence[int], remembers: bool
) -> Route:
    """`windows` has all the subscriber's tasks, and `local` those in the sender's worker."""
    grouping = subscription.grouping
    if remembers and grouping in BY_CHANCE and len(windows) > 1:
        return IdentityRoute(subscription, windows)
    if grouping is Grouping.GLOBAL:
        windows = {min(windows): windows[min(windows)]}
    elif grouping is Grouping.LOCAL_OR_SHUFFLE and local:
        windows = {task: windows[task] for task in local}
    if grouping is Grouping.CUSTOM:
        return CustomRoute(subscription, windows)
    if len(windows) == 1 or grouping in (Grouping.ALL, Grouping.DIRECT):
        return Route(subscription, windows)
    if grouping is Grouping.FIELDS:
        return FieldsRoute(subscription, windows)
    if grouping is Grouping.PARTIAL_KEY:
        return PartialKeyRoute(subscription, windows)
    return ShuffleRoute(subscription, windows, local)
