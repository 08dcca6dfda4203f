"""One action's unsent results, as a lane of the journal. Only those that are being sent are in memory."""

import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from bolts.rules.actions.action import Row
from topology.api.context import Journal
from topology.engine import codec

# Hundreds of stalled actions each hold a page, so pages are small.
_PAGE_ENTRIES = 100

NewPage = tuple[int, range, bytes]


@dataclass(eq=False, slots=True)
class _Page:
    start: int
    size: int
    unfinished: set[int]


class Entry(NamedTuple):
    rows: list[Row]
    number: int
    page: _Page


class Backlog:
    """The bolt's thread adds and commits. One courier at a time takes and finishes."""

    def __init__(self, journal: Journal, lane: int) -> None:
        self.lane = lane
        self._journal = journal
        self._lock = threading.Lock()
        self._stop, self.unfinished, self.size = journal.extent(lane)
        self.untaken = self.unfinished
        self._taken_to = 0
        self._changed: set[_Page] = set()

    def pages_for(self, entries: Sequence[list[Row]]) -> list[NewPage]:
        """The caller stores them, together with other lanes', and then calls `added`."""
        parts = [(at, entries[at : at + _PAGE_ENTRIES]) for at in range(0, len(entries), _PAGE_ENTRIES)]
        return [
            (self.lane, range(self._stop + at, self._stop + at + len(it)), codec.pack(it)) for at, it in parts
        ]

    def added(self, pages: Iterable[NewPage]) -> None:
        with self._lock:
            for _, numbers, body in pages:
                self._stop = numbers.stop
                self.unfinished += len(numbers)
                self.untaken += len(numbers)
                self.size += len(body)

    def take(self, size: int) -> list[Entry]:
        """The next pages' entries: up to `size` bytes, or one page."""
        entries: list[Entry] = []
        for start, unfinished, body in self._journal.read(self.lane, range(self._taken_to, self._stop), size):
            page, all_rows = _Page(start, len(body), set(unfinished)), codec.unpack(body)
            entries += [Entry(all_rows[number - start], number, page) for number in unfinished]
            self._taken_to = start + len(all_rows)
        with self._lock:
            self.untaken -= len(entries)
        return entries

    def finish(self, entries: Iterable[Entry]) -> None:
        with self._lock:
            for _, number, page in entries:
                page.unfinished.remove(number)
                self._changed.add(page)
                self.unfinished -= 1
                self.size -= 0 if page.unfinished else page.size

    @property
    def is_empty(self) -> bool:
        """Also in the store."""
        with self._lock:
            return not self.unfinished and not self._changed

    @staticmethod
    def commit(journal: Journal, backlogs: Iterable[Backlog]) -> None:
        """Makes what they have finished durable, in one write."""
        changes = {}
        for backlog in backlogs:
            with backlog._lock:
                if backlog._changed:
                    changes[backlog] = {page: list(page.unfinished) for page in backlog._changed}
        if changes:
            journal.finish_many(
                (it.lane, {page.start: left for page, left in pages.items()}, it._stop)
                for it, pages in changes.items()
            )
        for backlog, pages in changes.items():
            with backlog._lock:
                backlog._changed -= {it for it, left in pages.items() if len(left) == len(it.unfinished)}
