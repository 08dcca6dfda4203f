"""Failed messages that a spout with its own `fail` is expected to emit again.

Until it does, their lanes cannot count as finished. But a spout never says that it has given one up, so after
a while the engine replays that one itself.
"""

from collections import OrderedDict
from collections.abc import Callable
from dataclasses import replace
from math import inf
from typing import Any

from topology.engine.cargo import Messages, Sender
from topology.engine.origin import Origin
from topology.engine.table import Table

_PATIENCE = 30.0
_REMEMBERED = 100_000


class HandedBack:
    def __init__(self, origin: Origin, clock: Callable[[], float]) -> None:
        self._origin = origin
        self._clock = clock
        self._awaited: OrderedDict[Any, tuple[Messages, float]] = OrderedDict()
        self._replayed: OrderedDict[Any, Messages] = OrderedDict()

    def add(self, messages: Messages) -> None:
        for row, id in enumerate(messages.ids):
            if id is not None:
                if id in self._awaited:
                    self._replay(id)
                self._awaited[id] = messages.take(slice(row, row + 1)), self._clock() + _PATIENCE

    def step(self, is_exhausted: bool) -> float:
        """Returns when to be called again."""
        due = inf
        while self._awaited:
            id, (_, until) = next(iter(self._awaited.items()))
            if not is_exhausted and self._clock() < until:
                return min(due, until)
            self._replay(id)
            due = -inf
        return due

    def recognise(self, table: Table, ids: Any) -> dict[int, Messages]:
        """The earlier attempts of these rows. Their values must match too, since a spout may reuse ids."""
        if ids is None or not (self._awaited or self._replayed):
            return {}
        earlier = (self._awaited[id][0] if id in self._awaited else self._replayed.get(id) for id in ids)
        return {
            row: first
            for row, first in enumerate(earlier)
            if first and repr(first.table.tuple_at(0)) == repr(table.tuple_at(row))
        }

    def take_over(self, messages: Messages, earlier: dict[int, Messages]) -> None:
        """Has each replay stand in for its first attempt, which has held its lane back meanwhile."""
        for row, first in earlier.items():
            self._replayed.pop(id := messages.ids[row], None)
            if id in self._awaited:
                del self._awaited[id]
                self._origin.frontier.finish(messages.serials[row : row + 1])
                messages.serials[row] = first.serials[0]

    def _replay(self, id: Any) -> None:
        self._replayed[id], _ = self._awaited.pop(id)
        self._origin.resend(replace(self._replayed[id], sender=Sender(), ids=None))
        if len(self._replayed) > _REMEMBERED:
            self._replayed.popitem(last=False)
