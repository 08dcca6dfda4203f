"""`self.state`: a dict that notes each change, so that a call can be undone and only changes are saved."""

import pickle
from collections.abc import Iterator, Mapping, MutableMapping
from math import inf
from typing import Any, NamedTuple

from topology.engine.codec import SCALARS
from topology.engine.executors.calls import Calls
from topology.engine.keeping.aliases import Aliases
from topology.engine.keeping.memory import TaskMemory, snapshot

# Copying a long list before every append would take quadratic time, so a larger value is copied once a turn.
_LARGE_BYTES = 4096
_ABSENT: Any = object()
_NOT_COPIED: Any = object()


class _Copy(NamedTuple):
    """A value as it was before the bolt got the chance to change it in place."""

    pickled: bytes


class State(MutableMapping[Any, Any]):
    __slots__ = ("_aliases", "_calls", "_created", "_entries", "_large", "_large_bytes", "_log", "_memory")

    def __init__(
        self, memory: TaskMemory, calls: Calls, attributes: Mapping[str, Any], may_redo: bool
    ) -> None:
        """Unless a turn may be done again, every value is copied for every call."""
        self._large_bytes = _LARGE_BYTES if may_redo else inf
        self._created: list[Any] = []
        self._memory = memory
        self._entries = memory.entries
        self._aliases = Aliases(memory.entries, attributes)
        self._calls = calls
        self._log: list[Any] = []
        """Row, key and earlier value, change after change. One flat list is the cheapest to add to."""
        self._large: set[Any] = set()

    # What the bolt calls.

    def __getitem__(self, key: Any) -> Any:
        value = self._entries[key]
        if type(value) not in SCALARS:
            self._lend(key, value)
        return value

    def get(self, key: Any, default: Any = None) -> Any:
        value = self._entries.get(key, _ABSENT)
        if type(value) in SCALARS:
            return value
        if value is _ABSENT:
            return default
        self._lend(key, value)
        return value

    def __setitem__(self, key: Any, value: Any) -> None:
        """Runs once per tuple. The interpreter has short cuts for a subscript and for `append`."""
        entries, log = self._entries, self._log
        try:
            earlier = entries[key]
        except KeyError:
            earlier = _ABSENT
            self._created.append(key)
        log.append(self._calls.current)
        log.append(key)
        log.append(earlier)
        entries[key] = value

    def __delitem__(self, key: Any) -> None:
        self._log += (self._calls.current, key, self._entries.pop(key))

    def __contains__(self, key: object) -> bool:
        return key in self._entries

    def __iter__(self) -> Iterator[Any]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def __repr__(self) -> str:
        return repr(self._entries)

    def setdefault(self, key: Any, default: Any = None) -> Any:
        if key not in self._entries:
            self[key] = default
            return default
        return self[key]

    def popitem(self) -> tuple[Any, Any]:
        for key in reversed(self._entries):
            return key, self.pop(key)
        raise KeyError("popitem(): the state is empty")

    def clear(self) -> None:
        for key in list(self._entries):
            del self[key]

    def copy(self) -> dict[Any, Any]:
        return dict(self.items())

    # What the task calls.

    @property
    def has_aliases(self) -> bool:
        """If so, only a whole turn can be undone."""
        return bool(self._aliases)

    def undo(self, row: int | None = None) -> bool:
        """Undoes the last call, which was for `row`, or else the whole turn. Says if the call was enough."""
        log = self._log
        start = len(log) if row is not None else 0
        while start and log[start - 3] == row:
            start -= 3
        is_enough = all(earlier is not _NOT_COPIED for earlier in _earliest(log[start:]).values())
        is_enough &= not (row and self._aliases)
        while len(log) > (start if is_enough else 0):
            earlier, key, _ = log.pop(), log.pop(), log.pop()
            if earlier is _ABSENT:
                del self._entries[key]
            elif earlier is not _NOT_COPIED:
                self._entries[key] = pickle.loads(earlier.pickled) if type(earlier) is _Copy else earlier
        self._aliases.restore()
        self._large.clear()
        return is_enough

    def end_turn(self) -> list[Any]:
        """Returns the keys that the turn created."""
        keys = self._log[1::3]
        self._memory.changed(self._aliases.review(keys))
        if self._memory.lifetime:  # Reading a list must not keep it alive.
            keys = [
                key for key, earlier in _earliest(self._log).items() if not self._is_unchanged(key, earlier)
            ]
        self._memory.changed(keys)
        self._log.clear()
        self._large.clear()
        created, self._created = self._created, []
        return list(filter(self._entries.__contains__, created))

    def _lend(self, key: Any, value: Any) -> None:
        earlier = _NOT_COPIED if key in self._large else _Copy(snapshot(key, value))
        if earlier is not _NOT_COPIED and len(earlier.pickled) > self._large_bytes:
            self._large.add(key)
        self._log += (self._calls.current, key, earlier)

    def _is_unchanged(self, key: Any, earlier: Any) -> bool:
        return type(earlier) is _Copy and pickle.loads(earlier.pickled) == self._entries.get(key, _ABSENT)


def _earliest(log: list[Any]) -> dict[Any, Any]:
    """Each key's first record."""
    return dict(zip(log[-2::-3], log[::-3], strict=True))
