"""Drives a worker in real time, with a thread for each task, so that one which waits holds up no other."""

import gc
import sys
import threading
import time
import traceback
from collections.abc import Callable
from math import inf
from queue import Empty

from topology.api.reports import WorkerReport
from topology.api.secrets import redact
from topology.runtime.clock import RunningClock
from topology.runtime.worker import Worker

STUCK_SECONDS = 10.0
_WATCH_SECONDS = 0.1
_GC_THRESHOLD = 50_000
_LONGEST_WAIT = 3600.0


class Threads:
    def __init__(self, worker: Worker, clock: RunningClock, on_change: Callable[[], None]) -> None:
        """`on_change` is called when a task starts, ends or meets a fault."""
        self._worker = worker
        self._clock = clock
        self._on_change = on_change
        self._stopping = threading.Event()
        self._busy_since = dict.fromkeys(worker.tasks, inf)
        self._watch = threading.Thread(target=self._keep_watch, name="topology watch", daemon=True)
        self._threads = {
            id: threading.Thread(
                target=self._run, args=(id,), name=f"{task.node.name}[{task.context.task_index}]", daemon=True
            )
            for id, task in worker.tasks.items()
        }

    def start(self) -> None:
        # Tuples die young and hold no cycles, so looking for cycles every 700 objects is wasted.
        if 0 < gc.get_threshold()[0] < _GC_THRESHOLD:
            gc.set_threshold(_GC_THRESHOLD)
        for thread in (self._watch, *self._threads.values()):
            thread.start()

    def stop(self, patience: float) -> list[str]:
        """Closes the components. Returns the tasks that are still in a call after `patience` seconds."""
        self._halt()
        deadline = time.monotonic() + patience
        for thread in (self._watch, *self._threads.values()):
            if thread.ident:
                thread.join(max(deadline - time.monotonic(), 0))
        return [thread.name for thread in self._threads.values() if thread.is_alive()]

    def report(self) -> WorkerReport:
        report = self._worker.report()
        for task in report.tasks:
            if self._clock.now() - self._busy_since[task.task] > STUCK_SECONDS:
                frame = sys._current_frames().get(self._threads[task.task].ident or 0)
                task.stuck = frame and redact("".join(traceback.format_stack(frame)))
        return report

    def _halt(self) -> None:
        self._stopping.set()
        for task in self._threads:
            self._worker.wake(task)

    def _run(self, id: int) -> None:
        for phase in (self._serve, self._close):
            try:
                phase(id)
            except BaseException as error:
                self._worker.record_fault(id, error)
                self._halt()
                self._on_change()

    def _serve(self, id: int) -> None:
        task, mailbox, now = self._worker.tasks[id], self._worker.mailboxes[id], self._clock.now
        message = None
        while not self._stopping.is_set():
            before = task.started, task.ended
            self._busy_since[id] = now()
            due = self._worker.turn(id, message)
            self._busy_since[id] = inf
            if before != (task.started, task.ended):
                self._on_change()
            try:
                wait = min(due - now(), _LONGEST_WAIT)
                message = mailbox.get(timeout=wait) if wait > 0 and not self._stopping.is_set() else None
            except Empty:
                message = None

    def _close(self, id: int) -> None:
        self._worker.tasks[id].close()

    def _keep_watch(self) -> None:
        self._clock.wind()
        while not self._stopping.wait(_WATCH_SECONDS):
            self._clock.wind()
            self._worker.tend_links()
