"""Runs a `BatchBolt`: gathers batches, and halves one that raises until the tuple at fault is alone."""

from collections.abc import Sequence
from itertools import groupby
from math import inf

import numpy as np

from topology.api.columns import Errors
from topology.api.components import BatchBolt
from topology.api.errors import STOPS, BadRecord
from topology.api.tuples import DEFAULT_STREAM, Batch, Tuple
from topology.engine.emits import Emitted
from topology.engine.executors.base import Executor, Outcome, Workbench, joint_tag
from topology.engine.table import Parcel, merge

_BATCH_BYTES = 64 << 20
_WHOLE_BATCH = joint_tag(0)


class BatchExecutor(Executor):
    _bolt: BatchBolt

    def __init__(self, bolt: BatchBolt, bench: Workbench) -> None:
        super().__init__(bolt, bench)
        self._open: list[Parcel] = []
        self._rows = self._bytes = 0
        self._closes_at = inf
        self._closed: list[list[Parcel]] = []
        """Batches to execute, the last first."""
        # Tickets go on counting, so that a tuple of an earlier batch is told from this one's.
        self._tickets = range(0)

    @property
    def is_holding(self) -> bool:
        return bool(self._open or self._closed)

    @property
    def held(self) -> int:
        return self._rows + sum(len(parcel) for batch in self._closed.copy() for parcel in batch)

    def rounds(self, executed: int) -> int:
        return 1

    def due(self, flushing: bool) -> float:
        if self._closed or self._bench.inbox.rows or (flushing and self._open):
            return -inf
        return self._closes_at

    def turn(self, limit: int, flushing: bool) -> Outcome:
        if not self._closed:
            self._gather(flushing)
        return self._execute(self._closed.pop()) if self._closed else Outcome()

    def give_back(self) -> None:
        for parcels in self._closed:
            for parcel in reversed(parcels):
                self._bench.inbox.put_back(parcel)
        self._closed = []

    def _gather(self, flushing: bool) -> None:
        inbox, size = self._bench.inbox, self._bolt.batch_size
        while inbox.rows and self._rows < size and self._bytes < _BATCH_BYTES:
            self._closes_at = min(self._closes_at, self._bench.clock() + self._bolt.batch_seconds)
            self._open.append(parcel := inbox.take(size - self._rows))
            self._rows += len(parcel)
            self._bytes += parcel.table.bytes
        is_full = self._rows >= size or self._bytes >= _BATCH_BYTES
        if self._open and (is_full or flushing or self._bench.clock() >= self._closes_at):
            runs = groupby(self._open, lambda parcel: parcel.table.stream)
            self._closed.append([merge(list(parcels)) for _, parcels in runs])
            self._open, self._rows, self._bytes, self._closes_at = [], 0, 0, inf

    def _execute(self, parcels: list[Parcel]) -> Outcome:
        if self._bench.screen and not (parcels := self._bench.screen(parcels)):
            return Outcome()
        count, execute_batch = self._bench.quarantine.enter(parcels, self._bolt.execute_batch)
        parcels, rest = _split(parcels, count)
        self._closed += [rest] if rest else []
        starts = np.cumsum([0, *map(len, parcels)]).tolist()
        self._tickets = range(self._tickets.stop, self._tickets.stop + count)
        parts = [
            it.table.rows(self._tickets[at : at + len(it)]) for it, at in zip(parcels, starts, strict=False)
        ]
        self._joints = [np.arange(count)]
        untouched = [parcel.keep() for parcel in parcels]
        try:
            self.calls.once(execute_batch, Batch(parts), current=_WHOLE_BATCH)
        except STOPS:
            raise
        except Exception as error:
            self._take_back()
            return self._recover([each() for each in untouched], count, error)
        if self._refusals and self._bench.has_state and not self._bench.at_most_once:
            return self._isolate([each() for each in untouched], count, self._take_back())
        emits = self._bench.buffer.drain()
        if not emits:
            self._joints = []
        if self._bolt.forwards and self._bench.buffer.declares(DEFAULT_STREAM):
            stream = self._bench.buffer.stream(DEFAULT_STREAM)
            for parcel, start in zip(parcels, starts, strict=False):
                table = self._bench.buffer.numbered(parcel.table.on(stream))
                emits.append(Emitted(table, np.arange(start, start + len(parcel))))
        return self._conclude([each() for each in untouched] if self._refusals else parcels, emits, {})

    def _take_back(self) -> Errors:
        """Undoes the call, and returns the tuples that it failed."""
        self.undo(None)
        self._bench.buffer.drain()
        refusals, self._refusals, self._joints = self._refusals, {}, []
        return refusals

    def _isolate(self, parcels: list[Parcel], count: int, refusals: Errors) -> Outcome:
        """What a failed tuple did to the state cannot be told from the rest, unless it is alone."""
        if count == 1:
            return self._conclude(parcels, [], refusals)
        for cut in sorted({0, *refusals, *(row + 1 for row in refusals)} - {count}, reverse=True):
            parcels, last = _split(parcels, cut)
            self._closed.append(last)
        return Outcome()

    def _recover(self, parcels: list[Parcel], count: int, error: Exception) -> Outcome:
        if self._bench.may_retry(error):
            self._closed.append(parcels)
            return Outcome(outage=error)
        # Only a BadRecord says that nothing was written, so at most once no other error is tried again.
        if count == 1 or (self._bench.at_most_once and not isinstance(error, BadRecord)):
            return self._conclude(parcels, [], dict.fromkeys(range(count), error))
        self._closed += reversed(_split(parcels, count // 2))
        return Outcome()

    def _row_of(self, tup: Tuple) -> int:
        if self.calls.current != _WHOLE_BATCH or tup._ticket not in self._tickets:
            raise self._already_acked()
        row: int = tup._ticket - self._tickets.start
        return row


def _split(parcels: Sequence[Parcel], first_count: int) -> tuple[list[Parcel], list[Parcel]]:
    first: list[Parcel] = []
    second: list[Parcel] = []
    for parcel in parcels:
        head, tail = parcel.split(first_count)
        first_count -= len(head)
        first += [head] if len(head) else []
        second += [tail] if len(tail) else []
    return first, second
