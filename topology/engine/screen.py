"""Keeps from a bolt the tuples that it has already had."""

from collections.abc import Callable, Sequence

import numpy as np

from topology.engine.identity import firsts
from topology.engine.inbox import Inbox
from topology.engine.seen import Seen
from topology.engine.table import Parcel, concatenated


class Screen:
    def __init__(self, inbox: Inbox, on_known: Callable[[Parcel], None]) -> None:
        self.seen: Seen | None = None
        """A sink that keeps its own record has none here."""
        self._inbox = inbox
        self._on_known = on_known

    def __call__(self, parcels: Sequence[Parcel]) -> list[Parcel]:
        """A tuple that is there twice goes back to the queue: it cannot be acked, as its twin may fail."""
        identities = concatenated([parcel.identities for parcel in parcels])
        known = self.seen.has(identities) if self.seen else np.zeros(identities.shape[1], np.bool_)
        first = firsts(identities[2])
        if first.all() and not known.any():
            return list(parcels)
        passed, bounds = [], np.cumsum(list(map(len, parcels)))[:-1]
        for parcel, known_here, first_here in zip(
            parcels, np.split(known, bounds), np.split(first, bounds), strict=True
        ):
            self._on_known(parcel.take(np.flatnonzero(known_here)))
            self._inbox.put_back(parcel.take(np.flatnonzero(~known_here & ~first_here)))
            passed.append(parcel.take(np.flatnonzero(~known_here & first_here)))
        return [parcel for parcel in passed if len(parcel)]
