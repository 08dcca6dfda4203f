"""Failed messages that a spout with its own `fail` is expected to emit again.

Until it does, their lanes cannot count as finished. But a spout never says that it has given one up, so after
a while the engine replays that one itself.
"""

from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, replace
from math import inf
from typing import Any

from topology.engine.cargo import Messages, Sender
from topology.engine.identity import LaneKind, kind_of
from topology.engine.origin import Origin
from topology.engine.table import Table

_PATIENCE = 30.0
_REMEMBERED = 100_000


@dataclass(slots=True)
class _Awaited:
    message: Messages
    key: int
    values: str
    until: float


class HandedBack:
    def __init__(self, origin: Origin, clock: Callable[[], float]) -> None:
        self._origin = origin
        self._clock = clock
        self._awaited: OrderedDict[Any, _Awaited] = OrderedDict()
        self._ids_by_key: dict[int, Any] = {}
        self._unanswered: dict[str, set[Any]] = {}
        """By their values, the ids of those that no emit has looked like yet."""
        self._replayed: OrderedDict[Any, Messages] = OrderedDict()

    def add(self, messages: Messages) -> None:
        for row, id in enumerate(messages.ids):
            if id is not None:
                if id in self._awaited:
                    self._stop_waiting(id)
                key, values = int(messages.table.identities[2, row]), _values(messages.table, row)
                message = messages.take(slice(row, row + 1))
                self._awaited[id] = _Awaited(message, key, values, self._clock() + _PATIENCE)
                self._ids_by_key[key] = id
                self._unanswered.setdefault(values, set()).add(id)

    def step(self, is_exhausted: bool) -> float:
        """Returns when to be called again."""
        due = inf
        while self._awaited:
            id, awaited = next(iter(self._awaited.items()))
            if not is_exhausted and self._clock() < awaited.until:
                return min(due, awaited.until)
            self._stop_waiting(id)
            due = -inf
        return due

    def recognise(self, table: Table, ids: Any) -> dict[int, Messages]:
        """The earlier attempts of these rows: at the same place, or with the same id and values."""
        if ids is None or not (self._awaited or self._replayed):
            return {}
        earlier = {}
        lanes, _, keys = table.identities.tolist()
        for row, (id, lane, key) in enumerate(zip(ids, lanes, keys, strict=True)):
            first = self._awaited[id].message if id in self._awaited else self._replayed.get(id)
            if key in self._ids_by_key:
                earlier[row] = self._awaited[self._ids_by_key[key]].message
            elif first and _values(first.table, 0) == _values(table, row):
                earlier[row] = first
            elif self._unanswered and kind_of(lane) is LaneKind.PASSING:
                self._note_lookalike(id, _values(table, row))
        return earlier

    def take_over(self, messages: Messages, earlier: dict[int, Messages]) -> None:
        """Has each replay stand in for its first attempt, which has held its lane back meanwhile."""
        for row, first in earlier.items():
            self._replayed.pop(id := first.ids[0], None)
            if id in self._awaited:
                self._remove(id)
                self._origin.frontier.finish(messages.serials[row : row + 1])
                messages.serials[row] = first.serials[0]

    def _note_lookalike(self, id: Any, values: str) -> None:
        """With only the id or the values in common it may be new, so it counts. But it may be the replay."""
        if id in self._awaited:
            self._answer(id)
        elif values in self._unanswered:
            self._answer(next(iter(self._unanswered[values])))

    def _answer(self, id: Any) -> None:
        ids = self._unanswered.get(values := self._awaited[id].values, set())
        ids.discard(id)
        if not ids:
            self._unanswered.pop(values, None)

    def _remove(self, id: Any) -> Messages:
        self._answer(id)
        awaited = self._awaited.pop(id)
        self._ids_by_key.pop(awaited.key, None)
        return awaited.message

    def _stop_waiting(self, id: Any) -> None:
        is_given_up = id in self._unanswered.get(self._awaited[id].values, ())
        message = self._remove(id)
        if not is_given_up:
            self._origin.frontier.finish(message.serials)
            return
        self._replayed[id] = message
        self._origin.resend(replace(message, sender=Sender(), ids=None))
        if len(self._replayed) > _REMEMBERED:
            self._replayed.popitem(last=False)


def _values(table: Table, row: int) -> str:
    return repr(table.tuple_at(row))
