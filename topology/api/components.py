"""The classes that users extend.

Each task has its own copy of its component and its own thread. Calls to it never overlap.
"""

from collections.abc import Awaitable, Iterable, Mapping, MutableMapping, Sequence
from enum import Enum
from typing import TYPE_CHECKING, Any, NamedTuple

from topology.api.context import Context
from topology.api.errors import BadSetting, EmitError, GraphError
from topology.api.tuples import DEFAULT_STREAM, Batch, Column, Stream, Tuple

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

Outputs = Sequence[str] | Mapping[str, Sequence[str]]
Values = Sequence[Any] | Mapping[str, Any] | Tuple


class Contents(Enum):
    """What a component vouches for in columns that it emits. The more, the less the engine does.

    With any but the first, the engine keeps the columns and their ids, so they must not be changed.
    """

    ANY = "any"
    """Nothing: the engine checks that each value can be sent, and copies lists and dicts."""
    SENDABLE = "sendable"
    """All can be sent, and the component keeps no reference to a list or dict among them."""
    SCALARS = "scalars"
    """All can be sent, and none can change: None, numbers, text, bytes, times, decimals, UUIDs."""


class Places(NamedTuple):
    """Where many messages are in their source."""

    lanes: Sequence[str]
    indexes: ArrayLike
    """For each message, which of `lanes` it is in. One number stands for all."""
    numbers: ArrayLike


class _NotRunning:
    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        raise EmitError(
            f"A component that is not running has no {name}. To try a bolt, use topology.testing.run_bolt."
        )


class _Wanted:
    """Not a property, which would keep a spout from having an attribute of its own by that name."""

    def __get__(self, spout: Spout | None, owner: type) -> int:
        return int(spout._topology_task.wanted) if spout is not None else 0


class _State:
    """Stands in until the engine gives the task its own, so that a read costs no call."""

    def __get__(self, bolt: Bolt | None, owner: type) -> MutableMapping[Any, Any]:
        if bolt is None:
            return self  # type: ignore[return-value]
        raise BadSetting(
            f"{owner.__name__} has no self.state here. It exists from prepare() on, not in __init__. "
            "If only code outside the class uses it, set stateful = True."
        )


class Component:
    outputs: Outputs = ()
    """The fields of the default stream, or a mapping from stream names to fields."""
    tick_seconds: float | None = None
    """How often `tick` is called."""

    thread_bound: bool = True
    """Whether every call must come from one thread. If not, it shares a thread while it is quick."""
    writes_local_files: bool = False
    """Keeps the topology on the pool's own host, so that its output is not scattered over several."""
    sole_use: str | None = None
    """Names something that only one process can have open, so that all its users must share a worker."""

    _topology_task: Any = _NotRunning()

    def declare_outputs(self, inputs: Sequence[Stream]) -> Outputs:
        """Override this where outputs follow from inputs. Raise `GraphError` for inputs that will not do."""
        return self.outputs

    def tick(self) -> Awaitable[None] | None:
        return None

    def reconfigure(self, settings: Any) -> None:
        """Takes new settings between two calls. After `Unavailable` it is called again."""
        raise NotImplementedError


class Spout(Component):
    """A source of messages. `Unavailable` from any method makes it wait and try again."""

    commit_seconds: float = 0.1
    """How soon after an ack `commit` is called."""
    wanted = _Wanted()
    """How many messages the topology has room for, 1 or more. A bulk read should not exceed it."""

    def open(self, context: Context) -> None:
        """Connects. After `Unavailable` it is called again, with no `close` between."""

    def next_tuple(self) -> None:
        """Emits what is ready, or nothing. It must not block: acks wait while it runs."""
        raise NotImplementedError

    def ack(self, id: Any) -> None:
        """The message is done: stored, filtered out or a dead letter. At most once: it is about to go."""

    def ack_many(self, ids: Sequence[Any]) -> None:
        """`ack` in bulk. Ids that were emitted as a NumPy array come back as one."""
        for id in ids:
            self.ack(id)

    def fail(self, id: Any) -> None:
        """Override this to replay failed messages yourself. Otherwise the engine does."""

    def commit(self) -> None:
        """Makes the acks so far durable at the source.

        It is called soon after acks, and before `deactivate` and `close`. At most once, it is called
        between a message's `ack` and its departure, which waits until a call has returned.
        """

    def is_at_limit(self) -> bool:
        """Whether the source will send no more until some messages are acked. It is asked at every turn.

        Open batches downstream then close, rather than wait for tuples that cannot come.
        """
        return False

    def position(self, id: Any) -> str | None:
        """Where in the source a message is, in words, for its dead letter."""
        return None if id is None else str(id)

    def locate(self, id: Any) -> tuple[str, int] | str | None:
        """What tells a message from all others, also after a restart, so that state counts it once.

        Either a lane and a number: a lane is a sequence, such as a partition, whose messages are emitted by
        rising number. A number is never used for another message, so a source that starts over needs a new
        lane. Or the publisher's id for the message. Or None, and then a redelivery counts as new.
        """
        return None

    def locate_many(self, ids: Sequence[Any]) -> Places | None:
        """`locate` in bulk, for a source whose messages all have a lane and a number."""
        return None

    def backlogs(self) -> Mapping[str, bool] | None:
        """The lanes that this task reads or has yet to, and whether each has messages waiting at the source.

        Event time waits for a lane that has. With None, the engine goes by how busy the spout is.
        """
        return None

    def activate(self) -> None:
        """Called before the first `next_tuple`, and again after each `deactivate`."""

    def deactivate(self) -> None:
        """`next_tuple` pauses. Acks and fails still come."""

    def close(self) -> None:
        """Not called if the process is killed, or if `open` never returned."""

    def emit(
        self, values: Values, id: Any = None, stream: str = DEFAULT_STREAM, *, task: int | None = None
    ) -> None:
        """Emits one message. It is tracked with or without an `id`, which `ack` and `fail` get back."""
        self._topology_task.emit(values, id, stream, task=task)

    def emit_columns(
        self,
        columns: Sequence[Column],
        ids: Sequence[Any] | NDArray[Any] | None = None,
        stream: str = DEFAULT_STREAM,
        *,
        contents: Contents = Contents.ANY,
    ) -> None:
        """Emits many messages, as one list per field."""
        self._topology_task.emit_columns(columns, ids, stream, contents)

    def finish(self) -> None:
        """Says that the source has no more. The run ends when every spout has finished and drained."""
        self._topology_task.finish()


