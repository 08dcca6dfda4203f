"""What spout tasks and bolt tasks share.

A task is a state machine. Its driver calls `take_turn` with each lot of messages, and at the time that the
last turn returned. All calls come from one thread.
"""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable
from math import inf
from typing import Any

import msgspec
import numpy as np

from topology.api import caught
from topology.api.components import Bolt, Spout
from topology.api.context import Context
from topology.api.errors import OUTAGES, STOPS
from topology.api.measures import read_gauges
from topology.api.reports import Mode, TaskReport
from topology.engine.emits import EmitBuffer
from topology.engine.failing import report_failures
from topology.engine.failures import Failed, reason_for
from topology.engine.herald import Herald, Lanes
from topology.engine.host import Host
from topology.engine.messages import (
    Credit,
    Ending,
    Failures,
    Message,
    Reconfigure,
    Revive,
    SetMode,
    Settle,
    TasksLost,
    with_one_settle,
)
from topology.engine.meter import Account, Spent
from topology.engine.origin import Origin
from topology.engine.outages import Outages
from topology.engine.outbox import Outbox
from topology.engine.record import TaskRecord
from topology.engine.revival import Revival
from topology.engine.sharing import shared_containers
from topology.engine.table import Parcel

# Long enough to spread a turn's fixed cost over thousands of tuples, short enough not to be felt.
TURN_SECONDS = 0.005
TURN_ROWS = 16_384
TURN_BYTES = 4 << 20


