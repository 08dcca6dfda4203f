"""Feeds a bolt from its queue, in turns, while those downstream have room."""

from collections.abc import Callable
from math import inf
from typing import Any

import numpy as np

from topology.api.columns import ColumnBolt
from topology.api.components import BatchBolt, Bolt
from topology.api.config import Guarantee
from topology.api.errors import HALTS, OUTAGES, STOPS, BadSetting
from topology.api.reports import Mode
from topology.engine.cargo import Joints, Sender
from topology.engine.emits import Emitted
from topology.engine.executors.base import Executor, Outcome, Workbench, joint_tag
from topology.engine.executors.batches import BatchExecutor
from topology.engine.executors.calls import UNANCHORED
from topology.engine.executors.columns import ColumnExecutor
from topology.engine.executors.manual import ManualExecutor
from topology.engine.failures import Failed, had_no_effect, reason_for
from topology.engine.host import Host
from topology.engine.inbox import Inbox
from topology.engine.ledger import random_edges
from topology.engine.messages import Credit, Data, End, Flush, Message, TasksLost
from topology.engine.quarantine import Quarantine
from topology.engine.table import Edges, Ints, Parcel, Table, ints
from topology.engine.task import TURN_ROWS, TURN_SECONDS, Task


class BoltTask(Task[Bolt]):
    def __init__(self, host: Host, task: int, random: np.random.Generator) -> None:
        super().__init__(host, task, random)
        self._inbox = Inbox(id for each in self.node.inputs for id in host.topology.task_ids[each.source])
        # A sink is spared thousands of one-row commits. Other bolts' suspects go one by one at once.
        shrink = 32 if isinstance(self.component, BatchBolt) else TURN_ROWS
        self._quarantine = Quarantine(host.witness, task, self.node.name, shrink)
        self._at_most_once = self.context.config.guarantee is Guarantee.AT_MOST_ONCE
        self._executor = self._make_executor()
        self._link(self._executor)
        self._turn_rows = 1
        self._fan_out = 1.0
        self._flush_wanted = False
        self._owes_last_tick = True
        self._stalled_since: float | None = None
        self._stalled_seconds = 0.0

    def receive(self, message: Message) -> None:
        match message:
            case Data():
                self._inbox.add(message)
                self._owes_last_tick = True
            case Flush():
                self._flush_wanted = True
            case End():
                self._inbox.end(message.sender)
            case TasksLost():
                self._inbox.forget(message.tasks)
                self._quarantine.review()
                super().receive(message)
            case _:
                super().receive(message)

    def close(self) -> None:
        try:
            if self.started:
                self._executor.close()
        finally:
            self._executor.calls.close()

    def _start(self) -> None:
        self._quarantine.review()
        self._call(self.component.prepare, self.context)

    def _call(self, method: Callable[..., Any], *arguments: Any) -> None:
        try:
            self._executor.calls.once(method, *arguments)
        finally:
            outcome = self._executor.drain()  # Dropped if it raised, since it will be called again.
        self._apply(outcome)

    def _turn(self) -> float:
        now = self._host.clock()
        if self._stalled_since is not None:
            self._stalled_seconds += now - self._stalled_since
        if outcome := self._executor.collect(self._stalled_seconds):
            self._apply(outcome)
        if self._resumes_at() <= now:
            self._work()
        if self._is_spent() or self._origin.is_full():
            self._outbox.flush()
        resumes_at = self._resumes_at()
        now = self._host.clock()
        self._stalled_since = now if resumes_at > now else None
        next_tick = inf if self._inbox.exhausted else self._next_tick
        is_behind = (self._inbox.exhausted and self._owes_last_tick) or self._outages.has("tick")
        due = -inf if is_behind else min(self._executor.due(self._is_flushing()), next_tick)
        return max(due, resumes_at)

    def _resumes_at(self) -> float:
        """When the bolt may be called again. Never, if that waits for a message."""
        if not self._outbox.room() or self._origin.has_unburied or self._origin.is_full():
            return inf
        return max(self._outages.retry_at("execute"), self._outages.retry_at("tick"))

    def _work(self) -> None:
        # A bolt that writes on ticks cannot finish what it holds during an outage, so it gets no more.
        if self._outages.has("tick") and not self._tick():
            return
        flushing = self._is_flushing()
        if self._executor.due(flushing) <= self._host.clock():
            self._execute(flushing)
        is_clear = not self._inbox.rows and not self._executor.is_holding
        if self._flush_wanted and is_clear:
            self._flush_wanted = False
            self._outbox.flush(even_if_flushed=True)
        if not self._inbox.exhausted:
            if self._tick_is_due():
                self._tick()
        elif self._owes_last_tick and is_clear:
            # So that a bolt which emits on ticks gives its final result.
            self._owes_last_tick = False
            if self.component.tick_seconds:
                self._tick()

    def _is_flushing(self) -> bool:
        return self._flush_wanted or self._mode is Mode.DRAINING or self._inbox.exhausted

    def _is_spent(self) -> bool:
        return self._inbox.exhausted and not self._owes_last_tick and not self._outages.has("tick")

    def _queued(self) -> int:
        return self._inbox.rows

    def _execute(self, flushing: bool) -> None:
        limit = max(min(self._turn_rows, int(self._outbox.room() / self._fan_out)), 1)
        began = self._host.clock()
        outcome = self._executor.turn(limit, flushing)
        self._quarantine.leave()  # Not after an exception, such as SystemExit, which ends the process.
        if outcome.executed:
            fitting = outcome.executed * TURN_SECONDS / max(self._host.clock() - began, 1e-6)
            # Halved at most, since one slow turn may only have waited for another thread.
            self._turn_rows = max(min(int(fitting), self._turn_rows * 4, TURN_ROWS), self._turn_rows // 2, 1)
            self._fan_out = (sum(len(table) for table, _ in outcome.emits) + 1) / (outcome.executed + 1)
        self._apply(outcome)
        for sender, end in self._inbox.drain_credits().items():
            self._host.send(sender, Credit(self.context.task_id, end))

    def _tick(self) -> bool:
        """Says whether it met no outage. What it emitted before an exception counts: no replay would."""

        def tick() -> None:
            try:
                self._executor.calls.once(self.component.tick)
            except HALTS:
                raise
            except Exception as error:
                if self._inbox.exhausted:
                    raise BadSetting(f"its last tick failed: {reason_for(error)}") from error
                self._record.erred("tick", error)
            finally:
                self._apply(self._executor.drain())

        return self._outages.attempt("tick", tick)

    def _apply(self, outcome: Outcome) -> None:
        outage = outcome.outage
        failures: list[Failed] = []
        retries: list[Failed] = []
        for failed in outcome.failures:
            if isinstance(failed.error, STOPS):
                raise failed.error
            if isinstance(failed.error, OUTAGES):
                outage = failed.error
            (retries if self._may_retry(failed.error) else failures).append(failed)
        for failed in reversed(retries):
            self._inbox.put_back(self._as_parcel(failed))
        if outage:
            self._outages.begin("execute", outage)
        elif outcome.acked or failures:
            self._outages.end("execute")
        self._record.counters.executed += outcome.executed - len(retries)
        self._record.counters.acked += outcome.acked
        if failures:
            self._fail(failures, self.node.name, self.context.task_index)
        self._pass_on(outcome)

    def _pass_on(self, outcome: Outcome) -> None:
        """Gives each emitted tuple one parent: its anchor, a joint of its anchors, or a tree of its own."""
        lineage = [(outcome.roots, outcome.edges)]
        count = len(outcome.roots)
        if outcome.joints:
            lineage = self._join(outcome)
        first_joint, count = count, count + len(outcome.joints)
        emits, retained = [], False
        for table, tags in outcome.emits:
            self._record.emitted(table)
            self._host.observe(table)
            if tags.min() < 0:
                loose = np.flatnonzero(tags == UNANCHORED)
                tags = np.where(tags < UNANCHORED, first_joint + joint_tag(tags), tags)
                if len(loose):
                    lineage.append(self._origin.open(self._origin.admit(table.take(loose), Sender())))
                    tags[loose] = np.arange(count, count + len(loose))
                    count, retained = count + len(loose), True
            emits.append(Emitted(table, tags))
        roots, edges = lineage[0] if len(lineage) == 1 else map(np.concatenate, zip(*lineage, strict=True))
        self._outbox.send(emits, roots, edges, retained=retained)

    def _join(self, outcome: Outcome) -> list[tuple[Ints, Edges]]:
        edges, shares = outcome.edges.copy(), []
        for rows in outcome.joints:
            pieces = random_edges(self._random, len(rows))
            edges[rows] -= pieces
            shares.append((outcome.roots[rows], pieces))
        return [(outcome.roots, edges), self._origin.open(Joints(shares))]

    def _may_retry(self, error: Exception) -> bool:
        return isinstance(error, OUTAGES) and (not self._at_most_once or had_no_effect(error))

    def _as_parcel(self, failed: Failed) -> Parcel:
        stream = self._host.topology.nodes[failed.tup._source].streams[failed.tup._stream]
        table = Table(stream, [[value] for value in failed.tup], nested=True, row_bytes=1)
        return Parcel(table, ints([failed.root]), np.array([failed.edge], np.uint64))

    def _make_executor(self) -> Executor:
        bolt = self.component
        bench = Workbench(
            self.node.name,
            self._inbox,
            self._buffer,
            self._record,
            self._quarantine,
            self._host.clock,
            self._wake,
            self._may_retry,
            self._at_most_once,
            self.context.config.message_timeout,
        )
        if isinstance(bolt, BatchBolt):
            return BatchExecutor(bolt, bench)
        if isinstance(bolt, ColumnBolt):
            return ColumnExecutor(bolt, bench)
        if not bolt.auto_ack:
            return ManualExecutor(bolt, bench, seed=int(self._random.integers(1 << 62)))
        return Executor(bolt, bench)
