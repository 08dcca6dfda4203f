"""What a running topology tells of itself. All text in here has had secrets removed."""

from enum import StrEnum
from typing import Any

from msgspec import Struct, field

from topology.api.measures import Measures


class Mode(StrEnum):
    ACTIVE = "active"
    INACTIVE = "inactive"
    """Spouts are not polled. What is in flight goes on."""
    DRAINING = "draining"
    """Spouts are not polled, open batches close, and tasks end once all is acked."""


class DeadLetter(Struct, kw_only=True):
    """A tuple that a component could not handle."""

    id: str
    component: str
    task_index: int
    source: str
    """The component that emitted the tuple."""
    stream: str
    values: dict[str, Any]
    reason: str
    traceback: str | None = None
    position: str | None = None
    """Where the message was in its source, as the spout words it."""
    attempts: int = 1
    time: float = 0.0
    """When it was stored, in seconds since the epoch."""


class Counters(Struct):
    executed: int = 0
    emitted: int = 0
    acked: int = 0
    """By a bolt: tuples that it finished. For a spout: messages whose whole tree is finished."""
    failed: int = 0
    timed_out: int = 0
    replayed: int = 0
    dead_lettered: int = 0
    """Counted at the task that began the tree, which is the one that stores the letter."""


class TaskReport(Struct, kw_only=True):
    task: int
    component: str
    is_spout: bool
    counters: Counters
    pending: int
    """Trees that this task began, and that are unfinished or wait for a replay."""
    queued: int
    held: int = 0
    """Tuples that a bolt has taken and not finished: an open batch, or those that await its own ack."""
    is_at_rest: bool = False
    """The topology is deactivated, and this task has finished every tuple that has reached it."""
    measures: Measures = field(default_factory=Measures)
    shared_thread: int | None = None
    """The first task of the thread that this one shares with other quick ones."""
    gauges: dict[str, float]
    settings_version: int = 0
    """Of the last `Reconfigure` that it has applied."""
    recently_done: int = 0
    recently_dead: int = 0
    """Of the trees that this task began, how many ended lately, and how many made dead letters."""
    recently_executed: int = 0
    recently_failed: int = 0
    """The same of the tuples that a bolt was given."""
    outage: str | None = None
    last_error: str | None = None
    last_traceback: str | None = None
    stuck: str | None = None
    """The stack of a call that has not returned for a long time."""


class Fault(Struct):
    """Why a worker cannot go on."""

    message: str
    traceback: str
    permanent: bool
    """A wrong setting, which a restart will not mend."""


class WorkerReport(Struct, kw_only=True):
    epoch: int
    started: bool
    """Every task's `open` or `prepare` has returned."""
    drained: bool
    """Every task has ended, because the sources finished or the mode is DRAINING."""
    exhausted: bool
    """Every spout task here has called `finish`."""
    fault: Fault | None
    tasks: list[TaskReport]
