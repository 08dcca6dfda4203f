"""Parts of the state that the bolt has kept from an earlier turn, and can change without the state knowing.

Reference counts find them, wherever they are kept. A part that only a log or a debugger has is watched too,
which costs a little time and changes no result.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from gc import get_referents
from itertools import batched
from typing import Any

from topology.engine.keeping.memory import snapshot
from topology.engine.keeping.parts import Contents, references, shared_in

_KEYS_AT_ONCE = 128


@dataclass(slots=True, eq=False)
class _Shared:
    part: Any
    keys: Counter[Any] = field(default_factory=Counter)
    """The values that have it, and in how many places."""
    places: int = 0
    pickled: bytes = b""

    @property
    def is_kept(self) -> bool:
        """Whether more than the state and this object refer to it, or to something in it."""
        return references([self.part])[0] > _OURS + self.places or bool(shared_in(get_referents(self.part)))

    def snapshot(self) -> bytes:
        return snapshot(next(iter(self.keys)), self.part)


_OURS = references([[]])[0] + 1


class Aliases:
    def __init__(self, entries: dict[Any, Any]) -> None:
        self.by_key: dict[Any, list[_Shared]] = {}
        self.unreviewed: dict[Any, None] = {}
        """The keys whose values the bolt has had in its hands since the last turn began."""
        self._entries = entries
        self._shared: dict[int, _Shared] = {}
        self._kept: list[_Shared] = []
        self._contents: Contents | None = None

    def __len__(self) -> int:
        return len(self._kept)

    @property
    def parts(self) -> list[Any]:
        return [it.part for it in self._kept]

    def note_replaced(self, keys: Iterable[Any]) -> None:
        if self.by_key:
            self.unreviewed.update(dict.fromkeys(filter(self.by_key.__contains__, keys)))

    def begin_turn(self) -> None:
        """Not at the end of the last, when its tuples and tracebacks still referred to values."""
        keys, self._contents = self.unreviewed, None
        kept = dict.fromkeys(it for it in self._kept if it.is_kept)
        keys.update((key, None) for it in self._kept if it not in kept for key in it.keys)
        self._forget(self.by_key.keys() & keys.keys())
        found = dict.fromkeys(self._find(keys))
        keys.clear()
        self._kept = [it for it in kept if it.keys] + [it for it in found if it not in kept and it.is_kept]
        for it in self._kept:
            it.pickled = it.pickled if it in kept else it.snapshot()
        self._contents = Contents(self.parts) if self._kept else None

    def end_turn(self) -> list[Any]:
        """Returns the keys whose kept parts have changed."""
        keys: list[Any] = []
        for it in self._kept:
            if (pickled := it.snapshot()) != it.pickled:
                it.pickled = pickled
                keys += it.keys
        return keys

    def restore(self) -> None:
        if self._contents:
            self._contents.restore()

    def _forget(self, keys: Iterable[Any]) -> None:
        for key in keys:
            for it in self.by_key.pop(key):
                it.places -= it.keys.pop(key)
                if not it.keys:
                    del self._shared[id(it.part)]
                    it.part = None  # Or it would look shared.

    def _find(self, keys: Iterable[Any]) -> list[_Shared]:
        get, found = self._entries.get, []
        for some in batched(keys, _KEYS_AT_ONCE, strict=False):
            for key in some if shared_in(map(get, some)) else ():
                for part in shared_in(map(get, [key])):
                    it = self._shared.get(id(part)) or self._shared.setdefault(id(part), _Shared(part))
                    if key not in it.keys:
                        self.by_key.setdefault(key, []).append(it)
                    it.keys[key] += 1
                    it.places += 1
                    found.append(it)
        return found
