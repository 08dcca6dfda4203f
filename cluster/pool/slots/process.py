"""One worker, as its host starts, instructs and watches it."""

import os
import signal
import socket
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from math import inf
from pathlib import Path

from cluster.pool.slots.child import StartChild
from cluster.pool.slots.pauses import LONGEST_PAUSE, PauseWatch
from cluster.wire import notes, stacks
from cluster.wire.control import Assignment, Launch, Peer, Sample, Sighting, WorkerNews
from cluster.wire.pipe import Pipe
from topology.api.reports import Fault

_STOP_SECONDS = 10.0
_LONGEST_LINE = 16 << 10


class ProcessSlot:
    def __init__(
        self,
        launch: Launch,
        start_child: StartChild,
        on_change: Callable[[], None],
        on_line: Callable[[str], None],
        on_samples: Callable[[list[Sample]], None],
    ) -> None:
        self._on_change = on_change
        self._on_line = on_line
        self._on_samples = on_samples
        self._listen = launch.listen
        self._scratch = Path(launch.scratch_directory)
        self._was_killed_here = False
        self._assignment: Assignment | None = None
        self._kill_at = self._resume_at = inf
        self._task_by_thread: dict[int, int] = {}
        self._pause_watch = PauseWatch()
        self._last_lines: deque[str] = deque(maxlen=30)
        ours, theirs = socket.socketpair()
        reading, writing = os.pipe()
        with ours, theirs, open(reading, "rb"), open(writing, "wb"):
            self._child = start_child(launch, theirs, writing)
            self._pipe, self._output = Pipe(ours.detach()), os.dup(reading)
        self.sighting = Sighting(life=launch.assignment.life, pid=self._child.pid)
        self._send(launch)
        self._readers = [
            threading.Thread(target=it, daemon=True) for it in (self._read_news, self._read_output)
        ]
        for thread in (*self._readers, threading.Thread(target=self._await_exit, daemon=True)):
            thread.start()

    def assign(self, assignment: Assignment) -> None:
        if assignment != self._assignment:
            self._assignment = assignment
            self._send(assignment)

    def stop(self) -> None:
        if self._kill_at == inf:
            self._kill_at = time.monotonic() + _STOP_SECONDS
            self._child.terminate()

    def kill(self) -> None:
        self._was_killed_here = True
        self._child.kill()

    def pause(self, seconds: float) -> None:
        self._resume_at = time.monotonic() + seconds
        self._child.pause()

    def tend(self) -> None:
        self._show_stacks()
        now = time.monotonic()
        if self._pause_watch.is_overdue(self._child.is_paused()):
            self._on_line(f"ERROR worker: paused for over {LONGEST_PAUSE:g} s, so it is replaced")
            self.kill()
        elif now >= self._kill_at:
            self.kill()
        elif now >= self._resume_at:
            self._resume_at = inf
            self._child.resume()

    def _show_stacks(self) -> None:
        """The worker's next report, if one comes, replaces them."""
        if report := self.sighting.report:
            with suppress(OSError):
                found = stacks.of_busy_tasks(self._scratch, self._task_by_thread)
                for task in report.tasks:
                    task.stuck = found.get(task.task, task.stuck)

    def _send(self, message: Launch | Assignment) -> None:
        with suppress(OSError):  # It has died, which `_await_exit` reports.
            self._pipe.send(message)

    def _read_news(self) -> None:
        sighting = self.sighting
        with suppress(EOFError, OSError):
            while True:
                news, before = self._pipe.receive(WorkerNews), _milestones(sighting)
                sighting.peer = Peer(sighting.life, self._listen, news.port) if news.port else sighting.peer
                sighting.report, sighting.fault = news.report or sighting.report, news.fault
                sighting.details, sighting.settings_version = news.details, news.settings_version
                self._task_by_thread = news.task_by_thread
                self._on_samples(news.samples)
                if _milestones(sighting) != before:
                    self._on_change()

    def _read_output(self) -> None:
        with open(self._output, "rb") as output:
            while raw := output.readline(_LONGEST_LINE):
                self._last_lines.append(line := raw.decode(errors="replace").rstrip("\r\n"))
                self._on_line(line)

    def _await_exit(self) -> None:
        code = self._child.wait()
        for reader in self._readers:
            reader.join(1)
        self._pipe.close()
        with suppress(OSError):  # The next life may be clearing them away already.
            if self._was_killed_here:
                notes.discard(self._scratch)  # No tuple is to blame for that.
            self.sighting.died_in_a_call = bool(notes.left_in(self._scratch))
        self.sighting.ended_by_host = self._was_killed_here or self._kill_at < inf
        if code and not self.sighting.fault:
            message = f"its process {self._how_it_ended(code)}"
            self.sighting.fault = Fault(message, "\n".join(self._last_lines), permanent=False)
        self.sighting.exit_code = code
        self._on_change()

    def _how_it_ended(self, code: int) -> str:
        if code > 0:
            return f"exited with code {code}"
        may_lack_memory = code == -signal.SIGKILL and not self._was_killed_here
        hint = ", by someone or by the system for want of memory" if may_lack_memory else ""
        return f"was killed by signal {-code} ({signal.strsignal(-code)}){hint}"


def _milestones(sighting: Sighting) -> object:
    report = sighting.report
    progress = report and (report.epoch, report.started, report.drained)
    return sighting.peer, sighting.fault, sighting.settings_version, progress
