"""All the workers of one host, by their lives, kept in line with the latest orders."""

import socket
import threading
from collections import deque
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import msgspec

from cluster.client import Client
from cluster.pool.slots.child import StartChild
from cluster.pool.slots.process import ProcessSlot
from cluster.pool.slots.transcript import Transcript
from cluster.project import workspace
from cluster.wire.control import Assignment, Launch, Orders, Sample, Sighting
from cluster.wire.keys import derive_key
from topology.api.errors import TopologyError, Unavailable
from topology.api.reports import Fault
from topology.connect.url import is_loopback

_FETCH_SECONDS = 60.0


class Rack:
    """One thread calls `obey`, which may wait for a project to arrive. Others call the rest."""

    def __init__(
        self, client: Client, folder: Path, start_child: StartChild, on_change: Callable[[], None]
    ) -> None:
        self.transcript = Transcript()
        self._client = client
        self._folder = folder
        self._start_child = start_child
        self._on_change = on_change
        self._lock = threading.Lock()
        self._slots: dict[int, ProcessSlot] = {}
        self._sightings: dict[int, Sighting] = {}
        self._assigned: set[int] = set()
        self._dealt: set[str] = set()
        self._samples: deque[Sample] = deque(maxlen=1000)

    @property
    def is_idle(self) -> bool:
        return all(sighting.exit_code is not None for sighting in self.sightings())

    def sightings(self) -> list[Sighting]:
        with self._lock:
            return [msgspec.structs.replace(sighting) for sighting in self._sightings.values()]

    def take_samples(self) -> list[Sample]:
        return [self._samples.popleft() for _ in range(len(self._samples))]

    def forget(self, reported: Iterable[Sighting]) -> None:
        """Those whose end the coordinator has heard of and acted on."""
        with self._lock:
            for sighting in reported:
                if sighting.exit_code is not None and sighting.life not in self._assigned:
                    del self._sightings[sighting.life]
                    self._slots.pop(sighting.life, None)

    def dismiss(self, lives: set[int]) -> None:
        """Stops them as orders that left them out would."""
        with self._lock:
            self._assigned -= lives

    def tend(self, stop_all: bool) -> None:
        with self._lock:
            for life, slot in self._slots.items():
                slot.tend()
                if stop_all or life not in self._assigned:
                    slot.stop()

    def obey(self, orders: Orders, may_start: bool) -> None:
        with self._lock:
            self._assigned = {assignment.life for assignment in orders.assignments}
        for assignment in orders.assignments:
            if may_start and assignment.life not in self._sightings:
                self._start(assignment, orders)
            if slot := self._slots.get(assignment.life):
                slot.assign(assignment)
        for blow in orders.disturbances:
            if blow.id not in self._dealt and (slot := self._slots.get(blow.life)):
                slot.kill() if blow.pause is None else slot.pause(blow.pause)
        self._dealt = {blow.id for blow in orders.disturbances}
        self._on_change()

    def _start(self, assignment: Assignment, orders: Orders) -> None:
        on_line = partial(self.transcript.add, assignment.topology, assignment.index)
        try:
            launch = self._prepare(assignment, orders, on_line)
            slot = ProcessSlot(launch, self._start_child, self._on_change, on_line, self._samples.extend)
        except Unavailable:
            raise
        except (OSError, TopologyError) as error:
            # Reported as a crash, so that status shows it and other topologies' orders are still obeyed.
            fault = Fault(f"the host {socket.gethostname()} cannot start it: {error}", "", permanent=False)
            with self._lock:
                self._sightings[assignment.life] = Sighting(life=assignment.life, fault=fault, exit_code=1)
        else:
            with self._lock:
                self._slots[assignment.life], self._sightings[assignment.life] = slot, slot.sighting

    def _prepare(self, assignment: Assignment, orders: Orders, on_line: Callable[[str], None]) -> Launch:
        client, digest = self._client, assignment.version.project
        project = self._folder / assignment.topology / "project"
        (scratch := project.with_name(f"worker-{assignment.index}")).mkdir(parents=True, exist_ok=True)
        fetch = partial(client.request, "GET", ("projects", digest), {}, None, _FETCH_SECONDS)
        for note in [] if assignment.version.is_service else workspace.update(project, digest, fetch):
            on_line(f"WARNING host: {note}")
        return Launch(
            assignment=assignment,
            project_directory=str(project),
            scratch_directory=str(scratch),
            state_url=orders.state_url,
            listen=orders.listen if is_loopback(client.host) else client.own_address,
            pool_host=client.host,
            secret_key=derive_key(client.token, f"run {assignment.run}"),
        )
