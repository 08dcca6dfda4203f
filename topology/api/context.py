"""What a task is told about its place in the topology."""

import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from logging import Logger
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from topology.api.config import Config
from topology.api.errors import GraphError, suggest
from topology.api.measures import Tallies
from topology.api.reports import DeadLetter
from topology.api.tuples import Stream

EXPENDABLE = "expendable/"
"""Begins the key of a position that a new graph may leave behind, where any other is refused as an orphan."""


class Positions(Protocol):
    """How far a spout has read, shared by its tasks. It outlasts the run, until a reset or a full drain.

    Each task saves keys of its own, which are text. Values are JSON.
    Both calls raise `Unavailable` while the store is down.
    """

    def load(self) -> dict[str, Any]: ...

    def save(self, positions: Mapping[str, Any]) -> None:
        """Sets these keys and keeps the others. They are durable when this returns."""


class Page(NamedTuple):
    """Messages that were written together."""

    start: int
    """The number of the first."""
    unfinished: Sequence[int]
    body: bytes


class Extent(NamedTuple):
    stop: int
    """Above every number that the lane has ever used."""
    messages: int
    """Those that are unfinished."""
    size: int


class Journal(Protocol):
    """Holds messages for a spout whose source cannot. It may be their only copy, so a reset leaves it alone.

    It has numbered lanes, each used by one task at a time. Any thread may call it. A write is durable when it
    returns, and every call raises `Unavailable` while the store is down.
    """

    def identity(self) -> str:
        """Hex digits that are the same in every run of this spout on this store, and nowhere else."""

    def notes(self) -> dict[int, str]:
        """What the spout has noted about each lane."""

    def save_note(self, lane: int, note: str) -> None: ...

    def extent(self, lane: int) -> Extent: ...

    def append(self, lane: int, numbers: range, body: bytes) -> None:
        """Adds a page. It replaces one with the same start, which a call that raised may have left."""

    def append_many(self, pages: Iterable[tuple[int, range, bytes]]) -> None:
        """`append` for each of these, in one commit."""

    def read(self, lane: int, numbers: range, size: int) -> list[Page]:
        """The first pages that start within `numbers`: up to `size` bytes, or one that is larger."""

    def finish(self, lane: int, unfinished: Mapping[int, Collection[int]], stop: int) -> None:
        """Takes what is left of some pages, by their start, and deletes those with nothing left."""

    def finish_many(self, lanes: Iterable[tuple[int, Mapping[int, Collection[int]], int]]) -> None:
        """`finish` for each of these, in one commit."""


@dataclass(frozen=True, kw_only=True)
class Context:
    topology: str
    component: str
    task_id: int
    """This task's number in the whole topology, as `tasks()` gives and `emit(task=)` takes."""
    task_index: int
    """This task's number within its component, from 0."""
    task_count: int
    config: Config
    inputs: tuple[Stream, ...]
    dry_run: bool
    """Nothing outside may change. A sink prints instead of writing."""
    launch_directory: Path
    """Where `run` or `submit` was called. On a pool, the working directory is a copy of the project."""
    shipped_directory: Path | None = None
    """On a pool, that copy. Its path differs from host to host."""
    positions: Positions
    journal: Journal
    log: Logger
    clock: Callable[[], float]
    """Seconds, for intervals. It stands still in a debugger, and is fake in `topology.testing`."""
    time: Callable[[], float] = time.time
    """Seconds since the epoch, which may step either way. It too is fake in `topology.testing`."""
    key_width: int = 0
    """How many of a state key's first items choose its task."""
    new_term: Callable[[], int] = int
    """A number from the store, above all that it has given this job. A replaced worker gets none."""
    job: Callable[[], str] = str
    """Hex digits that name this job until it starts afresh. It asks the store."""
    finished: Mapping[int, int] = field(default_factory=dict)
    """For a bolt that `skips_repeats`: by lane, the number below which every message is finished."""
    skips_older: bool = False
    """For a bolt that `skips_older`: whether the guarantee and the bolts above it allow that."""
    wake: Callable[[], None]
    """Has an idle spout polled now. Any thread may call it."""
    task_ids: Mapping[str, range] = field(repr=False)
    bury: Callable[[Sequence[DeadLetter]], None] = field(default=lambda letters: None, repr=False)
    """Stores dead letters for tuples that were acked. Any thread may call it. It may raise `Unavailable`."""
    gauges: dict[str, float] = field(default_factory=dict)
    """Numbers for `status` to show, such as "lag". They are summed over the component's tasks."""
    tallies: Tallies = field(default_factory=Tallies, repr=False)

    def count(self, name: str, amount: float = 1) -> None:
        """Adds to a counter of the component's own, which the dashboard and /metrics show."""
        self.tallies.add(name, amount)

    def tasks(self, component: str) -> list[int]:
        if component not in self.task_ids:
            hint = suggest(component, self.task_ids)
            raise GraphError(
                f"{self.component!r} asks for the tasks of {component!r}, which is unknown. {hint}"
            )
        return list(self.task_ids[component])
