"""A topology's life on a pool: given what the hosts see, what happens next. No I/O.

STARTING -> RUNNING -> DRAINING -> STOPPING -> FINISHED, KILLED, FAILED, or STARTING again
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from random import Random

from msgspec import structs

from cluster.pool import placement, restarts
from cluster.pool.job import Job, Member, Phase, Positions
from cluster.wire.control import DRAIN_SECONDS, HostReport, Sighting, Version
from topology.api.reports import Fault, TaskReport
from topology.api.status import add_counters

START_SECONDS = 60.0


@dataclass
class World:
    now: float
    hosts: Mapping[str, HostReport]
    """Those that are alive."""
    awaited: frozenset[str]
    """Hosts that have not reported to a coordinator which has only just started."""
    sightings: Mapping[int, Sighting]
    used_by_others: Counter[str]
    random: Random
    effects: list[Positions] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def stop(job: Job, outcome: Phase, now: float, wait: float = DRAIN_SECONDS) -> None:
    """Drains first, if anything may be in flight."""
    job.outcome = outcome
    if job.phase in (Phase.RUNNING, Phase.DRAINING) and wait > 0:
        deadlines = [now + wait, *([job.deadline] if job.phase is Phase.DRAINING and job.deadline else [])]
        job.phase, job.deadline = Phase.DRAINING, min(deadlines)
    else:
        job.phase = Phase.STOPPING


def kill(job: Job, now: float, wait: float = DRAIN_SECONDS) -> None:
    job.fault = None
    if job.fallback and not job.successor:
        job.positions = Positions.RESTORE  # The new version has not started, so its reset does not count.
    stop(job, Phase.KILLED, now, wait)


def change(job: Job, version: Version, now: float, wait: float = DRAIN_SECONDS, reset: bool = False) -> None:
    """For a job that is not in the middle of another change."""
    job.fallback = job.version if job.has_run else None
    job.successor, job.reset, job.fault = version, reset, None
    stop(job, Phase.STARTING, now, wait)


def advance(job: Job, world: World) -> None:
    """Changes `job` in place."""
    if job.phase.has_workers:
        _watch_members(job, world)
    if job.phase.has_workers:
        _follow_reports(job, world)
    if job.phase is Phase.STOPPING:
        # Each round, since a host forgets a worker that has left while the others are still closing.
        _keep_reports(job, world)
        if not any(_may_be_alive(member, world) for member in job.members):
            _conclude(job, world)
    if job.phase.has_workers:
        _place(job, world)


def task_reports(job: Job, sightings: Mapping[int, Sighting]) -> list[TaskReport]:
    """The latest from each task, with the counts of its earlier lives added."""
    reports = {report.task: report for report in job.last_reports}
    for member in job.members:
        if (sighting := sightings.get(member.life)) and sighting.report:
            for report in sighting.report.tasks:
                earlier = job.earlier_counts.get(report.task)
                counters = add_counters([earlier, report.counters]) if earlier else report.counters
                reports[report.task] = structs.replace(report, counters=counters)
    return list(reports.values())


def _watch_members(job: Job, world: World) -> None:
    for index, member in enumerate(job.members):
        sighting = world.sightings.get(member.life)
        host = world.hosts.get(member.host or "")
        if sighting and sighting.fault and sighting.fault.permanent:
            return _give_up(job, sighting.fault, world)
        if not member.host or member.host in world.awaited:
            continue
        if not host or (member.peer and not sighting) or (host.leaving and not sighting):
            _replace(job, index, Fault("its host was lost", "", False), None, world)
        elif sighting and sighting.exit_code is not None:
            fault = sighting.fault or Fault("it was told to stop", "", False)
            _replace(job, index, fault, sighting, world)
            if not job.has_run and member.crashes >= restarts.CRASH_LOOP:
                return _give_up(job, fault, world)
        elif sighting:
            member.peer = sighting.peer
            if host.leaving and job.phase is not Phase.DRAINING:
                world.notes.append(f"draining, because the host {host.name} is leaving")
                return stop(job, Phase.STARTING, world.now)
    return None


def _replace(job: Job, index: int, fault: Fault, death: Sighting | None, world: World) -> None:
    member = job.members[index]
    _keep_reports(job, world)
    job.earlier_counts |= {
        report.task: report.counters for report in job.last_reports if report.task % len(job.members) == index
    }
    back_off = restarts.count_death(member, death, world.now)
    member.life, member.peer, member.start_at = _new_life(world), None, world.now + back_off
    member.restarts += 1
    member.last_fault = fault
    if not (host := world.hosts.get(member.host or "")) or host.leaving:
        member.host = None
    job.epoch += 1
    world.notes.append(f"worker {index} restarts{f' in {back_off:g} s' if back_off else ''}: {fault.message}")


def _follow_reports(job: Job, world: World) -> None:
    sightings = (world.sightings.get(member.life) for member in job.members)
    reports = [it.report for it in sightings if it and it.report and it.report.epoch == job.epoch]
    all_in = len(reports) == len(job.members)
    is_late = job.deadline is not None and world.now >= job.deadline
    if job.phase is Phase.STARTING:
        if all_in and all(report.started for report in reports):
            job.phase, job.has_run, job.deadline, job.fallback = Phase.RUNNING, True, None, None
            world.notes.append("started")
        elif is_late:
            outages = [task.outage for report in reports for task in report.tasks if task.outage]
            reason = ": ".join([f"it was not ready within {START_SECONDS:g} s", *outages[:1]])
            _give_up(job, Fault(reason, "", True), world)
    elif all_in and all(report.drained for report in reports):
        if job.phase is Phase.RUNNING or all(report.exhausted for report in reports):
            _reach_the_end(job)
        job.phase = Phase.STOPPING
    elif job.phase is Phase.DRAINING and is_late:
        world.notes.append("the drain ran out of time, with messages unfinished")
        job.phase = Phase.STOPPING


def _reach_the_end(job: Job) -> None:
    """The sources have drained, so the next run starts afresh, unless it only continues this one."""
    if job.outcome is Phase.KILLED:
        job.positions = Positions.FORGET
    elif not job.successor:
        job.outcome, job.positions = Phase.FINISHED, Positions.FORGET


def _give_up(job: Job, fault: Fault, world: World) -> None:
    world.notes.append(fault.message)
    if job.phase is Phase.STARTING and job.fallback:
        world.notes.append("going back to the version that ran before")
        job.successor, job.fallback, job.positions = job.fallback, None, Positions.RESTORE
        job.fault, job.outcome = fault, Phase.STARTING
    elif job.phase is not Phase.DRAINING or (job.outcome is Phase.STARTING and not job.successor):
        job.fault, job.outcome = fault, Phase.FAILED
    job.phase = Phase.STOPPING


def _may_be_alive(member: Member, world: World) -> bool:
    sighting = world.sightings.get(member.life)
    is_seen = bool(member.host in world.hosts and sighting and sighting.exit_code is None)
    return is_seen or member.host in world.awaited


def _conclude(job: Job, world: World) -> None:
    job.phase, job.members, job.deadline, job.earlier_counts = job.outcome, [], None, {}
    if job.positions:
        world.effects.append(job.positions)
    if job.phase is Phase.STARTING:
        _begin_run(job, world)
    else:
        job.successor = job.fallback = None
        world.notes.append(job.phase.value)
    job.positions = None


def _begin_run(job: Job, world: World) -> None:
    if job.successor:
        job.version, job.successor, job.has_run = job.successor, None, job.positions is Positions.RESTORE
        if job.fallback:
            world.effects.append(Positions.SET_ASIDE)
    if job.reset:
        world.effects.append(Positions.FORGET)
    job.reset = False
    job.deadline = world.now + START_SECONDS if job.fallback else None
    job.run, job.epoch, job.last_reports = world.random.randbytes(16).hex(), 1, []
    job.members = [Member(life=_new_life(world), start_at=world.now) for _ in range(job.version.worker_count)]


def _place(job: Job, world: World) -> None:
    hosts = placement.eligible(world.hosts.values(), job.version)
    for member in job.members:
        if not member.host and hosts:
            own = placement.slots_in_use([job])
            member.start_at = max(member.start_at, world.now)
            member.host = placement.choose_host(hosts, world.used_by_others + own, own)
    # A drain cannot end with a worker missing.
    if job.phase is Phase.DRAINING and not all(member.host for member in job.members):
        job.deadline = world.now


def _keep_reports(job: Job, world: World) -> None:
    job.last_reports = [
        structs.replace(report, outage=None, stuck=None) for report in task_reports(job, world.sightings)
    ]


def _new_life(world: World) -> int:
    return world.random.getrandbits(52)
