"""What state knows a delivery by. A redelivery gets the name that its message had before.

A publisher may give two messages the same id and body, so those alone cannot be the name. Each first delivery
gets a name of its own, and its digest is saved for a redelivery to find, in any task and after a restart.
"""

from collections import deque
from hashlib import blake2b
from itertools import compress
from typing import NamedTuple

from spouts.amqp.deliveries import FIELDS, Taken
from spouts.amqp.register import Entry, Register
from topology.connect.progress import Offsets

_KNOWN_BY = [FIELDS.index(field) for field in ("message_id", "exchange", "routing_key", "value")]
_REDELIVERED = FIELDS.index("redelivered")


class _Batch(NamedTuple):
    link: int
    ids: Offsets
    taken: Taken


class Names:
    """Works only when asked, a batch at a time, so that a graph with no state pays nothing."""

    def __init__(self, register: Register) -> None:
        self._register = register
        self._unnamed: deque[_Batch] = deque()
        self._names: dict[int, str] = {}
        self._link = 0
        self._first_on_link: Entry | None = None
        self._claimed_on_link: set[Entry] = set()

    def emitted(self, link: int, ids: Offsets, taken: Taken) -> None:
        self._unnamed.append(_Batch(link, ids, taken))

    def acked(self, id: int) -> None:
        """Nothing up to it will be asked about any more."""
        while self._unnamed and self._unnamed[0].ids[0] <= id:
            self._unnamed.popleft()

    def of(self, id: int) -> str | None:
        """Ids are asked about in the order of their emits."""
        while self._unnamed and self._unnamed[0].ids[0] <= id:
            self._names = self._name(self._unnamed[0])
            self._unnamed.popleft()
        return self._names.get(id)

    def _name(self, batch: _Batch) -> dict[int, str]:
        if batch.link != self._link:
            self._link, self._first_on_link, self._claimed_on_link = batch.link, None, set()
        ids, columns = batch.ids.tolist(), batch.taken.columns
        contents = zip(ids, *(columns[at] for at in _KNOWN_BY), strict=True)
        digests = {id: _digest(message_id, *rest) for id, message_id, *rest in contents if message_id}
        redelivered = compress(ids, columns[_REDELIVERED])
        known = self._recognise({id: digests[id] for id in redelivered if id in digests})
        new = [id for id in digests if id not in known]
        added = self._register.add([digests[id] for id in new]) if new else []
        self._first_on_link = self._first_on_link or next(iter(added), None)
        self._claimed_on_link.update(known.values())
        entries = known | dict(zip(new, added, strict=True))
        return {id: f"{digests[id]} {task}/{number}" for id, (task, number) in entries.items()}

    def _recognise(self, digests: dict[int, int]) -> dict[int, Entry]:
        """Where several messages look alike, none can be told from a new one."""
        found = self._register.find(set(digests.values())) if digests else {}
        entries = {}
        for id, digest in digests.items():
            alike = found.pop(digest, [])
            if len(alike) == 1 and not self._is_from_this_link(alike[0]):
                entries[id] = alike[0]
        return entries

    def _is_from_this_link(self, entry: Entry) -> bool:
        """An emitted message comes again only on another link."""
        first = self._first_on_link
        return entry in self._claimed_on_link or bool(first and entry.task == first.task and entry >= first)


def _digest(message_id: str, exchange: str, routing_key: str, body: bytes) -> int:
    digest = blake2b(repr((message_id, exchange, routing_key)).encode(), digest_size=8)
    digest.update(body)
    return int.from_bytes(digest.digest()) >> 1
