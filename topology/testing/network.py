"""The network between simulated workers."""

import heapq
from dataclasses import dataclass, field
from math import inf
from random import Random


@dataclass
class Network:
    """Its faults can be changed at any time."""

    loss: float = 0.0
    """The share of frames that never arrive."""
    repeats: float = 0.0
    """The share of frames that arrive twice."""
    max_delay: float = 0.0
    """Each frame takes up to this many seconds, so frames overtake each other."""
    _in_flight: list[tuple[float, int, int, bytes]] = field(default_factory=list, repr=False)
    _sent: int = field(default=0, repr=False)

    @property
    def next_arrival(self) -> float:
        return self._in_flight[0][0] if self._in_flight else inf

    def send(self, worker: int, frame: bytes, now: float, random: Random) -> None:
        if random.random() >= self.loss:
            for _ in range(1 + (random.random() < self.repeats)):
                self._sent += 1
                heapq.heappush(
                    self._in_flight, (now + random.random() * self.max_delay, self._sent, worker, frame)
                )

    def arrive(self) -> tuple[int, bytes]:
        _, _, worker, frame = heapq.heappop(self._in_flight)
        return worker, frame
