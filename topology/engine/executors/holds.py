"""The tuples that a bolt with manual acks holds, and when each has been held too long."""

from collections import OrderedDict, deque
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count, repeat
from math import inf

from msgspec import Struct

from topology.api.tuples import Tuple
from topology.engine.identity import Identities
from topology.engine.table import Parcel

_MAX_BYTES = 128 << 20


@dataclass(slots=True, eq=False)
class Lot:
    """What the tuples of one turn share."""

    row_bytes: int
    untouched: Callable[[], Parcel] | None
    """Gives them as they came, if the bolt could change them."""
    identities: Identities | None
    since: float = inf


class Hold(Struct, eq=False, gc=False):
    lot: Lot
    row: int
    root: int
    edge: int
    """What is left of the tuple's edge, after its children's shares."""
    place: int
    since: float = -inf
    children: int = 0
    is_held: bool = True
    ended_in: int | None = None
    """The outcome that has its ack or fail. It stays None after a timeout."""


class Holds:
    """A tuple's time starts anew whenever an older one is finished, since until then it was in a queue."""

    def __init__(self, timeout: float | None) -> None:
        self.tuples: OrderedDict[Hold, Tuple] = OrderedDict()
        self._timeout = inf if timeout is None else timeout
        self._places = count()
        self._bytes = 0
        self._oldest_finished = inf
        self._moves: deque[tuple[float, float]] = deque()
        """The oldest place that was finished, and when. Both increase."""
        self._moved_at = -inf

    @property
    def is_full(self) -> bool:
        return self._bytes >= _MAX_BYTES

    def take(self, parcel: Parcel) -> tuple[Lot, list[Tuple]]:
        lot = Lot(
            parcel.table.row_bytes, parcel.keep() if parcel.table.nested else None, parcel.table.identities
        )
        lineage = (parcel.roots.tolist(), parcel.edges.tolist())
        holds = list(map(Hold, repeat(lot), count(), *lineage, self._places))
        tuples = parcel.table.rows(holds).tuples
        self.tuples.update(zip(holds, tuples, strict=True))
        self._bytes += parcel.table.bytes
        return lot, tuples

    def drop(self, hold: Hold) -> None:
        del self.tuples[hold]
        hold.is_held = False
        self._bytes -= hold.lot.row_bytes

    def finish(self, hold: Hold, outcome: int) -> bool:
        """Says whether it was still held."""
        if not hold.is_held:
            return False
        self.drop(hold)
        hold.ended_in = outcome
        if hold.place < self._oldest_finished:
            self._oldest_finished = hold.place
        return True

    def renew(self, hold: Hold, now: float) -> None:
        if hold.is_held:
            hold.since, hold.place = now, next(self._places)
            self.tuples.move_to_end(hold)

    def note_progress(self, now: float) -> None:
        if self._oldest_finished < inf and self._timeout < inf:
            while self._moves and self._moves[-1][0] >= self._oldest_finished:
                self._moves.pop()
            self._moves.append((self._oldest_finished, now))
            self._oldest_finished = inf

    def next_timeout(self) -> float:
        oldest = next(iter(self.tuples), None)
        while self._moves and (not oldest or self._moves[0][0] < oldest.place):
            _, self._moved_at = self._moves.popleft()
        return max(oldest.lot.since, oldest.since, self._moved_at) + self._timeout if oldest else inf
