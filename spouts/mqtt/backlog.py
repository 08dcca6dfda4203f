"""One lane of the journal as a queue: the receiver's thread adds to it, and the task's takes and finishes."""

import threading
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from msgspec import msgpack

from topology.api.context import Journal

Row = Sequence[Any]

_MEMORY_BYTES = 4 << 20


@dataclass(eq=False, slots=True)
class _Page:
    start: int
    size: int
    unfinished: set[int]


class Backlog:
    def __init__(self, journal: Journal, lane: int, limit: int) -> None:
        self.lane = lane
        self.limit = limit
        self._journal = journal
        self._lock = threading.Lock()
        self._stop, self.messages, self.size = journal.extent(lane)
        # Pages up to `_loaded` have been put in `_ready`. The others are only in the store.
        self._loaded = 0 if self.messages else self._stop
        self._ready: deque[tuple[_Page, list[int], list[Row]]] = deque()
        self._ready_bytes = 0
        self._page_of: dict[int, _Page] = {}
        self._changed: set[_Page] = set()
        self._finished = 0

    @property
    def is_full(self) -> bool:
        return self.size >= self.limit

    @property
    def has_untaken(self) -> bool:
        return bool(self._ready) or self._loaded < self._stop

    def latest(self, count: int) -> Iterator[Row | None]:
        """The last messages, as far as their pages are still stored. None stands for some that are not."""
        at = max(self._stop - count, 0)
        while pages := self._journal.read(self.lane, range(at, self._stop), _MEMORY_BYTES):
            for start, _, body in pages:
                rows = msgpack.decode(body)
                yield from rows if start == at else [None, *rows]
                at = start + len(rows)
        if at < self._stop:
            yield None

    def add(self, rows: list[Row]) -> None:
        """They are durable when this returns."""
        numbers, body = range(self._stop, self._stop + len(rows)), msgpack.encode(rows)
        self._journal.append(self.lane, numbers, body)
        with self._lock:
            if self._loaded == numbers.start and self._ready_bytes < _MEMORY_BYTES:
                self._hold(numbers.start, len(body), list(numbers), rows)
                self._loaded = numbers.stop
            self._stop = numbers.stop
            self.messages += len(rows)
            self.size += len(body)

    def take(self, wanted: int) -> tuple[list[int], list[Row]]:
        """The next messages, with their numbers."""
        if not self._ready:
            self._load()
        all_numbers: list[int] = []
        all_rows: list[Row] = []
        with self._lock:
            while self._ready and (room := wanted - len(all_rows)):
                page, numbers, rows = self._ready[0]
                self._page_of.update(dict.fromkeys(numbers[:room], page))
                all_numbers += numbers[:room]
                all_rows += rows[:room]
                del numbers[:room], rows[:room]
                if not rows:
                    self._ready.popleft()
                    self._ready_bytes -= page.size
        return all_numbers, all_rows

    def finish(self, numbers: Iterable[int]) -> None:
        for number in numbers:
            page = self._page_of.pop(number)
            page.unfinished.remove(number)
            self._changed.add(page)
            self._finished += 1

    def commit(self) -> None:
        if not self._changed:
            return
        self._journal.finish(self.lane, {page.start: page.unfinished for page in self._changed}, self._stop)
        with self._lock:
            self.messages -= self._finished
            self.size -= sum(page.size for page in self._changed if not page.unfinished)
        self._changed, self._finished = set(), 0

    def _load(self) -> None:
        with self._lock:
            stored = range(self._loaded, self._stop)
        if not stored:
            return
        pages = self._journal.read(self.lane, stored, _MEMORY_BYTES // 4)
        with self._lock:
            self._loaded = stored.stop
            for start, unfinished, body in pages:
                rows = msgpack.decode(body)
                self._hold(
                    start, len(body), list(unfinished), [rows[number - start] for number in unfinished]
                )
                self._loaded = start + len(rows)

    def _hold(self, start: int, size: int, numbers: list[int], rows: list[Row]) -> None:
        self._ready.append((_Page(start, size, set(numbers)), numbers, rows))
        self._ready_bytes += size
