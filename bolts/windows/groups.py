"""Sorts the rows of a batch into groups, with no Python call per row."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from itertools import count, pairwise
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bolts.windows.shelf import Key
from topology.api.columns import Errors, apply_each
from topology.api.errors import BadRecord
from topology.api.tuples import Column, kinds_of

Integers = NDArray[np.int64]

_DOUBTFUL_KEYS = frozenset({float, Decimal, list, dict, set, tuple})


@dataclass
class Groups:
    keys: list[Key]
    """Each group's key."""
    codes: Integers
    """Each row's group."""

    @staticmethod
    def by_key(columns: Sequence[Column], length: int) -> Groups:
        (grouper := Grouper(len(columns))).add(columns, length)
        return grouper.groups()

    def divided(self, slots: Integers) -> tuple[Groups, Integers]:
        """A group for each slot and key, by rising slot, and each one's slot."""
        if slots.min() == slots.max():
            return self, np.full(len(self.keys), slots[0])
        distinct, ranks = np.unique(slots, return_inverse=True)
        pairs, codes = np.unique(ranks * len(self.keys) + self.codes, return_inverse=True)
        keys = pick(self.keys, (pairs % len(self.keys)).tolist())
        return Groups(keys, codes), distinct[pairs // len(self.keys)]

    @cached_property
    def sizes(self) -> Integers:
        return np.bincount(self.codes)

    @cached_property
    def order(self) -> Integers:
        """The rows, group after group, each in order of arrival."""
        # NumPy sorts narrow integers by radix, several times faster.
        return self.codes.astype(np.min_scalar_type(len(self.keys))).argsort(kind="stable")

    def reduce(self, operation: np.ufunc, values: NDArray[Any]) -> list[Any]:
        reduced: list[Any] = operation.reduceat(values[self.order], self.sizes.cumsum() - self.sizes).tolist()
        return reduced

    def split(self, column: Column) -> list[list[Any]]:
        values = pick(column, self.order.tolist())
        return [values[start:stop] for start, stop in pairwise([0, *self.sizes.cumsum().tolist()])]


class Grouper:
    """Takes rows in lots, and numbers their keys as they first come."""

    def __init__(self, width: int) -> None:
        self.rows = 0
        self._width = width
        self._numbers: defaultdict[Any, int] = defaultdict(count().__next__, {} if width else {(): 0})
        self._codes: list[Integers] = []

    def add(self, columns: Sequence[Column], length: int) -> None:
        keys = columns[0] if self._width == 1 else zip(*columns, strict=True)
        codes = map(self._numbers.__getitem__, keys)
        self._codes.append(np.fromiter(codes, np.int64, length) if columns else np.zeros(length, np.int64))
        self.rows += length

    def groups(self) -> Groups:
        keys = list(zip(self._numbers) if self._width == 1 else self._numbers)
        return Groups(keys, np.concatenate(self._codes))


def pick(column: Column, rows: Sequence[int]) -> list[Any]:
    return [column[row] for row in rows]


def columns_of(rows: Sequence[Sequence[Any]]) -> list[list[Any]]:
    """Several times quicker than `zip(*rows)`, which makes an iterator for each row."""
    return [list(map(itemgetter(at), rows)) for at in range(len(rows[0]))]


def check_keys(columns: Sequence[Column]) -> Errors:
    errors: Errors = {}
    for column in columns:
        if not _DOUBTFUL_KEYS.isdisjoint(kinds_of(column)):
            errors |= apply_each(_check_key, column)[1]
    return errors


def _check_key(value: Any) -> None:
    try:
        hash(value)
    except TypeError:
        raise BadRecord(f"A {type(value).__name__} cannot be a key, and the key is {value!r:.60}.") from None
    if value != value:
        raise BadRecord("NaN cannot be a key, since it equals nothing.")
    if isinstance(value, tuple):
        for part in value:
            _check_key(part)
