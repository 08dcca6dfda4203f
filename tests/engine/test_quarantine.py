"""What a task makes of the notes of earlier deaths. The witness is a stand-in."""

from threading import Lock
from types import SimpleNamespace

import numpy as np

from topology.api.tuples import Stream
from topology.engine.hashing import hash_rows
from topology.engine.quarantine import STRIKES, Quarantine, Suspicion
from topology.engine.table import Parcel, Table


def turns(words, suspects, strikes):
    """The words of each turn, or None for one that is refused."""
    witness = SimpleNamespace(
        alone=Lock(),
        note=lambda task, suspicion: None,
        clear=lambda task: None,
        suspicions=lambda component: [Suspicion(hash_rows([suspects]), 1, strikes)],
    )
    (quarantine := Quarantine(witness, 0, "count", shrink=4096)).review()
    table = Table.of(Stream("split", "default", ("word",)), [list(words)], nested=False)
    parcel = Parcel(table, np.zeros(len(table), np.int64), np.zeros(len(table), np.uint64))
    while len(parcel):
        count, method = quarantine.enter([parcel], print)
        quarantine.leave()
        taken, parcel = parcel.split(count)
        yield "".join(taken.table.columns[0]) if method is print else None


def test_a_suspect_that_got_through_holds_up_no_equal_tuple():
    assert list(turns("aabcabab", ["a", "b"], strikes=0)) == ["a", "a", "b", "cabab"]


def test_one_that_is_refused_is_not_cleared():
    assert list(turns("abca", ["a"], STRIKES)) == [None, "bc", None]
