"""What every kind of window does, free of any bolt. Times are microseconds since the epoch."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from bolts.windows.aggregates import Aggregate
from bolts.windows.collect import Chunks
from bolts.windows.fold import Arrivals, Fold, Results, States
from bolts.windows.groups import Integers, columns_of
from bolts.windows.shelf import Key, Shelf
from topology.api.columns import Errors

SECOND = 10**6
NEVER = -(1 << 62)
"""The watermark before it has started."""
END = 1 << 62
"""The watermark once nothing more can come."""

Found = list[tuple[Key, Any, Any]]
Closed = tuple[Key, int, int, States]
"""A key, the start and the end of its window, and what it held."""


@dataclass
class Fired:
    """Windows that have closed, as columns."""

    keys: Sequence[Key] = ()
    starts: Sequence[int] = ()
    ends: Sequence[int] = ()
    values: Sequence[list[Any]] = ()
    """A column for each aggregate."""
    errors: Errors = field(default_factory=dict)
    """The windows that have no result."""


class Core:
    """The open windows of all keys. All that must last is on the shelf, and the rest is an index of it."""

    def __init__(self, shelf: Shelf, aggregates: Sequence[Aggregate]) -> None:
        found = shelf.take_found()
        self._shelf = shelf
        self._fold = Fold(aggregates, Chunks(shelf, found))
        self._spent: list[tuple[Key, States]] = []
        """States that no open window needs. Their chunks go once the results have been read."""
        self._closed: list[Closed] = []
        self._results: Results = [[] for _ in aggregates], {}
        """These two wait here until all the results have been read, which an outage may put off."""
        self._restore([entry for entry in found if not Chunks.owns(entry[1])])

    @property
    def due(self) -> int | None:
        """The watermark at which `fire` next has work."""
        raise NotImplementedError

    def earliest(self, watermarks: Integers) -> Integers:
        """For each watermark, the first time that is not late."""
        return watermarks

    def add(self, arrivals: Arrivals, errors: Errors | None = None) -> Errors:
        """Adds the rows that are not in `errors`, none of them late. Returns all that left no trace."""
        return self._fold.admit(arrivals, self._add, errors or {})

    def fire(self, watermark: int) -> Fired:
        """Closes the windows that no time from `watermark` on can change."""
        fired = Fired()
        self._closed += self._close(watermark)
        self._fold.arrears.settle()
        if self._closed:
            keys, starts, ends, cells = columns_of(self._closed)
            fired = Fired(keys, starts, ends, *self._fold.results(keys, cells, self._results))
            self._closed, self._results = [], ([[] for _ in fired.values], {})
        self._fold.discard(self._spent)
        self._spent = []
        return fired

    def _restore(self, found: Found) -> None:
        raise NotImplementedError

    def _add(self, arrivals: Arrivals) -> None:
        """Must change nothing before `Fold.add` has returned."""
        raise NotImplementedError

    def _close(self, watermark: int) -> list[Closed]:
        raise NotImplementedError
