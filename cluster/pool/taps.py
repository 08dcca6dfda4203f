"""Who is watching which component, and the samples that have come for them."""

import time
from collections import deque
from collections.abc import Iterable
from itertools import count

from cluster.wire.control import Sample

# A tap ends by itself when its watcher stops asking.
_LINGER_SECONDS = 3.0


class Taps:
    def __init__(self) -> None:
        self._until: dict[tuple[str, str], float] = {}
        self._samples: deque[tuple[int, Sample]] = deque(maxlen=2000)
        self._numbers = count(1)

    def components(self, topology: str) -> list[str]:
        now = time.monotonic()
        return sorted(
            name for (owner, name), until in self._until.copy().items() if owner == topology and until > now
        )

    def add(self, samples: Iterable[Sample]) -> None:
        self._samples.extend([(next(self._numbers), sample) for sample in samples])

    def read(self, topology: str, component: str, cursor: int | None) -> tuple[list[Sample], int]:
        self._until[topology, component] = time.monotonic() + _LINGER_SECONDS
        samples = self._samples.copy()
        last = samples[-1][0] if samples else 0
        after = last if cursor is None else cursor
        return [
            it for at, it in samples if at > after and (it.topology, it.component) == (topology, component)
        ], last
