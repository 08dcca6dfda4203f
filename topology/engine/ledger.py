"""Knows when a tuple tree is done, without knowing its shape.

A tree starts with a random 64-bit balance, held by its first tuple as that tuple's edge. A tuple's
children divide its edge at random, so that theirs add up to it, modulo 2**64. Only a tuple with no
children reports back, and its edge is subtracted. The balance is zero when all have reported, and
before that only by a chance of one in 2**64.

A root's id is its owner task, a segment number and a slot. Trees that start together share a segment,
so that a report on thousands of tuples takes a few array operations.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np
from numpy.typing import NDArray

from topology.engine.table import Edges, Ints, Selection, groups_of

_SLOT_BITS = 14
_SEGMENT_BITS = 38
SEGMENT_SIZE = 1 << _SLOT_BITS
_SEGMENT_BYTES = 1000
_SLOT_BYTES = 11


class Cargo(Protocol):
    """What the owner keeps with some trees, one row for each."""

    @property
    def bytes(self) -> int: ...
    def __len__(self) -> int: ...
    def take(self, rows: Selection) -> Self: ...


def owners_of(roots: Ints) -> list[tuple[int, Selection]]:
    return groups_of(roots >> (_SLOT_BITS + _SEGMENT_BITS))


def random_edges(random: np.random.Generator, count: int) -> Edges:
    return random.bit_generator.random_raw(count)


def divide(edges: Edges, parents: Ints, random: np.random.Generator) -> tuple[Edges, Ints]:
    """Divides `edges` among children, given each one's parent. Also returns the parents that have none."""
    if len(parents) == 1 or not np.count_nonzero(parents[1:] <= parents[:-1]):
        # No parent has two, as after a parser or a filter, so each child takes the whole edge.
        if len(parents) == len(edges):
            return edges, parents[:0]
        shares = edges[parents]
    else:
        shares = random_edges(random, len(parents))
        remainders = edges.copy()
        np.subtract.at(remainders, parents, shares)
        heirs = np.empty(len(edges), np.int64)
        heirs[parents] = children = np.arange(len(parents))
        last_born = (heirs[parents] == children).nonzero()[0]
        shares[last_born] += remainders[parents[last_born]]
    has_child = np.zeros(len(edges), np.bool_)
    has_child[parents] = True
    return shares, (~has_child).nonzero()[0]


@dataclass(slots=True)
class _Segment[C: Cargo]:
    cargo: C
    balances: Edges
    open: NDArray[np.bool_]
    open_count: int
    cargo_rows: NDArray[np.int16] | None = None
    """Each slot's row, once the cargo has been compacted."""

    @property
    def bytes(self) -> int:
        return self.cargo.bytes + _SEGMENT_BYTES + _SLOT_BYTES * len(self.balances)

    def rows(self, slots: Ints) -> Ints:
        return slots if self.cargo_rows is None else self.cargo_rows[slots].astype(np.int64)


class Ledger[C: Cargo]:
    """The open trees of one task. Reports on other trees, closed or from an earlier life, are ignored."""

    def __init__(self, owner: int, random: np.random.Generator) -> None:
        self.pending = 0
        self.bytes = 0
        self._owner = owner
        self._random = random
        self._segments: dict[int, _Segment[C]] = {}
        # A random start keeps this life's roots apart from those that an earlier one left in flight.
        self._number = int(random.integers(1 << _SEGMENT_BITS))

    def open(self, cargo: C) -> tuple[Ints, Edges]:
        """Starts a tree for each row, and returns their roots and first edges."""
        count = len(cargo)
        if count > SEGMENT_SIZE:
            starts = range(0, count, SEGMENT_SIZE)
            roots, edges = zip(
                *(self.open(cargo.take(slice(at, at + SEGMENT_SIZE))) for at in starts), strict=True
            )
            return np.concatenate(roots), np.concatenate(edges)
        self._number = (self._number + 1) % (1 << _SEGMENT_BITS)
        key = self._owner << _SEGMENT_BITS | self._number
        balances = random_edges(self._random, count)
        self._segments[key] = segment = _Segment(cargo, balances.copy(), np.ones(count, np.bool_), count)
        self.pending += count
        self.bytes += segment.bytes
        return np.arange(key << _SLOT_BITS, (key << _SLOT_BITS) + count), balances

    def settle(self, roots: Ints, edges: Edges) -> list[tuple[C, Ints]]:
        """Subtracts the edges. Returns the cargo and rows of the trees that this completes."""
        completed = []
        for key, segment, slots, where in self._by_segment(roots):
            np.subtract.at(segment.balances, slots, edges[where])
            done = (segment.open & (segment.balances == 0)).nonzero()[0]
            if len(done):
                completed.append(self._close(key, done))
        return completed

    def find(self, roots: Ints) -> list[tuple[C, Ints, Ints]]:
        """The trees among these that are open: their cargo, their rows in it, and their places in `roots`."""
        found = []
        for _, segment, slots, where in self._by_segment(roots):
            is_open = segment.open[slots]
            if is_open.any():
                places = np.arange(len(roots))[where][is_open]
                found.append((segment.cargo, segment.rows(slots[is_open]), places))
        return found

    def cancel(self, roots: Ints) -> list[tuple[C, Ints]]:
        """Closes trees that are not done. Returns the cargo and rows of those that were open."""
        return [
            self._close(key, np.unique(slots[segment.open[slots]]))
            for key, segment, slots, _ in self._by_segment(roots)
            if segment.open[slots].any()
        ]

    def cancel_all(self) -> list[tuple[C, Ints]]:
        return [
            self._close(key, np.flatnonzero(segment.open)) for key, segment in list(self._segments.items())
        ]

    def compact(self) -> None:
        """Lets go of the cargo of closed trees, where they are most of a segment's."""
        for segment in self._segments.values():
            if segment.open_count * 2 <= len(segment.cargo):
                self.bytes -= segment.bytes
                segment.cargo = segment.cargo.take(segment.rows(np.flatnonzero(segment.open)))
                segment.cargo_rows = np.cumsum(segment.open, dtype=np.int16) - np.int16(1)
                self.bytes += segment.bytes

    def _by_segment(self, roots: Ints) -> Iterator[tuple[int, _Segment[C], Ints, Selection]]:
        for key, where in groups_of(roots >> _SLOT_BITS):
            if segment := self._segments.get(key):
                yield key, segment, roots[where] & (SEGMENT_SIZE - 1), where

    def _close(self, key: int, slots: Ints) -> tuple[C, Ints]:
        segment = self._segments[key]
        segment.open[slots] = False
        segment.open_count -= len(slots)
        self.pending -= len(slots)
        if not segment.open_count:
            self.bytes -= segment.bytes
            del self._segments[key]
        return segment.cargo, segment.rows(slots)
