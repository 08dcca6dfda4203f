"""Drives a worker in real time.

Each task has a thread, so that one which waits holds up no other. But passing the GIL and a batch
from thread to thread costs a quarter of a fast pipeline's rate. So tasks that are not bound to a
thread share one for as long as they are quick.
"""

import gc
import threading
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from math import inf

from topology.api.components import Spout
from topology.api.reports import WorkerReport
from topology.api.secrets import redact
from topology.runtime.clock import RunningClock
from topology.runtime.mailbox import Bell
from topology.runtime.stacks import stacks
from topology.runtime.worker import Worker

STUCK_SECONDS = 10.0
_WATCH_SECONDS = 0.1
_GC_THRESHOLD = 50_000
_LONGEST_WAIT = 3600.0
# A turn is judged only if it had this many tuples or took this long, so that its fixed cost says nothing.
_TELLING_TUPLES = 128
_TELLING_SECONDS = 0.005
_QUICK_SECONDS_PER_TUPLE = 2e-5
_BLOCKING_SPOUT = (
    "next_tuple has not returned for %g s, at %s:%d. It must not wait or loop: emit what is ready, or "
    "nothing, and return. For a source that blocks, pass a generator to IterableSpout."
)


@dataclass(eq=False)
class _Lane:
    """One thread's list of tasks."""

    bell: Bell = field(default_factory=Bell)
    tasks: tuple[int, ...] = ()


@dataclass(eq=False)
class _Runner:
    home: _Lane
    lane: _Lane
    thread: threading.Thread
    is_bound: bool
    lock: threading.Lock = field(default_factory=threading.Lock)
    due: float = -inf
    turn: tuple[float, int] | None = None
    """When the turn that is under way began, and in which thread."""
    warned_of: tuple[float, int] | None = None


