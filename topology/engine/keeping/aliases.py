"""Values of the state that the bolt also has as attributes, and so can change without the state knowing."""

import pickle
from collections import deque
from collections.abc import Collection, Mapping
from typing import Any

from topology.engine.keeping.memory import snapshot

_CHANGEABLE = (dict, list, set, deque)


class Aliases:
    def __init__(self, entries: dict[Any, Any], attributes: Mapping[str, Any]) -> None:
        self._entries = entries
        self._attributes = attributes
        self._before: dict[Any, tuple[Any, bytes]] = {}
        """Each such value, and what it held when the turn began."""

    def __bool__(self) -> bool:
        return bool(self._before)

    def review(self, used: Collection[Any]) -> list[Any]:
        """Looks for new ones under the keys that a turn used. Returns the keys of those that it changed."""
        get, before = self._entries.get, self._before
        held = {id(it) for it in self._attributes.values() if isinstance(it, _CHANGEABLE)}
        keys = {*before, *used} if held and not held.isdisjoint(map(id, map(get, used))) else before
        self._before = {key: (get(key), snapshot(key, get(key))) for key in keys if id(get(key)) in held}
        return [
            key for key, (_, was) in before.items() if key not in self._before or self._before[key][1] != was
        ]

    def restore(self) -> None:
        """In place, so that the attribute and the state stay one object."""
        for key, (value, was) in self._before.items():
            if key in self._entries:  # Or it has expired.
                value.clear()
                (value.extend if isinstance(value, list | deque) else value.update)(pickle.loads(was))
                self._entries[key] = value
