"""A topology as `status` shows it."""

from collections.abc import Mapping

from msgspec import Struct

from cluster.pool.job import Job, Member, Phase
from cluster.pool.lifecycle import task_reports
from cluster.pool.restarts import is_in_a_crash_loop
from cluster.wire.control import HostReport, Sighting
from topology.api.reports import Fault
from topology.api.status import ComponentStatus, summarize

_SLOW_IMPORT_SECONDS = 20.0


class WorkerView(Struct, kw_only=True):
    index: int
    pid: int | None
    host: str | None
    tasks: list[str]
    restarts: int
    last_fault: Fault | None


class TopologyView(Struct, kw_only=True):
    name: str
    state: str
    healthy: bool
    problems: list[str]
    fault: Fault | None
    """Why it failed, or why its last change was undone."""
    guarantee: str
    workers: list[WorkerView]
    components: dict[str, ComponentStatus]
    dead_letters: int | None = None


def state_of(job: Job) -> str:
    if job.phase is Phase.RUNNING:
        return "active" if job.active else "inactive"
    return job.phase.value


def view_of(
    job: Job,
    hosts: Mapping[str, HostReport],
    sightings: Mapping[int, Sighting],
    outage: str | None,
    now: float,
) -> TopologyView:
    status = summarize(task_reports(job, sightings))
    workers = [_worker(job, index, hosts, sightings) for index in range(len(job.members))]
    troubles = [text for index, it in enumerate(job.members) if (text := _trouble(job, index, it, now))]
    if job.phase is Phase.FAILED and job.fault:
        troubles.append(job.fault.message)
    if outage:
        troubles.append(f"outage: {outage}")
    return TopologyView(
        name=job.name,
        state=state_of(job),
        healthy=status.healthy and not troubles,
        problems=troubles + status.problems,
        fault=job.fault,
        guarantee=job.version.graph["config"]["guarantee"],
        workers=workers,
        components=status.components,
    )


def _worker(
    job: Job, index: int, hosts: Mapping[str, HostReport], sightings: Mapping[int, Sighting]
) -> WorkerView:
    member = job.members[index]
    sighting, host = sightings.get(member.life), hosts.get(member.host or "")
    return WorkerView(
        index=index,
        pid=sighting.pid if sighting and sighting.exit_code is None else None,
        host=host.name if host else None,
        tasks=job.version.tasks[index :: len(job.members)],
        restarts=member.restarts,
        last_fault=member.last_fault,
    )


def _trouble(job: Job, index: int, member: Member, now: float) -> str | None:
    if not member.host:
        where = (
            "on the pool's own host, since it writes local files"
            if job.version.needs_one_host
            else "on any host"
        )
        return f"worker {index} waits for a slot {where}"
    if member.last_fault and is_in_a_crash_loop(member, now):
        return f"crash loop: worker {index} has crashed {member.crashes} times: {member.last_fault.message}"
    if not member.peer and now > member.start_at + _SLOW_IMPORT_SECONDS:
        return f"slow start: worker {index} has not finished importing {job.version.recipe.file}"
    return None
