"""Feeds a bolt from its queue, in turns, while those downstream have room."""

from collections.abc import Callable, Sequence
from math import inf
from typing import Any

import numpy as np

from topology.api import caught
from topology.api.components import BatchBolt, Bolt
from topology.api.config import Guarantee
from topology.api.errors import HALTS, OUTAGES, STOPS, BadSetting
from topology.api.reports import Mode
from topology.engine.braids import takes_braids
from topology.engine.executors.base import Outcome, Workbench
from topology.engine.executors.kinds import executor_for
from topology.engine.failing import report_failures
from topology.engine.failures import Failed, had_no_effect, reason_for
from topology.engine.herald import Lanes
from topology.engine.host import Host
from topology.engine.inbox import Inbox
from topology.engine.lineage import pass_on
from topology.engine.messages import Credit, Data, End, Ending, Finished, Flush, Message, Outlook, TasksLost
from topology.engine.pace import Pace
from topology.engine.quarantine import Quarantine
from topology.engine.screen import Screen
from topology.engine.table import Parcel
from topology.engine.task import TURN_ROWS, TURN_SECONDS, Task
from topology.engine.upstream import Upstream


class BoltTask(Task[Bolt]):
    _turn_seconds = TURN_SECONDS

    def __init__(self, host: Host, task: int, random: np.random.Generator) -> None:
        super().__init__(host, task, random)
        self._make_queues()
        # A sink is spared thousands of one-row commits. Other bolts' suspects go one by one at once.
        shrink = 32 if isinstance(self.component, BatchBolt) else TURN_ROWS
        self._quarantine = Quarantine(host.witness, task, self.node.name, shrink)
        self._at_most_once = self.context.config.guarantee is Guarantee.AT_MOST_ONCE
        self._bench = Workbench(
            self.node.name,
            self._inbox,
            self._buffer,
            self._record,
            self._quarantine,
            host.clock,
            self._wake,
            self._may_retry,
            self._at_most_once,
            self.context.config.message_timeout,
            self.node.name in host.topology.remembering.keepers,
            self.node.name in host.topology.remembering.stateful,
            self._screen,
        )
        self._make_executor()
        self._link(self._executor)
        self._pace = Pace(self.component.batch_size if isinstance(self.component, BatchBolt) else 1)
        self._flush_wanted = False
        self._owes_last_tick = True
        self._stalled_since: float | None = None
        self._stalled_seconds = 0.0

    def receive(self, message: Message) -> None:
        match message:
            case Data():
                self._arrivals.add(message)
                self._owes_last_tick = True
            case Flush():
                self._flush_wanted = True
            case End():
                self._arrivals.end(message.sender)
            case Finished() | Outlook() if self._upstream:
                self._upstream.hear(message, self._host.clock())
            case TasksLost():
                self._arrivals.forget(message.tasks)
                if self._upstream:
                    self._upstream.forget(message.tasks)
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
        next_tick = inf if self._is_exhausted else self._next_tick
        is_behind = (self._is_exhausted and self._owes_last_tick) or self._outages.has("tick")
        due = -inf if is_behind else min(self._executor.due(self._is_flushing()), next_tick)
        return max(due, resumes_at)

    def _resumes_at(self) -> float:
        """When the bolt may be called again. Never, if that waits for a message."""
        if not self._room() or self._origin.has_unburied or self._origin.is_full():
            return inf
        return max(self._outages.retry_at("execute"), self._outages.retry_at("tick"))

    def _work(self) -> None:
        # A bolt that writes on ticks cannot finish what it holds during an outage, so it gets no more.
        if self._outages.has("tick") and not self._tick():
            return
        flushing = self._is_flushing()
        if self._executor.due(flushing) <= self._host.clock():
            self._execute(flushing)
        if self._flush_wanted and self._is_clear:
            self._flush_wanted = False
            self._outbox.flush(even_if_flushed=True)
        if not self._is_exhausted:
            if self._tick_is_due():
                self._tick()
        elif self._owes_last_tick and self._is_clear:
            # So that a bolt which emits on ticks gives its final result.
            self._owes_last_tick = False
            if self.component.tick_seconds:
                self._tick()

    @property
    def _is_clear(self) -> bool:
        return not self._inbox.rows and not self._executor.is_holding

    @property
    def _is_exhausted(self) -> bool:
        return self._inbox.exhausted

    def _has_lanes(self) -> bool:
        return self._bench.is_keeper or bool(self._origin.frontier.stops)

    def _lanes(self) -> Lanes:
        return dict.fromkeys(self._origin.frontier.stops, 0.0)

    def _ending(self) -> Ending:
        return Ending.EXHAUSTED if self.ended else Ending.OPEN

    def _room(self) -> int:
        return self._outbox.room()

    def _limit(self) -> int:
        rows = self._pace.limit(self._room(), self._inbox.first_rows)
        return min(rows, self.component.turn_rows or TURN_ROWS)

    def _is_flushing(self) -> bool:
        return self._flush_wanted or self._mode is Mode.DRAINING or self._is_exhausted

    def _is_spent(self) -> bool:
        return self._is_exhausted and not self._owes_last_tick and not self._outages.has("tick")

    def _queued(self) -> int:
        return self._inbox.rows

    def _taken(self) -> int:
        return self._executor.held

    def _execute(self, flushing: bool) -> None:
        began = self._host.clock()
        outcome = self._run(self._limit(), flushing)
        self._quarantine.leave()  # Not after an exception, such as SystemExit, which ends the process.
        if outcome.executed:
            seconds = self._host.clock() - began
            self._record.meter.latency.add(
                seconds / self._executor.rounds(outcome.executed), outcome.executed
            )
            emitted = sum(len(table) for table, _ in outcome.emits)
            allowed = max(self._turn_seconds, self.component.turn_seconds)
            self._pace.note(outcome.executed, emitted, seconds, allowed)
        self._apply(outcome)
        self._give_credit()

    def _run(self, limit: int, flushing: bool) -> Outcome:
        return self._executor.turn(limit, flushing)

    def _give_credit(self) -> None:
        for sender, end in self._arrivals.drain_credits().items():
            self._host.send(sender, Credit(self.context.task_id, end, self._pace.limit(self._outbox.turn())))

    def _tick(self) -> bool:
        """Says whether it met no outage."""

        def tick() -> None:
            try:
                self._call_tick()
            except HALTS:
                raise
            except Exception as error:
                if self._is_exhausted:
                    raise BadSetting(f"its last tick failed: {reason_for(error)}") from error
                self._record.erred("tick", error)

        return self._outages.attempt("tick", tick)

    def _call_tick(self) -> None:
        """What it emitted before an exception counts: no replay would."""
        try:
            self._executor.calls.once(self.component.tick)
        finally:
            self._apply(self._executor.drain())

    def _apply(self, outcome: Outcome) -> None:
        outage = outcome.outage
        failures: list[Failed] = []
        retries: list[Failed] = []
        for failed in outcome.failures:
            caught.note(failed.error)
            if isinstance(failed.error, STOPS):
                raise failed.error
            if isinstance(failed.error, OUTAGES):
                outage = failed.error
            (retries if self._may_retry(failed.error) else failures).append(failed)
        self._put_back(retries)
        if outage:
            self._outages.begin("execute", outage)
        elif outcome.acked or failures:
            self._outages.end("execute")
        self._record.counters.executed += (executed := outcome.executed - len(retries))
        self._record.tuples.add(executed, len(failures))
        self._record.counters.acked += outcome.acked
        if failures:
            self._give_up(failures)
        self._pass_on(outcome)

    def _give_up(self, failures: Sequence[Failed]) -> None:
        report_failures(self._host, self._record, failures, self.node.name, self.context.task_index)

    def _pass_on(self, outcome: Outcome) -> None:
        for table, _ in outcome.emits:
            self._record.emitted(table)
            self._host.observe(table)
        pass_on(outcome, self._origin, self._outbox, self._random)

    def _skip(self, parcel: Parcel) -> None:
        """Acks tuples that the bolt has had before."""
        self._outbox.settle(parcel.roots, parcel.edges)

    def _may_retry(self, error: Exception) -> bool:
        return isinstance(error, OUTAGES) and (not self._at_most_once or had_no_effect(error))

    def _put_back(self, failures: Sequence[Failed]) -> None:
        for failed in reversed(failures):
            self._inbox.put_back(failed.parcel(self._host.topology))

    def _make_queues(self) -> None:
        """Tuples arrive in one queue and are executed from another, but only an ordered task has two."""
        topology = self._host.topology
        senders = (id for it in self.node.inputs for id in topology.task_ids[it.source])
        self._inbox = self._arrivals = Inbox(senders, takes_braids(self.component))
        self._upstream: Upstream | None = None
        self._screen: Screen | None = None
        if self.node.name in topology.remembering.rememberers:
            self._upstream = Upstream(topology, self.node.name, self._finished_above)
            self._screen = Screen(self._inbox, self._skip)

    def _make_executor(self) -> None:
        self._executor = executor_for(self.component, self._bench, self._random)
