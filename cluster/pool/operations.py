"""What an operator can ask of a pool. Each request is checked before it changes anything."""

import secrets
import time
from collections.abc import Callable
from hashlib import sha256

import msgspec

from cluster.pool import lifecycle, placement
from cluster.pool.coordinator import Coordinator
from cluster.pool.job import Job, Phase
from cluster.pool.records import Records
from cluster.pool.refusals import (
    Conflict,
    NotFound,
    require_component,
    require_replaceable,
    require_sound,
    require_submitted,
)
from cluster.pool.views import TopologyView, state_of, view_of
from cluster.project import archive
from cluster.wire.control import Disturbance, Rebalance, Sample, Submission, Version
from topology.api.errors import BadSetting, Unavailable, suggest
from topology.store import resuming
from topology.store.database import Database
from topology.store.dead_letters import DeadLetters
from topology.store.scope import Scope


class Operations:
    def __init__(self, coordinator: Coordinator, records: Records, database: Database) -> None:
        self.coordinator = coordinator
        self.records = records
        self._database = database

    def job(self, name: str) -> Job:
        if name not in self.coordinator.jobs:
            raise NotFound(f"The pool has no topology {name!r}. {suggest(name, self.coordinator.jobs)}")
        return self.coordinator.jobs[name]

    def views(self) -> list[TopologyView]:
        return [self.glance(job) for job in self.coordinator.jobs.values() if job.phase is not Phase.KILLED]

    def view(self, name: str) -> TopologyView:
        view = self.glance(self.job(name))
        try:
            view.dead_letters = None if self.coordinator.outage else self.dead_letters(name).count()
        except Unavailable as error:
            view.healthy, view.problems = False, [f"outage: {error}", *view.problems]
        return view

    def dead_letters(self, name: str) -> DeadLetters:
        return DeadLetters(Scope(self._database, self.job(name).name))

    def submit(self, submission: Submission) -> tuple[Job, list[str]]:
        """Also returns what the user should be told of what earlier runs left."""
        digest = sha256(submission.archive).hexdigest()
        version = msgspec.structs.replace(submission.version, project=digest, is_service=False)
        name = require_sound(version)
        if version.recipe.file not in archive.check(submission.archive):
            raise BadSetting(
                f"The project does not hold {version.recipe.file}. Is it hidden, or in {archive.IGNORE_FILE}?"
            )
        with self.coordinator.deciding:
            old = self.coordinator.jobs.get(name)
            is_live = old is not None and not old.phase.is_over
            if old and old.phase is not Phase.KILLED:
                require_submitted(old)
            if old and is_live:
                require_replaceable(old, submission.replace)
            self._require_slots(name, version)
            notices = self._start_notices(name, version, submission.reset)
            self.records.add_project(version.project, submission.archive, self._projects_in_use())
            new = None if is_live else Job(name=name, version=version)
            job = self.coordinator.update(
                name, lambda job: lifecycle.change(job, version, time.time(), reset=submission.reset), new
            )
        for note in ("submitted", *notices):
            self.coordinator.note(name, note)
        return job, notices

    def rebalance(self, name: str, request: Rebalance) -> Job:
        def edit(job: Job) -> None:
            if job.phase is not Phase.RUNNING:
                raise Conflict(f"Topology {name!r} is {state_of(job)}. Rebalance it once it runs.")
            for component in request.parallelism:
                require_component(job, component)
            version = msgspec.structs.replace(
                job.version,
                workers=job.version.workers if request.workers is None else request.workers,
                parallelism=job.version.parallelism | request.parallelism,
            )
            require_sound(version)
            self._require_slots(name, version)
            self._start_notices(name, version, reset=False)
            lifecycle.change(job, version, time.time(), request.wait)

        return self._edit_live(name, edit, "rebalancing")

    def set_active(self, name: str, active: bool) -> Job:
        require_submitted(self.job(name))
        return self._edit_live(
            name, lambda job: setattr(job, "active", active), "activated" if active else "deactivated"
        )

    def kill(self, name: str, wait: float) -> Job:
        require_submitted(self.job(name))
        return self.coordinator.update(name, lambda job: lifecycle.kill(job, time.time(), wait))

    def cut_drains_short(self) -> None:
        with self.coordinator.deciding:
            for name, job in self.coordinator.jobs.items():
                if job.phase is Phase.DRAINING:
                    self.coordinator.update(
                        name, lambda job: lifecycle.stop(job, job.outcome, time.time(), 0)
                    )

    def replay_dead_letters(self, name: str) -> int:
        count = self.dead_letters(name).mark_all()
        self.coordinator.update(name, lambda job: setattr(job, "revivals", job.revivals + 1))
        return count

    def disturb(self, name: str, worker: int, pause: float | None) -> None:
        members = self.job(name).members
        if not 0 <= worker < len(members):
            raise Conflict(f"Topology {name!r} is {state_of(self.job(name))}, and has no worker {worker}.")
        self.coordinator.note(name, f"chaos {'kills' if pause is None else 'pauses'} worker {worker}")
        self.coordinator.disturb(Disturbance(secrets.token_hex(8), members[worker].life, pause))

    def tap(self, name: str, component: str, cursor: int | None) -> tuple[list[Sample], int]:
        if not (described := require_component(self.job(name), component))["streams"]:
            sources = " or ".join(dict.fromkeys(repr(it["source"]) for it in described["inputs"]))
            raise Conflict(f"{component!r} emits nothing. To see what it receives, tap {sources}.")
        if cursor is None:
            self._require_live(name)
        page = self.coordinator.taps.read(name, component, cursor)
        self.coordinator.announce()
        return page

    def glance(self, job: Job) -> TopologyView:
        """A view that asks nothing of the store."""
        return view_of(
            job, self.coordinator.hosts, self.coordinator.sightings, self.coordinator.outage, time.time()
        )

    def _edit_live(self, name: str, edit: Callable[[Job], None], note: str) -> Job:
        with self.coordinator.deciding:
            self._require_live(name)
            job = self.coordinator.update(name, edit)
            self.coordinator.note(name, note)
            return job

    def _start_notices(self, name: str, version: Version, reset: bool) -> list[str]:
        return resuming.start_notices(Scope(self._database, name), version.graph, version.task_counts, reset)

    def _require_live(self, name: str) -> None:
        if (job := self.job(name)).phase.is_over:
            raise Conflict(f"Topology {name!r} is {state_of(job)}. Submit it again first.")

    def _require_slots(self, name: str, version: Version) -> None:
        others = [job for job in self.coordinator.jobs.values() if job.name != name]
        free = placement.free_slots(self.coordinator.live_hosts.values(), others, version)
        if free < version.worker_count and not version.is_service:
            where = " on its own host, where a topology that writes local files runs" * version.needs_one_host
            raise Conflict(
                f"Topology {name!r} needs more slots ({version.worker_count}) than the pool has "
                f"free ({free}){where}. Add slots with `topology worker`, kill a topology, "
                "or ask for fewer workers (to submit, with --set workers=N)."
            )

    def _projects_in_use(self) -> set[str]:
        return {version.project for job in self.coordinator.jobs.values() for version in job.versions}
