"""The partitions that one task reads, and how far each is finished."""

from collections.abc import Iterator
from datetime import datetime

import numpy as np

from spouts.cursors import Cursor, Cursors
from spouts.iothub.events import Row
from spouts.iothub.hub import Partition
from spouts.iothub.reader import Batch, Reader
from spouts.iothub.scout import Scout
from topology.api.context import Context
from topology.api.errors import Unavailable
from topology.connect.progress import Offsets

_UNPLACED = -1
"""A cursor's position until the hub has said at which number its start time is."""


class Assignment:
    def __init__(self, context: Context, scout: Scout, since: datetime) -> None:
        self.cursors: Cursors[Partition] = Cursors()
        self._context = context
        self._hub = scout.hub
        self._scout = scout
        self._since = since
        self._readers: dict[Partition, Reader] = {}
        self._saved: dict[str, int] = {}
        context.gauges.update(lag=0, expired=0)

    @property
    def backlogs(self) -> dict[str, bool]:
        """A partition that cannot be asked may hold anything."""
        return {
            cursor.lane: not it.extent or bool(it.outage) or cursor.progress.next_offset < it.extent.end
            for cursor, it in self._readings()
        }

    def follow(self) -> None:
        """Starts and stops readers to match the hub's partitions, and replaces threads that are stuck."""
        own = self._hub.partitions[self._context.task_index :: self._context.task_count]
        for partition in self._readers.keys() - set(own):
            self._context.log.warning("%s was replaced. What it held unread is gone.", partition)
            self._readers.pop(partition).stop()
        if new := [partition for partition in own if partition not in self._readers]:
            self._saved = self._context.positions.load()
            for partition in new:
                self._start(
                    self.cursors.begin(partition, self._saved.get(partition.lane, _UNPLACED), partition.lane)
                )
        for cursor, reader in list(self._readings()):
            if reader.is_stuck:
                reader.stop()
                self._start(cursor, after_silence=True)
        if self._scout.is_stuck:
            self._scout.stop()
            self._scout = Scout(self._hub, after_silence=True)

    def read(self, limit: int) -> tuple[list[Row], Offsets] | None:
        """Rows and their ids, from the partition that has waited longest for its turn."""
        for cursor, reader in self._readings():
            if batch := reader.take(limit):
                numbers = self._track(cursor, batch)
                if batch.rows:
                    self._readers[cursor.partition] = self._readers.pop(cursor.partition)
                    return batch.rows, numbers + cursor.id_base
        return None

    def save(self) -> None:
        self.cursors.catch_up()
        positions = {cursor.lane: cursor.progress.position for cursor, _ in self._readings()}
        if moved := {lane: at for lane, at in positions.items() if at != self._saved.get(lane, _UNPLACED)}:
            self._context.positions.save(moved)
            self._saved |= moved

    def check(self) -> None:
        """Raises what the threads have met."""
        self._context.gauges["lag"] = sum(
            max(it.extent.end - max(cursor.progress.position, it.extent.first), 0)
            for cursor, it in self._readings()
            if it.extent
        )
        errands = [*self._readers.values(), self._scout]
        for errand in errands:
            errand.raise_failure()
        if outage := next(filter(None, (errand.outage for errand in errands)), None):
            raise Unavailable(outage)

    def close(self) -> None:
        for errand in (self._scout, *self._readers.values()):
            errand.stop()

    def _start(self, cursor: Cursor[Partition], after_silence: bool = False) -> None:
        start = self._since if cursor.progress.next_offset == _UNPLACED else cursor.progress.next_offset
        reader = Reader(self._hub, cursor.partition, start, self._context.wake, after_silence)
        self._readers[cursor.partition] = reader

    def _readings(self) -> Iterator[tuple[Cursor[Partition], Reader]]:
        return ((self.cursors.current[partition], reader) for partition, reader in self._readers.items())

    def _track(self, cursor: Cursor[Partition], batch: Batch) -> Offsets:
        first, wanted = batch.next_number - len(batch.rows), cursor.progress.next_offset
        if wanted != _UNPLACED and first > wanted:
            self._context.gauges["expired"] += first - wanted
            report = "%d messages of %s expired before they were read. Resuming at number %d."
            self._context.log.warning(report, first - wanted, cursor.partition, first)
        numbers = np.arange(first, batch.next_number, dtype=np.int64)
        cursor.progress.emitted(numbers, batch.next_number)
        return numbers
