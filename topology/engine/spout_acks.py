"""Tells a spout what became of its messages, and has it commit."""

from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from math import inf
from typing import Any

import numpy as np

from topology.api.checks import overrides
from topology.api.components import Spout
from topology.api.config import Guarantee
from topology.api.errors import OUTAGES
from topology.engine.cargo import Messages, Sender
from topology.engine.host import Host
from topology.engine.messages import Cause
from topology.engine.outages import Outages
from topology.engine.record import TaskRecord
from topology.engine.table import Ints, ints

# A spout that gives up on a message never says so, so its count has to be forgotten some time.
_REMEMBERED_FAILURES = 100_000
# How long a spout that has finished is polled after a `fail`, unless it finishes again.
_REPLAY_SECONDS = 10.0


class SpoutAcks(Sender):
    def __init__(self, spout: Spout, host: Host, outages: Outages, record: TaskRecord) -> None:
        self._spout = spout
        self._clock = host.clock
        self._outages = outages
        self._record = record
        self._silent = host.dry_run
        self.acks_first = host.topology.config.guarantee is Guarantee.AT_MOST_ONCE
        self.owns_replay = overrides(spout, Spout, "fail") and not self._silent and not self.acks_first
        self.unique_positions = overrides(spout, Spout, "position")
        self._replay_until = -inf
        self._acks_in_bulk = overrides(spout, Spout, "ack_many")
        self._calls: deque[tuple[Callable[[Any], None], deque[Any]]] = deque()
        self._failures: dict[Any, int] = {}
        self._commit_at = inf
        self.on_handed_back: Callable[[Messages], None] = lambda messages: None

    @property
    def is_idle(self) -> bool:
        return not self._calls and self._commit_at == inf

    @property
    def may_replay(self) -> bool:
        """Whether the spout was told of a failure since it last said that it had finished."""
        return bool(self._failures) and self._replay_until > -inf

    def hook(self, name: str) -> Callable[..., Any]:
        """By the class, since a spout may well keep an attribute called `position`."""
        return partial(getattr(type(self._spout), name), self._spout)

    def expect_no_replay(self) -> None:
        self._replay_until = -inf

    def note_empty_poll(self) -> None:
        """Only a poll ends the wait, since back-pressure or a pause may keep a spout from its replay."""
        if self._clock() > self._replay_until:
            self.expect_no_replay()

    def failures_of(self, ids: Sequence[Any] | None) -> Ints | None:
        """The attempts used up by messages that the spout emits again under the same id."""
        if ids is None or not self._failures:
            return None
        return ints([self._failures.get(id, 0) for id in ids])

    def done(self, ids: Sequence[Any]) -> None:
        self._record.counters.acked += len(ids)
        if self._failures:
            for id in ids:
                self._failures.pop(id, None)
        if self._record.debug:
            for id in ids:
                self._record.log.debug("ack id=%s", id)
        if not self.acks_first:
            self.ack(ids)

    def ack(self, ids: Sequence[Any]) -> None:
        if not isinstance(ids, np.ndarray):
            ids = [id for id in ids if id is not None]
        if not len(ids) or self._silent:
            return
        if not self._acks_in_bulk:
            self._calls.append((self._spout.ack, deque(ids)))
        elif not isinstance(ids, np.ndarray):
            self._calls.append((self.hook("ack_many"), deque([ids])))
        elif self._calls and self._calls[-1][0] == self._ack_together:
            self._calls[-1][1][0].append(ids)
        else:
            self._calls.append((self._ack_together, deque([[ids]])))
        self._commit_at = min(self._commit_at, self._clock() + self._spout.commit_seconds)

    def failed(self, messages: Messages, cause: Cause) -> Messages | None:
        if cause is Cause.TIMEOUT:
            self._record.counters.timed_out += len(messages)
        else:
            self._record.counters.failed += len(messages)
        if self._record.debug:
            self._record.trace("fail", messages.table.rows(), f" ({cause.name.lower()})")
        if not self.owns_replay or messages.ids is None:
            return messages
        named = deque(id for id in messages.ids if id is not None)
        self._calls.append((self._fail, named))
        self.on_handed_back(messages)
        self._failures.update(zip(messages.ids, messages.failures.tolist(), strict=True))
        self._failures.pop(None, None)
        while len(self._failures) > _REMEMBERED_FAILURES:
            del self._failures[next(iter(self._failures))]
        return messages.take(np.flatnonzero([id is None for id in messages.ids]))

    def position(self, id: Any) -> str | None:
        position: str | None = None if id is None else self.hook("position")(id)
        return position

    def step(self, *, commit_now: bool) -> float:
        """Makes the calls that are owed, and returns when more will be."""
        if self._calls and not self._outages.attempt("ack", self._call):
            return self._outages.retry_at("ack")
        if self._commit_at < inf and (commit_now or self._commit_at <= self._clock()):
            if not self._outages.attempt("commit", self.hook("commit")):
                return self._outages.retry_at("commit")
            self._commit_at = inf
        return self._commit_at

    def _ack_together(self, lots: list[Sequence[Any]]) -> None:
        """A sink's batch finishes many emits at once, and each call may be work for a broker."""
        self.hook("ack_many")(np.concatenate(lots))

    def _fail(self, id: Any) -> None:
        self._spout.fail(id)
        self._replay_until = self._clock() + _REPLAY_SECONDS

    def _call(self) -> None:
        while self._calls:
            method, arguments = self._calls[0]
            while arguments:
                argument = arguments.popleft()
                try:
                    method(argument)
                except OUTAGES:
                    arguments.appendleft(argument)
                    raise
            self._calls.popleft()
