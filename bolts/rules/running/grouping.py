"""From items to what the windows' core keeps, and from its closed windows to a rule's rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, groupby
from typing import Any, NamedTuple

from bolts.rules.functions.aggregates import First
from bolts.rules.language.compiler import WindowPlan
from bolts.rules.language.operators import as_rank
from bolts.rules.language.program import Input, Origin
from bolts.rules.running.stamping import Stamping
from bolts.windows.collect import Collect
from bolts.windows.core import Fired
from bolts.windows.groups import Groups, Integers, columns_of
from bolts.windows.shapes import Hopping
from topology.api.columns import Errors, apply_each
from topology.api.tuples import Column

Item = list[Any] | None


class Group(NamedTuple):
    key: Sequence[Any]
    carried: Sequence[Any] | None
    results: Sequence[Any] = ()
    error: Exception | None = None


@dataclass
class Window:
    """One that has closed. Its edges are milliseconds since the epoch."""

    start: int
    end: int
    rows: list[dict[str, Any]] | None = None
    """None if it has no result. A window with no aggregates that nothing came into has an empty one."""
    failures: list[tuple[Group, Exception]] = field(default_factory=list)


class Grouping:
    """The core groups and aggregates if it can. But sliding, session and count windows span all keys.

    With keys they hold the items, which are then grouped here. A window with no aggregates holds them too.
    """

    def __init__(self, plan: WindowPlan, is_event_time: bool) -> None:
        self._plan = plan
        self._per_group = [First(), *plan.aggregates]
        self._is_grouped = bool(plan.key_count or plan.aggregates)
        self._in_core = self._is_grouped and (isinstance(plan.shape, Hopping) or not plan.key_count)
        self._stamping = Stamping(self._per_group if self._in_core else [Collect()], is_event_time)
        self.aggregates = self._stamping.aggregates

    def columns(self, items: Sequence[Item], times: Integers) -> tuple[Sequence[Column], Sequence[Column]]:
        """The keys and the values for the core."""
        if not self._in_core:
            return [], self._stamping.stamped([items], times)
        rejected = [None] * len(self._per_group)
        keys, values = self._split([item or rejected for item in items])
        return keys, self._stamping.stamped(values, times)

    def windows(self, fired: Fired) -> Iterator[tuple[int, list[Group]]]:
        """Each window's first place in `fired`, and its groups."""
        places = range(len(fired.keys))
        spans_keys = self._in_core and self._plan.key_count
        for _, run in groupby(places, fired.ends.__getitem__ if spans_keys else None):
            cells = list(run)
            yield cells[0], [group for at in cells for group in self._groups(fired, at)]

    def finish(self, window: Window, groups: Sequence[Group], now: int) -> Window:
        plan = self._plan
        window.failures = [(group, group.error) for group in groups if group.error]
        sound = [group for group in groups if not group.error]
        alike = {Origin.START: window.start, Origin.END: window.end, Origin.NOW: now}

        def read(input: Input) -> Column:
            if not isinstance(input.name, int):
                return [alike[input.origin]] * len(sound)
            if input.origin is Origin.AGGREGATE:
                return [group.results[input.name] for group in sound]
            return [(group.carried or plan.nothing_carried)[input.name] for group in sound]

        ranked, _, errors = plan.finish.run(read, range(len(sound)))
        window.failures += [(sound[at], error) for at, error in errors.items()]
        is_empty = not groups and not self._is_grouped and isinstance(plan.shape, Hopping)
        if ranked or is_empty:
            window.rows = [row for row, *_ in _sorted(ranked, plan.descending)[: plan.limit]]
        return window

    def _split(self, items: Sequence[list[Any]]) -> tuple[Sequence[Column], Sequence[Column]]:
        columns = columns_of(items)
        return columns[: self._plan.key_count], columns[self._plan.key_count :]

    def _groups(self, fired: Fired, at: int) -> list[Group]:
        kept = [column[at] for column in fired.values[: len(self.aggregates)]]
        carried, *results = self._stamping.unstamped(kept)
        if not self._in_core:
            items = list(filter(None, carried))
            return self._grouped(items) if items and self._is_grouped else [Group((), it[0]) for it in items]
        # Of the windows that no row has passed into, only an empty one with no keys has a result.
        if carried is None and (self._plan.key_count or not isinstance(self._plan.shape, Hopping)):
            return []
        return [Group(fired.keys[at], carried, results, fired.errors.get(at))]

    def _grouped(self, items: Sequence[list[Any]]) -> list[Group]:
        keys, columns = self._split(items)
        groups = Groups.by_key(keys, len(items))
        values = []
        errors: Errors = {}
        for aggregate, column in zip(self._per_group, columns, strict=True):
            states = aggregate.fold([aggregate.start() for _ in groups.keys], groups, column)
            results, faults = apply_each(
                _flat if isinstance(aggregate, Collect) else aggregate.result, states
            )
            values.append(results)
            errors |= faults
        return [
            Group(key, carried, results, errors.get(at))
            for at, (key, carried, *results) in enumerate(zip(groups.keys, *values, strict=True))
        ]


def _flat(parts: Sequence[list[Any]]) -> list[Any]:
    return list(chain.from_iterable(parts))


def _sorted(ranked: list[Any], descending: Sequence[bool]) -> list[Any]:
    """NULLs come last in both directions."""
    for place, reverse in reversed(list(enumerate(descending, 1))):
        known = [each for each in ranked if each[place] is not None]
        known.sort(key=lambda each: as_rank(each[place]), reverse=reverse)
        ranked = known + [each for each in ranked if each[place] is None]
    return ranked
