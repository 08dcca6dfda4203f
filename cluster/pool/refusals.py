"""The requests that a pool refuses, each with its remedy. No I/O."""

from typing import Any

from cluster.pool.job import Job, Phase
from cluster.pool.views import state_of
from cluster.project import archive
from cluster.wire.control import Version
from topology.api.checks import require_topology_name
from topology.api.config import require_count
from topology.api.errors import BadSetting, TopologyError, suggest
from topology.api.graph import MAX_TASKS


class NotFound(TopologyError):
    pass


class Conflict(TopologyError):
    """The request is sound, but not now."""


def require_component(job: Job, name: str) -> dict[str, Any]:
    components: dict[str, dict[str, Any]] = {it["name"]: it for it in job.version.graph["components"]}
    if name not in components:
        raise NotFound(f"Topology {job.name!r} has no component {name!r}. {suggest(name, components)}")
    return components[name]


def require_submitted(job: Job) -> None:
    if job.version.is_service:
        raise Conflict(
            f"Topology {job.name!r} runs the pool's rules or tables, and follows their definitions. "
            "Stop, start or delete those instead."
        )


def require_replaceable(job: Job, is_asked: bool) -> None:
    if job.outcome is Phase.KILLED:
        raise Conflict(f"Topology {job.name!r} is being killed. Submit it once it has stopped.")
    if not is_asked:
        raise Conflict(
            f"Topology {job.name!r} is already {state_of(job)}. Upgrade it with --replace, "
            "or run a second one with --name."
        )
    if job.is_changing:
        raise Conflict(f"Topology {job.name!r} is in the middle of another change. Try again once it runs.")


def require_sound(version: Version) -> str:
    """Returns the topology's name."""
    try:
        name: str = version.graph["name"]
        require_topology_name(name)
        require_count(
            "workers", version.graph["config"]["workers"] if version.workers is None else version.workers
        )
        counts = version.task_counts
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
