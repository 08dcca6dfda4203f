"""Reads one partition, in order and with no gaps but those that the hub itself has."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from azure.eventhub import EventData

from spouts.iothub.errand import Errand
from spouts.iothub.events import EPOCH, Row, row_of
from spouts.iothub.hub import Extent, Hub, Partition
from spouts.shares import START_AFRESH
from topology.api.errors import BadSetting, Unavailable

# The client does not say when a link is up. One that has lasted this long was not refused.
_TRIAL_SECONDS = 5
# The client remembers each delivery's tag for as long as its link lives.
_MESSAGES_PER_LINK = 200_000
_LAG_SECONDS = 5


class Batch(NamedTuple):
    rows: list[Row]
    next_number: int
    """With no rows, it says where the reading begins or resumes."""


class Reader(Errand):
    """Holds one batch at most, and asks the hub for no more until that is taken."""

    def __init__(
        self,
        hub: Hub,
        partition: Partition,
        start: int | datetime,
        wake: Callable[[], None],
        after_silence: bool,
    ) -> None:
        self.extent: Extent | None = None
        self._hub = hub
        self._partition = partition
        self._next = start
        self._wake = wake
        self._batch: Batch | None = None
        self._taken = threading.Event()
        self._is_first_attempt = True
        self._connected_at: float | None = None
        self._received = 0
        super().__init__(f"iothub {partition}", after_silence)

    def take(self, limit: int) -> Batch | None:
        if not (batch := self._batch):
            return None
        if len(batch.rows) > limit:
            self._batch = Batch(batch.rows[limit:], batch.next_number)
            return Batch(batch.rows[:limit], batch.rows[limit].sequence_number)
        self._batch = None
        self._taken.set()
        return batch

    def stop(self) -> None:
        super().stop()
        self._taken.set()

    def _attempt(self) -> None:
        is_first, self._is_first_attempt = self._is_first_attempt, False
        if not is_first:
            self._hub.survey()
        if self._partition not in self._hub.partitions:
            self.stop()
            return
        self.extent = self._hub.extent(self._partition)
        self._next = self._placed(self.extent)
        if isinstance(self._next, int):
            self._hand_over([], self._next)
        self._connected_at, self._received = None, 0
        if not self.is_stopped:
            self._hub.receive(self._partition, 0 if self._next == EPOCH else self._next, self._on_events)

    def _placed(self, extent: Extent) -> int | datetime:
        if isinstance(self._next, datetime):
            # A number is surer than a time, since the hub's clock is not ours.
            has_none_since = extent.first == extent.end or extent.last_time < self._next
            return extent.end if has_none_since else self._next
        if self._next > extent.end:
            raise BadSetting(
                f"{self._partition} has had {extent.end} messages, but this job has read {self._next}. "
                + START_AFRESH
            )
        return max(self._next, extent.first)

    def _on_events(self, events: list[EventData], end: int) -> bool:
        self._expect_answer()
        self._connected_at = self._connected_at or time.monotonic()
        if events or time.monotonic() - self._connected_at > _TRIAL_SECONDS:
            self._mark_well()
        if events:
            rows = [row_of(event, self._partition.id) for event in events]
            count = self._in_sequence(rows)
            if count and self.extent:
                self._received += count
                self._next = rows[count - 1].sequence_number + 1
                self.extent = self.extent._replace(end=max(self.extent.end, end, self._next))
                self._hand_over(rows[:count], self._next)
            if count < len(rows):
                raise Unavailable(f"IoT Hub sent the messages of {self._partition} out of sequence.")
        return not self.is_stopped and self._received < _MESSAGES_PER_LINK

    def _in_sequence(self, rows: list[Row]) -> int:
        """How many of the rows follow on.

        Only a new link may begin further on. Later, a gap may be the client's doing: its keep-alive thread
        reads from the socket too, and so can swap two messages.
        """
        expected = self._next if isinstance(self._next, int) else 0
        if not self._received:
            expected = max(expected, rows[0].sequence_number)
        return next((at for at, row in enumerate(rows) if row.sequence_number != expected + at), len(rows))

    def _hand_over(self, rows: list[Row], next_number: int) -> None:
        """Returns once they are taken. Meanwhile it keeps the lag of a paused topology true."""
        self._expect_answer(False)
        self._taken.clear()
        self._batch = Batch(rows, next_number)
        self._wake()
        while not self.is_stopped and not self._taken.wait(_LAG_SECONDS):
            self._expect_answer()
            with suppress(Unavailable):
                self.extent, self.outage = self._hub.extent(self._partition), None
        self._expect_answer()
