"""Who is watching which component, and the samples that have come for them."""

import threading
import time
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field

from cluster.wire.control import Sample

# A tap ends by itself when its watcher stops asking.
_LINGER_SECONDS = 3.0
_KEPT_SAMPLES = 500


@dataclass
class _Tap:
    until: float = 0.0
    total: int = 0
    samples: deque[Sample] = field(default_factory=lambda: deque(maxlen=_KEPT_SAMPLES))


class Taps:
    def __init__(self) -> None:
        self._taps: dict[tuple[str, str], _Tap] = {}
        self._lock = threading.Lock()

    def components(self, topology: str) -> list[str]:
        with self._lock:
            self._taps = {key: tap for key, tap in self._taps.items() if tap.until > time.monotonic()}
            return sorted(component for owner, component in self._taps if owner == topology)

    def add(self, samples: Iterable[Sample]) -> None:
        with self._lock:
            for sample in samples:
                if tap := self._taps.get((sample.topology, sample.component)):
                    tap.samples.append(sample)
                    tap.total += 1

    def read(self, topology: str, component: str, cursor: int | None) -> tuple[list[Sample], int]:
        """Opens the tap or keeps it open. Returns the samples since `cursor`, and the next cursor."""
        with self._lock:
            tap = self._taps.setdefault((topology, component), _Tap())
            tap.until = time.monotonic() + _LINGER_SECONDS
            unseen = 0 if cursor is None else tap.total - cursor
            return list(tap.samples)[-unseen:] if unseen > 0 else [], tap.total
