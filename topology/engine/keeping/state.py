"""`self.state`: a dict that notes each change, so that a call can be undone and only changes are saved."""

import pickle
from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from copy import copy
from math import inf
from typing import Any

from topology.engine.codec import SCALARS
from topology.engine.executors.calls import Calls
from topology.engine.keeping.aliases import Aliases
from topology.engine.keeping.leftovers import Leftovers
from topology.engine.keeping.memory import TaskMemory, snapshot
from topology.engine.keeping.parts import CHANGEABLE, Contents, parts_of, reached_from, refill, shared_in

# Copying a long list before every append would take quadratic time, so a larger value is copied once a turn.
_LARGE_BYTES = 4096
# So that a lookup table among a bolt's attributes is not searched after each failure.
_SEARCHED_ITEMS = 1000
_ABSENT: Any = object()
_NOT_COPIED: Any = object()


class _Copy(bytes):
    """A value's pickle, from before the bolt got the chance to change it in place."""

    __slots__ = ()


class _Default(_Copy):
    """Of what `setdefault` was given for a new key."""

    __slots__ = ()


class State(MutableMapping[Any, Any]):
    def __init__(
        self, memory: TaskMemory, calls: Calls, attributes: Mapping[str, Any], may_redo: bool
    ) -> None:
        """Unless a turn may be done again, every value is copied for every call."""
        self._large_bytes = _LARGE_BYTES if may_redo else inf
        self._created: list[Any] = []
        self._memory = memory
        self._entries = memory.entries
        self._aliases = Aliases(memory.entries)
        self._unreviewed = self._aliases.unreviewed
        self._sharing = self._aliases.by_key
        self._leftovers = Leftovers(self._live)
        self._attributes = attributes
        self._calls = calls
        self._log: list[Any] = []
        """Row, key and earlier value, change after change. One flat list is the cheapest to add to."""
        self._large: set[Any] = set()

    # What the bolt calls.

    def __getitem__(self, key: Any) -> Any:
        try:
            value = self._entries[key]
        except KeyError:
            if not self._revive(key):
                raise
            value = self._entries[key]
        if type(value) not in SCALARS:
            self._lend(key, value)
        return value

    def get(self, key: Any, default: Any = None) -> Any:
        value = self._entries.get(key, _ABSENT)
        if type(value) in SCALARS:
            return value
        if value is _ABSENT:
            return self[key] if self._leftovers.defaults and self._revive(key) else default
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
        if type(value) not in SCALARS:
            self._unreviewed[key] = None

    def __delitem__(self, key: Any) -> None:
        self._revive(key)
        self._log += (self._calls.current, key, self._entries.pop(key))

    def __contains__(self, key: object) -> bool:
        return key in self._entries or (key in self._leftovers.defaults and self._revive(key))

    def __iter__(self) -> Iterator[Any]:
        self._revive_all()
        return iter(self._entries)

    def __len__(self) -> int:
        self._revive_all()
        return len(self._entries)

    def __repr__(self) -> str:
        return repr(self._entries)

    def setdefault(self, key: Any, default: Any = None) -> Any:
        if key not in self._entries and not self._revive(key):
            self[key] = default
            if type(default) in CHANGEABLE:
                self._log[-1] = _Default(snapshot(key, default))
            return default
        return self[key]

    def popitem(self) -> tuple[Any, Any]:
        self._revive_all()
        for key in reversed(self._entries):
            return key, self.pop(key)
        raise KeyError("popitem(): the state is empty")

    def clear(self) -> None:
        for key in list(self):
            del self[key]

    def copy(self) -> dict[Any, Any]:
        return dict(self.items())

    # What the task calls.

    @property
    def aliases(self) -> int:
        """How many parts of it the bolt has kept. With any, only a whole turn can be undone."""
        return len(self._aliases) + len(self._leftovers.defaults)

    def expire(self, now: float) -> None:
        self._aliases.note_replaced(self._memory.expire(now))

    def begin_turn(self) -> None:
        self._leftovers.begin_turn(self._unreviewed)
        self._aliases.begin_turn()

    def undo(self, row: int | None = None) -> bool:
        """Undoes the last call, which was for `row`, or else the whole turn. Says if the call was enough."""
        self._revive_all()
        log = self._log
        start = len(log) if row else 0
        while start and log[start - 3] == row:
            start -= 3
        is_enough = all(earlier is not _NOT_COPIED for earlier in _earliest(log[start:]).values())
        is_enough &= not (row and (self.aliases or self._has_new_alias(set(log[1:start:3]))))
        while len(log) > (start if is_enough else 0):
            earlier, key, _ = log.pop(), log.pop(), log.pop()
            self._unreviewed[key] = None
            self._put_back(key, earlier)
        self._aliases.restore()
        self._large.clear()
        return is_enough

    def end_turn(self) -> list[Any]:
        """Returns the keys that the turn created."""
        self._revive_all()
        keys = self._log[1::3]
        self._leftovers.end_turn(keys)
        self._aliases.note_replaced(keys)
        self._memory.changed(self._aliases.end_turn())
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
        self._unreviewed[key] = None
        if key in self._large:
            earlier = _NOT_COPIED
        elif key in self._sharing and self._aliases:
            earlier = Contents([value])
            self._large.add(key)
        else:
            earlier = _Copy(snapshot(key, value))
            if len(earlier) > self._large_bytes:
                self._large.add(key)
        self._log += (self._calls.current, key, earlier)

    def _put_back(self, key: Any, earlier: Any) -> None:
        """In place where it can, so that what the bolt has kept is still the state's."""
        value = self._entries.get(key)
        if isinstance(earlier, Contents):
            earlier.restore()
        elif isinstance(earlier, _Copy) and type(value) in CHANGEABLE:
            self._leftovers.add(key, copy(value))
            refill(value, pickle.loads(earlier))
            if type(earlier) is _Default:
                self._leftovers.add(key, self._entries.pop(key), earlier)
        elif earlier is not _NOT_COPIED:
            self._leftovers.add(key, value)
            if earlier is _ABSENT:
                del self._entries[key]
            else:
                self._entries[key] = pickle.loads(earlier) if type(earlier) is _Copy else earlier

    def _revive(self, key: Any) -> bool:
        """A bolt that has kept an undone default won't give it again, so a change to it does that."""
        it = self._leftovers.defaults.get(key)
        if it is None or key in self._entries or not it.has_changed:
            return False
        self[key] = it.value
        self._log[-1] = _Default(it.default)
        it.contents = None
        return True

    def _revive_all(self) -> None:
        for key in self._leftovers.defaults:
            self._revive(key)

    def _has_new_alias(self, keys: set[Any]) -> bool:
        """Whether the bolt has kept something since the turn began, if the turn may be done again.

        Reference counts alone would take the turn's tuples and the failed call's locals for aliases.
        """
        shared = shared_in(map(self._entries.get, keys)) if self._large_bytes < inf else []
        reached = reached_from(self._attributes.values(), _SEARCHED_ITEMS + len(keys)) if shared else set()
        return not reached.isdisjoint(parts_of(shared))

    def _live(self, keys: Iterable[Any]) -> list[Any]:
        return [*map(self._entries.get, keys), *self._aliases.parts]

    def _is_unchanged(self, key: Any, earlier: Any) -> bool:
        if isinstance(earlier, Contents):
            return not earlier.have_changed and earlier.is_of(self._entries.get(key))
        return type(earlier) is _Copy and pickle.loads(earlier) == self._entries.get(key, _ABSENT)


def _earliest(log: list[Any]) -> dict[Any, Any]:
    """Each key's first record."""
    return dict(zip(log[-2::-3], log[::-3], strict=True))
