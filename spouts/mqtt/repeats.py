"""Knows the messages that a broker sends again because their acks were lost after the journal had them.

A packet id is soon used again, and devices send the same payload twice, so neither proves a repeat. What does
is the order: unacked messages come first on a new connection, flagged, under their old ids, and they are the
end of what was received. Where that leaves a doubt, a message counts as new.
"""

from collections import deque
from collections.abc import Iterable, Sequence
from itertools import dropwhile

from spouts.mqtt.backlog import Backlog, Row
from spouts.mqtt.rows import topic_of
from topology.connect.mqtt.packets import LAST_ID, Delivery, is_resent

_REMEMBERED = 50_000
"""Well below `LAST_ID`, so that a broker which counts up cannot have come round to these ids again."""


class Repeats:
    def __init__(self, backlog: Backlog) -> None:
        self._run: deque[int] = deque(maxlen=_REMEMBERED)
        """A hash of each of the journal's last messages, as far back as their ids count up by one."""
        self._last_id = 0
        self._expected: deque[int] = deque()
        self._has_matched = False
        for row in backlog.latest(_REMEMBERED):
            self.note([row]) if row else self._run.clear()

    def note(self, rows: Iterable[Row]) -> None:
        """These are in the journal now."""
        for payload, topic, _, _, _, _, id in rows:
            if id:
                if id != self._last_id % LAST_ID + 1:
                    self._run.clear()
                self._run.append(hash((id, topic, payload)))
                self._last_id = id

    def expect(self) -> None:
        """A connection begins."""
        self._expected, self._has_matched = self._run.copy(), False

    def without(self, deliveries: Sequence[Delivery]) -> Sequence[Delivery]:
        return [it for it in deliveries if not self._is_repeat(it)] if self._expected else deliveries

    def _is_repeat(self, delivery: Delivery) -> bool:
        payload, topic, flags, _, id = delivery
        if not id or not self._expected:
            return False
        mark = hash((id, topic_of(topic), payload))
        if not self._has_matched:
            # A broker that hands out the lowest free id gives 1 to a new message once all others are acked.
            self._expected = deque(dropwhile(mark.__ne__, self._expected) if id > 1 else ())
            self._has_matched = True
        if self._expected and self._expected.popleft() == mark and is_resent(flags):
            return True
        self._expected.clear()
        return False