class Threads:
    def __init__(self, worker: Worker, clock: RunningClock, on_change: Callable[[], None]) -> None:
        """`on_change` is called when a task starts, ends or meets a fault."""
        self._worker = worker
        self._clock = clock
        self._on_change = on_change
        self._gc_threshold = gc.get_threshold()[0]
        self._stopping = threading.Event()
        self._moving = threading.RLock()
        self._shared: _Lane | None = None
        self._watch = threading.Thread(target=self._keep_watch, name="topology watch", daemon=True)
        self._runners: dict[int, _Runner] = {}
        for id, task in worker.tasks.items():
            lane, name = (
                _Lane(worker.mailboxes[id].bell, (id,)),
                f"{task.node.name}[{task.context.task_index}]",
            )
            thread = threading.Thread(None, self._live, name, (id,), daemon=True)
            self._runners[id] = _Runner(lane, lane, thread, task.component.thread_bound)

    def start(self) -> None:
        # Tuples die young and hold no cycles, so looking for cycles every 2,000 objects is wasted.
        if 0 < self._gc_threshold < _GC_THRESHOLD:
            gc.set_threshold(_GC_THRESHOLD)
        self._watch.start()
        for runner in self._runners.values():
            runner.thread.start()

    def stop(self, patience: float) -> list[str]:
        """Closes the components. Returns the tasks that are still in a call after `patience` seconds."""
        self._halt()
        if gc.get_threshold()[0] == _GC_THRESHOLD:
            gc.set_threshold(self._gc_threshold)
        deadline = time.monotonic() + patience
        threads = [runner.thread for runner in self._runners.values()]
        for thread in (self._watch, *threads):
            if thread.ident:
                thread.join(min(max(deadline - time.monotonic(), 0), threading.TIMEOUT_MAX))
        return [thread.name for thread in threads if thread.is_alive()]

    def report(self) -> WorkerReport:
        report = self._worker.report()
        for task in report.tasks:
            if len(neighbours := self._runners[task.task].lane.tasks) > 1:
                task.shared_thread = neighbours[0]
            if (turn := self._runners[task.task].turn) and self._clock.now() - turn[0] > STUCK_SECONDS:
                calls = traceback.StackSummary.extract(reversed(stacks().get(turn[1], [])))
                task.stuck = redact("".join(calls.format())) or None
        return report

    def _halt(self) -> None:
        self._stopping.set()
        with self._moving:
            for lane in filter(None, [self._shared, *(runner.home for runner in self._runners.values())]):
                lane.bell.ring()

    def _live(self, id: int) -> None:
        runner = self._runners[id]
        self._serve(runner.home, is_needed=lambda: True)
        with runner.lock:
            self._guard(id, self._worker.tasks[id].close)

    def _serve(self, lane: _Lane, is_needed: Callable[[], bool]) -> None:
        now, mailboxes = self._clock.now, self._worker.mailboxes
        while not self._stopping.is_set() and is_needed():
            for id in lane.tasks:
                if mailboxes[id] or self._runners[id].due <= now():
                    self._guard(id, self._turn, id, lane)
            due = min([self._runners[id].due for id in lane.tasks], default=inf)
            lane.bell.wait(min(due - now(), _LONGEST_WAIT))

    def _guard(self, id: int, call: Callable[..., None], *arguments: object) -> None:
        try:
            call(*arguments)
        except BaseException as error:
            self._worker.record_fault(id, error)
            self._halt()
            self._on_change()

    def _turn(self, id: int, lane: _Lane) -> None:
        runner, task = self._runners[id], self._worker.tasks[id]
        with runner.lock:
            if runner.lane is not lane or self._stopping.is_set():
                return
            milestones, tuples, began = (task.started, task.ended), task.tuples_handled, self._clock.now()
            exceptions = task.exceptions
            runner.turn = began, threading.get_ident()
            runner.due = self._worker.turn(id)
            runner.turn = None
            tuples, seconds = task.tuples_handled - tuples, self._clock.now() - began
            if lane is not runner.home and task.exceptions > exceptions:
                # A user's function may hold something that works in its first thread only.
                runner.is_bound = True
                self._move(id, to_shared=False)
            elif not runner.is_bound and (tuples >= _TELLING_TUPLES or seconds >= _TELLING_SECONDS):
                is_quick = seconds < tuples * _QUICK_SECONDS_PER_TUPLE
                self._move(id, to_shared=is_quick)
        if milestones != (task.started, task.ended):
            self._on_change()

    def _shared_lane(self) -> _Lane:
        if not self._shared:
            self._shared = lane = _Lane()
            arguments = (lane, lambda: lane is self._shared or bool(lane.tasks))
            threading.Thread(None, self._serve, "quick tasks", arguments, daemon=True).start()
        return self._shared

    def _move(self, id: int, *, to_shared: bool) -> None:
        runner = self._runners[id]
        with self._moving:
            if runner.lane is not (lane := self._shared_lane() if to_shared else runner.home):
                runner.lane.tasks = tuple(task for task in runner.lane.tasks if task != id)
                runner.lane.bell.ring()
                runner.lane, lane.tasks = lane, tuple(sorted({*lane.tasks, id}))
                self._worker.mailboxes[id].bell = lane.bell
                lane.bell.ring()

    def _keep_watch(self) -> None:
        self._clock.wind()
        while not self._stopping.wait(_WATCH_SECONDS):
            self._clock.wind()
            self._worker.tend_links()
            self._leave_the_blocked()
            self._warn_of_blocking_spouts()

    def _warn_of_blocking_spouts(self) -> None:
        """A bolt may wait as long as it likes, but a spout that waits holds back its emits and acks."""
        now = self._clock.now()
        for id, runner in self._runners.items():
            turn, task = runner.turn, self._worker.tasks[id]
            if not isinstance(task.component, Spout) or not turn or turn is runner.warned_of:
                continue
            began, thread = turn
            if now - began <= STUCK_SECONDS:
                continue
            for frame, line in stacks().get(thread, []):
                if frame.f_code.co_name == "next_tuple":
                    runner.warned_of = turn
                    task.context.log.warning(_BLOCKING_SPOUT, STUCK_SECONDS, frame.f_code.co_filename, line)
                    break

    def _leave_the_blocked(self) -> None:
        """A task that was quick and now blocks keeps the shared thread. The others go back to their own."""
        with self._moving:
            turns = {id: self._runners[id].turn for id in (self._shared.tasks if self._shared else ())}
            if any(turn and self._clock.now() - turn[0] > _WATCH_SECONDS for turn in turns.values()):
                self._shared = None
                for id in (id for id, turn in turns.items() if not turn):
                    self._move(id, to_shared=False)
