"""A bolt's task that has each input take effect once: it screens, executes, commits, and only then acks."""

from collections.abc import Callable, Sequence
from math import inf
from typing import Any

import numpy as np

from topology.api.components import BatchBolt
from topology.api.secrets import redact
from topology.engine.bolt_task import BoltTask
from topology.engine.executors.base import Outcome
from topology.engine.failures import Failed, letter_for
from topology.engine.herald import Lanes
from topology.engine.host import Host
from topology.engine.identity import digest
from topology.engine.keeping.checkpoint import Checkpoint
from topology.engine.keeping.state import State
from topology.engine.keeping.strays import note_strays
from topology.engine.messages import Ending
from topology.engine.screen import Screen
from topology.engine.table import Ints, Parcel, ints
from topology.engine.task import TURN_ROWS
from topology.engine.upstream import Upstream

_BUSY_SECONDS = 0.05
"""The least between commits under load."""
_LAZY_SECONDS = 0.2
"""Between commits that nothing waits for, and the most between others."""
_REST_PER_COMMIT = 4
# A key that changes many times between two commits is saved once, so under load fewer are far cheaper.
_BUSY_REST_PER_COMMIT = 15
COMMITTING = "checkpoint"


class KeepingTask(BoltTask):
    # A large value in the state is copied once a turn, and nothing leaves before the commit anyway.
    _turn_seconds = 0.02
    _warn_above: float = 10_000
    _upstream: Upstream
    _screen: Screen

    def __init__(self, host: Host, task: int, random: np.random.Generator) -> None:
        super().__init__(host, task, random)
        self._state: State | None = None
        self._committed_at = -inf
        self._commit_seconds = 0.0

    def step(self) -> float:
        if self._outages.has(COMMITTING) and not self._commit():
            return self._outages.retry_at(COMMITTING)
        return super().step()

    def _start(self) -> None:
        if not hasattr(self, "_checkpoint"):
            self._load()
        super()._start()

    def _load(self) -> None:
        task, generation = self.context.task_id, int(self._random.integers(1 << 62))
        self._checkpoint = Checkpoint(self._host, task, self._origin, self._outbox, self._record, generation)
        self._screen.seen = self._checkpoint.seen
        self._hand_over_memory()

    def _hand_over_memory(self) -> None:
        if self._bench.has_state:
            memory, calls = self._checkpoint.memory, self._executor.calls
            self._state = State(memory, calls, vars(self.component), may_redo=not self._at_most_once)
            self._executor.undo = self._state.undo
            vars(self.component)["state"] = self._state

    def _call(self, method: Callable[..., Any], *arguments: Any) -> None:
        self._begin_turn()
        try:
            super()._call(method, *arguments)
        except Exception:
            self._executor.undo(None)
            raise

    def _call_tick(self) -> None:
        if self._state is None:
            super()._call_tick()
        else:
            self._call(self.component.tick)  # The next tick can do it again, from the same state.

    def _turn(self) -> float:
        memory = self._checkpoint.memory
        (memory if self._state is None else self._state).expire(self._host.time())
        due = super()._turn()
        if self._is_exhausted:  # Floors outlast a change of the graph above, and keys do not.
            self._checkpoint.seen.finish(self._upstream.finished, self._host.clock())
        if self._commit_at() <= self._host.clock():
            return -inf if self._commit() else self._outages.retry_at(COMMITTING)
        if memory.next_expiry is not None and not self._is_exhausted:
            due = min(due, self._host.clock() + max(memory.next_expiry - memory.now, _LAZY_SECONDS))
        return min(due, self._commit_at())

    def _execute(self, flushing: bool) -> None:
        self._begin_turn()
        super()._execute(flushing)

    def _begin_turn(self) -> None:
        if self._state is not None:
            self._drop_taken_rows()
            self._state.begin_turn()
            if self._state.aliases > self._warn_above:
                self._warn_above = inf
                self.context.log.warning(
                    "The bolt keeps %d values of its state between calls, and each turn must compare them "
                    "all. For speed, get them from self.state in each call, and store copies of shared ones.",
                    self._state.aliases,
                )

    def _drop_taken_rows(self) -> None:
        """Or a list that the bolt has stored from one of them would look like an alias."""
        inbox = self._inbox
        if self._state is not None and inbox.rows:
            first = inbox.parcels[0]
            if first.table.nested and inbox.first_rows < len(first):
                inbox.put_back(inbox.take(inbox.first_rows))

    def _run(self, limit: int, flushing: bool) -> Outcome:
        if isinstance(self.component, BatchBolt) or not self._bench.screen:
            return super()._run(limit, flushing)
        taken = self._inbox.take(limit)
        self._drop_taken_rows()
        for parcel in self._screen([taken]):
            self._inbox.put_back(parcel)
            return super()._run(len(parcel), flushing)
        return Outcome()

    def _pass_on(self, outcome: Outcome) -> None:
        checkpoint = self._checkpoint
        self._note_inputs(outcome)
        if self._state is not None and (created := self._state.end_turn()):
            note_strays(checkpoint.summary, created, outcome.inputs, self.node)
        for table, tags in outcome.emits:
            checkpoint.outputs.stage(table, self._input_lanes(outcome, tags))

    def _input_lanes(self, outcome: Outcome, tags: Ints) -> Ints:
        if outcome.identities is None or not len(outcome.roots):
            return np.zeros(len(tags), np.int64)
        lanes: Ints = outcome.identities[0].take(tags, mode="clip")
        return lanes

    def _note_inputs(self, outcome: Outcome) -> None:
        if outcome.identities is not None:
            self._checkpoint.seen.add(outcome.identities)
            self._checkpoint.ack_after(outcome.roots, outcome.edges)

    def _skip(self, parcel: Parcel) -> None:
        self._checkpoint.ack_after(parcel.roots, parcel.edges)  # Its twin's commit may be still to come.

    def _bury(self, failures: Sequence[Failed], attempts: int) -> None:
        """For tuples that have been acked, so that no source will replay them."""
        for failed in failures:
            letter = letter_for(failed.tup, failed.error, self.node.name, self.context.task_index)
            letter.attempts = attempts
            if failed.identity is None:
                mark = self._checkpoint.outputs.next_mark()
            else:
                lane, number, mark = failed.identity[:, 0].tolist()
                if name := self._upstream.names.get(lane):
                    letter.position = redact(f"{name} at {number}")
            letter.id = f"{digest(self.node.name, self.context.task_index, mark) % (1 << 64):016x}"
            self._record.failed(letter)
            self._record.counters.failed += 1
            self._checkpoint.letters.append(letter)

    def _commit_at(self) -> float:
        checkpoint = self._checkpoint
        if not checkpoint.is_dirty:
            return inf
        if self._is_exhausted or (
            checkpoint.is_awaited and (self._flush_wanted or self._is_blocked_by_emits())
        ):
            return -inf
        return self._committed_at + (
            min(self._rest(), _LAZY_SECONDS) if checkpoint.is_awaited else _LAZY_SECONDS
        )

    def _rest(self) -> float:
        if self._queued() or self._checkpoint.unacked >= TURN_ROWS:
            return max(self._commit_seconds * _BUSY_REST_PER_COMMIT, _BUSY_SECONDS)
        return self._commit_seconds * _REST_PER_COMMIT

    def _commit(self) -> bool:
        began = self._host.clock()
        if not self._outages.has(COMMITTING):
            self._before_commit()
            self._checkpoint.seen.finish(self._upstream.finished, began)
        if not self._outages.attempt(COMMITTING, self._checkpoint.commit):
            return False
        self._committed_at = self._host.clock()
        self._commit_seconds = self._committed_at - began
        return True

    def _before_commit(self) -> None:
        pass

    def _is_blocked_by_emits(self) -> bool:
        return bool(self._checkpoint.outputs.staged_rows) and not self._room()

    def _room(self) -> int:
        return max(super()._room() - self._checkpoint.outputs.staged_rows, 0)

    def _limit(self) -> int:
        may_not_redo = self._at_most_once and self._state is not None and self._state.aliases
        return 1 if may_not_redo else super()._limit()

    def _held(self) -> dict[int, int]:
        """The channels of the tuples that it has acked and not executed, with their lanes."""
        return {}

    @property
    def _is_exhausted(self) -> bool:
        return self._inbox.exhausted and self._upstream.ending is not Ending.OPEN

    def _is_spent(self) -> bool:
        return super()._is_spent() and not self._checkpoint.is_dirty

    def _has_tuples(self) -> bool:
        return super()._has_tuples() or self._checkpoint.outputs.has_staged

    def _ending(self) -> Ending:
        return self._upstream.ending if self.ended else Ending.OPEN

    def _lanes(self) -> Lanes:
        """A lane that has closed above stays open below while this task still has some of it."""
        if (open_above := self._upstream.delays) is None:
            return None
        delays = dict.fromkeys(self._held().values(), inf) | open_above
        if self._outages.reason or self._upstream.ending is Ending.EXHAUSTED:
            delays = dict.fromkeys([0, *delays], inf)
        inputs, outputs = self._emitting_lanes(delays), self._checkpoint.outputs
        lanes = outputs.lanes_after(ints(list(inputs))).tolist()
        return dict.fromkeys(outputs.staged_lanes, inf) | dict(zip(lanes, inputs.values(), strict=True))

    def _emitting_lanes(self, delays: dict[int, float]) -> dict[int, float]:
        """The input lanes that its emits can follow. 0 stands for none, as in a tick."""
        return delays | {0: max(delays.values(), default=0.0)} if self.component.tick_seconds else delays
