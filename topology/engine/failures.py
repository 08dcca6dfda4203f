"""Sorts exceptions into kinds of failure, and puts them into words."""

import traceback
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from topology.api.errors import OUTAGES, BadRecord, EmitError, TopologyError, Unavailable
from topology.api.graph import Topology
from topology.api.reports import DeadLetter
from topology.api.secrets import redact
from topology.api.tuples import Tuple
from topology.engine.codec import SCALARS, Unsendable, copy_as_sent
from topology.engine.identity import Identities
from topology.engine.messages import Cause
from topology.engine.table import Parcel, Table, ints

_OUR_FOLDER = str(Path(__file__).parent.parent)
_LONGEST_REASON = 2000


class Refused(TopologyError):
    """A bolt called `fail`."""


class TimedOut(TopologyError):
    """A bolt neither acked nor failed a tuple in time."""


class Failed(NamedTuple):
    tup: Tuple
    root: int
    edge: int
    error: Exception
    identity: Identities | None = None

    def parcel(self, topology: Topology) -> Parcel:
        """To be executed again."""
        stream = topology.nodes[self.tup._source].streams[self.tup._stream]
        table = Table(stream, [[value] for value in self.tup], True, row_bytes=1, identities=self.identity)
        return Parcel(table, ints([self.root]), np.array([self.edge], np.uint64))


def as_error(reason: str | Exception | None) -> Exception:
    return reason if isinstance(reason, Exception) else Refused(reason or "the bolt called fail()")


def had_no_effect(outage: Exception) -> bool:
    return isinstance(outage, ConnectionRefusedError) or (
        isinstance(outage, Unavailable) and outage.nothing_written
    )


def cause_of(error: Exception) -> Cause:
    if isinstance(error, BadRecord):
        return Cause.BAD_RECORD
    return Cause.TIMEOUT if isinstance(error, TimedOut) else Cause.ERROR


def reason_for(error: BaseException) -> str:
    text = str(error)
    if isinstance(error, AttributeError) and isinstance(error.obj, Tuple):
        text = error.obj._no_field(error.name)
    if not isinstance(error, TopologyError) or not text:
        text = f"{type(error).__name__}: {text}".removesuffix(": ")
    return redact(text)[:_LONGEST_REASON]


def traceback_of(error: BaseException) -> str:
    """From the user's first frame on, since the engine's own say nothing of the fault."""
    frames = error.__traceback__
    while frames and frames.tb_next and frames.tb_frame.f_code.co_filename.startswith(_OUR_FOLDER):
        frames = frames.tb_next
    return redact("".join(traceback.format_exception(type(error), error, frames)))


def letter_for(tup: Tuple, error: Exception, component: str, task_index: int) -> DeadLetter:
    """The tree's owner adds the id, the position and the attempts."""
    reason = reason_for(error)
    if isinstance(error, OUTAGES):
        reason = f"not tried again, because it may have had its effect before this outage: {reason}"
    is_bug = not isinstance(error, TopologyError) or isinstance(error, EmitError)
    return DeadLetter(
        id="",
        component=component,
        task_index=task_index,
        source=tup._source,
        stream=tup._stream,
        values={name: _kept(value) for name, value in tup._asdict().items()},
        reason=reason,
        traceback=traceback_of(error) if is_bug and error.__traceback__ else None,
    )


def _kept(value: Any) -> Any:
    try:
        return value if type(value) in SCALARS else copy_as_sent([value])[0]
    except Unsendable:
        # The bolt put something into its input's list or dict before it failed.
        return repr(value)
