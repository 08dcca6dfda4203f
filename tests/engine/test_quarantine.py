"""What a task makes of the notes of earlier deaths. The witness is a stand-in."""

from threading import Lock
from types import SimpleNamespace

import numpy as np

from topology.api.tuples import Stream
from topology.engine.braids import Braid
from topology.engine.hashing import hash_rows
from topology.engine.quarantine import STRIKES, Quarantine, Suspicion
from topology.engine.table import Parcel, Table


def suspicious_of(suspects, strikes):
    witness = SimpleNamespace(
        alone=Lock(),
        note=lambda task, suspicion: None,
        clear=lambda task: None,
        suspicions=lambda component: [Suspicion(hash_rows([suspects]), 1, strikes)],
    )
    (quarantine := Quarantine(witness, 0, "count", shrink=4096)).review()
    return quarantine


def turns(words, suspects, strikes):
    """The words of each turn, or None for one that is refused."""
    quarantine = suspicious_of(suspects, strikes)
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


def test_a_suspect_is_known_among_the_tuples_of_another_stream():
    strands = Stream("split", "pairs", ("word", "next")), Stream("split", "default", ("word",))
    braid = Braid("split", "", ("strand", "0", "1"), strands)
    table = Table.of(braid, [[0, 1, 1], ["a", "b", "a"], ["b", None, None]], nested=False)
    parcel = Parcel(table, np.zeros(3, np.int64), np.zeros(3, np.uint64))
    assert suspicious_of(["a"], STRIKES).enter([parcel], print) == (2, print)
