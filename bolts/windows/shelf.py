"""Shares an operator's memory among several cores."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import Any

from topology.api.operator import Memory

Key = tuple[Any, ...]
"""The values of the key fields."""
Entry = tuple[Any, ...]


class Shelf:
    """The entries `(*key, tag, slot)`. The key comes first so that they follow it in a rebalance."""

    def __init__(self, memory: Memory, tag: Hashable, found: list[Entry]) -> None:
        self._memory = memory
        self._tag = tag
        self._found = found

    def take_found(self) -> list[tuple[Key, Any, Any]]:
        """The keys, slots and values that an earlier run left. It gives them once."""
        found, self._found = self._found, []
        return [(entry[:-2], entry[-1], self._memory.entries[entry]) for entry in found]

    def entry(self, key: Key, slot: Hashable) -> Entry:
        return *key, self._tag, slot

    def get(self, key: Key, slot: Hashable) -> Any:
        return self._memory.entries.get(self.entry(key, slot))

    def put(self, key: Key, slot: Hashable, value: Any) -> None:
        entry = self.entry(key, slot)
        self._memory.entries[entry] = value
        self._memory.changed((entry,))

    def put_all(self, keys: Iterable[Key], slot: Hashable, values: Iterable[Any]) -> None:
        self.set(self._entries(keys, slot), values)

    def drop(self, key: Key, slot: Hashable) -> None:
        self.delete([self.entry(key, slot)])

    def drop_all(self, keys: Iterable[Key], slot: Hashable) -> None:
        self.delete(self._entries(keys, slot))

    def set(self, entries: list[Entry], values: Iterable[Any]) -> None:
        self._memory.entries.update(zip(entries, values, strict=False))
        self._memory.changed(entries)

    def delete(self, entries: list[Entry]) -> None:
        held = self._memory.entries
        self._memory.changed([entry for entry in entries if held.pop(entry, held) is not held])

    def _entries(self, keys: Iterable[Key], slot: Hashable) -> list[Entry]:
        ending = (self._tag, slot)
        return [key + ending for key in keys]


class Shelves:
    """Sorts the entries by tag in one pass, however many cores there are."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._found: dict[Hashable, list[Entry]] = defaultdict(list)
        for entry in filter(_is_tagged, memory.entries):
            self._found[entry[-2]].append(entry)

    def __getitem__(self, tag: Hashable) -> Shelf:
        return Shelf(self._memory, tag, self._found.pop(tag, []))


def _is_tagged(entry: object) -> bool:
    return isinstance(entry, tuple) and len(entry) > 1
