"""Aggregates by key that no window ever closes."""

from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import repeat
from operator import iadd, itemgetter
from typing import Any

import numpy as np

from bolts.windows.aggregates import Aggregate
from bolts.windows.base import Aggregating, values_for
from bolts.windows.collect import Chunks, Collect
from bolts.windows.declaring import Fields, distinct, field_names, named_aggregates, require_fields
from bolts.windows.fold import Arrivals, Fold
from bolts.windows.groups import Grouper, Groups
from bolts.windows.shelf import Key, Shelves
from topology.api.columns import Errors
from topology.api.components import Outputs
from topology.api.context import Context
from topology.api.errors import GraphError
from topology.api.tuples import Rows, Stream


class Running(Aggregating):
    """Emits a key and its aggregates so far whenever they change. Tuples that come together give one emit."""

    def __init__(self, *, key: Fields = None, aggregates: Mapping[str, Aggregate]) -> None:
        self.key = field_names("key", key)
        self.aggregates = named_aggregates(aggregates, merged=False)
        self._fields = distinct([*self.key, *self.aggregates])
        if any(isinstance(aggregate, Collect) for aggregate in self.aggregates.values()):
            raise GraphError("Collect would grow without end in Running. Use it in a Window.")

    def declare_outputs(self, inputs: Sequence[Stream]) -> Outputs:
        for stream in inputs:
            require_fields(stream, [*self.key, *(it.field for it in self.aggregates.values())])
        return self._fields

    def prepare(self, context: Context) -> None:
        self._resume(f"Running by {list(self.key)} of {list(self.aggregates.values())}")
        self._fold = Fold(list(self.aggregates.values()), Chunks(Shelves(self.memory)[None], []))
        self._may_refuse = any(aggregate.may_refuse for aggregate in self.aggregates.values())
        self._clear_waiting()

    def process(self, rows: Rows, lane: int) -> Errors:
        keys = [rows.column(field) for field in self.key]
        values = values_for(self.aggregates.values(), rows)
        arrivals = Arrivals(keys, np.zeros(len(rows), np.int64), values)
        return self._fold.admit(arrivals, self._add_now if self._may_refuse else self._put_off, {})

    def flush(self) -> None:
        """Rows that cannot fail wait for the checkpoint, so that each key is worked on and emitted once."""
        if self._waiting.rows:
            self._add(self._waiting.groups(), list(map(_chained, *self._waiting_values, strict=True)))
            self._clear_waiting()

    def _clear_waiting(self) -> None:
        self._waiting = Grouper(len(self.key))
        self._waiting_values: list[Sequence[Any]] = []

    def _put_off(self, arrivals: Arrivals) -> None:
        """Keys are grouped at once, while they are in the processor's cache, and repeats need not be kept."""
        self._waiting.add(arrivals.keys, len(arrivals))
        self._waiting_values.append(arrivals.values)

    def _add_now(self, arrivals: Arrivals) -> None:
        self._add(arrivals.groups(), arrivals.values)

    def _add(self, groups: Groups, values: Sequence[Any]) -> None:
        key_columns = [list(map(itemgetter(at), groups.keys)) for at in range(len(self.key))]
        entries = _entries(groups.keys, key_columns)
        before = list(map(self.memory.entries.get, entries, repeat(self._fold.empty)))
        after = self._fold.add(groups, values, before)
        results, errors = self._fold.results(groups.keys, after)  # First, since it may meet an outage.
        self.memory.entries.update(zip(entries, after, strict=True))
        self.memory.changed(entries)
        self._emit_results(self._fields, key_columns + results, errors, own=len(self.key))


def _chained(*columns: Any) -> Any:
    return None if columns[0] is None else reduce(iadd, columns, [])


def _entries(keys: list[Key], columns: list[list[Any]]) -> list[Any]:
    """A lone value is its own entry, which is far quicker to save. A tuple would be taken for several."""
    if len(columns) != 1:
        return keys
    if tuple not in map(type, columns[0]):
        return columns[0]
    return [key if isinstance(key[0], tuple) else key[0] for key in keys]
