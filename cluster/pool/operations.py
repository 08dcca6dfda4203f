"""What an operator can ask of a pool. Each request is checked here, and refused with the remedy."""

import secrets
import time
from collections.abc import Callable
from hashlib import sha256

import msgspec

from cluster.pool import lifecycle, placement
from cluster.pool.coordinator import Coordinator
from cluster.pool.job import Job, Phase
from cluster.pool.records import Records
from cluster.pool.views import TopologyView, state_of, view_of
from cluster.project import archive
from cluster.wire.control import Disturbance, Rebalance, Submission, Version
from topology.api.checks import require_topology_name
from topology.api.config import require_count
from topology.api.errors import BadSetting, TopologyError, Unavailable, suggest
from topology.api.graph import MAX_TASKS
from topology.store import jobs
from topology.store.database import Database
from topology.store.dead_letters import DeadLetters
from topology.store.scope import Scope


class NotFound(TopologyError):
    pass


class Conflict(TopologyError):
    """The request is sound, but not now."""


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
        return [self._view(job) for job in self.coordinator.jobs.values() if job.phase is not Phase.KILLED]

    def view(self, name: str) -> TopologyView:
        view = self._view(self.job(name))
        try:
            view.dead_letters = None if self.coordinator.outage else self.dead_letters(name).count()
        except Unavailable as error:
            view.healthy, view.problems = False, [f"outage: {error}", *view.problems]
        return view

    def dead_letters(self, name: str) -> DeadLetters:
        return DeadLetters(Scope(self._database, self.job(name).name))

    def submit(self, submission: Submission) -> tuple[Job, list[str]]:
        """Also returns the components that resume from saved positions."""
        version = msgspec.structs.replace(submission.version, project=sha256(submission.archive).hexdigest())
        name = _require_sound(version)
        archive.check(submission.archive, version.recipe.file)
        with self.coordinator.deciding:
            old = self.coordinator.jobs.get(name)
            is_live = old is not None and not old.phase.is_over
            if old and is_live and not submission.replace:
                raise Conflict(
                    f"Topology {name!r} is already {state_of(old)}. Upgrade it with --replace, "
                    "or run a second one with --name."
                )
            self._require_slots(name, version)
            resuming = (
                [] if submission.reset else jobs.resumable(Scope(self._database, name), version.components)
            )
            self.records.add_project(version.project, submission.archive, self._projects_in_use())
            new = None if is_live else Job(name=name, version=version, changes=old.changes if old else 0)
            job = self.coordinator.update(
                name, lambda job: lifecycle.change(job, version, time.time(), reset=submission.reset), new
            )
        self.coordinator.note(name, jobs.resume_notice(name, resuming) if resuming else "submitted")
        return job, resuming

    def rebalance(self, name: str, request: Rebalance) -> Job:
        def edit(job: Job) -> None:
            if job.phase is not Phase.RUNNING:
                raise Conflict(f"Topology {name!r} is {state_of(job)}. Rebalance it once it runs.")
            for component in request.parallelism:
                self.require_component(job, component)
            version = msgspec.structs.replace(
                job.version,
                workers=job.version.workers if request.workers is None else request.workers,
                parallelism=job.version.parallelism | request.parallelism,
            )
            _require_sound(version)
            self._require_slots(name, version)
            lifecycle.change(job, version, time.time(), request.wait)

        return self._edit_live(name, edit)

    def set_active(self, name: str, active: bool) -> Job:
        return self._edit_live(name, lambda job: setattr(job, "active", active))

    def kill(self, name: str, wait: float) -> Job:
        self.job(name)
        return self.coordinator.update(name, lambda job: lifecycle.stop(job, Phase.KILLED, time.time(), wait))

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

    def require_component(self, job: Job, component: str) -> None:
        if component not in job.version.components:
            hint = suggest(component, job.version.components)
            raise NotFound(f"Topology {job.name!r} has no component {component!r}. {hint}")

    def _view(self, job: Job) -> TopologyView:
        return view_of(job, self.coordinator.hosts, self.coordinator.sightings, self.coordinator.outage)

    def _edit_live(self, name: str, edit: Callable[[Job], None]) -> Job:
        with self.coordinator.deciding:
            if (job := self.job(name)).phase.is_over:
                raise Conflict(f"Topology {name!r} is {state_of(job)}. Submit it again first.")
            return self.coordinator.update(name, edit)

    def _require_slots(self, name: str, version: Version) -> None:
        hosts = placement.eligible(self.coordinator.live_hosts.values(), version)
        used = placement.slots_in_use(job for job in self.coordinator.jobs.values() if job.name != name)
        if (free := placement.free_slots(hosts, used)) < version.worker_count:
            where = " on its own host, where a topology that writes local files runs" * version.needs_one_host
            raise Conflict(
                f"Topology {name!r} needs {version.worker_count} worker slots, and the pool has "
                f"{free} free{where}. Add slots with `topology worker`, kill a topology, "
                "or ask for fewer with --set workers=N."
            )

    def _projects_in_use(self) -> set[str]:
        live = [job for job in self.coordinator.jobs.values() if not job.phase.is_over]
        return {it.project for job in live for it in (job.version, job.successor, job.fallback) if it}


def _require_sound(version: Version) -> str:
    """Returns the topology's name."""
    try:
        name: str = version.graph["name"]
        require_topology_name(name)
        require_count(
            "workers", version.graph["config"]["workers"] if version.workers is None else version.workers
        )
        counts = {it["name"]: it["parallelism"] for it in version.graph["components"]} | version.parallelism
        for component, count in counts.items():
            require_count(f"The parallelism of {component!r}", count)
        _ = version.needs_one_host, version.graph["config"]["guarantee"]
    except (KeyError, TypeError) as error:
        raise BadSetting(f"The submitted graph is malformed at {error}.") from None
    if not 0 < sum(counts.values()) <= MAX_TASKS:
        raise BadSetting(
            f"Topology {name!r} would have {sum(counts.values())} tasks, and the limit is {MAX_TASKS}."
        )
    archive.require_inside(version.working_directory)
    return name
