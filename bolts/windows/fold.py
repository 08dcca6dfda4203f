"""Runs several aggregates side by side, so that a row changes all of them or none."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import numpy as np

from bolts.windows.aggregates import Aggregate, Refused
from bolts.windows.arrears import Arrears
from bolts.windows.collect import Chunks, Collect
from bolts.windows.groups import Groups, Integers, check_keys, pick
from bolts.windows.shelf import Key
from topology.api.columns import Errors
from topology.api.errors import HALTS, BadRecord
from topology.api.tuples import Column

States = list[Any]
"""Each aggregate's state. If merging them failed, they are empty and the reason follows them."""
Results = tuple[list[list[Any]], Errors]
"""A column for each aggregate, and the cells that have no result."""


@dataclass
class Arrivals:
    """Rows on their way into windows, as columns."""

    keys: Sequence[Column]
    times: Integers
    """Microseconds since the epoch."""
    values: Sequence[Any]
    """A column for each aggregate. `Count()` takes None."""
    triggers: Column | None = None
    """For sliding windows: whether each row has a window of its own. None is all."""

    def __len__(self) -> int:
        return len(self.times)

    def take(self, rows: list[int]) -> Arrivals:
        *values, triggers = (None if it is None else pick(it, rows) for it in (*self.values, self.triggers))
        return Arrivals([pick(column, rows) for column in self.keys], self.times[rows], values, triggers)

    def groups(self) -> Groups:
        return Groups.by_key(self.keys, len(self))


class Fold:
    def __init__(self, aggregates: Sequence[Aggregate], chunks: Chunks) -> None:
        self._aggregates = aggregates
        self._chunks = chunks
        self.arrears = Arrears()
        self._collected = [at for at, it in enumerate(aggregates) if isinstance(it, Collect)]
        self.collects = bool(self._collected)
        self.empty: States = [aggregate.start() for aggregate in aggregates]

    def admit(self, arrivals: Arrivals, add: Callable[[Arrivals], None], errors: Errors) -> Errors:
        """Calls `add` with the rows that are fit and not in `errors`, and returns all the others."""
        errors = check_keys(arrivals.keys) | errors
        for aggregate, column in zip(self._aggregates, arrivals.values, strict=True):
            errors = aggregate.check(column) | errors
        while len(errors) < len(arrivals):
            rows = np.delete(np.arange(len(arrivals)), list(errors)).tolist() if errors else None
            try:
                add(arrivals.take(rows) if rows else arrivals)
                break
            except Refused as refused:
                errors |= {rows[row] if rows else row: error for row, error in refused.errors.items()}
        return errors

    def add(self, groups: Groups, values: Sequence[Any], before: Sequence[States] = ()) -> list[States]:
        """Each group's states after its rows. If it raises `Refused`, nothing has changed."""
        columns = zip(*(before or [self.empty] * len(groups.keys)), strict=True)
        folded = [
            aggregate.fold(states, groups, column)
            for aggregate, states, column in zip(self._aggregates, columns, values, strict=True)
        ]
        for at in self._collected:
            folded[at] = list(map(self._chunks.seal, groups.keys, folded[at], strict=True))
        return list(map(list, zip(*folded, strict=True)))

    def combine(self, parts: Sequence[States]) -> States:
        """Parts go from early to late, and stay as they were. Read it once the arrears are settled."""
        return parts[0] if len(parts) == 1 else self.arrears.call(self._combine, parts)

    def absorb(self, key: Key, earlier: States, later: States) -> States:
        """`combine`, for a result that is kept in place of its parts."""
        return self.arrears.call(self._absorb, key, earlier, later)

    def discard(self, cells: Iterable[tuple[Key, States]]) -> None:
        for key, states in cells if self.collects else ():
            for at in self._collected:
                self._chunks.drop(key, states[at])

    def results(self, keys: Sequence[Key], cells: Sequence[States], begun: Results | None = None) -> Results:
        """Adds to `begun`, so that the next call goes on from where this one met an outage."""
        columns, errors = begun or ([[] for _ in self._aggregates], {})
        if max(map(len, cells), default=0) > len(columns):
            errors |= {
                at: BadRecord(f"The window's parts could not be merged. {cell[-1]}")
                for at, cell in enumerate(cells)
                if len(cell) > len(columns)
            }
        for at, (aggregate, column) in enumerate(zip(self._aggregates, columns, strict=True)):
            done = len(column)
            states = list(map(itemgetter(at), cells[done:]))
            if at in self._collected:
                states = list(map(self._chunks.read, keys[done:], states, strict=True))
            values, failures = aggregate.result_column(states)
            for row, error in failures.items():
                if isinstance(error, HALTS):
                    column += values[:row]
                    raise error
                errors.setdefault(done + row, error)
            column += values
        return columns, errors

    def _combine(self, parts: Sequence[States]) -> States:
        try:
            columns = zip(self._aggregates, zip(*parts, strict=True), strict=True)
            return [aggregate.combine(states) for aggregate, states in columns]
        except HALTS:
            raise
        except Exception as error:
            # A part that has failed before is longer, so it ends up here too, and keeps its reason.
            return max(*parts, [*self.empty, f"{type(error).__name__}: {error}"], key=len)

    def _absorb(self, key: Key, earlier: States, later: States) -> States:
        states = self._combine([earlier, later])
        if len(states) > len(self.empty):
            self.discard([(key, earlier), (key, later)])
            return states
        for at in self._collected:
            states[at] = self._chunks.seal(key, states[at])
        return states
