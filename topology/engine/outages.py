"""Waits out what is down, with a separate back-off for each thing that a task does."""

from collections.abc import Callable
from logging import Logger
from math import inf
from typing import NamedTuple

from topology.api.errors import OUTAGES
from topology.engine.failures import reason_for

_FIRST_WAIT = 0.05
_LONGEST_WAIT = 2.0


class _Outage(NamedTuple):
    reason: str
    wait: float
    retry_at: float


class Outages:
    def __init__(self, clock: Callable[[], float], log: Logger) -> None:
        self._clock = clock
        self._log = log
        self._current: dict[str, _Outage] = {}

    @property
    def reason(self) -> str | None:
        """Any thread may read it."""
        return next((outage.reason for outage in list(self._current.values())), None)

    def has(self, activity: str) -> bool:
        return activity in self._current

    def retry_at(self, activity: str) -> float:
        outage = self._current.get(activity)
        return outage.retry_at if outage else -inf

    def attempt(self, activity: str, call: Callable[[], object]) -> bool:
        """Makes the call, unless it is too soon after an outage. Says whether it returned."""
        if self._current and self._clock() < self.retry_at(activity):
            return False
        try:
            call()
        except OUTAGES as error:
            self.begin(activity, error)
            return False
        self.end(activity)
        return True

    def begin(self, activity: str, error: Exception) -> None:
        earlier, reason = self._current.get(activity), reason_for(error)
        if not earlier:
            self._log.warning("waiting out an outage: %s", reason)
        wait = min(earlier.wait * 2, _LONGEST_WAIT) if earlier else _FIRST_WAIT
        self._current[activity] = _Outage(reason, wait, self._clock() + wait)

    def end(self, activity: str) -> None:
        if self._current.pop(activity, None):
            self._log.warning("the outage is over")
