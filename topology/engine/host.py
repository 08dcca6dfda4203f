"""All that a task needs from outside. A worker provides it, and so does the simulation."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Protocol

from topology.api.context import Journal, Positions
from topology.api.graph import Topology
from topology.api.reports import DeadLetter
from topology.engine.keeping.pages import Shelf
from topology.engine.messages import Traffic
from topology.engine.quarantine import Witness
from topology.engine.table import Table


class LetterBox(Protocol):
    """A topology's dead letters. Each call raises `Unavailable` while the store is down or full."""

    def add(self, letters: Sequence[DeadLetter]) -> None:
        """They are durable when this returns. One with the id of an earlier letter replaces it."""

    def marked(self, source: str, skip: int, limit: int) -> list[DeadLetter]:
        """Those that an operator wants replayed, of the tuples that `source` emitted, oldest first."""

    def remove(self, ids: Sequence[str]) -> None: ...


class Host(Protocol):
    topology: Topology
    dry_run: bool
    spout_rows: int
    """The most that a spout is asked for in one turn."""
    launch_directory: Path
    shipped_directory: Path | None
    letters: LetterBox
    witness: Witness | None
    clock: Callable[[], float]
    time: Callable[[], float]

    def send(self, task: int, message: Traffic) -> None:
        """Never blocks. The message arrives, in order, unless a `TasksLost` names the task."""

    def is_local(self, task: int) -> bool: ...

    def wake(self, task: int) -> None:
        """Has the task stepped soon. Any thread may call it."""

    def positions(self, component: str, task_index: int) -> Positions: ...

    def journal(self, component: str) -> Journal: ...

    def shelf(self, component: str) -> Shelf: ...

    def new_term(self) -> int: ...

    def job(self) -> str: ...

    def observe(self, table: Table) -> None:
        """Is shown all that is emitted, for taps and tests."""
