"""How far, in each lane, all the messages that one task began are finished."""

from bisect import bisect_right
from collections import deque
from dataclasses import dataclass
from operator import attrgetter

from topology.engine.identity import Identities, spans_of
from topology.engine.table import Ints

SPAN_BYTES = 256 << 20
"""How far a source may run ahead of its oldest unfinished message, since those below remember that much."""


@dataclass(slots=True)
class _Lot:
    """Messages that began together. They count as finished together too, which costs nothing per message."""

    serials: range
    remaining: int
    stops: dict[int, int]
    bytes: int
    began: float


class Frontier:
    def __init__(self) -> None:
        self.finished: dict[int, int] = {}
        self.stops: dict[int, int] = {}
        """Above every number that has begun, by lane."""
        self._news: dict[int, int] = {}
        self._lots: deque[_Lot] = deque()
        self._bytes = 0

    @property
    def is_full(self) -> bool:
        return self._bytes >= SPAN_BYTES

    @property
    def has_news(self) -> bool:
        return bool(self._news)

    @property
    def unfinished_lanes(self) -> list[int]:
        return [lane for lane, stop in self.stops.items() if self.finished.get(lane) != stop]

    def delay(self, now: float) -> float:
        return now - self._lots[0].began if self._lots else 0.0

    def begin(self, serials: range, identities: Identities, size: int, now: float) -> None:
        stops = {lane: high + 1 for lane, (_, high) in spans_of(identities).items()}
        self.stops.update({lane: max(stop, self.stops.get(lane, stop)) for lane, stop in stops.items()})
        self._lots.append(_Lot(serials, len(serials), {it: self.stops[it] for it in stops}, size, now))
        self._bytes += size

    def finish(self, serials: Ints) -> None:
        while len(serials):
            lot = self._lots[bisect_right(self._lots, serials.min(), key=attrgetter("serials.start")) - 1]
            later = serials[serials >= lot.serials.stop]
            lot.remaining -= len(serials) - len(later)
            serials = later
        while self._lots and not self._lots[0].remaining:
            lot = self._lots.popleft()
            self._bytes -= lot.bytes
            self.finished.update(lot.stops)
            self._news.update(lot.stops)

    def drain_news(self) -> dict[int, int]:
        news, self._news = self._news, {}
        return news
