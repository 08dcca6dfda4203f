"""A bolt's queue. It gives senders credit for what is taken out."""

from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass

from topology.api.tuples import Stream
from topology.engine.braids import Braid, runs_of
from topology.engine.messages import Data
from topology.engine.table import Parcel, merge


@dataclass(slots=True)
class _Entry:
    parcel: Parcel
    sender: int
    end: int | None
    taken: int = 0


class Inbox:
    def __init__(self, senders: Iterable[int], keeps_braids: bool = False) -> None:
        self.rows = 0
        self._keeps_braids = keeps_braids
        self._senders = frozenset(senders)
        self._ended: set[int] = set()
        self._entries: deque[_Entry] = deque()
        self._credits: dict[int, int] = {}

    @property
    def exhausted(self) -> bool:
        return not self.rows and len(self._ended) == len(self._senders)

    @property
    def parcels(self) -> list[Parcel]:
        return [entry.parcel for entry in self._entries]

    @property
    def first_rows(self) -> int:
        """What is left of the oldest parcel."""
        return len(self._entries[0].parcel) - self._entries[0].taken if self._entries else 0

    def add(self, data: Data) -> None:
        left = len(data.parcel)
        self.rows += left
        must_cut = type(data.parcel.table.stream) is Braid and not self._keeps_braids
        for parcel in runs_of(data.parcel) if must_cut else [data.parcel]:
            left -= len(parcel)
            self._entries.append(_Entry(parcel, data.sender, None if data.end is None else data.end - left))
        self._ended.discard(data.sender)

    def end(self, sender: int) -> None:
        self._ended.add(sender)

    def forget(self, lost: frozenset[int]) -> None:
        self._ended -= lost

    def take(self, limit: int) -> Parcel:
        """Up to `limit` of the oldest rows, as far as they are of one stream. There must be one."""
        parts: list[Parcel] = []
        stream = self._entries[0].parcel.table.stream
        while limit and self._entries and (entry := self._entries[0]).parcel.table.stream is stream:
            part = entry.parcel.take(slice(entry.taken, entry.taken + limit))
            parts.append(part)
            limit -= len(part)
            self.rows -= len(part)
            entry.taken += len(part)
            left = len(entry.parcel) - entry.taken
            if entry.end is not None:
                self._credits[entry.sender] = entry.end - left
            if not left:
                self._entries.popleft()
        return merge(parts)

    def take_by_stream(self, limit: int) -> list[Parcel]:
        """Up to `limit` of the oldest rows, in a parcel for each stream, however the streams took turns."""
        parts: defaultdict[Stream, list[Parcel]] = defaultdict(list)
        while limit and self.rows:
            part = self.take(limit)
            parts[part.table.stream].append(part)
            limit -= len(part)
        return list(map(merge, parts.values()))

    def put_back(self, parcel: Parcel) -> None:
        if len(parcel):
            self._entries.appendleft(_Entry(parcel, 0, None))
            self.rows += len(parcel)

    def drain_credits(self) -> dict[int, int]:
        credits, self._credits = self._credits, {}
        return credits
