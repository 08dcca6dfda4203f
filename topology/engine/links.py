"""Delivery in order and exactly once between workers, over a transport that may lose or delay frames.

ZeroMQ drops what was in flight when a connection breaks, and says nothing. Since only the bolt that
holds a tuple times it out, a lost frame would otherwise leave its trees open for ever.
"""

import struct
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple
from zlib import crc32

_HEADER = struct.Struct("<HQQQQQ?")
_CHECKSUM = struct.Struct("<I")
_CHUNK_BYTES = 1 << 20
MAX_FRAME_BYTES = _CHECKSUM.size + _HEADER.size + _CHUNK_BYTES

_FIRST_WAIT = 0.25
_LONGEST_WAIT = 2.0


class _Header(NamedTuple):
    sender: int
    sender_life: int
    receiver_life: int
    epoch: int
    received: int
    """The sender has every chunk of ours up to this number."""
    number: int
    """This chunk's, or 0 if the frame has none."""
    more: bool
    """The next chunk continues this message."""


class _Chunk(NamedTuple):
    number: int
    more: bool
    data: bytes


@dataclass(slots=True)
class _Link:
    life: int
    sent: int = 0
    unconfirmed: deque[_Chunk] = field(default_factory=deque)
    wait: float = _FIRST_WAIT
    resend_at: float = inf
    received: int = 0
    owes_receipt: bool = False
    early: dict[int, _Chunk] = field(default_factory=dict)
    parts: list[bytes] = field(default_factory=list)


class Links:
    """One worker's links to the others. A worker's life is a number that changes when it is replaced."""

    def __init__(self, index: int, life: int, transmit: Callable[[int, bytes], None]) -> None:
        self.epoch = 0
        self._index = index
        self._life = life
        self._transmit = transmit
        self._links: dict[int, _Link] = {}

    def set_members(self, epoch: int, lives: Sequence[int]) -> list[int]:
        """Returns the workers that were replaced. What was on its way to them is dropped."""
        self.epoch = epoch
        replaced = [worker for worker, link in self._links.items() if link.life != lives[worker]]
        for worker, life in enumerate(lives):
            if worker != self._index and (worker in replaced or worker not in self._links):
                self._links[worker] = _Link(life)
        return replaced

    def send(self, worker: int, payload: bytes, now: float) -> None:
        link = self._links[worker]
        link.resend_at = min(link.resend_at, now + link.wait)
        for start in range(0, len(payload), _CHUNK_BYTES):
            link.sent += 1
            end = start + _CHUNK_BYTES
            link.unconfirmed.append(chunk := _Chunk(link.sent, end < len(payload), payload[start:end]))
            self._put(worker, chunk)

    def receive(self, frame: bytes, now: float) -> list[bytes]:
        """Returns the payloads that are now complete and in turn."""
        body = memoryview(frame)[_CHECKSUM.size :]
        if len(body) < _HEADER.size or _CHECKSUM.unpack_from(frame)[0] != crc32(body):
            return []
        header = _Header(*_HEADER.unpack_from(body))
        link = self._links.get(header.sender)
        # A frame from a newer epoch waits for its resend. By then our tasks know whom they have lost.
        is_stale = not link or (header.sender_life, header.receiver_life) != (link.life, self._life)
        if not link or is_stale or header.epoch > self.epoch:
            return []
        self._confirm(link, header.received, now)
        if header.number > link.received:
            link.early[header.number] = _Chunk(header.number, header.more, bytes(body[_HEADER.size :]))
        link.owes_receipt |= header.number > 0
        payloads = []
        while chunk := link.early.pop(link.received + 1, None):
            link.received += 1
            link.parts.append(chunk.data)
            if not chunk.more:
                payloads.append(b"".join(link.parts))
                link.parts.clear()
        return payloads

    def tend(self, now: float) -> None:
        """Sends receipts that no other frame has carried, and resends what has none. Call it often."""
        for worker, link in self._links.items():
            if now >= link.resend_at:
                link.wait = min(link.wait * 2, _LONGEST_WAIT)
                link.resend_at = now + link.wait
                for chunk in link.unconfirmed:
                    self._put(worker, chunk)
            if link.owes_receipt:
                self._put(worker, _Chunk(0, False, b""))

    def _confirm(self, link: _Link, received: int, now: float) -> None:
        while link.unconfirmed and link.unconfirmed[0].number <= received:
            link.unconfirmed.popleft()
            link.wait = _FIRST_WAIT
            link.resend_at = now + link.wait if link.unconfirmed else inf

    def _put(self, worker: int, chunk: _Chunk) -> None:
        link = self._links[worker]
        link.owes_receipt = False
        header = _Header(
            self._index, self._life, link.life, self.epoch, link.received, chunk.number, chunk.more
        )
        packed = _HEADER.pack(*header)
        self._transmit(
            worker, b"".join((_CHECKSUM.pack(crc32(chunk.data, crc32(packed))), packed, chunk.data))
        )
