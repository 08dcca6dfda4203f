"""The digests of the messages that the spout's tasks have named lately, kept with its positions."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import msgspec

from topology.api.context import Context

_PAGE_ENTRIES = 512
_PAGES = 200
"""Together they hold more than a task can have unacked. The oldest is written over."""


class Entry(NamedTuple):
    task: int
    number: int
    """A task never uses one again."""


class _Page(msgspec.Struct):
    """Part of the store's format."""

    task: int
    start: int
    digests: list[int]

    @property
    def key(self) -> str:
        return f"{self.task}/{self.start // _PAGE_ENTRIES % _PAGES}"


class Register:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._last: _Page | None = None

    def find(self, digests: Collection[int]) -> dict[int, list[Entry]]:
        found = defaultdict(list)
        for page in self._load():
            for number, digest in enumerate(page.digests, page.start):
                if digest in digests:
                    found[digest].append(Entry(page.task, number))
        return found

    def add(self, digests: Sequence[int]) -> list[Entry]:
        """They are durable when this returns. After `Unavailable`, the same call gives the same entries."""
        last = self._last or self._resume()
        filled = [*last.digests, *digests]
        pages = [
            _Page(last.task, last.start + at, filled[at : at + _PAGE_ENTRIES])
            for at in range(0, len(filled), _PAGE_ENTRIES)
        ]
        if not self._context.dry_run:
            self._context.positions.save({page.key: msgspec.to_builtins(page) for page in pages})
        self._last = pages[-1]
        return [Entry(last.task, last.start + at) for at in range(len(last.digests), len(filled))]

    def _resume(self) -> _Page:
        task = self._context.task_index
        own = [page for page in self._load() if page.task == task]
        self._last = max(own, key=lambda page: page.start, default=_Page(task, 0, []))
        return self._last

    def _load(self) -> list[_Page]:
        return msgspec.convert(list(self._context.positions.load().values()), list[_Page])
