"""What a service wants to run, and the stored plan and the version that stand for it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec

from cluster.pool.job import Job, Phase
from cluster.project import plans
from cluster.wire.control import Recipe, Version
from topology.api.graph import Topology
from topology.store.database import Database


@dataclass(frozen=True)
class Plan:
    build: Callable[[Any], Topology]
    """A module's own function, which each worker imports and calls with `arguments`."""
    arguments: Any
    """JSON data. A change drains and restarts the topology."""
    settings: Mapping[str, Any]
    """JSON data for the `reconfigure` of some components. They get it at each start and each change."""
    active: bool = True

    def topology(self) -> Topology:
        return _built(self.build, msgspec.json.encode(self.arguments))


@lru_cache(128)
def _built(build: Callable[[Any], Topology], arguments: bytes) -> Topology:
    """Most changes are only to settings, and checking the graph would be half their cost."""
    return build(msgspec.json.decode(arguments))


def store_plan(database: Database, name: str, plan: Plan, job: Job | None) -> plans.StoredPlan:
    old = plans.load(database, name)
    # As they will be read back, or a tuple would always differ from its list.
    arguments, settings = msgspec.json.decode(msgspec.json.encode([plan.arguments, dict(plan.settings)]))
    is_same_build = old.version and arguments == old.arguments
    if is_same_build and settings == old.settings and job and job.active == plan.active:
        return old
    version = max(old.version, job.settings_version if job else 0) + 1
    built_at = old.built_at if is_same_build else version
    new = plans.StoredPlan(version=version, built_at=built_at, arguments=arguments, settings=settings)
    plans.save(database, name, new)
    return new


def latest_version(job: Job) -> Version:
    return job.successor or job.version


def version_of(
    plan: Plan, topology: Topology, stored: plans.StoredPlan, old: Job | None, directory: Path
) -> Version:
    """It keeps the sizes that a rebalance gave."""
    earlier = (
        latest_version(old) if old and old.version.is_service and old.phase is not Phase.KILLED else None
    )
    counts = earlier.parallelism if earlier else {}
    return Version(
        project=f"plan {stored.built_at}",
        recipe=Recipe(file=plan.build.__module__, variable=plan.build.__name__),
        graph=topology.describe(),
        launch_directory=str(directory),
        workers=earlier.workers if earlier else None,
        parallelism={name: count for name, count in counts.items() if name in topology.nodes},
        is_service=True,
    )
