"""Chooses hosts for workers."""

from collections import Counter
from collections.abc import Collection, Iterable

from cluster.pool.job import Job
from cluster.wire.control import HostReport, Version


def slots_in_use(jobs: Iterable[Job]) -> Counter[str]:
    return Counter(member.host for job in jobs for member in job.members if member.host)


def eligible(hosts: Iterable[HostReport], version: Version) -> list[HostReport]:
    """A topology that writes to local files, such as a SQLite database, runs where the pool does."""
    return [
        host
        for host in hosts
        if host.slots and not host.leaving and (host.is_beside_pool or not version.needs_one_host)
    ]


def free_slots(hosts: Collection[HostReport], others: Collection[Job], version: Version) -> int:
    """A topology that is being changed holds the slots of its larger version, since either may stay."""
    others = [job for job in others if not job.version.is_service]
    used = slots_in_use(others)
    unused = sum(max(host.slots - used[host.id], 0) for host in eligible(hosts, version))
    promised = sum(max((it.worker_count for it in job.versions), default=0) for job in others)
    return max(min(unused, sum(host.slots for host in hosts if not host.leaving) - promised), 0)


def choose_host(hosts: Collection[HostReport], used: Counter[str], own: Counter[str]) -> str:
    """A host with a free slot and the fewest of this topology's workers, so that losing it costs least.

    With no slot free it overfills a host: this worker was admitted, and waiting would stop the flow.
    """

    def preference(host: HostReport) -> tuple[bool, int, float, str]:
        return used[host.id] >= host.slots, own[host.id], used[host.id] / host.slots, host.id

    return min(hosts, key=preference).id
