"""How many unacked messages to ask the broker for. AMQP limits them by count alone."""

import numpy as np

from spouts.amqp.deliveries import MOST_BYTES
from topology.connect.progress import Offsets

LARGEST = 65_535
"""The most that AMQP can express."""
_FIRST = 16
_GROWTH = 8
"""Each new size holds the flow up for a few round trips."""
_BYTES = MOST_BYTES // 2
"""Sizes vary, and a window that overflows costs redeliveries."""
_TRAFFIC_SECONDS = 1.0


class Window:
    """Grows only while the window itself holds the flow back, so a slow job hoards nothing.

    The broker counts for each consumer, and a new size takes a new consumer. So does `_held`.
    """

    def __init__(self, chosen: int | None) -> None:
        self.size = 0
        self._first, self._largest = chosen or _FIRST, chosen or LARGEST
        self._held = self._last_tag = self._begins_after = 0
        self._message_bytes = 0.0
        self._recent, self._recent_since = 0, 0.0

    @property
    def is_full(self) -> bool:
        return 0 < self.size <= self._held

    @property
    def due_size(self) -> int:
        """What `size` should be, given that every message so far has been emitted."""
        if not self.size:
            return self._first
        if max(self._held, self._recent) < self.size:
            return self.size
        fitting = min(int(_BYTES / self._message_bytes), self.size * _GROWTH)
        return min(fitting, self._largest) if fitting >= 2 * self.size else self.size

    def resize(self, size: int) -> None:
        self.size, self._begins_after = size, self._last_tag
        self._held = self._recent = 0

    def took(self, tags: Offsets, total_bytes: int, now: float) -> None:
        if now - self._recent_since > _TRAFFIC_SECONDS:
            self._recent, self._recent_since = 0, now
        self._recent += len(tags)
        self._held += len(tags)
        # A mean over about one window's messages.
        weight = min(len(tags) / min(self.size, int(tags[-1])), 1)
        self._message_bytes += (total_bytes / len(tags) - self._message_bytes) * weight
        self._last_tag = int(tags[-1])

    def released(self, tags: Offsets) -> None:
        self._held -= int(np.count_nonzero(tags > self._begins_after))
