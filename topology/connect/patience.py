"""A timeout that grows, since under a fixed one a slow call would be repeated for ever."""

from math import inf

from topology.api.errors import Unavailable


class Overdue(Unavailable):
    """A call has outlasted the longest timeout."""


class Patience:
    def __init__(self, least: float, most: float = inf) -> None:
        self.seconds = self._least = least
        self._most = most

    @property
    def is_spent(self) -> bool:
        return self.seconds >= self._most

    def ran_out(self) -> None:
        self.seconds = min(2 * self.seconds, self._most)

    def sufficed(self, took: float) -> None:
        """It shrinks again once calls are quick, so that the next silence is noticed soon."""
        self.seconds = min(self.seconds, max(self._least, 4 * took))
