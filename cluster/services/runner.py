"""Has the pool run a service's topologies, and changes them while they run.

A plan goes to the store first. The coordinator then passes on only its version, and each worker reads it.
"""

import time
from collections.abc import Collection
from pathlib import Path
from typing import Any

import msgspec

from cluster.pool import lifecycle, placement
from cluster.pool.job import Job, Phase
from cluster.pool.operations import Operations
from cluster.pool.refusals import Conflict
from cluster.pool.views import TopologyView, state_of
from cluster.project import plans
from cluster.services.definitions import Definitions
from cluster.services.plan import Plan, latest_version, store_plan, version_of
from cluster.wire.control import DRAIN_SECONDS
from topology.api.errors import Unavailable
from topology.api.reports import TaskReport
from topology.store import jobs, records
from topology.store.database import Database, SqliteDatabase
from topology.store.journal import StoredJournal
from topology.store.scope import Scope

PATIENCE_SECONDS = DRAIN_SECONDS + 15
_DOUBT_SECONDS = 6.0
"""How long an outage is waited out, since a slow first connection looks like one."""


class Runner:
    def __init__(self, pool: Operations, database: Database) -> None:
        self.database = database
        self._pool = pool
        self._coordinator = pool.coordinator

    def definitions[T](self, kind: str, type: type[T], format: int) -> Definitions[T]:
        return Definitions(self.database, kind, type, format)

    def has_definitions(self, kind: str) -> bool:
        with self.database.transaction(writes=False) as sql:
            return bool(records.names(sql, kind))

    def apply(self, plan: Plan, restart: bool = False) -> None:
        """Does nothing that is already so. A topology that is absent or has failed is started."""
        topology = plan.topology()
        with self._coordinator.deciding:
            self.require_free(topology.name)
            old = self._coordinator.jobs.get(topology.name)
            is_live = old is not None and not old.phase.is_over
            stored = store_plan(self.database, topology.name, plan, old)
            version = version_of(plan, topology, stored, old, self.launch_directory(topology.name))

            def edit(job: Job) -> None:
                job.active, job.settings_version = plan.active, stored.version
                if restart or not is_live or job.outcome is Phase.KILLED or version != latest_version(job):
                    lifecycle.change(job, version, time.time())
                    job.fallback = None  # The plan of the earlier version is gone.

            new = None if is_live else Job(name=topology.name, version=version)
            self._coordinator.update(topology.name, edit, new)

    def require_free(self, name: str) -> None:
        job = self._coordinator.jobs.get(name)
        if job and not job.version.is_service and not job.phase.is_over:
            raise Conflict(f"A submitted topology has the name {name!r}, which this needs. Kill it first.")

    @property
    def has_shared_store(self) -> bool:
        """Whether its topologies may run on other hosts."""
        return not isinstance(self.database, SqliteDatabase)

    def has(self, name: str) -> bool:
        """Whether it was applied, and has not been stopped since."""
        return bool((job := self._job(name)) and job.outcome is not Phase.KILLED)

    def pause(self, name: str) -> bool:
        """Stops its spouts until the next `apply`. Returns whether what they had read got finished."""
        with self._coordinator.deciding:
            if not (job := self._job(name)) or not job.active or job.phase.is_over:
                return True
            # Only a new version tells the reports that come after this from those before.
            version = job.settings_version + 1
            stored = msgspec.structs.replace(plans.load(self.database, name), version=version)
            plans.save(self.database, name, stored)

            def edit(job: Job) -> None:
                job.active, job.settings_version = False, version

            self._coordinator.update(name, edit)

        def is_idle() -> bool:
            if (phase := self._pool.job(name).phase) is not Phase.RUNNING:
                return phase is not Phase.DRAINING
            return self.is_applied(name, version) and all(it.is_at_rest for it in self.reports(name))

        return self._coordinator.await_change(is_idle, DRAIN_SECONDS)

    def stop(self, name: str) -> None:
        """Has it drain and stop. The next `apply` resumes it."""
        with self._coordinator.deciding:
            if self.has(name):
                self._coordinator.update(name, lambda job: lifecycle.kill(job, time.time()))

    def remove(self, name: str, journals: Collection[str] = ()) -> None:
        """Drains and stops it. Its positions and state go, with these components' journals."""
        if not self._job(name):
            return
        self.stop(name)
        if not self._coordinator.await_change(lambda: self._pool.job(name).phase.is_over, PATIENCE_SECONDS):
            raise Unavailable(f"Topology {name!r} has yet to stop. Try again.")
        with self.database.transaction() as sql:
            jobs.forget(sql, name)
        for component in journals:
            _empty(StoredJournal(Scope(self.database, name), component))
        plans.delete(self.database, name)

    def await_applied(self, *names: str) -> str | None:
        """Waits until messages published from now on will meet the plans, or returns why they may not."""
        wanted = {name: job.settings_version if (job := self._job(name)) else 0 for name in names}
        doubt_ends: dict[str, float] = {}

        def is_decided(name: str) -> bool:
            if self.is_applied(name, wanted[name]) or not (job := self._job(name)) or job.phase.is_over:
                return True
            # Counted from the trouble's start, since on a busy host a worker's own start can take that long.
            now = time.monotonic()
            return bool(self.trouble(name)) and now > doubt_ends.setdefault(name, now + _DOUBT_SECONDS)

        self._coordinator.await_change(lambda: all(list(map(is_decided, names))), PATIENCE_SECONDS)
        for name in names:
            if not self.is_applied(name, wanted[name]):
                return self.trouble(name) or f"it was not ready within {PATIENCE_SECONDS:g} s"
        return None

    def is_applied(self, name: str, settings_version: int = 0) -> bool:
        """Whether it runs, with these settings or later ones."""
        if not (job := self._job(name)) or job.phase is not Phase.RUNNING:
            return False
        sightings = [self._coordinator.sightings.get(member.life) for member in job.members]
        return all(
            it and it.report and it.report.started and it.settings_version >= settings_version
            for it in sightings
        )

    def trouble(self, name: str) -> str | None:
        """What keeps it from starting or from going on."""
        if not (job := self._job(name)):
            return "it has not been started"
        if job.phase.is_over:
            return job.fault.message if job.fault else f"it is {state_of(job)}"
        hosts = self._coordinator.live_hosts.values()
        if not placement.eligible(hosts, job.version) and not self._coordinator.is_new:
            return "the pool has no host to run it on. Add one with `topology worker`."
        problems = self._pool.glance(job).problems if job.phase in (Phase.STARTING, Phase.RUNNING) else []
        return next((it for it in problems if it.startswith(("outage", "crash loop"))), None)

    def view(self, name: str) -> TopologyView | None:
        return self._pool.glance(job) if (job := self._job(name)) else None

    def dead_letter_count(self, name: str) -> int | None:
        """None while the store is down."""
        return self._pool.view(name).dead_letters if self._job(name) else 0

    def launch_directory(self, name: str) -> Path:
        """What its relative paths start from: where the pool ran when it was first started."""
        job = self._job(name)
        return Path(job.version.launch_directory) if job and job.phase is not Phase.KILLED else Path.cwd()

    def reports(self, name: str) -> list[TaskReport]:
        return lifecycle.task_reports(job, self._coordinator.sightings) if (job := self._job(name)) else []

    def details(self, name: str) -> dict[str, Any]:
        """By task, such as "actions[0]": its component's latest `details()`, in this life of its worker."""
        sightings, job = self._coordinator.sightings, self._job(name)
        found = [sightings[it.life] for it in job.members if it.life in sightings] if job else []
        return {task: details for sighting in found for task, details in sighting.details.items()}

    def _job(self, name: str) -> Job | None:
        job = self._coordinator.jobs.get(name)
        return job if job and job.version.is_service else None


def _empty(journal: StoredJournal) -> None:
    for lane in journal.notes():
        stop = journal.extent(lane).stop
        while pages := journal.read(lane, range(stop), 4 << 20):
            journal.finish(lane, {page.start: () for page in pages}, stop)
        journal.save_note(lane, "")
