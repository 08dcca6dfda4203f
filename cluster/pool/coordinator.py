"""Keeps what runs in line with what was asked for. No tuple passes through it.

Hosts report what they see, `lifecycle` decides, and hosts get new orders only once that is stored.
"""

import copy
import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from hashlib import sha256
from math import inf
from random import SystemRandom

import msgspec

from cluster.pool import lifecycle, placement
from cluster.pool.job import Job, Phase
from cluster.pool.logbook import Logbook
from cluster.pool.records import Records
from cluster.pool.slots.transcript import stamped
from cluster.pool.taps import Taps
from cluster.wire.control import Assignment, Disturbance, HostReport, Orders, Sighting
from topology.api.errors import Unavailable
from topology.api.reports import Mode
from topology.runtime.clock import RunningClock

HOST_SILENCE_SECONDS = 5.0
_ROUND_SECONDS = 0.2
_CHECK_SECONDS = 1.0

log = logging.getLogger("topology.pool")


class Coordinator:
    """Readers take `jobs` and `hosts` as they are: each change replaces them whole."""

    def __init__(self, records: Records, logbook: Logbook, state_url: str, listen: str) -> None:
        self.jobs = records.load()
        self.hosts: dict[str, HostReport] = {}
        self.logbook = logbook
        self.taps = Taps()
        self.outage: str | None = None
        self.deciding = threading.RLock()
        self._records = records
        self._state_url = state_url
        self._listen = listen
        # It stands still while this process is paused, when every host would seem silent.
        self._clock = RunningClock()
        self._heard_at: dict[str, float] = {}
        self._hosts_lock = threading.Lock()
        self._disturbances: deque[Disturbance] = deque(maxlen=100)
        self._news = threading.Event()
        self._changed = threading.Condition()
        self._closed = False
        self._check_at = 0.0

    @property
    def sightings(self) -> dict[int, Sighting]:
        return {sighting.life: sighting for host in self.hosts.values() for sighting in host.sightings}

    @property
    def live_hosts(self) -> dict[str, HostReport]:
        since = self._clock.now() - HOST_SILENCE_SECONDS
        return {id: host for id, host in self.hosts.items() if self._heard_at.get(id, -inf) > since}

    @property
    def is_new(self) -> bool:
        """Whether hosts that are alive may have yet to report."""
        return self._clock.now() < HOST_SILENCE_SECONDS

    def run(self) -> None:
        while not self._closed:
            self._news.clear()
            self._clock.wind()
            self.settle()
            self._forget_lost_hosts()
            self.announce()
            self._news.wait(_ROUND_SECONDS)

    def settle(self) -> None:
        """Acts on what the hosts have reported."""
        try:
            if self.outage or self._clock.now() >= self._check_at:
                self._check_at = self._clock.now() + _CHECK_SECONDS
                self._records.check()
            for name, job in self.jobs.items():
                if not job.phase.is_over:
                    self.update(name, lambda job: None)
            self.outage = None
        except Unavailable as error:
            if not self.outage:
                log.error("%s", error)
            self.outage = str(error)

    def close(self) -> None:
        self._closed = True
        self._news.set()
        self.announce()

    def update(self, name: str, edit: Callable[[Job], None], new: Job | None = None) -> Job:
        """Edits a copy of the job, advances it, stores it, and only then lets it be seen."""
        with self.deciding:
            job = copy.deepcopy(new or self.jobs[name])
            edit(job)
            world = self._world(job)
            lifecycle.advance(job, world)
            if job != self.jobs.get(name):
                self._records.save(job, world.effects)
                self.jobs = self.jobs | {name: job}
                for note in world.notes:
                    self.note(name, note)
                self.announce()
            return job

    def note(self, topology: str, text: str) -> None:
        log.info("%s: %s", topology, text)
        self.logbook.write([(topology, stamped("pool", text))])

    def hear(self, report: HostReport) -> None:
        with self._hosts_lock:
            known = self.live_hosts.get(report.id)
            if known and report.number < known.number:
                return
            # First, so that whoever sees a topology end finds its last lines.
            self.logbook.write(entry for entry in report.logs if entry[0] in self.jobs)
            if report.slots != (known.slots if known else 0):
                log.info("host %s offers %d slots", report.name, report.slots)
            if report.predecessor:
                self._heard_at[report.predecessor] = -inf
            self._heard_at[report.id] = self._clock.now()
            self.hosts = self.hosts | {report.id: msgspec.structs.replace(report, logs=[], samples=[])}
        self._news.set()
        self.taps.add(report.samples)

    def disturb(self, disturbance: Disturbance) -> None:
        self._disturbances.append(disturbance)
        self.announce()

    def announce(self) -> None:
        with self._changed:
            self._changed.notify_all()

    def await_change(self, condition: Callable[[], bool], wait: float) -> bool:
        """`condition` is asked after each change and each report. It must not block."""
        with self._changed:
            self._changed.wait_for(lambda: self._closed or condition(), wait)
        return condition()

    def await_orders(self, host: str, unless: str, wait: float) -> Orders | None:
        """Returns None if they still have the tag `unless` after `wait` seconds."""
        self.await_change(lambda: self._orders(host).tag != unless, wait)
        orders = self._orders(host)
        return None if orders.tag == unless else orders

    def _world(self, job: Job) -> lifecycle.World:
        # All at one moment, or a host that reports in between would be neither alive nor awaited.
        with self._hosts_lock:
            hosts, sightings = self.live_hosts, self.sightings
            unheard = placement.slots_in_use([job]).keys() - self._heard_at.keys()
        return lifecycle.World(
            now=time.time(),
            hosts=hosts,
            awaited=frozenset(unheard if self.is_new else ()),
            sightings=sightings,
            used_by_others=placement.slots_in_use(it for it in self.jobs.values() if it.name != job.name),
            random=SystemRandom(),
        )

    def _forget_lost_hosts(self) -> None:
        with self._hosts_lock:
            keep = self.live_hosts.keys() | placement.slots_in_use(self.jobs.values()).keys()
            self._heard_at = {id: at for id, at in self._heard_at.items() if id in keep}
            self.hosts = {id: host for id, host in self.hosts.items() if id in keep}

    def _orders(self, host: str) -> Orders:
        assignments = [it for job in self.jobs.values() for it in self._assignments(job, host)]
        lives = {assignment.life for assignment in assignments}
        disturbances = [blow for blow in self._disturbances.copy() if blow.life in lives]
        tag = sha256(msgspec.json.encode([assignments, disturbances])).hexdigest()
        return Orders(
            tag=tag,
            state_url=self._state_url,
            listen=self._listen,
            assignments=assignments,
            disturbances=disturbances,
        )

    def _assignments(self, job: Job, host: str) -> list[Assignment]:
        modes = {
            Phase.STARTING: Mode.INACTIVE,
            Phase.RUNNING: Mode.ACTIVE if job.active else Mode.INACTIVE,
            Phase.DRAINING: Mode.DRAINING,
        }
        peers = [member.peer for member in job.members if member.peer]
        return [
            Assignment(
                topology=job.name,
                run=job.run,
                version=job.version,
                index=index,
                life=member.life,
                mode=modes[job.phase],
                epoch=job.epoch,
                peers=peers if len(peers) == len(job.members) else None,
                revivals=job.revivals,
                taps=self.taps.components(job.name),
                settings_version=job.settings_version,
            )
            for index, member in enumerate(job.members)
            if job.phase in modes and member.host == host and member.start_at <= time.time()
        ]
