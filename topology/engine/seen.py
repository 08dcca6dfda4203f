"""The tuples that have had their effect, so that a replay of one is known.

Below a lane's floor every message is finished, so only the keys above it are kept. They are stored as pages
that never change, with random ids. Any union of several tasks' pages is therefore a valid record.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from secrets import randbits

import numpy as np
from numpy.typing import NDArray

from topology.engine import codec
from topology.engine.identity import Identities, LaneKind, kind_of, spans_of

NAMED_HORIZON = 100_000
"""A publisher's id is remembered for this many further messages, which is more than a broker has unacked."""
_FORGOTTEN_SECONDS = 3600.0
_SMALL_PAGE = 1024

Spans = dict[int, tuple[int, int]]


@dataclass(slots=True)
class _Page:
    spans: Spans
    keys: NDArray[np.int64]
    """Sorted."""

    def overlaps(self, spans: Spans) -> bool:
        for lane, (low, high) in spans.items():
            if (own := self.spans.get(lane)) and low <= own[1] and own[0] <= high:
                return True
        return False

    def has(self, keys: NDArray[np.int64]) -> NDArray[np.bool_]:
        found: NDArray[np.bool_] = self.keys.take(self.keys.searchsorted(keys), mode="clip") == keys
        return found

    def merged(self, other: _Page) -> _Page:
        spans = self.spans | other.spans
        for lane in self.spans.keys() & other.spans.keys():
            bounds = (*self.spans[lane], *other.spans[lane])
            spans[lane] = min(bounds), max(bounds)
        return _Page(spans, np.sort(np.concatenate([self.keys, other.keys])))


class Seen:
    def __init__(self, stored: Mapping[int, bytes]) -> None:
        self.floors: dict[int, int] = {}
        self._pages: dict[int, _Page] = {}
        self._floor_pages: list[int] = []
        self._stored = set(stored)
        self._has_pruned = False
        self._heard: dict[int, float] = {}
        for id, body in stored.items():
            floors, spans, keys = codec.unpack(body)
            self._raise(floors)
            if spans:
                self._pages[id] = _Page(spans, np.frombuffer(keys, "<i8"))
            else:
                self._floor_pages.append(id)

    @property
    def has_changes(self) -> bool:
        """Apart from added keys, which come with an ack that waits for them."""
        return self._has_pruned

    def has(self, identities: Identities) -> NDArray[np.bool_]:
        lanes, numbers, keys = identities
        spans, known = spans_of(identities), np.zeros(len(keys), np.bool_)
        for lane, (low, _) in spans.items():
            if low < self.floors.get(lane, low):
                known |= (lanes == lane) & (numbers < self.floors[lane])
        has_names = _has_names(spans)
        for page in self._pages.values():
            if has_names and _has_names(page.spans):
                known |= page.has(keys)
            elif page.overlaps(spans):
                # Mostly only one message, whose tuples came in two turns, is on the page too.
                rows = (numbers <= max(high for _, high in page.spans.values())).nonzero()[0]
                known[rows] |= page.has(keys[rows])
        return known

    def add(self, identities: Identities) -> None:
        if not identities.size:
            return
        page = _Page(spans_of(identities), np.sort(identities[2]))
        if self._pages and len(self._pages[last := next(reversed(self._pages))].keys) < _SMALL_PAGE:
            page = self._pages.pop(last).merged(page)
        self._pages[randbits(62)] = page

    def finish(self, finished: Mapping[int, int], now: float) -> None:
        """Raises floors. The lane of a task's earlier life is forgotten an hour after its last news."""
        self._heard.update(dict.fromkeys(self._raise(finished), now))
        lanes = self.floors.keys() | {lane for page in self._pages.values() for lane in page.spans}
        self._heard = {it: self._heard.get(it, now) for it in lanes if kind_of(it) is not LaneKind.LASTING}
        gone = {it for it, at in self._heard.items() if now - at > _FORGOTTEN_SECONDS and it not in finished}
        for id, page in list(self._pages.items()):
            if all(it in gone or self._is_past(it, high) for it, (_, high) in page.spans.items()):
                del self._pages[id]
                self._has_pruned = True
        for lane in gone.difference(*(page.spans for page in self._pages.values())):
            self.floors.pop(lane, None)

    def changes(self) -> tuple[dict[int, bytes], list[int]]:
        """The pages to add and to delete, in one transaction. From here on they count as stored."""
        added = {
            id: codec.pack([{}, {it: list(span) for it, span in page.spans.items()}, _raw(page.keys)])
            for id, page in self._pages.items()
            if id not in self._stored
        }
        if self._has_pruned:  # Floors take over from the keys that are gone.
            self._has_pruned = False
            self._floor_pages = [randbits(62)]
            added[self._floor_pages[0]] = codec.pack([self.floors, {}, b""])
        kept = {*self._pages, *self._floor_pages}
        deleted, self._stored = list(self._stored - kept), kept
        return added, deleted

    def _raise(self, floors: Mapping[int, int]) -> dict[int, int]:
        risen = {lane: floor for lane, floor in floors.items() if floor > self.floors.get(lane, floor - 1)}
        self.floors.update(risen)
        return risen

    def _is_past(self, lane: int, number: int) -> bool:
        margin = NAMED_HORIZON if kind_of(lane) is LaneKind.NAMED else 0
        return number + margin < self.floors.get(lane, number)


def _has_names(spans: Spans) -> bool:
    return any(lane & 3 == LaneKind.NAMED for lane in spans)


def _raw(keys: NDArray[np.int64]) -> bytes:
    return keys.astype("<i8", copy=False).tobytes()
