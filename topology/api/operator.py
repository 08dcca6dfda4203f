"""The fast path for steps that remember: whole columns in, durable memory, and timers."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from topology.api.columns import Errors
from topology.api.components import Bolt, Contents
from topology.api.tuples import DEFAULT_STREAM, Column, Rows, Stream


class Memory(Protocol):
    """An operator's state, with no undo and no call per key."""

    entries: dict[Any, Any]
    """A key is the value of the one key field, or a tuple that starts with the key fields' values."""
    note: Any
    """One small value for the task as a whole, saved with every checkpoint."""
    earlier_notes: Sequence[Any]
    """At `prepare`: this task's last note, or after a rebalance those of all the earlier tasks."""

    def changed(self, keys: Iterable[Any]) -> None:
        """These entries were set, changed in place or deleted. Only they are saved."""


class Sources(NamedTuple):
    """What is known of the input that has yet to come."""

    quiet: Mapping[int, float] | None
    """Every open lane, and for how many seconds it has had nothing for this task and nothing on its way.

    An outage, a pause or a backlog is not quiet. It is None until all sources have reported.
    """
    ended: bool
    """Every source is bounded and has finished, and all its tuples are processed. A stop is not an end."""


class Operator(Bolt):
    """The base of windows, joins and rules. Its memory and its emits are saved together.

    An exception from one of its methods restarts the task from its last checkpoint, except for an outage:
    `process` may raise one if the rows have left no trace, and gets them again. `advance` may raise one
    midway, and is called again before anything more is processed or saved.
    """

    stateful = True
    memory: Memory
    """Set before `prepare`."""

    def key_fields(self, stream: Stream) -> Sequence[str]:
        """The fields that a parallel operator must be grouped by. With none, it needs a single task."""
        return ()

    def process(self, rows: Rows, lane: int) -> Errors | None:
        """Takes each tuple once, and returns those that left no trace and become dead letters.

        If it is `ordered`, the rows are the next ones of that lane: one partition of one input stream.
        """
        raise NotImplementedError

    def advance(self, sources: Sources) -> float | None:
        """Called at the start, after `process` and after news of the sources.

        Returns in how many seconds to call it again if neither comes.
        """
        return None

    def flush(self) -> None:
        """Called before each checkpoint. Nothing leaves before that, so work may be put off until then."""

    def emit_columns(
        self, columns: Sequence[Column], stream: str = DEFAULT_STREAM, *, contents: Contents = Contents.ANY
    ) -> None:
        self._topology_task.emit_columns(columns, stream, contents)

    def reject(self, values: Mapping[str, Any], error: Exception, row: int | None = None) -> None:
        """Makes a dead letter of something that is not an input tuple, such as a window's result.

        In `process`, it takes the position of the `row` that it came from.
        """
        self._topology_task.reject(values, error, row)
