"""What tasks send each other, and what their worker tells them. Each pair's messages stay in order."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from topology.api.reports import DeadLetter, Mode
from topology.engine.table import Edges, Ints, Parcel, concatenated


class Cause(IntEnum):
    ERROR = 0
    TIMEOUT = 1
    BAD_RECORD = 2
    """Never replayed."""
    WORKER_LOST = 3
    """Uses up no attempt, and has no letter."""


@dataclass(slots=True)
class Data:
    sender: int
    parcel: Parcel
    end: int | None
    """The number of its last row among all that the sender has sent this task, if it wants a credit."""


@dataclass(slots=True)
class Credit:
    """The sender has taken our rows up to the number `end` out of its queue."""

    sender: int
    end: int
    turn: int
    """How many rows it, and every task below it, gets through in one turn."""


@dataclass(slots=True)
class Settle:
    """To the owner of some trees: these shares of them are done."""

    roots: Ints
    edges: Edges


@dataclass(slots=True)
class Failures:
    """To the owner of some trees: these shares failed. Each has the letter to store if that is final."""

    cause: Cause
    roots: Ints
    edges: Edges
    letters: list[DeadLetter]


@dataclass(slots=True)
class Flush:
    """The sources can send no more until what they sent is acked, so open batches should close."""


@dataclass(slots=True)
class End:
    """The sender has no more to send. Later data from it takes that back."""

    sender: int


class Ending(IntEnum):
    OPEN = 0
    STOPPED = 1
    """Drained for a stop. The next run goes on from here."""
    EXHAUSTED = 2


@dataclass(slots=True)
class Finished:
    """To tasks that remember: in each of these lanes, every message below the number is finished."""

    sender: int
    numbers: dict[int, int]


@dataclass(slots=True)
class Outlook:
    """To tasks that remember, several times a second: what may yet come from the sender."""

    sender: int
    finished: dict[int, int]
    delays: dict[int, float] | None
    """For each open lane, the age of what is on its way, or infinity for a backlog. None if unknown."""
    names: dict[int, str]
    ending: Ending


@dataclass(slots=True)
class TasksLost:
    """These tasks' worker was replaced, and all that it held is gone."""

    tasks: frozenset[int]


@dataclass(slots=True)
class SetMode:
    mode: Mode


@dataclass(slots=True)
class Revive:
    """Dead letters were marked for replay."""


@dataclass(slots=True)
class Reconfigure:
    """New settings for a running component. A version that is not higher than the last is ignored."""

    component: str
    version: int
    settings: Any


Traffic = Data | Credit | Settle | Failures | Flush | End | Finished | Outlook
Message = Traffic | TasksLost | SetMode | Revive | Reconfigure


def with_one_settle(messages: list[Message]) -> list[Message]:
    """Many small reports cost the ledger more than one large. A share is as done early as late."""
    if len(messages) < 2 or len(settles := [it for it in messages if type(it) is Settle]) < 2:
        return messages
    merged = Settle(concatenated([it.roots for it in settles]), concatenated([it.edges for it in settles]))
    return [merged, *(it for it in messages if type(it) is not Settle)]
