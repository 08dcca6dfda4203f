"""Holds a task's inputs until all before them in their lane are finished, and then gives them in order."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import inf

import numpy as np

from topology.api.graph import Topology
from topology.engine.keeping.pages import Changes, Kind, pack_tables, unpack_tables
from topology.engine.table import Table, groups_of, merge_tables
from topology.engine.upstream import salt_of


@dataclass(slots=True, eq=False)
class _Run:
    """Tuples of one channel, by number."""

    table: Table
    lane: int
    low: int
    high: int
    page: int | None = None


class Sequencer:
    def __init__(self, pages: Mapping[int, bytes], topology: Topology) -> None:
        self._topology = topology
        self._channels: dict[int, list[_Run]] = {}
        self._unsaved: dict[_Run, None] = {}
        self._spent: list[int] = []
        self._next_page = max(pages, default=0) + 1
        for page, body in pages.items():
            (table,) = unpack_tables(body, topology)
            run = _run_of(table)
            run.page = page
            self._channels.setdefault(run.lane ^ salt_of(table.stream), []).append(run)

    @property
    def lanes(self) -> dict[int, int]:
        """Of the tuples that it holds, by channel."""
        return {channel: runs[0].lane for channel, runs in self._channels.items()}

    @property
    def has_changes(self) -> bool:
        return bool(self._unsaved or self._spent)

    def hold(self, table: Table) -> None:
        salt = salt_of(table.stream)
        for lane, rows in groups_of(table.identities[0]):
            run = _run_of(_by_number(table.take(rows)))
            self._channels.setdefault(lane ^ salt, []).append(run)
            self._unsaved[run] = None

    def ready_rows(self, bound_of: Callable[[int], float]) -> int:
        """At least as many as can be released."""
        bounds = ((runs, bound_of(runs[0].lane)) for runs in self._channels.values())
        return sum(len(run.table) for runs, bound in bounds for run in runs if run.low < bound)

    def release(self, bound_of: Callable[[int], float], limit: int) -> Table | None:
        """Up to `limit` tuples of one channel, whose numbers are below their lane's bound."""
        for channel, runs in self._channels.items():
            if first := _first_runs(runs, bound := bound_of(runs[0].lane), limit):
                return self._take(channel, first, bound, limit)
        return None

    def changes(self) -> Changes:
        changes: Changes = dict.fromkeys((Kind.HELD, page) for page in self._spent)
        for run in self._unsaved:
            if run.page is None:
                run.page, self._next_page = self._next_page, self._next_page + 1
            changes[Kind.HELD, run.page] = pack_tables([run.table], self._topology)
        self._unsaved, self._spent = {}, []
        return changes

    def _take(self, channel: int, first: list[_Run], bound: float, limit: int) -> Table:
        table = _by_number(merge_tables([run.table for run in first]))
        count = min(len(table) if bound == inf else int(table.identities[1].searchsorted(bound)), limit)
        taken = set(first)
        left = [run for run in self._channels.pop(channel) if run not in taken]
        pages = [run.page for run in first if run.page is not None]
        for run in first:
            self._unsaved.pop(run, None)
        if count < len(table):
            # It keeps the earliest page's number, so that a message's tuples stay in the order they came in.
            left.insert(0, rest := _run_of(table.take(slice(count, None))))
            rest.page = pages.pop(0) if pages else None
            self._unsaved[rest] = None
        self._spent += pages
        if left:
            self._channels[channel] = left  # At the back, so that the other channels get their turns.
        return table.take(slice(count))


def _first_runs(runs: list[_Run], bound: float, limit: int) -> list[_Run]:
    """Those that the first `limit` tuples below the bound may be in, in the order that they came in."""
    chosen: set[_Run] = set()
    rows, high = 0, -inf
    for run in sorted((run for run in runs if run.low < bound), key=lambda run: run.low):
        if rows < limit:
            rows, high = rows + len(run.table), max(high, run.high)
        elif run.low > high:
            break
        chosen.add(run)
    return [run for run in runs if run in chosen]


def _by_number(table: Table) -> Table:
    numbers = table.identities[1]
    return table if (numbers[1:] >= numbers[:-1]).all() else table.take(np.argsort(numbers, kind="stable"))


def _run_of(table: Table) -> _Run:
    lanes, numbers, _ = table.identities
    return _Run(table, int(lanes[0]), int(numbers[0]), int(numbers[-1]))
