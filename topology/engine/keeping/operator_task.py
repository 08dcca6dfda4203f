"""The keeper of an `Operator`, which has a memory with no undo, and emits when time and its sources move."""

from collections.abc import Callable
from math import inf
from typing import Any

import numpy as np

from topology.api.operator import Operator, Sources
from topology.engine.executors.base import Outcome
from topology.engine.executors.operators import OperatorExecutor
from topology.engine.keeping.ordered_task import OrderedTask
from topology.engine.keeping.task import COMMITTING, KeepingTask
from topology.engine.messages import End, Ending, Message, Outlook
from topology.engine.table import Ints

_ADVANCING = "advance"


class OperatorTask(KeepingTask):
    component: Operator
    _executor: OperatorExecutor
    _advance_at = -inf

    def receive(self, message: Message) -> None:
        super().receive(message)
        if isinstance(message, Outlook | End):
            self._advance_at = -inf

    def _hand_over_memory(self) -> None:
        self.component.memory = self._checkpoint.memory

    def _call(self, method: Callable[..., Any], *arguments: Any) -> None:
        super()._call(method, *arguments)
        self._advance_at = -inf

    def _turn(self) -> float:
        due = super()._turn()
        if self._outages.has(COMMITTING) or (self._is_exhausted and self._advance_at > -inf):
            return due
        return min(due, max(self._advance_at, self._resumes_at()))

    def _work(self) -> None:
        if not self._outages.has(_ADVANCING):
            super()._work()
        if self._advance_at <= self._host.clock():
            self._outages.attempt(_ADVANCING, self._advance)
            self._apply(self._executor.drain())

    def _advance(self) -> None:
        self._advance_at = -inf
        ended = self._is_exhausted and self._upstream.ending is Ending.EXHAUSTED
        wait = self._executor.advance(Sources(self._upstream.quiet(self._held()), ended))
        self._advance_at = inf if wait is None else self._host.clock() + wait if wait > 0 else -inf

    def _resumes_at(self) -> float:
        """An advance that was cut short needs no room: only the commit after it can make any."""
        return self._outages.retry_at(_ADVANCING) if self._outages.has(_ADVANCING) else super()._resumes_at()

    def _commit_at(self) -> float:
        return inf if self._outages.has(_ADVANCING) else super()._commit_at()

    def _run(self, limit: int, flushing: bool) -> Outcome:
        self._advance_at = -inf
        return super()._run(limit, flushing)

    def _pass_on(self, outcome: Outcome) -> None:
        self._bury(self._executor.rejected, 1)
        self._executor.rejected.clear()
        super()._pass_on(outcome)

    def _before_commit(self) -> None:
        self._executor.calls.once(self.component.flush)
        self._apply(self._executor.drain())

    def _limit(self) -> int:
        return self._pace.rows  # What it emits says little of what it took.

    def _is_spent(self) -> bool:
        return super()._is_spent() and self._advance_at > -inf

    def _input_lanes(self, outcome: Outcome, tags: Ints) -> Ints:
        return np.zeros(len(tags), np.int64)

    def _emitting_lanes(self, delays: dict[int, float]) -> dict[int, float]:
        return {0: max(delays.values(), default=0.0)}


class OrderedOperatorTask(OrderedTask, OperatorTask):
    def _max_attempts(self) -> int:
        return 1  # What `process` returns is final.
