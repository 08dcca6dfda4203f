"""The lists, dicts and sets within a value: who else refers to them, and how to put them back in place."""

import sys
from collections import Counter, defaultdict, deque
from collections.abc import Iterable
from gc import get_referents, is_tracked
from itertools import compress
from operator import methodcaller
from types import FunctionType, ModuleType
from typing import Any

CHANGEABLE = frozenset({dict, list, set, deque, Counter, defaultdict})
_CONTAINERS = CHANGEABLE | {tuple}
_ATTRIBUTE_LEVELS = 6


def references(values: Iterable[Any]) -> list[int]:
    return list(map(sys.getrefcount, values))


_ALONE = references([[]])[0] + 1
"""The count of a part that only its parent and our own list refer to."""


def shared_in(values: Iterable[Any]) -> list[Any]:
    """The outermost parts that have more than one reference, once for each place in which they are."""
    shared = []
    level = _containers(values)
    while level:
        if max(counts := references(level)) > _ALONE:
            shared += [it for it, count in zip(level, counts, strict=True) if count > _ALONE]
            level = [it for it, count in zip(level, counts, strict=True) if count <= _ALONE]
        level = _containers(get_referents(*level))
    return [it for it in shared if type(it) is not tuple or parts_of([it])]


def parts_of(values: Iterable[Any]) -> dict[int, Any]:
    """All that can change, by id."""
    found: dict[int, Any] = {}
    while level := {id(it): it for it in _containers(values) if id(it) not in found}:
        found |= level
        values = get_referents(*level.values())
    return {at: it for at, it in found.items() if type(it) is not tuple}


def reached_from(attributes: Iterable[Any], most_items: float) -> set[int]:
    """The ids of what a bolt's attributes lead to, short of code, the engine and larger collections."""
    found: set[int] = set()
    for _ in range(_ATTRIBUTE_LEVELS):
        level = {id(it): it for it in filter(is_tracked, attributes) if id(it) not in found}
        found.update(level)
        attributes = get_referents(*(it for it in level.values() if _leads_on(it, most_items)))
    return found


def refill(part: Any, items: Any) -> None:
    part.clear()
    (part.extend if isinstance(part, list | deque) else part.update)(items)


class Contents:
    """What each part of some values holds now. A pickle could only give back other objects."""

    def __init__(self, values: Iterable[Any]) -> None:
        self._parts = list(parts_of(values).values())
        self._copies = list(map(methodcaller("copy"), self._parts))

    @property
    def have_changed(self) -> bool:
        return self._parts != self._copies

    def is_of(self, value: Any) -> bool:
        return parts_of([value]).keys() == set(map(id, self._parts))

    def restore(self) -> None:
        for part, copy in zip(self._parts, self._copies, strict=True):
            refill(part, copy)


def _containers(values: Iterable[Any]) -> list[Any]:
    tracked = list(filter(is_tracked, values))  # The quickest way past numbers and text.
    return list(compress(tracked, map(_CONTAINERS.__contains__, map(type, tracked))))


def _leads_on(it: Any, most_items: float) -> bool:
    if (kind := type(it)) in _CONTAINERS:
        return len(it) <= most_items
    is_code = issubclass(kind, type | ModuleType | FunctionType)
    return not is_code and not str(kind.__module__).startswith("topology.engine.")
