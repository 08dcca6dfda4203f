"""Keeps a replayed or delayed row from replacing one that came after it in the same partition."""

from base64 import b64decode, b64encode
from collections.abc import Callable, Collection, Iterable, Mapping
from itertools import count
from math import inf
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from topology.api.context import EXPENDABLE, Context
from topology.api.tuples import Batch
from topology.engine.identity import Identities, joined, mix, spans_of, to_bytes

Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]
Overtaken = Mapping[int, Collection[str]]
"""By a row's place, the columns to leave alone."""

_FORMAT = f"{EXPENDABLE}newest-1"
_FORGOTTEN_SECONDS = 3600.0
"""A lane of which nothing is heard for so long belongs to an earlier life of its source."""


class _Page(NamedTuple):
    """What one write stored."""

    highest: dict[int, int]
    """The last message's number, by lane."""
    written: Integers
    """Two rows: the number of the message that wrote each key, and the key's hash."""
    since: float


class Newest:
    """Remembers which message wrote each key, for as long as an earlier message may still come.

    That is saved before the rows are acked, so it outlasts a crash. A key's newest row is never left out.
    """

    def __init__(self, context: Context) -> None:
        self._context = context
        self._prefix = f"{_FORMAT}/{context.task_index}/"
        now = context.clock()
        # Those of all tasks, since a rebalance moves keys.
        self._pages = {
            slot: _Page(dict(saved[0]), np.frombuffer(b64decode(saved[1]), "<i8").reshape(2, -1), now)
            for slot, saved in context.positions.load().items()
            if saved and slot.startswith(_FORMAT)
        }

    def write[Failure](
        self, batch: Batch, keys: Iterable[Any], write: Callable[[Collection[int]], Mapping[int, Failure]]
    ) -> dict[int, Failure]:
        """`write` gets the places of the rows to leave out, and returns the failures of the others."""
        return self._write(batch, np.arange(len(batch)), _hashed(keys), lambda chosen: write(_where(~chosen)))

    def write_cells[Failure](
        self,
        batch: Batch,
        rows: Iterable[tuple[Any, Collection[str]]],
        write: Callable[[Collection[int], Overtaken], Mapping[int, Failure]],
    ) -> dict[int, Failure]:
        """For rows that set only some cells, each given as its key and those cells' columns.

        A late row still fills the cells that no later one has set. `write` also gets the others.
        """
        keys, columns = zip(*rows, strict=True)
        # The empty name stands for the row itself, which may have nothing but its key.
        names = [name for each in columns for name in ("", *each)]
        places = np.repeat(np.arange(len(batch)), [1 + len(each) for each in columns])

        def write_chosen(chosen: Mask) -> Mapping[int, Failure]:
            overtaken: dict[int, set[str]] = {}
            for at in _where(~chosen):
                overtaken.setdefault(int(places[at]), set()).add(names[at])
            return write(overtaken.keys() - places[chosen].tolist(), overtaken)

        # A key's repr is slow, so it is hashed once for all of its cells.
        return self._write(batch, places, mix(_hashed(keys)[places], _hashed(names)), write_chosen)

    def _write[Failure](
        self,
        batch: Batch,
        places: Integers,
        keys: Integers,
        write: Callable[[Mask], Mapping[int, Failure]],
    ) -> dict[int, Failure]:
        """`places` says which row each of the hashed `keys` belongs to."""
        identities = joined([part.identities for part in batch.parts])
        assert identities is not None
        identities = identities[:, places]
        # Lanes, numbers and keys. Each lane has keys of its own, since only its own numbers compare.
        rows = np.vstack([identities[:2], mix(identities[0], keys)])
        failures: dict[int, Failure] = {}
        waiting = np.ones(len(places), np.bool_)
        while waiting.any() and (chosen := self._timely(rows, waiting)).any():
            failures |= (failed := write(chosen))
            is_sound = ~np.isin(places, list(failed))
            # A late row gets another chance if what overtook it was not stored.
            waiting &= ~chosen & is_sound & bool(failed)
            chosen &= is_sound
            if chosen.any():
                self._record(rows[:, chosen])
        return failures

    def _timely(self, rows: Identities, waiting: Mask) -> Mask:
        """Which of the waiting rows have not been overtaken, by a stored row or by an earlier one of them."""
        rows = rows[:, waiting]
        spans = spans_of(rows).items()
        stored = [
            page.written
            for page in self._pages.values()
            if any(page.highest.get(lane, low) > low for lane, (low, _) in spans)
        ]
        timely = waiting.copy()
        timely[waiting] = _leads(*np.hstack([*stored, rows[1:]]))[-rows.shape[1] :]
        return timely

    def _record(self, rows: Identities) -> None:
        highest = {lane: high for lane, (_, high) in spans_of(rows).items()}
        latest_first = rows[1:, ::-1]
        written = latest_first[:, np.unique(latest_first[1], return_index=True)[1]]
        kept = {slot: page for slot, page in self._pages.items() if self._is_needed(page)}
        spent = [slot for slot in self._pages if slot not in kept and slot.startswith(self._prefix)]
        free = next(slot for at in count() if (slot := f"{self._prefix}{at}") not in kept)
        saved = [list(highest.items()), b64encode(to_bytes(written)).decode()]
        self._context.positions.save(dict.fromkeys(spent) | {free: saved})
        self._pages = kept | {free: _Page(highest, written, self._context.clock())}

    def _is_needed(self, page: _Page) -> bool:
        unheard = inf if self._context.clock() > page.since + _FORGOTTEN_SECONDS else -inf
        return any(self._context.finished.get(lane, unheard) < high for lane, high in page.highest.items())


def _where(mask: Mask) -> set[int]:
    return set(np.flatnonzero(mask).tolist())


def _leads(numbers: Integers, keys: Integers) -> Mask:
    """Whether no earlier row with the same key has a higher number."""
    order = keys.argsort(kind="stable")
    groups = np.cumsum(np.diff(keys[order], prepend=0) != 0)
    # Each key's scores lie above those of the keys before it, so one running maximum serves all.
    scores = groups * len(keys) + np.unique(numbers, return_inverse=True)[1][order]
    leads = np.empty(len(keys), np.bool_)
    leads[order] = scores == np.maximum.accumulate(scores)
    return leads


def _hashed(keys: Iterable[Any]) -> Integers:
    return np.fromiter(map(xxh3_64_intdigest, map(str.encode, map(repr, keys))), np.uint64).view(np.int64)
