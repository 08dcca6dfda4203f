"""One worker's tasks, and the post between them and the other workers. It has no threads of its own."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from topology.api.components import Spout
from topology.api.context import Journal, Positions
from topology.api.errors import BadSetting, EmitError, GraphError
from topology.api.graph import Topology
from topology.api.operator import Operator
from topology.api.reports import Fault, WorkerReport
from topology.engine import frames
from topology.engine.bolt_task import BoltTask
from topology.engine.failures import reason_for, traceback_of
from topology.engine.host import LetterBox
from topology.engine.keeping.operator_task import OperatorTask, OrderedOperatorTask
from topology.engine.keeping.ordered_task import OrderedTask
from topology.engine.keeping.pages import Shelf
from topology.engine.keeping.task import KeepingTask
from topology.engine.links import Links
from topology.engine.messages import Message, TasksLost, Traffic
from topology.engine.quarantine import Witness
from topology.engine.spout_task import SpoutTask
from topology.engine.table import Table
from topology.engine.task import TURN_ROWS, Task
from topology.runtime.claims import ClaimedPositions, Claims
from topology.runtime.mailbox import Mailbox
from topology.store.dead_letters import DeadLetters
from topology.store.journal import StoredJournal
from topology.store.positions import StoredPositions
from topology.store.scope import Scope
from topology.store.state import StoredShelf, advance_job

Transmit = Callable[[int, bytes], None]
"""Sends a frame to the worker with that index. It never blocks, and may lose the frame."""


@dataclass(frozen=True)
class Seat:
    index: int = 0
    life: int = 1
    transmit: Transmit = lambda worker, frame: None
    witness: Witness | None = None


class Worker:
    """Any thread may call it, but only one at a time for each task's `turn` and `close`."""

    def __init__(
        self,
        topology: Topology,
        scope: Scope,
        clock: Callable[[], float],
        seat: Seat = Seat(),
        *,
        dry_run: bool = False,
        launch_directory: Path | None = None,
        shipped_directory: Path | None = None,
        seed: int | None = None,
        spout_rows: int = TURN_ROWS,
        time: Callable[[], float] = time.time,
    ) -> None:
        self.topology = topology
        self.clock = clock
        self.time = time
        self.dry_run = dry_run
        self.spout_rows = spout_rows
        self.launch_directory = launch_directory or Path.cwd()
        self.shipped_directory = shipped_directory
        self.letters: LetterBox = DeadLetters(scope)
        self.witness = seat.witness
        self.observers: list[Callable[[Table], None]] = []
        self.fault: Fault | None = None
        self.cause: BaseException | None = None
        self._scope = scope
        self._claims: dict[str, Claims] = {name: {} for name in topology.nodes}
        self._links = Links(seat.index, seat.life, seat.transmit)
        self._links_lock = threading.RLock()
        ids = [task for task in range(len(topology.tasks)) if topology.worker_of(task) == seat.index]
        self.mailboxes: dict[int, Mailbox] = {task: Mailbox() for task in ids}
        self.tasks: dict[int, Task[Any]] = {}
        for task, random in zip(ids, np.random.default_rng(seed).spawn(len(ids)), strict=True):
            self.tasks[task] = _kind_of(topology, topology.tasks[task].name)(self, task, random)

    # What tasks call: see `Host`.

    def send(self, task: int, message: Traffic) -> None:
        if task in self.mailboxes:
            self.mailboxes[task].put(message)
            return
        payload = frames.encode(task, message)
        with self._links_lock:
            self._links.send(self.topology.worker_of(task), payload, self.clock())

    def is_local(self, task: int) -> bool:
        return task in self.mailboxes

    def wake(self, task: int) -> None:
        self.mailboxes[task].put(None)

    def positions(self, component: str, task_index: int) -> Positions:
        return ClaimedPositions(StoredPositions(self._scope, component), self._claims[component], task_index)

    def journal(self, component: str) -> Journal:
        return StoredJournal(self._scope, component)

    def shelf(self, component: str) -> Shelf:
        return StoredShelf(self._scope, component)

    def job(self) -> str:
        return advance_job(self._scope, 0)[0]

    def new_term(self) -> int:
        return advance_job(self._scope, 1)[1]

    def observe(self, table: Table) -> None:
        for observer in self.observers:
            observer(table)

    # What drivers call.

    def turn(self, task: int) -> float:
        """Hands the task its mail and steps it. Returns when it is next due."""
        return self.tasks[task].take_turn(self.mailboxes[task].take_all())

    def tell_all(self, message: Message) -> None:
        # Downstream first, so that no task hears of a change by way of another task's reaction to it.
        for task in reversed(self.mailboxes):
            self.mailboxes[task].put(message)

    def set_members(self, epoch: int, lives: Sequence[int]) -> None:
        """Call it once before the first turn, and again whenever a worker is replaced."""
        with self._links_lock:
            if replaced := self._links.set_members(epoch, lives):
                tasks = range(len(self.topology.tasks))
                self.tell_all(
                    TasksLost(frozenset(it for it in tasks if self.topology.worker_of(it) in replaced))
                )

    def receive(self, frame: bytes) -> None:
        """From one thread, the same as `set_members`."""
        with self._links_lock:
            payloads = self._links.receive(frame, self.clock())
        for payload in payloads:
            task, message = frames.decode(payload, self.topology)
            self.mailboxes[task].put(message)

    def tend_links(self) -> None:
        with self._links_lock:
            self._links.tend(self.clock())

    def record_fault(self, task: int, error: BaseException) -> Fault:
        """Keeps and returns the first."""
        if not self.fault:
            message = f"{self.topology.tasks[task].name!r} stopped: {reason_for(error)}"
            permanent = isinstance(error, BadSetting | EmitError | GraphError)
            self.cause, self.fault = error, Fault(message, traceback_of(error), permanent)
        return self.fault

    def report(self) -> WorkerReport:
        tasks = self.tasks.values()
        return WorkerReport(
            epoch=self._links.epoch,
            started=all(task.started for task in tasks),
            drained=all(task.ended for task in tasks),
            exhausted=all(task.exhausted for task in tasks if isinstance(task, SpoutTask)),
            fault=self.fault,
            tasks=[task.report() for task in tasks],
        )


def _kind_of(topology: Topology, name: str) -> type[Task[Any]]:
    if isinstance(topology.nodes[name].component, Spout):
        return SpoutTask
    if isinstance(topology.nodes[name].component, Operator):
        return OrderedOperatorTask if name in topology.remembering.ordered else OperatorTask
    if name in topology.remembering.ordered:
        return OrderedTask
    return KeepingTask if name in topology.remembering.keepers else BoltTask