class Bolt(Component):
    """A step that takes one tuple at a time. Its methods may be `async def`."""

    auto_ack: bool = True
    """Whether a tuple is acked when `execute` returns. If not, any thread may ack, fail and emit later."""
    concurrency: int = 64
    """How many calls of an `async def execute` may wait at once. Their emits keep the inputs' order."""
    turn_seconds: float = 0.0
    """How long a turn of many tuples may take, for a bolt whose fixed cost exceeds the engine's 5 ms."""
    turn_rows: int | None = None
    """The most tuples in a turn, for a bolt that is quick but may suddenly emit hundreds for each."""

    state = _State()
    """This task's durable mapping. Each input changes it once, whatever crashes or is replayed."""
    stateful: bool | None = None
    """Whether it uses `state`. None finds that out from the class's methods."""
    state_seconds: float | None = None
    """How long after its last change a key of `state` expires."""
    ordered: bool = False
    """Whether tuples come in the order of each source partition, through replays and shuffles too."""

    skips_repeats: bool = False
    """A sink that keeps `EXACTLY_ONCE` itself, from `Rows.identities` and `context.finished`."""
    skips_older: bool = False
    """A sink that uses the same two to keep a replayed row from replacing a newer one."""
    repeats_writes: bool = False
    """A sink whose far side would see a replay twice, so that `EXACTLY_ONCE` refuses it."""

    def shuffle_key(self, stream: Stream) -> Sequence[str] | None:
        """Fields that choose the task in place of a shuffle. If empty, one task gets all."""
        return None

    def prepare(self, context: Context) -> Awaitable[None] | None:
        """Connects. After `Unavailable` it is called again, with no `cleanup` between."""
        return None

    def execute(self, tup: Tuple) -> Awaitable[None] | None:
        raise NotImplementedError

    def cleanup(self) -> Awaitable[None] | None:
        """Not called if the process is killed, or if `prepare` never returned."""
        return None

    def emit(
        self,
        values: Values,
        stream: str = DEFAULT_STREAM,
        *,
        anchors: Iterable[Tuple] | None = None,
        task: int | None = None,
    ) -> None:
        """Emits one tuple, anchored to what is being executed unless `anchors` says otherwise."""
        self._topology_task.emit(values, stream, anchors=anchors, task=task)

    def ack(self, tup: Tuple) -> None:
        self._topology_task.ack(tup)

    def fail(self, tup: Tuple, reason: str | Exception | None = None) -> None:
        """Fails the tuple, as if its `execute` had raised `reason`. A `BadRecord` is not tried again."""
        self._topology_task.fail(tup, reason)

    def reset_timeout(self, tup: Tuple) -> None:
        """Gives a held tuple the whole `message_timeout` again."""
        self._topology_task.reset_timeout(tup)


class BatchBolt(Bolt):
    """A step that takes many tuples at a time, and acks them when it returns."""

    batch_size: int = 1000
    batch_seconds: float = 0.2
    """A batch closes this long after its first tuple, or sooner if the sources can send no more."""
    forwards: bool = False
    """Whether each tuple that did not fail is emitted as it came, once `execute_batch` has returned."""

    def execute_batch(self, batch: Batch) -> Awaitable[None] | None:
        """Should have no effect if it raises: each half is then tried, until the tuple at fault is alone."""
        raise NotImplementedError

    def declare_outputs(self, inputs: Sequence[Stream]) -> Outputs:
        alike = len({stream.fields for stream in inputs}) == 1
        return inputs[0].fields if self.forwards and alike else self.outputs


def shared_fields(inputs: Sequence[Stream]) -> tuple[str, ...]:
    """The fields of a bolt that passes its inputs on, which must then all have the same."""
    if len({stream.fields for stream in inputs}) > 1:
        found = "; ".join(f"{stream.source!r} has {list(stream.fields)}" for stream in inputs)
        raise GraphError(f"it passes tuples on, so its inputs need the same fields, but {found}.")
    return inputs[0].fields
