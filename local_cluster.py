"""Runs topologies in this process, on the same engine as a pool, where a debugger can reach them."""

import logging
import threading
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from math import inf
from typing import Self

import filelock

from topology.api.builder import TopologyBuilder
from topology.api.errors import BadSetting, GraphError, TopologyFailed, suggest
from topology.api.graph import Topology
from topology.api.reports import DeadLetter, Mode, TaskReport
from topology.api.status import Status, summarize
from topology.engine.messages import Revive, SetMode
from topology.engine.table import Table
from topology.runtime.clock import RunningClock
from topology.runtime.logs import show_logs
from topology.runtime.threads import Threads
from topology.runtime.worker import Worker
from topology.store import jobs, resuming
from topology.store.database import SqliteDatabase
from topology.store.dead_letters import DeadLetters
from topology.store.home import local_store, private_folder
from topology.store.schema import migrate
from topology.store.scope import Scope

__all__ = ["LocalCluster", "LocalJob", "RunResult"]

DRAIN_SECONDS = 30.0
_CLOSE_SECONDS = 10.0
# Windows does not deliver Ctrl-C to a thread that waits without a timeout.
_POLL_SECONDS = 0.1

log = logging.getLogger("topology")


@dataclass(frozen=True)
class RunResult:
    drained: bool
    """Whether every source finished and all was acked. If not, the next run resumes."""
    dead_letters: list[DeadLetter]
    """Those of this run."""
    status: Status


class LocalJob:
    """A topology that runs in the background."""

    def __init__(self, topology: Topology, *, reset: bool, dry: bool) -> None:
        self.name = topology.name
        self.topology = topology
        self._clock = RunningClock()
        self._changed = threading.Event()
        self._finished = threading.Event()
        self.mode = Mode.ACTIVE
        self._stop_at = inf
        self._drained = False
        self.has_raised = False
        with ExitStack() as resources:
            self._scope = self._open_store(topology, resources, reset, dry)
            self.letters = DeadLetters(self._scope)
            self._earlier_letters = self.letters.last_number()
            self._worker = Worker(topology.resized(workers=1), self._scope, self._clock.now, dry_run=dry)
            self._resources = resources.pop_all()
        self._last_letters: list[DeadLetter] | None = None
        self._threads = Threads(self._worker, self._clock, self._changed.set)
        self._threads.start()
        threading.Thread(target=self._supervise, name=f"topology {self.name}", daemon=True).start()

    @property
    def is_running(self) -> bool:
        return not self._finished.is_set()

    def reports(self) -> list[TaskReport]:
        return self._threads.report().tasks

    def observe(self, observer: Callable[[Table], None]) -> None:
        """It is called with all that any task emits from now on, in that task's thread."""
        self._worker.observers.append(observer)

    def status(self) -> Status:
        status = summarize(self.reports())
        if fault := self._worker.fault:
            return Status(healthy=False, problems=[fault.message], components=status.components)
        return status

    def dead_letters(self) -> list[DeadLetter]:
        """Those of this run."""
        if self._last_letters is not None:
            return self._last_letters
        return self.letters.read(after=self._earlier_letters)

    def replay_dead_letters(self) -> None:
        """Sends all the topology's dead letters, also of earlier runs, into the bolts that failed them."""
        if not self.is_running:
            raise BadSetting(f"Topology {self.name!r} has stopped. Submit it again, then replay.")
        self.letters.mark_all()
        self._worker.tell_all(Revive())

    def activate(self) -> None:
        self._ask_for(Mode.ACTIVE)

    def deactivate(self) -> None:
        self._ask_for(Mode.INACTIVE)

    def wait(self, timeout: float | None = None) -> RunResult | None:
        """Returns None if it still runs after `timeout` seconds. Raises `TopologyFailed` if it broke."""
        deadline = self._clock.now() + (inf if timeout is None else timeout)
        while not self._finished.wait(min(max(deadline - self._clock.now(), 0), _POLL_SECONDS)):
            if self._clock.now() >= deadline:
                return None
        if fault := self._worker.fault:
            self.has_raised = True
            raise TopologyFailed(f"Topology {self.name!r}: {fault.message}") from self._worker.cause
        return RunResult(self._drained, self.dead_letters(), self.status())

    def kill(self, wait: float = DRAIN_SECONDS) -> RunResult:
        """Stops the spouts, gives what is in flight `wait` seconds to finish, and closes everything."""
        self._stop_at = min(self._stop_at, self._clock.now() + wait)
        self._ask_for(Mode.DRAINING)
        result = self.wait()
        assert result
        return result

    def _ask_for(self, mode: Mode) -> None:
        if self.mode is not Mode.DRAINING:
            self.mode = mode
        self._changed.set()

    @staticmethod
    def _open_store(topology: Topology, resources: ExitStack, reset: bool, dry: bool) -> Scope:
        if not dry:
            lock = filelock.FileLock(
                private_folder("local", topology.name + ".runs") / "lock", thread_local=False
            )
            try:
                resources.enter_context(lock.acquire(timeout=0))
            except filelock.Timeout:
                raise BadSetting(
                    f"Topology {topology.name!r} is already running locally. Stop it, or use another name."
                ) from None
        database = SqliteDatabase(None if dry else local_store())
        resources.callback(database.close)
        migrate(database)
        scope = Scope(database, topology.name)
        if reset:
            with scope.writing() as sql:
                jobs.forget(sql, topology.name)
        counts = {name: node.parallelism for name, node in topology.nodes.items()}
        for notice in resuming.start_notices(scope, topology.describe(), counts, reset):
            log.warning("%s", notice)
        return scope

    def _supervise(self) -> None:
        try:
            with self._resources:
                self._drained = self._run_to_end()
                # Once all is drained no task is stuck, and a slow cleanup may be saving the results.
                if stuck := self._threads.stop(inf if self._worker.report().drained else _CLOSE_SECONDS):
                    log.warning("%s did not return from a call, and was not closed", ", ".join(stuck))
                if self._drained and not self._worker.fault:
                    with self._scope.writing() as sql:
                        jobs.forget(sql, self.name)
                self._last_letters = self.dead_letters()
        finally:
            self._finished.set()

    def _run_to_end(self) -> bool:
        told = Mode.INACTIVE
        while not self._worker.fault and self._clock.now() < self._stop_at:
            self._changed.clear()
            report = self._worker.report()
            if report.drained:
                return report.exhausted
            if not report.started and self.mode is Mode.DRAINING:
                break
            # Spouts wait for every bolt's prepare, so that a wrong setting stops the run before any ack.
            if report.started and told is not self.mode:
                self._worker.tell_all(SetMode(told := self.mode))
            self._changed.wait(min(self._stop_at - self._clock.now(), 1))
        return False


