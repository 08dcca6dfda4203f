"""Measures a task once a turn, never once a tuple."""

import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from enum import Enum, auto

from topology.api.measures import Histogram, Measures, Tallies


class Spent(Enum):
    BUSY = auto()
    AT_LIMIT = auto()

    __hash__ = object.__hash__  # Enum's own is a call into Python, twice a turn.


Account = Spent | str
"""What time is put down to. Text names a subscriber that has no room."""


class Meter:
    def __init__(self, clock: Callable[[], float], born: float) -> None:
        self.latency = Histogram()
        self.tallies = Tallies()
        self._clock = clock
        self._born = born
        self._began = self._since = clock()
        self._accounts: Sequence[Account] = ()
        self._seconds: defaultdict[Account, float] = defaultdict(float)
        self._lock = threading.Lock()

    def spend_on(self, accounts: Sequence[Account]) -> None:
        """From now on, time counts towards each of these. With none, the task is idle."""
        with self._lock:
            self._catch_up()
            self._accounts = accounts

    def read(self, sent: dict[str, int]) -> Measures:
        """Any thread may call it. A call that has not returned counts as far as it has come."""
        with self._lock:
            self._catch_up()
            seconds, age = self._seconds.copy(), self._since - self._began
        return Measures(
            born=self._born,
            age=age,
            busy=seconds[Spent.BUSY],
            at_limit=seconds[Spent.AT_LIMIT],
            held_up={subscriber: seconds[subscriber] for subscriber in sent},
            sent=sent,
            latency=Histogram(self.latency.counts.copy(), self.latency.seconds),
            counted=self.tallies.read(),
        )

    def _catch_up(self) -> None:
        now = self._clock()
        for account in self._accounts:
            self._seconds[account] += now - self._since
        self._since = now
