"""Polls a spout while the topology has room, and starts a tree for each message."""

from collections import deque
from collections.abc import Hashable, Sequence
from math import inf
from threading import get_ident
from typing import Any

import numpy as np

from topology.api.components import Contents, Spout
from topology.api.config import Guarantee
from topology.api.errors import BadRecord, EmitError
from topology.api.reports import Mode
from topology.api.tuples import DEFAULT_STREAM, Column
from topology.engine.cargo import Messages
from topology.engine.emits import Emitted
from topology.engine.herald import Lanes
from topology.engine.host import Host
from topology.engine.identity import LaneKind
from topology.engine.locating import Locator
from topology.engine.messages import Ending
from topology.engine.returns import return_check
from topology.engine.spout_acks import SpoutAcks
from topology.engine.task import TURN_BYTES, TURN_SECONDS, Task

# An idle spout is polled again after a twentieth of the time that it has been idle, within these bounds.
_SHORTEST_NAP = 0.0003
_LONGEST_NAP = 0.05
_UNLOCATED = "EXACTLY_ONCE needs a position or a publisher's id for each message, and this one has neither"


class SpoutTask(Task[Spout]):
    def __init__(self, host: Host, task: int, random: np.random.Generator) -> None:
        super().__init__(host, task, random)
        self._finished = False
        self._thread = 0
        self._acks = SpoutAcks(self.component, host, self._outages, self._record)
        self._active = self._has_been_active = False
        self._check = return_check(self.component, self._buffer.unused)
        self._quota = 1
        self._row_bytes = 1
        self._idle_since = host.clock()
        self._unsent: deque[Emitted] = deque()
        self._locator = Locator(self.component, self.node.name, self._origin, self._herald.names, host.clock)
        self._has_caught_up = False
        self._was_at_limit = False
        if self._origin.is_followed:
            self._acks.on_handed_back = self._locator.handed_back.add
        self._link(self)

    # What the spout calls.

    def emit(
        self, values: Any, id: Any = None, stream: str = DEFAULT_STREAM, task: int | None = None
    ) -> None:
        if get_ident() != self._thread:
            self._refuse_stray_emit()
        if self._acks.owns_replay and not isinstance(id, Hashable):
            raise EmitError(
                f"{self.node.name!r} emitted with a {type(id).__name__} as id. Use a number or text."
            )
        self._buffer.add(values, stream, task, id)

    def emit_columns(self, columns: Sequence[Column], ids: Any, stream: str, contents: Contents) -> None:
        if get_ident() != self._thread:
            self._refuse_stray_emit()
        self._buffer.add_columns(columns, ids, stream, contents)

    @property
    def wanted(self) -> int:
        return max(self._quota - self._buffer.count, 1)

    def finish(self) -> None:
        self._finished = True
        self._acks.expect_no_replay()

    # What the driver calls.

    @property
    def exhausted(self) -> bool:
        return self._finished and not self._acks.may_replay

    def step(self) -> float:
        self._thread = get_ident()
        return super().step()

    def close(self) -> None:
        if self.started:
            try:
                self._acks.step(commit_now=True)
            finally:
                self.component.close()

    def _refuse_stray_emit(self) -> None:
        self._buffer.refuse_stray(
            "from a thread of its own, which back-pressure cannot hold. "
            "Put the message in a queue there, call context.wake(), and emit it from next_tuple."
        )

    def _start(self) -> None:
        self.component.open(self.context)

    def _turn(self) -> float:
        due = min(self._acks.step(commit_now=self._mode is not Mode.ACTIVE), self._follow_mode())
        if not self.ended and self._tick_is_due():
            self._outages.attempt("tick", self.component.tick)
        due = min(due, self._poll(), self._send(), self._locator.handed_back.step(self.exhausted))
        # At the limit with nothing queued, it is a bolt that holds the messages.
        self._was_at_limit = is_at_limit = self._is_at_limit() or self._acks.hook("is_at_limit")()
        if not self._active or self._finished or (is_at_limit and not self._outbox.awaits_credit()):
            self._outbox.flush()
        if self._finished and not self._origin.pending:
            self._acks.step(commit_now=True)
        return due if self.ended else min(due, self._next_tick)

    def _is_spent(self) -> bool:
        stopped = self._mode is Mode.DRAINING or self.exhausted
        return stopped and self._acks.is_idle and not self._has_tuples()

    def _has_tuples(self) -> bool:
        return bool(self._unsent or self._buffer.count)

    def _follow_mode(self) -> float:
        if self._active != (self._mode is Mode.ACTIVE):
            switch = self.component.deactivate if self._active else self.component.activate
            if not self._outages.attempt("mode", switch):
                return self._outages.retry_at("mode")
            self._active, self._has_been_active = not self._active, True
        return inf

    def _is_at_limit(self) -> bool:
        return self._origin.pending >= (self.context.config.max_pending or inf) or self._origin.is_full()

    def _awaits_trees(self) -> bool:
        return self._was_at_limit

    def _poll(self) -> float:
        if not self._active or self._mode is not Mode.ACTIVE or self.exhausted:
            return inf
        if self._unsent or self._origin.has_unburied or self._is_at_limit():
            return inf
        self._quota = min(self._outbox.room(), self._host.spout_rows, max(TURN_BYTES // self._row_bytes, 1))
        if limit := self.context.config.max_pending:
            self._quota = min(self._quota, limit - self._origin.pending)
        if not self._quota:
            return inf
        if not self._outages.attempt("next_tuple", self._fill):
            return self._outages.retry_at("next_tuple")
        now = self._host.clock()
        if self._buffer.count:
            self._idle_since = now
            return now
        self._acks.note_empty_poll()
        return now + min(max((now - self._idle_since) / 20, _SHORTEST_NAP), _LONGEST_NAP)

    def _fill(self) -> None:
        next_tuple, buffer, clock = self.component.next_tuple, self._buffer, self._host.clock
        deadline = clock() + TURN_SECONDS
        while True:
            before = buffer.count
            if (result := next_tuple()) is not None:
                self._check(result)
            self._has_caught_up |= buffer.count == before
            if buffer.count == before or buffer.count >= self._quota or self._finished or clock() > deadline:
                return

    def _send(self) -> float:
        if self._mode is Mode.INACTIVE and not self._has_been_active:
            return inf  # What `open` emitted waits, like the rest, for every bolt to be ready.
        emits = self._buffer.drain()
        self._unsent += emits
        due = inf
        if self._acks.acks_first:
            # At most once: the source must have confirmed that it will never send these again.
            for _, ids in emits:
                self._acks.ack(() if ids is None else ids)
            due = self._acks.step(commit_now=True)
            if not self._acks.is_idle:
                return due
        if self._unsent and not self._outages.attempt("locate", self._launch):
            return self._outages.retry_at("locate")
        return -inf if self._buffer.count else due

    def _launch(self) -> None:
        admitted = []
        try:
            while self._unsent:
                admitted.append(self._admit_next())
        finally:
            self._origin.launch_all(list(filter(len, admitted)))

    def _admit_next(self) -> Messages:
        table, ids = self._unsent[0]
        admit = self._locator.admit if self._origin.is_followed else self._origin.admit
        messages = admit(table, self._acks, ids, self._acks.failures_of(ids))
        self._unsent.popleft()
        self._row_bytes = table.row_bytes
        self._record.emitted(table, ids)
        self._host.observe(table)
        if self._origin.is_followed and self.context.config.guarantee is Guarantee.EXACTLY_ONCE:
            is_lost = messages.table.identities[0] & 3 == LaneKind.PASSING
            if is_lost.any():
                self._origin.launch(messages.take(np.flatnonzero(is_lost)), refusal=BadRecord(_UNLOCATED))
                return messages.take(np.flatnonzero(~is_lost))
        return messages

    def _lanes(self) -> Lanes:
        is_behind, self._has_caught_up = not self._has_caught_up, False
        return self._locator.lanes(is_behind, bool(self._outages.reason) or self._mode is not Mode.ACTIVE)

    def _ending(self) -> Ending:
        return Ending.OPEN if not self.ended else Ending.EXHAUSTED if self.exhausted else Ending.STOPPED
