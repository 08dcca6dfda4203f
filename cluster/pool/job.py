"""The coordinator's record of one topology. It is stored, so a change here needs a new `FORMAT`."""

from enum import StrEnum

from msgspec import Struct

from cluster.wire.control import Peer, Version
from topology.api.reports import Counters, Fault, TaskReport

FORMAT = 1


class Phase(StrEnum):
    STARTING = "starting"
    """Workers are starting, and spouts wait until every task is ready."""
    RUNNING = "running"
    DRAINING = "draining"
    STOPPING = "stopping"
    FINISHED = "finished"
    KILLED = "killed"
    FAILED = "failed"

    @property
    def has_workers(self) -> bool:
        return self in (Phase.STARTING, Phase.RUNNING, Phase.DRAINING)

    @property
    def is_over(self) -> bool:
        return self in (Phase.FINISHED, Phase.KILLED, Phase.FAILED)


class Positions(StrEnum):
    """What is done to a topology's stored positions, in the transaction that saves its record."""

    SET_ASIDE = "set aside"
    RESTORE = "restore"
    FORGET = "forget"


class Member(Struct, kw_only=True):
    """One of a run's workers, through all its lives."""

    life: int
    host: str | None = None
    peer: Peer | None = None
    start_at: float = 0.0
    restarts: int = 0
    crashes: int = 0
    """Deaths in a row that the pool did not cause, each soon after a start."""
    last_fault: Fault | None = None


class Job(Struct, kw_only=True):
    format: int = FORMAT
    name: str
    version: Version
    phase: Phase = Phase.STOPPING
    active: bool = True
    run: str = ""
    epoch: int = 0
    members: list[Member] = []
    has_run: bool = False
    """Whether this version has ever got past its start."""
    deadline: float | None = None
    """For the drain, or for the start of a version that has a fallback."""
    outcome: Phase = Phase.STARTING
    """What follows once the workers have stopped."""
    successor: Version | None = None
    reset: bool = False
    fallback: Version | None = None
    """What ran before, to return to if this version does not start."""
    positions: Positions | None = None
    """What is due to them once the workers have stopped."""
    fault: Fault | None = None
    """Why it failed, or why the last change was undone."""
    revivals: int = 0
    settings_version: int = 0
    earlier_counts: dict[int, Counters] = {}
    """By task, what its earlier lives had counted."""
    last_reports: list[TaskReport] = []

    @property
    def versions(self) -> list[Version]:
        """Those that it runs or may yet run."""
        return (
            [] if self.phase.is_over else [it for it in (self.version, self.successor, self.fallback) if it]
        )

    @property
    def is_changing(self) -> bool:
        """Whether a replace or a rebalance has yet to succeed or be undone."""
        return bool(self.successor or self.fallback)
