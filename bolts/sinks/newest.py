"""Keeps a replayed or delayed row from replacing one that came after it in the same partition."""

from collections.abc import Callable, Collection, Iterable, Mapping
from itertools import count
from math import inf
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from topology.api.context import EXPENDABLE, Context
from topology.api.tuples import Batch
from topology.engine.identity import Identities, digest, joined, spans_of

Failure = TypeVar("Failure")

_FORMAT = f"{EXPENDABLE}newest-1"
_FORGOTTEN_SECONDS = 3600.0
"""A lane of which nothing is heard for so long belongs to an earlier life of its source."""


class _Page(NamedTuple):
    """What one write stored."""

    highest: dict[int, int]
    """The last message's number, by lane."""
    numbers: dict[int, int]
    """The number of the message that wrote each key."""
    since: float


class Newest:
    """Remembers which message wrote each key, for as long as an earlier message may still come.

    That is saved before the rows are acked, so it outlasts a crash. A key's newest row is never left out.
    """

    def __init__(self, context: Context) -> None:
        self._context = context
        self._prefix = f"{_FORMAT}/{context.task_index}/"
        # Those of all tasks, since a rebalance moves keys.
        self._pages = {
            slot: _Page(dict(saved[0]), dict(zip(saved[1], saved[2], strict=True)), context.clock())
            for slot, saved in context.positions.load().items()
            if saved and slot.startswith(_FORMAT)
        }

    def write(
        self, batch: Batch, keys: Iterable[Any], write: Callable[[Collection[int]], Mapping[int, Failure]]
    ) -> dict[int, Failure]:
        """`write` gets the places of the rows to leave out, and returns the failures of the others."""
        identities = joined([part.identities for part in batch.parts])
        assert identities is not None
        # Lanes, numbers and keys. Each lane has keys of its own, since only its own numbers compare.
        rows = np.vstack([identities[:2], list(map(digest, identities[0].tolist(), keys))])
        failures: dict[int, Failure] = {}
        waiting = np.ones(len(batch), np.bool_)
        while waiting.any() and (chosen := self._timely(rows, waiting)).any():
            failed = write(set(np.flatnonzero(~chosen).tolist()))
            failures |= failed
            # A late row gets another chance if what overtook it was not stored.
            waiting &= ~chosen & bool(failed)
            chosen[list(failed)] = False
            if chosen.any():
                self._record(rows[:, chosen])
        return failures

    def _timely(self, rows: Identities, waiting: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Which of the waiting rows have not been overtaken, by a stored row or by an earlier one of them."""
        rows = rows[:, waiting]
        spans, numbers, keys = spans_of(rows), rows[1].tolist(), rows[2].tolist()
        wanted = set(keys)
        newest: dict[int, int] = {}
        for page in self._pages.values():
            if any(page.highest.get(lane, low) > low for lane, (low, _) in spans.items()):
                for key in wanted.intersection(page.numbers):
                    newest[key] = max(page.numbers[key], newest.get(key, page.numbers[key]))
        timely = waiting.copy()
        for place, number, key in zip(np.flatnonzero(waiting).tolist(), numbers, keys, strict=True):
            if number < newest.get(key, number):
                timely[place] = False
            else:
                newest[key] = number
        return timely

    def _record(self, rows: Identities) -> None:
        highest = {lane: high for lane, (_, high) in spans_of(rows).items()}
        numbers = dict(zip(rows[2].tolist(), rows[1].tolist(), strict=True))
        kept = {slot: page for slot, page in self._pages.items() if self._is_needed(page)}
        spent = [slot for slot in self._pages if slot not in kept and slot.startswith(self._prefix)]
        free = next(slot for at in count() if (slot := f"{self._prefix}{at}") not in kept)
        saved = [list(highest.items()), list(numbers), list(numbers.values())]
        self._context.positions.save(dict.fromkeys(spent) | {free: saved})
        self._pages = kept | {free: _Page(highest, numbers, self._context.clock())}

    def _is_needed(self, page: _Page) -> bool:
        unheard = inf if self._context.clock() > page.since + _FORGOTTEN_SECONDS else -inf
        return any(self._context.finished.get(lane, unheard) < high for lane, high in page.highest.items())
