"""A task's entries, saved as a log of changes, so that a checkpoint costs what has changed and no more.

When the log has doubled, a sweep writes every entry once more, a few with each checkpoint. The pages from
before the sweep are then deleted. A small log is replaced at once when a third of its entries have changed.
"""

import pickle
from collections import OrderedDict
from collections.abc import Iterable, Mapping, Sequence
from itertools import filterfalse, repeat, takewhile
from typing import Any

from topology.api.errors import BadSetting
from topology.engine import codec
from topology.engine.keeping.pages import Changes, Kind

_LEAST_LOG_BYTES = 1 << 20
_PAGE_OVERHEAD = 1000
_LEAST_SWEPT = 1000


class TaskMemory:
    def __init__(self, pages: Mapping[int, bytes], lifetime: float | None, now: float) -> None:
        self.entries: dict[Any, Any] = {}
        self.note: Any = None
        self.earlier_notes: Sequence[Any] = ()
        self.now = now
        """The time at which changes count as made."""
        self.lifetime = lifetime
        self._changed: dict[Any, None] = {}
        self._is_all_changed = False
        """Further changes then need no note, which costs as much as making them."""
        self._times: OrderedDict[Any, float] = OrderedDict()
        """When each entry last changed, oldest first, if they expire."""
        self._pages = list(pages)
        self._bytes = sum(len(body) + _PAGE_OVERHEAD for body in pages.values())
        self._unswept: list[Any] = []
        self._superseded = self._swept_bytes = 0
        self._load(pages.values())

    @property
    def has_changes(self) -> bool:
        return bool(self._changed)

    @property
    def next_expiry(self) -> float | None:
        return next(iter(self._times.values())) + self.lifetime if self.lifetime and self._times else None

    def changed(self, keys: Iterable[Any]) -> None:
        if self.lifetime:
            for key in (keys := dict.fromkeys(keys)):
                self._times.pop(key, None)
            self._times.update(dict.fromkeys(filter(self.entries.__contains__, keys), self.now))
        if not self._is_all_changed:
            self._changed.update(zip(keys, repeat(None)))
            is_small = not self._superseded and self._bytes <= _LEAST_LOG_BYTES
            self._is_all_changed = is_small and len(self._changed) > max(len(self.entries) / 3, _LEAST_SWEPT)

    def expire(self, now: float) -> list[Any]:
        """Returns the keys that it removed."""
        self.now, keys = now, []
        if self.lifetime:
            oldest = now - self.lifetime
            keys = list(takewhile(lambda key: self._times[key] <= oldest, self._times))
            for key in keys:
                self.entries.pop(key, None)
            self.changed(keys)
        return keys

    def changes(self) -> Changes:
        if not self._changed:
            return {}
        if self._is_all_changed:
            self._begin_sweep()
            changes = self._sweep(len(self.entries))
        else:
            changes = self._write(list(self._changed))
            if not self._superseded and self._bytes > max(2 * self._swept_bytes, _LEAST_LOG_BYTES):
                self._begin_sweep()
            if self._superseded:
                changes |= self._sweep(max(2 * len(self._changed), _LEAST_SWEPT))
        self._changed, self._is_all_changed = {}, False
        return changes

    def page_of(self, keys: list[Any]) -> bytes:
        present = list(filter(self.entries.__contains__, keys))
        deleted = list(filterfalse(self.entries.__contains__, keys)) if len(present) < len(keys) else []
        values = list(map(self.entries.__getitem__, present))
        times = [self._times.get(key, self.now) for key in present] if self.lifetime else None
        try:
            return codec.pack([_listed(present), values, _listed(deleted), times])
        except codec.Unsendable, ValueError, RecursionError:
            for key in keys:
                _require_storable(key, self.entries.get(key))
            raise

    def _write(self, keys: list[Any]) -> Changes:
        body = self.page_of(keys)
        self._pages.append(number := self._pages[-1] + 1 if self._pages else 0)
        self._bytes += len(body) + _PAGE_OVERHEAD
        return {(Kind.ENTRIES, number): body}

    def _begin_sweep(self) -> None:
        self._unswept, self._superseded = list(self.entries), len(self._pages)
        self._bytes = self._swept_bytes = 0

    def _sweep(self, count: int) -> Changes:
        keys, before = self._unswept[-count:], self._bytes
        del self._unswept[-count:]
        changes = self._write(keys)
        self._swept_bytes += self._bytes - before
        if not self._unswept:
            changes |= dict.fromkeys((Kind.ENTRIES, number) for number in self._pages[: self._superseded])
            del self._pages[: self._superseded]
            self._superseded = 0
        return changes

    def _load(self, bodies: Iterable[bytes]) -> None:
        times: dict[Any, float] = {}
        for body in bodies:
            keys, values, deleted, changed_at = codec.unpack(body)
            keys, deleted = _unlisted(keys), _unlisted(deleted)
            self.entries.update(zip(keys, values, strict=True))
            times.update(zip(keys, changed_at or (), strict=False))
            for key in deleted:
                self.entries.pop(key, None)
        if self.lifetime:
            pairs = ((key, times.get(key, self.now)) for key in self.entries)
            self._times = OrderedDict(sorted(pairs, key=lambda pair: pair[1]))


def _listed(keys: list[Any]) -> list[Any]:
    """A list packs ten times faster than a tuple, and is never a key itself."""
    kinds = set(map(type, keys))
    if tuple not in kinds:
        return keys
    return (
        list(map(list, keys)) if len(kinds) == 1 else [list(it) if type(it) is tuple else it for it in keys]
    )


def _unlisted(keys: list[Any]) -> list[Any]:
    return [tuple(key) if type(key) is list else key for key in keys]


def snapshot(key: Any, value: Any) -> bytes:
    """For an undo. It never leaves the process."""
    try:
        return pickle.dumps(value)
    except Exception:
        _require_storable(key, value)
        raise


def _require_storable(key: Any, value: Any) -> None:
    try:
        codec.copy_as_sent([key, value])
    except codec.Unsendable as error:
        raise BadSetting(f"its state cannot be saved, because the key {key!r:.60} has {error}") from None
