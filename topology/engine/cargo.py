"""What a task keeps with the trees that it owns, until they are done."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from topology.engine.messages import Cause
from topology.engine.table import Edges, Ints, Selection, Table, select, select_items


class Sender:
    """Who is told what became of messages. This one, for a bolt's unanchored emits, needs to know nothing."""

    unique_positions = False
    """Whether a position names one message, also after a restart."""

    def done(self, ids: Sequence[Any]) -> None:
        pass

    def position(self, id: Any) -> str | None:
        return None

    def failed(self, messages: Messages, cause: Cause) -> Messages | None:
        """Returns those of the messages that the engine should replay."""
        return messages


@dataclass(slots=True)
class Messages:
    """Tuples that began a tree each, kept for a replay."""

    sender: Sender
    table: Table
    ids: Any
    """The sender's, or None if it gave none."""
    serials: Ints
    """Each message's number, which a replay keeps."""
    failures: Ints
    """How many attempts each has used up."""
    letters: Counter[tuple[int, str]] = field(default_factory=Counter)
    """How many dead letters of the same content each message has made, in this attempt."""
    began: float = 0.0
    """When they were first emitted, on the task's clock."""

    def __len__(self) -> int:
        return len(self.serials)

    @property
    def bytes(self) -> int:
        return self.table.bytes + 24 * len(self)

    def take(self, rows: Selection) -> Messages:
        ids = None if self.ids is None else select_items(self.ids, rows)
        table = self.table.take(rows)
        serials, failures = self.serials[rows], self.failures[rows]
        return Messages(self.sender, table, ids, serials, failures, self.letters, self.began)


@dataclass(slots=True)
class Joints:
    """Trees that stand for several others, of which each holds a share until it is done.

    A tuple with many anchors belongs to a joint. That keeps one root per tuple, so a batch's
    thousand emits, each anchored to its thousand inputs, cost two thousand edges and not a million.
    """

    shares: Sequence[tuple[Ints, Edges]]
    serials: Ints

    def __len__(self) -> int:
        return len(self.shares)

    @property
    def bytes(self) -> int:
        return 300 * len(self)

    def take(self, rows: Selection) -> Joints:
        return Joints(select([self.shares], rows)[0], self.serials[rows])
