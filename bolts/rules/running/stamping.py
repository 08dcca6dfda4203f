"""Events may come out of order. So an aggregate that minds order keeps each value as [its time, it]."""

from collections.abc import Sequence
from operator import itemgetter
from typing import Any

from bolts.rules.functions.aggregates import First, Last
from bolts.windows.aggregates import Aggregate
from bolts.windows.collect import Collect
from bolts.windows.groups import Integers
from topology.api.tuples import Column

_TIME = itemgetter(0)


class _Earliest(First):
    def combine(self, states: Sequence[Any]) -> Any:
        return min(filter(None, states), key=_TIME, default=None)


class _Latest(First):
    def combine(self, states: Sequence[Any]) -> Any:
        return max(filter(None, reversed(states)), key=_TIME, default=None)


_BY_TIME: dict[type, type[Aggregate]] = {First: _Earliest, Last: _Latest, Collect: Collect}


class Stamping:
    def __init__(self, aggregates: Sequence[Aggregate], is_event_time: bool) -> None:
        self._places = [at for at, it in enumerate(aggregates) if is_event_time and type(it) in _BY_TIME]
        self.aggregates = list(aggregates)
        for at in self._places:
            self.aggregates[at] = _BY_TIME[type(aggregates[at])]()

    def stamped(self, columns: Sequence[Column], times: Integers) -> list[Column]:
        columns = list(columns)
        for at in self._places:
            pairs = zip(times.tolist(), columns[at], strict=True)
            columns[at] = [None if value is None else [time, value] for time, value in pairs]
        return columns

    def unstamped(self, results: Sequence[Any]) -> list[Any]:
        results = list(results)
        for at in self._places:
            if kept := results[at]:
                is_many = isinstance(self.aggregates[at], Collect)
                results[at] = [it[1] for it in sorted(filter(None, kept), key=_TIME)] if is_many else kept[1]
        return results
