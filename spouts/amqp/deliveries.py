"""Messages between their arrival on the link's thread and their emit on the task's."""

from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from topology.api.components import Contents
from topology.connect.progress import Offsets

FIELDS = (
    "value",
    "exchange",
    "routing_key",
    "headers",
    "content_type",
    "message_id",
    "correlation_id",
    "timestamp",
    "redelivered",
)
MOST_BYTES = 64 << 20
_OVERHEAD = 400
"""What a waiting message takes beside its body and headers."""


class Taken(NamedTuple):
    columns: list[list[Any]]
    """One for each of `FIELDS`."""
    tags: Offsets
    size: int
    """In bytes."""

    @property
    def contents(self) -> Contents:
        return Contents.SENDABLE if any(self.columns[FIELDS.index("headers")]) else Contents.SCALARS


class Deliveries:
    """Needs no lock: the deque is safe between threads, and each count has one writer."""

    def __init__(self, wake: Callable[[], None]) -> None:
        self.spilled: list[int] = []
        """The tags of messages that found no room. While there are any, later ones join them."""
        self._wake = wake
        self._waiting: deque[tuple[Any, ...]] = deque()
        self._added_bytes = self._taken_bytes = 0

    def __len__(self) -> int:
        return len(self._waiting)

    @property
    def size(self) -> int:
        """In bytes."""
        return self._added_bytes - self._taken_bytes

    def add(self, method: Any, properties: Any, body: bytes) -> None:
        if self.spilled or self._added_bytes - self._taken_bytes > MOST_BYTES:
            self.spilled.append(method.delivery_tag)
            return
        headers = properties.headers
        self._added_bytes += len(body) + _OVERHEAD + (len(repr(headers)) if headers else 0)
        self._waiting.append(
            (
                body,
                method.exchange,
                method.routing_key,
                _sendable(headers) if headers else None,
                properties.content_type,
                properties.message_id,
                properties.correlation_id,
                properties.timestamp,
                method.redelivered,
                method.delivery_tag,
                self._added_bytes,
            )
        )
        if len(self._waiting) == 1:
            self._wake()

    def take(self, limit: int) -> Taken | None:
        pop = self._waiting.popleft
        if not (rows := [pop() for _ in range(min(limit, len(self._waiting)))]):
            return None
        *columns, tags, totals = map(list, zip(*rows, strict=True))
        size, self._taken_bytes = totals[-1] - self._taken_bytes, totals[-1]
        return Taken(columns, np.array(tags, np.int64), size)


def _sendable(value: Any) -> Any:
    """pika gives 64-bit numbers as its own subclass of int."""
    if isinstance(value, dict):
        return {key: _sendable(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_sendable, value))
    return int(value) if isinstance(value, int) and not isinstance(value, bool) else value