def grace_after(timeout: float) -> float:
    """How long to drain, so that a short run does not end in a long wait."""
    return min(max(timeout, 1), DRAIN_SECONDS)


class LocalCluster:
    def __init__(self) -> None:
        self._jobs: dict[str, LocalJob] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()

    def run(
        self, topology: Topology, timeout: float | None = None, *, reset: bool = False, dry: bool = False
    ) -> RunResult:
        """Returns when bounded sources have drained. At `timeout` or Ctrl-C, it drains and stops."""
        job = self.submit(topology, reset=reset, dry=dry)
        try:
            result = job.wait(timeout)
        except KeyboardInterrupt:
            job.kill()
            raise
        return result or job.kill(grace_after(timeout or 0))

    def submit(self, topology: Topology, *, reset: bool = False, dry: bool = False) -> LocalJob:
        """`reset` forgets saved positions. With `dry`, sources ack and commit nothing, and sinks print."""
        if not isinstance(topology, Topology):
            slip = " Pass builder.create_topology()." if isinstance(topology, TopologyBuilder) else ""
            raise GraphError(f"LocalCluster runs a Topology, not a {type(topology).__name__}.{slip}")
        if topology.name in self._jobs and self._jobs[topology.name].is_running:
            raise BadSetting(f"Topology {topology.name!r} is already running in this LocalCluster.")
        show_logs()
        self._jobs[topology.name] = job = LocalJob(topology, reset=reset, dry=dry)
        return job

    def kill(self, name: str, wait: float = DRAIN_SECONDS) -> RunResult:
        if name not in self._jobs:
            raise KeyError(f"No topology {name!r} was submitted here. {suggest(name, self._jobs)}")
        return self._jobs.pop(name).kill(wait)

    def shutdown(self) -> None:
        """Drains and stops every topology. Raises `TopologyFailed` for a failure that no call has raised."""
        with ExitStack() as kills:
            for name, job in self._jobs.items():
                if not job.has_raised:
                    kills.callback(self.kill, name)
