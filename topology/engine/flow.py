"""Back-pressure between one pair of tasks."""

from collections import deque
from math import inf
from typing import NamedTuple

QUEUE_SECONDS = 0.1
MAX_ROWS = 32_768
MAX_BYTES = 8 << 20
_GROWTH = 4
_TRICKLE_ROWS = 16


class _Sent(NamedTuple):
    end: int
    bytes: int
    time: float
    backlog: int
    window: int
    wants_credit: bool


class Window:
    """How many rows a sender may have waiting at a receiver: what that gets through in `QUEUE_SECONDS`.

    It is never less than a turn of the receiver's. On a busy machine one row may wait longer than that for a
    thread, and turns of one row would only make the machine busier.

    A send is never refused, so one oversized tuple always gets through. The sender takes no more
    input while it has no room.
    """

    def __init__(self, least: int, first_number: int) -> None:
        self._least = self._size = self._bearable = least
        self._sent = self._credited = self._asked = first_number
        self.turn = MAX_ROWS
        """As the receiver last said. One that has been sent nothing holds nobody back."""
        self._bytes = 0
        self._quickest = inf
        self._in_flight: deque[_Sent] = deque()

    @property
    def backlog(self) -> int:
        return self._sent - self._credited

    @property
    def awaits_credit(self) -> bool:
        return self._asked > self._credited

    @property
    def room(self) -> int:
        return 0 if self._bytes >= MAX_BYTES else max(self._size - self.backlog, 0)

    @property
    def slack(self) -> int:
        """At least `room`: how many more rows the receiver could take and still not count as loaded."""
        return 0 if self._bytes >= MAX_BYTES else max(self._bearable - self.backlog, self.room)

    def send(self, rows: int, size: int, now: float) -> int | None:
        """Returns the number of the last row, which the receiver's credit will name, or None for no credit.

        Where tuples trickle, a credit for each would double the messages, so a later one covers them.
        The window cannot shrink meanwhile, since only a credit does that.
        """
        if self._quickest == inf:  # Until its first credit, the receiver may be the slowest of all.
            self.turn = 1
        self._sent += rows
        self._bytes += size
        is_roomy = self.backlog <= min(self._size // 4, _TRICKLE_ROWS) and self._bytes <= MAX_BYTES // 4
        wants_credit = self.awaits_credit or not is_roomy
        self._in_flight.append(_Sent(self._sent, size, now, self.backlog, self._size, wants_credit))
        if not wants_credit:
            return None
        self._asked = self._sent
        return self._sent

    def credit(self, end: int, turn: int, now: float) -> None:
        if not self._credited < end <= self._sent:
            return  # It is meant for an earlier life of one of the two tasks.
        self._credited, self.turn = end, turn
        last = None
        while self._in_flight and self._in_flight[0].end <= end:
            last = self._in_flight.popleft()
            self._bytes -= last.bytes
        if last and last.wants_credit:  # A trickle's age says nothing of the receiver's speed.
            self._resize(last, max(now - last.time, 1e-6))

    def forget(self) -> None:
        """The receiver was lost, and its queue with it."""
        self._credited, self._bytes = self._sent, 0
        self._size = self._bearable = self._least
        self._in_flight.clear()

    def _resize(self, sent: _Sent, seconds: float) -> None:
        # The quickest round trip is the network's own delay, which is not time spent in a queue.
        self._quickest = min(self._quickest, seconds)
        scale = (QUEUE_SECONDS + self._quickest) / seconds
        self._bearable = 2 * min(int(sent.backlog * scale), MAX_ROWS)
        # A few rows wait for a commit as long as a window full would, so their own rate says little.
        fitting = int(max(sent.backlog, sent.window) * scale)
        proven = max(self._size, sent.backlog * _GROWTH)
        self._size = max(self._least, min(max(min(fitting, proven), self.turn), MAX_ROWS))
