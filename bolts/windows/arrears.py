"""Merges that an outage has put off, so that no core has to stop with a window half closed."""

from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

from topology.api.errors import OUTAGES


class Arrears:
    """An empty list stands in for each result, and is filled in later.

    Nothing is saved meanwhile: an operator's `advance` ends in `settle`, and no checkpoint follows an outage.
    """

    def __init__(self) -> None:
        self._owed: deque[tuple[list[Any], Callable[[], list[Any]]]] = deque()

    def call(self, work: Callable[..., list[Any]], *arguments: Any) -> list[Any]:
        """After one is put off, so are the rest, whose arguments may be its result."""
        if not self._owed:
            try:
                return work(*arguments)
            except OUTAGES:
                pass
        result: list[Any] = []
        self._owed.append((result, partial(work, *arguments)))
        return result

    def settle(self) -> None:
        """Raises the outage if it lasts. The next call goes on from there."""
        while self._owed:
            result, work = self._owed[0]
            result += work()
            self._owed.popleft()
