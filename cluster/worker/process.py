"""Joins the runtime to ZeroMQ, and follows the assignments that its host passes on."""

import gc
import logging
import signal
import socket
import threading
import time
from contextlib import suppress
from math import inf
from pathlib import Path

import zmq

from cluster.wire.control import POOL_HOST, Assignment, Launch, Peer, WorkerNews
from cluster.wire.mesh import Address, Mesh
from cluster.wire.pipe import Pipe
from cluster.wire.stacks import Watchdog
from cluster.worker.building import build
from cluster.worker.settings import Settings
from cluster.worker.tap import Tap
from cluster.worker.witness import FileWitness
from topology.api.errors import Unavailable
from topology.api.reports import Mode
from topology.engine.messages import Revive, SetMode
from topology.runtime.clock import RunningClock
from topology.runtime.threads import STUCK_SECONDS, Threads
from topology.runtime.worker import Seat, Worker
from topology.store.opening import open_database
from topology.store.scope import Scope

_REPORT_SECONDS = 0.5
_LEAVING_SECONDS = 3.0
_CLOSE_SECONDS = 5.0

log = logging.getLogger("topology.worker")


class WorkerProcess:
    def __init__(self, launch: Launch, pipe: Pipe) -> None:
        self._launch = launch
        self._pipe = pipe
        self._assignment = assignment = launch.assignment
        database = open_database(launch.state_url)
        topology = build(launch, database)
        self._mesh = Mesh(launch.secret_key, launch.listen)
        self._tap = Tap(topology.name)
        scope = Scope(database, topology.name, assignment.life)
        witness = FileWitness(topology, scope, assignment.run, Path(launch.scratch_directory))
        with suppress(Unavailable):  # The flow need not wait for the store over this.
            witness.testify()
        clock = RunningClock()
        self._worker = Worker(
            topology,
            scope,
            clock.now,
            Seat(assignment.index, assignment.life, self._mesh.send, witness),
            launch_directory=Path(assignment.version.launch_directory),
            shipped_directory=Path(launch.project_directory),
        )
        self._settings = Settings(self._worker, scope)
        self._applied = 0
        self._followed_at = 0.0
        self._held: Assignment | None = None
        self._worker.observers.append(self._tap.observe)
        # Other threads and signal handlers ring it, to wake the main loop.
        self._bell, self._bell_pull = socket.socketpair()
        self._bell_pull.setblocking(False)
        self._threads = Threads(self._worker, clock, self._ring)
        self._watchdog = Watchdog(Path(launch.scratch_directory), STUCK_SECONDS)
        self._mode = Mode.INACTIVE
        self._epoch = 0
        self._terminated = False
        self._leave_at = inf

    def run(self) -> int:
        signal.signal(signal.SIGTERM, self._terminate)
        gc.freeze()  # What the imports made never becomes garbage, so searching it is wasted.
        self._serve()
        if stuck := self._threads.stop(_CLOSE_SECONDS):
            log.warning("%s did not return from a call, and was not closed", ", ".join(stuck))
        if fault := self._worker.fault:
            log.error("%s\n%s", fault.message, fault.traceback)
        self._report()
        return 1 if fault else 0

    def _serve(self) -> None:
        poller = zmq.Poller()
        for source in (self._mesh.incoming, self._pipe.fileno(), self._bell.fileno()):
            poller.register(source, zmq.POLLIN)
        report_at = 0.0
        while not self._worker.fault and not self._may_leave():
            ready = dict(poller.poll(int(max(report_at - time.monotonic(), 0) * 1000) + 1))
            if self._pipe.fileno() in ready:
                try:
                    self._follow(self._pipe.receive(Assignment))
                except EOFError, OSError:
                    poller.unregister(self._pipe.fileno())
                    self._terminated = True
                report_at = 0.0
            elif self._held and time.monotonic() >= report_at:
                self._follow(self._held)
            for frame in self._mesh.frames():
                self._worker.receive(frame)
            if self._bell.fileno() in ready:
                self._bell.recv(4096)
                report_at = 0.0
            if time.monotonic() >= report_at:
                self._report()
                report_at = time.monotonic() + self._seconds_to_next_report()

    def _seconds_to_next_report(self) -> float:
        is_awaited = self._applied < self._assignment.settings_version
        if is_awaited:  # A request waits for this. A task that is in an outage may take hours, though.
            return min(max((time.monotonic() - self._followed_at) / 10, 0.01), _REPORT_SECONDS)
        return 0.05 if self._terminated else _REPORT_SECONDS

    def _follow(self, assignment: Assignment) -> None:
        # Settings first, so that neither a new worker nor a spout that wakes passes a tuple under old ones.
        self._held = None if self._settings.catch_up(assignment.settings_version) else assignment
        if self._held:
            return
        if assignment.peers and assignment.epoch > self._epoch:
            peers = enumerate(assignment.peers)
            self._mesh.connect({index: self._address(it) for index, it in peers if index != assignment.index})
            self._worker.set_members(assignment.epoch, [peer.life for peer in assignment.peers])
            if not self._epoch:
                self._threads.start()
            self._epoch = assignment.epoch
        if not self._terminated:
            self._set_mode(assignment.mode)
        if assignment.revivals != self._assignment.revivals:
            self._worker.tell_all(Revive())
        self._tap.components = assignment.taps
        self._assignment, self._followed_at = assignment, time.monotonic()

    def _address(self, peer: Peer) -> Address:
        return Address(peer.life, self._launch.pool_host if peer.host == POOL_HOST else peer.host, peer.port)

    def _set_mode(self, mode: Mode) -> None:
        if mode is not self._mode:
            self._mode = mode
            self._worker.tell_all(SetMode(mode))

    def _may_leave(self) -> bool:
        """Told to stop, it gives its own spouts' messages a moment to finish, so that fewer come twice."""
        if not self._terminated:
            return False
        if self._leave_at == inf:
            is_flowing = self._epoch and self._mode is Mode.ACTIVE
            self._leave_at = time.monotonic() + (_LEAVING_SECONDS if is_flowing else 0)
            self._set_mode(Mode.DRAINING)
        spouts = [task for task in self._worker.tasks.values() if not task.node.inputs]
        return time.monotonic() >= self._leave_at or all(task.ended for task in spouts)

    def _report(self) -> None:
        self._watchdog.reset()
        report = self._threads.report()
        # Leaving by itself must not look like the end of the topology.
        report.drained &= not self._terminated
        for index, (_, host, port) in self._mesh.unreachable().items():
            report.tasks[0].outage = report.tasks[0].outage or f"cannot reach worker {index} at {host}:{port}"
        names = {name: task for task, name in enumerate(self._assignment.version.tasks)}
        self._applied = self._settings.applied(report)
        news = WorkerNews(
            settings_version=self._applied,
            details=self._settings.details(),
            port=self._mesh.port,
            report=report,
            fault=report.fault,
            samples=self._tap.drain(),
            task_by_thread={
                it.ident or 0: names[it.name] for it in threading.enumerate() if it.name in names
            },
        )
        with suppress(OSError):
            self._pipe.send(news)

    def _terminate(self, *_: object) -> None:
        self._terminated = True
        self._ring()

    def _ring(self) -> None:
        with suppress(BlockingIOError):
            self._bell_pull.send(b".")
