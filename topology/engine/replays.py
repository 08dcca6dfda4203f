"""Failed messages that wait for their next attempt."""

import heapq
from itertools import count
from math import inf

from topology.engine.cargo import Messages
from topology.engine.table import groups_of

_FIRST_WAIT = 0.1
_LONGEST_WAIT = 10.0


def back_off(failures: int) -> float:
    return min(_FIRST_WAIT * 2.0 ** min(failures - 1, 32), _LONGEST_WAIT) if failures else 0.0


class Replays:
    def __init__(self) -> None:
        self.pending = 0
        self.bytes = 0
        self._waiting: list[tuple[float, int, Messages]] = []
        self._order = count()

    @property
    def due(self) -> float:
        return self._waiting[0][0] if self._waiting else inf

    def add(self, messages: Messages, now: float) -> None:
        for failures, rows in groups_of(messages.failures):
            heapq.heappush(self._waiting, (now + back_off(failures), next(self._order), messages.take(rows)))
        self.pending += len(messages)
        self.bytes += messages.bytes

    def take(self, limit: int) -> Messages:
        """Up to `limit` of those that are due first."""
        due, order, messages = heapq.heappop(self._waiting)
        if len(messages) > limit:
            heapq.heappush(self._waiting, (due, order, messages.take(slice(limit, None))))
            messages = messages.take(slice(limit))
        self.pending -= len(messages)
        self.bytes -= messages.bytes
        return messages