class Task[C: (Spout, Bolt)](ABC):
    component: C

    def __init__(self, host: Host, task: int, random: np.random.Generator) -> None:
        topology = host.topology
        self.node = node = topology.tasks[task]
        self.component = copy.deepcopy(node.component)  # type: ignore[assignment]
        self.started = False
        self.ended = False
        self._host = host
        self._random = random
        self._mode = Mode.INACTIVE
        self._is_at_rest = False
        index = topology.task_ids[node.name].index(task)
        self._record = TaskRecord(
            f"topology.{topology.name}.{node.name}[{index}]", topology.config.debug, host.clock, host.time()
        )
        self._outages = Outages(host.clock, self._record.log)
        self._buffer = EmitBuffer(topology, node.name, self._wake)
        self._outbox = Outbox(host, task, random, self._misrouted)
        self._origin = Origin(host, task, self._outbox, self._outages, self._record, random)
        self._revival = Revival(host, node.name, self._origin, self._record)
        self._herald = Herald(host, task, self._origin.frontier)
        self._finished_above: dict[int, int] = {}
        self._next_tick = inf
        self._settings = self._applied = Reconfigure(node.name, 0, None)
        self.context = Context(
            topology=topology.name,
            component=node.name,
            task_id=task,
            task_index=index,
            task_count=node.parallelism,
            config=topology.config,
            inputs=tuple(map(topology.stream_of, node.inputs)),
            dry_run=host.dry_run,
            launch_directory=host.launch_directory,
            shipped_directory=host.shipped_directory,
            positions=host.positions(node.name, index),
            journal=host.journal(node.name),
            log=self._record.log,
            clock=host.clock,
            time=host.time,
            key_width=topology.layout_of(node.name).width,
            new_term=host.new_term,
            job=host.job,
            finished=self._finished_above,
            skips_older=node.name in topology.remembering.skip_older,
            wake=self._wake,
            bury=host.letters.add,
            task_ids=topology.task_ids,
            tallies=self._record.meter.tallies,
        )
        self.receive(Revive())

    @property
    def exceptions(self) -> int:
        """How often the component's own code has raised something that it did not mean to."""
        return self._record.exceptions

    @property
    def tuples_handled(self) -> int:
        return self._record.counters.executed or self._record.counters.emitted

    def take_turn(self, messages: list[Message]) -> float:
        self._record.meter.spend_on((Spent.BUSY,))
        caught.begin_turn()
        for message in with_one_settle(messages):
            self.receive(message)
        due = self.step()
        caught.end_turn()
        waits: list[Account] = [Spent.AT_LIMIT] if self._awaits_trees() else []
        self._record.meter.spend_on(waits + self._outbox.full_subscribers())
        return due

    def receive(self, message: Message) -> None:
        match message:
            case Settle():
                self._origin.settle(message.roots, message.edges)
            case Credit():
                self._outbox.credit(message)
            case Failures():
                self._origin.fail(message)
            case TasksLost():
                self._outbox.forget(message.tasks)
                self._herald.repeat()
                if self._host.topology.remembering.reaches(self.node.name, message.tasks):
                    self._origin.fail_all()
            case SetMode():
                self._mode = message.mode
            case Revive() if self.context.task_index == 0:
                self._revival.request()
            case Reconfigure(self.node.name, version) if version > self._settings.version:
                self._settings = message

    def step(self) -> float:
        """Does one turn's work, and returns when to be called again if no message comes first."""
        self._buffer.require_no_stray()
        self._is_at_rest = False
        if not self.started:
            if not self._outages.attempt("start", self._start):
                return self._outages.retry_at("start")
            self.started = True
            self._warn_of_sharing()
            self._next_tick = self._host.clock() + (self.component.tick_seconds or inf)
        if self._settings is not self._applied and not self._outages.attempt("settings", self._reconfigure):
            return self._outages.retry_at("settings")
        due = self._origin.step()
        if self._revival.has_work and self._mode is Mode.ACTIVE:
            self._outages.attempt("revival", self._revival.step)
            due = min(due, self._outages.retry_at("revival"))
        due = min(due, self._turn())
        idle = not self._origin.pending and not (self._revival.has_work and self._mode is Mode.ACTIVE)
        self.ended = self._is_spent() and idle
        if self.ended:
            self._outbox.end()
        if self._origin.is_followed and self._has_lanes():
            due = min(due, self._herald.step(self._lanes, self._ending()))
        self._is_at_rest = self._mode is Mode.INACTIVE and idle and not self._has_tuples()
        return due

    def report(self) -> TaskReport:
        """Any thread may call it."""
        return TaskReport(
            task=self.context.task_id,
            component=self.node.name,
            is_spout=isinstance(self.component, Spout),
            counters=msgspec.structs.replace(self._record.counters),
            pending=self._origin.pending,
            queued=self._queued(),
            held=self._taken(),
            is_at_rest=self._is_at_rest,
            measures=self._record.meter.read(self._outbox.sent.copy()),
            gauges=read_gauges(self.context.gauges.copy()),
            settings_version=self._applied.version,
            recently_done=round(self._record.trees.done),
            recently_dead=round(self._record.trees.bad),
            recently_executed=round(self._record.tuples.done),
            recently_failed=round(self._record.tuples.bad),
            outage=self._outages.reason,
            last_error=self._record.last_error,
            last_traceback=self._record.last_traceback,
        )

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _start(self) -> None: ...

    @abstractmethod
    def _turn(self) -> float: ...

    @abstractmethod
    def _is_spent(self) -> bool:
        """Whether the component has nothing more to emit."""

    def _has_lanes(self) -> bool:
        return True

    @abstractmethod
    def _lanes(self) -> Lanes: ...

    @abstractmethod
    def _ending(self) -> Ending: ...

    def _call(self, method: Callable[..., Any], *arguments: Any) -> None:
        """Calls the component with no tuple."""
        method(*arguments)

    def _warn_of_sharing(self) -> None:
        """Not refused, since a test may well gather results there."""
        if self.context.task_index == 0:
            for name in shared_containers(self._host.topology, self.component):
                self._record.log.warning(
                    "self.%s belongs to the class, so all its tasks in a process share it. "
                    "To give each its own, assign it in open or prepare.",
                    name,
                )

    def _reconfigure(self) -> None:
        self._call(self.component.reconfigure, copy.deepcopy(self._settings.settings))
        self._applied = self._settings

    def _queued(self) -> int:
        return 0

    def _taken(self) -> int:
        return 0

    def _has_tuples(self) -> bool:
        """Whether any has yet to pass through the component, or to leave it."""
        return bool(self._queued() or self._taken())

    def _awaits_trees(self) -> bool:
        """Whether it may begin no more trees until some are finished."""
        return self._origin.is_full()

    def _wake(self) -> None:
        self._host.wake(self.context.task_id)

    def _link(self, collector: Any) -> None:
        vars(self.component)["_topology_task"] = collector
        # Straight to the collector, unless the user wraps it: that saves a call per tuple.
        if type(self.component).emit in (Spout.emit, Bolt.emit):
            vars(self.component)["emit"] = collector.emit

    def _tick_is_due(self) -> bool:
        now, period = self._host.clock(), self.component.tick_seconds
        if not period or now < self._next_tick:
            return False
        # Ticks that were missed are not made up for.
        self._next_tick += period * ((now - self._next_tick) // period + 1)
        return True

    def _misrouted(self, subscriber: str, parcel: Parcel, error: Exception) -> None:
        if isinstance(error, STOPS):
            raise error
        if isinstance(error, OUTAGES):  # A route cannot wait.
            error = RuntimeError(reason_for(error))
        lineage = zip(parcel.table.rows(), parcel.roots.tolist(), parcel.edges.tolist(), strict=True)
        report_failures(self._host, self._record, [Failed(*each, error) for each in lineage], subscriber, 0)
