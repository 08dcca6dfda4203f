"""A keeper that executes each lane in its source's order.

It cannot wait for an earlier tuple without acking the later ones, since a source reports only what is
finished. So it commits and acks its inputs first, and executes them when their lane is finished that far.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from math import inf

import numpy as np

from topology.api.components import BatchBolt
from topology.engine.executors.base import Outcome
from topology.engine.failures import Failed, cause_of, letter_for
from topology.engine.host import Host
from topology.engine.inbox import Inbox
from topology.engine.keeping.task import COMMITTING, KeepingTask
from topology.engine.messages import Cause, Ending, Message, TasksLost
from topology.engine.replays import back_off
from topology.engine.screen import Screen
from topology.engine.table import Parcel, groups_of
from topology.engine.task import TURN_ROWS
from topology.engine.upstream import salt_of

_READY_TURNS = 4
_MOST_UNACKED = 2 * TURN_ROWS


class OrderedTask(KeepingTask):
    def __init__(self, host: Host, task: int, random: np.random.Generator) -> None:
        super().__init__(host, task, random)
        self._arrived_at: dict[int, float] = {}
        self._attempts: Counter[int] = Counter()
        self._retry_at = -inf

    def _make_queues(self) -> None:
        super()._make_queues()
        self._inbox = Inbox(())
        self._screen = Screen(self._arrivals, self._skip)

    def _make_executor(self) -> None:
        self._bench = replace(self._bench, screen=None)
        super()._make_executor()

    def _load(self) -> None:
        super()._load()
        self._arrived_at = dict.fromkeys(self._checkpoint.sequencer.lanes.values(), self._host.clock())

    def receive(self, message: Message) -> None:
        super().receive(message)
        if isinstance(message, TasksLost):
            self._arrived_at = dict.fromkeys(self._arrived_at, self._host.clock())

    def _turn(self) -> float:
        due = super()._turn()
        if self._outages.has(COMMITTING):
            return due
        return min(due, self._resumes_at()) if self._arrivals.rows or self._ready_rows() else due

    def _work(self) -> None:
        while self._arrivals.rows and self._ready_rows() < _READY_TURNS * self._pace.rows:
            for parcel in self._screen(self._arrivals.take_by_stream(TURN_ROWS)):
                self._hold(parcel)
        self._give_credit()
        if self._is_clear:
            size = self.component.batch_size if isinstance(self.component, BatchBolt) else self._limit()
            if table := self._checkpoint.sequencer.release(self._bound_of, size):
                self._inbox.put_back(
                    Parcel(table, np.zeros(len(table), np.int64), np.zeros(len(table), np.uint64))
                )
                self._owes_last_tick = True
        super()._work()

    def _hold(self, parcel: Parcel) -> None:
        self._checkpoint.seen.add(parcel.identities)
        self._checkpoint.sequencer.hold(parcel.table)
        self._checkpoint.ack_after(parcel.roots, parcel.edges)
        for lane, _ in groups_of(parcel.identities[0]):
            self._arrived_at[lane] = self._host.clock()
            self._upstream.stir(lane ^ salt_of(parcel.table.stream))

    def _bound_of(self, lane: int) -> float:
        """The number below which no more of the lane can come."""
        if self._upstream.ending is Ending.EXHAUSTED or self._upstream.has_finished_since(
            lane, self._arrived_at[lane]
        ):
            return inf if not self._arrivals.rows else self._floor_of(lane)
        return self._floor_of(lane)

    def _floor_of(self, lane: int) -> float:
        return max(self._upstream.finished.get(lane, -inf), self._checkpoint.seen.floors.get(lane, -inf))

    def _ready_rows(self) -> int:
        return self._checkpoint.sequencer.ready_rows(self._bound_of)

    def _note_inputs(self, outcome: Outcome) -> None:
        if outcome.acked and self._attempts and outcome.identities is not None:
            self._attempts.pop(int(outcome.identities[2, 0]), None)

    def _give_up(self, failures: Sequence[Failed]) -> None:
        """The rest of the lane waits while a tuple is tried again."""
        most = self._max_attempts()
        again = []
        for failed in failures:
            assert failed.identity is not None
            self._attempts[key := int(failed.identity[2, 0])] += 1
            if self._attempts[key] >= most or cause_of(failed.error) is Cause.BAD_RECORD:
                self._bury([failed], self._attempts.pop(key))
            else:
                self._record.failed(
                    letter_for(failed.tup, failed.error, self.node.name, self.context.task_index)
                )
                self._record.counters.failed += 1
                self._retry_at = self._host.clock() + back_off(self._attempts[key])
                again.append(failed)
        self._put_back(again)

    def _put_back(self, failures: Sequence[Failed]) -> None:
        if failures:
            self._executor.give_back()  # The rest of a batch must not overtake them.
        super()._put_back(failures)

    def _max_attempts(self) -> int:
        return 1 if self._at_most_once else self.context.config.max_attempts

    def _commit_at(self) -> float:
        """Released tuples are in no page any more, so a commit waits until they have all been executed."""
        return super()._commit_at() if self._is_clear else inf

    def _rest(self) -> float:
        """What it holds cannot be executed before the commit, so a long rest would only fill memory."""
        return 0.0 if self._checkpoint.unacked >= _MOST_UNACKED else super()._rest()

    def _room(self) -> int:
        return super()._room() if self._is_clear else max(super()._room(), 1)

    def _resumes_at(self) -> float:
        return max(super()._resumes_at(), self._retry_at)

    def _is_flushing(self) -> bool:
        return True

    def _held(self) -> dict[int, int]:
        queued = ((int(it.identities[0, 0]), salt_of(it.table.stream)) for it in self._inbox.parcels)
        return self._checkpoint.sequencer.lanes | {lane ^ salt: lane for lane, salt in queued}

    def _queued(self) -> int:
        return self._arrivals.rows + self._inbox.rows

    def _has_tuples(self) -> bool:
        return super()._has_tuples() or bool(self._checkpoint.sequencer.lanes)

    @property
    def _is_exhausted(self) -> bool:
        return self._arrivals.exhausted and super()._is_exhausted and not self._ready_rows()
