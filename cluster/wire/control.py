"""The messages between the command line, the coordinator, its hosts and their workers."""

from typing import Any

from msgspec import Struct

from topology.api.reports import Fault, Mode, WorkerReport

PROTOCOL = 1
"""Goes up with every change to these messages or to the frames between workers."""
PROTOCOL_HEADER = "Topology-Protocol"
DRAIN_SECONDS = 30.0
MAX_DRAIN_SECONDS = 86_400
POOL_HOST = "0.0.0.0"
"""In a worker's address: wherever the pool itself is reached."""


class Recipe(Struct, frozen=True, kw_only=True):
    """How to get a topology out of a project."""

    file: str
    variable: str | None = None
    name: str | None = None
    settings: dict[str, str] = {}


class Version(Struct, frozen=True, kw_only=True):
    """One submit of a topology, and the sizes that a rebalance gave it."""

    project: str
    """The digest of the project's archive."""
    recipe: Recipe
    graph: dict[str, Any]
    launch_directory: str
    working_directory: str = "."
    """Within the project."""
    workers: int | None = None
    parallelism: dict[str, int] = {}
    environment: dict[str, str] = {}
    """Digests of the variables that the project read where it was submitted."""
    is_service: bool = False
    """It has a stored plan for a project, its recipe names one of our modules, and it takes no slots."""

    @property
    def task_counts(self) -> dict[str, int]:
        return {it["name"]: it["parallelism"] for it in self.graph["components"]} | self.parallelism

    @property
    def tasks(self) -> list[str]:
        """Each task's name, by id."""
        return [f"{name}[{index}]" for name, count in self.task_counts.items() for index in range(count)]

    @property
    def worker_count(self) -> int:
        return min(self.workers or int(self.graph["config"]["workers"]), len(self.tasks))

    @property
    def needs_one_host(self) -> bool:
        return any(component["local_files"] for component in self.graph["components"])


class Submission(Struct, kw_only=True):
    version: Version
    archive: bytes
    replace: bool = False
    reset: bool = False


class Rebalance(Struct, kw_only=True):
    workers: int | None = None
    parallelism: dict[str, int] = {}
    wait: float = DRAIN_SECONDS


class Peer(Struct, frozen=True):
    life: int
    host: str
    port: int


class Assignment(Struct, frozen=True, kw_only=True):
    """What one worker should be doing. A worker with none should stop."""

    topology: str
    run: str
    """Random, and new whenever all the workers start afresh. Their key is derived from it."""
    version: Version
    index: int
    life: int
    mode: Mode
    epoch: int
    peers: list[Peer] | None
    """Every worker of the run, by index, once all are listening."""
    revivals: int
    """Goes up when dead letters are marked for replay."""
    taps: list[str]
    settings_version: int = 0
    """Of a service's plan. The worker reads that from the store, so no password is in the orders."""


class Disturbance(Struct, frozen=True):
    """One blow of `topology chaos`."""

    id: str
    life: int
    pause: float | None
    """Seconds to stop the worker for. None kills it."""


class Orders(Struct, kw_only=True):
    """All that the coordinator wants of one host."""

    tag: str
    """Changes with the content."""
    state_url: str
    listen: str
    assignments: list[Assignment]
    disturbances: list[Disturbance]


class Launch(Struct, kw_only=True):
    """A host's first word to a new worker."""

    assignment: Assignment
    project_directory: str
    scratch_directory: str
    """The same for every life of this worker on this host."""
    state_url: str
    listen: str
    pool_host: str
    secret_key: bytes


class Sample(Struct):
    topology: str
    component: str
    stream: str
    values: dict[str, Any]


class WorkerNews(Struct, kw_only=True):
    port: int | None = None
    report: WorkerReport | None = None
    fault: Fault | None = None
    samples: list[Sample] = []
    task_by_thread: dict[int, int] = {}
    settings_version: int = 0
    details: dict[str, Any] = {}


class Sighting(Struct, kw_only=True):
    """What a host knows of one of its workers."""

    life: int
    pid: int | None = None
    peer: Peer | None = None
    report: WorkerReport | None = None
    fault: Fault | None = None
    settings_version: int = 0
    """What all its tasks have applied."""
    details: dict[str, Any] = {}
    """By task, such as "actions[0]": what a service's component tells of itself."""
    exit_code: int | None = None
    ended_by_host: bool = False
    """Such as for `topology chaos` or after a long pause, which is no crash."""
    died_in_a_call: bool = False
    """A tuple may be to blame, and each restart brings the search for it closer to its end."""


class HostReport(Struct, kw_only=True):
    id: str
    number: int = 0
    """Counts up, since a report that the host gave up on may arrive after a later one."""
    predecessor: str | None = None
    """The id of a host that this one follows. Its workers are gone, so nobody need wait for it."""
    name: str
    slots: int
    is_beside_pool: bool
    """It reaches the pool over loopback, so it shares the pool's files."""
    leaving: bool
    sightings: list[Sighting]
    logs: list[tuple[str, str]] = []
    """Each a topology's name and a line."""
    samples: list[Sample] = []
