"""Finds a tuple that kills its process, such as by a crash in a C library, and makes it a dead letter.

A task notes, where the note outlives it, that it is in a call. If it dies there, its component notes
digests of the tuples in each call for a while. If it dies again, those are suspects, and run in ever
smaller groups. One that is alone in the process at two more deaths is not run again. One that
has got through is cleared, since equal tuples, such as a common word, may keep coming.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from threading import Lock
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from topology.api.errors import BadRecord, Unavailable
from topology.engine.braids import strands_of
from topology.engine.hashing import hash_rows
from topology.engine.table import Parcel

STRIKES = 2
# More than a source can have pending, so the watch lasts until all that is replayed has gone by.
_WATCHED_ROWS = 1_000_000
_TURN_SECONDS = 10.0


class Suspicion(NamedTuple):
    digests: NDArray[np.uint64]
    group: int
    """How many rows may run together with one of these."""
    strikes: int


class Witness(Protocol):
    alone: Lock
    """Held while a suspect runs, so that a death is not put down to another task's suspect."""

    def note(self, task: int, suspicion: Suspicion | None) -> None:
        """The task enters a call. If the process dies before `clear`, this is added to its component's."""

    def clear(self, task: int) -> None: ...

    def suspicions(self, component: str) -> Sequence[Suspicion]: ...


class Quarantine:
    def __init__(self, witness: Witness | None, task: int, component: str, shrink: int) -> None:
        """Each death divides the size of suspects' groups by `shrink`."""
        self._witness = witness
        self._task = task
        self._component = component
        self._shrink = shrink
        self._suspicions: Sequence[Suspicion] = ()
        self._rows_to_watch = 0
        self._is_alone = False
        self._on_trial: NDArray[np.uint64] | None = None

    def review(self) -> None:
        """Call it at the start, and when a worker has been lost."""
        with suppress(Unavailable):  # The flow need not wait for the store over this.
            found = self._witness.suspicions(self._component) if self._witness else ()
            self._suspicions = sorted(found, key=lambda it: (-it.strikes, it.group))
            self._rows_to_watch = _WATCHED_ROWS if found else 0

    def enter(self, parcels: Sequence[Parcel], method: Callable[..., Any]) -> tuple[int, Callable[..., Any]]:
        """Returns how many of the first rows may run now, and what to call with them in place of `method`."""
        count = sum(map(len, parcels))
        if not self._witness:
            return count, method
        if self._rows_to_watch <= 0:
            self._witness.note(self._task, None)
            return count, method
        digests = np.concatenate([_digests(parcel) for parcel in parcels])
        count, suspicion = self._first_group(digests)
        self._rows_to_watch -= count
        if suspicion and suspicion.strikes >= STRIKES:
            return count, _refuse
        strikes, self._on_trial = 0, digests[:count]
        if suspicion and count == 1:
            self._is_alone = self._witness.alone.acquire(timeout=_TURN_SECONDS)
            strikes = suspicion.strikes + self._is_alone
        self._witness.note(self._task, Suspicion(digests[:count], max(count // self._shrink, 1), strikes))
        return count, method

    def leave(self) -> None:
        if self._witness:
            self._witness.clear(self._task)
            if self._is_alone:
                self._is_alone = False
                self._witness.alone.release()
        if self._on_trial is not None:
            cleared, self._on_trial = self._on_trial, None
            left = (it._replace(digests=it.digests[~np.isin(it.digests, cleared)]) for it in self._suspicions)
            self._suspicions = [it for it in left if len(it.digests)]

    def _first_group(self, digests: NDArray[np.uint64]) -> tuple[int, Suspicion | None]:
        """How many first rows keep to every suspect's group size, and the worst against the first."""
        count, worst = len(digests), None
        for suspicion in self._suspicions:
            if len(suspects := np.flatnonzero(np.isin(digests[:count], suspicion.digests))):
                first = int(suspects[0])
                count = min(count, max(first, suspicion.group))
                worst = worst or (suspicion if first == 0 else None)
        return count, worst


def _digests(parcel: Parcel) -> NDArray[np.uint64]:
    """The same for a tuple in a braid as for its replay alone."""
    digests = np.empty(len(parcel), np.uint64)
    for strand, rows in strands_of(parcel):
        digests[rows] = hash_rows(strand.table.columns)
    return digests


def _refuse(_: object) -> None:
    raise BadRecord("the worker's process died each time that it executed this tuple")
