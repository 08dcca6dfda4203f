"""Back-pressure between one pair of tasks."""

from collections import deque
from typing import NamedTuple

QUEUE_SECONDS = 0.1
MAX_ROWS = 8192
MAX_BYTES = 8 << 20
_GROWTH = 4


class _Sent(NamedTuple):
    end: int
    bytes: int
    time: float
    backlog: int


class Window:
    """How many rows a sender may have waiting at a receiver: what that gets through in `QUEUE_SECONDS`.

    A send is never refused, so one oversized tuple always gets through. The sender takes no more
    input while it has no room.
    """

    def __init__(self, least: int, first_number: int) -> None:
        self._least = self._size = self._bearable = least
        self._sent = self._credited = first_number
        self._bytes = 0
        self._quickest = float("inf")
        self._in_flight: deque[_Sent] = deque()

    @property
    def backlog(self) -> int:
        return self._sent - self._credited

    @property
    def room(self) -> int:
        return 0 if self._bytes >= MAX_BYTES else max(self._size - self.backlog, 0)

    @property
    def slack(self) -> int:
        """At least `room`: how many more rows the receiver could take and still not count as loaded."""
        return 0 if self._bytes >= MAX_BYTES else max(self._bearable - self.backlog, self.room)

    def send(self, rows: int, size: int, now: float) -> int:
        """Returns the number of the last row, which the receiver's credit will name."""
        self._sent += rows
        self._bytes += size
        self._in_flight.append(_Sent(self._sent, size, now, self.backlog))
        return self._sent

    def credit(self, end: int, now: float) -> None:
        if not self._credited < end <= self._sent:
            return  # It is meant for an earlier life of one of the two tasks.
        self._credited = end
        last = None
        while self._in_flight and self._in_flight[0].end <= end:
            last = self._in_flight.popleft()
            self._bytes -= last.bytes
        if last:
            self._resize(last.backlog, max(now - last.time, 1e-6))

    def forget(self) -> None:
        """The receiver was lost, and its queue with it."""
        self._credited, self._bytes = self._sent, 0
        self._size = self._bearable = self._least
        self._in_flight.clear()

    def _resize(self, rows: int, seconds: float) -> None:
        # The quickest round trip is the network's own delay, which is not time spent in a queue.
        self._quickest = min(self._quickest, seconds)
        fitting = int(rows / seconds * (QUEUE_SECONDS + self._quickest))
        self._bearable = 2 * min(fitting, MAX_ROWS)
        proven = max(self._size, rows * _GROWTH)
        self._size = max(self._least, min(fitting, proven, MAX_ROWS))
