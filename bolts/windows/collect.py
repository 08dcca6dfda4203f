"""Keeps a window's values themselves, in chunks, so that one more does not have them all saved again."""

from collections.abc import Iterator, Sequence
from itertools import chain, count
from typing import Any

from bolts.windows.aggregates import Aggregate
from bolts.windows.groups import Groups
from bolts.windows.shelf import Key, Shelf
from topology.api.tuples import Column

Parts = list[list[Any] | int]
"""Runs of values, and the numbers of chunks. A chunk holds parts too."""

_CHUNK_VALUES = 64
_SLOT = "chunk"


class Collect(Aggregate):
    """A list of the field's values, NULLs too."""

    def start(self) -> Parts:
        return []

    def fold(self, states: Sequence[Parts], groups: Groups, column: Column) -> list[Parts]:
        return [[*state, values] for state, values in zip(states, groups.split(column), strict=True)]

    def combine(self, states: Sequence[Parts]) -> Parts:
        return list(chain.from_iterable(states))


class Chunks:
    """The entries that hold what `Collect` has gathered. Each is written once."""

    def __init__(self, shelf: Shelf, found: Sequence[tuple[Key, Any, Any]]) -> None:
        self._shelf = shelf
        self._numbers = count(1 + max((slot[1] for _, slot, _ in found if self.owns(slot)), default=0))

    @staticmethod
    def owns(slot: object) -> bool:
        return isinstance(slot, tuple) and slot[0] == _SLOT

    def seal(self, key: Key, parts: Parts) -> Parts:
        """Moves the parts to a chunk if they are many. Returns what stands for them."""
        if sum(1 if isinstance(part, int) else len(part) for part in parts) < _CHUNK_VALUES:
            return parts
        number = next(self._numbers)
        self._shelf.put(key, (_SLOT, number), parts)
        return [number]

    def read(self, key: Key, parts: Parts) -> list[Any]:
        return list(chain.from_iterable(part for part in self._walk(key, parts) if isinstance(part, list)))

    def drop(self, key: Key, parts: Parts) -> None:
        for number in [part for part in self._walk(key, parts) if isinstance(part, int)]:
            self._shelf.drop(key, (_SLOT, number))

    def _walk(self, key: Key, parts: Parts) -> Iterator[list[Any] | int]:
        stack = parts[::-1]
        while stack:
            yield (part := stack.pop())
            if isinstance(part, int):
                stack += self._shelf.get(key, (_SLOT, part))[::-1]
