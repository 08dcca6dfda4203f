"""What every executor is to its task, and what it hands back after a turn."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from math import inf
from typing import Any, NoReturn

import numpy as np

from topology.api.columns import Errors
from topology.api.components import Bolt
from topology.api.errors import EmitError
from topology.api.tuples import DEFAULT_STREAM, Tuple
from topology.engine.emits import EmitBuffer, Emitted
from topology.engine.executors.calls import UNANCHORED, calls_for
from topology.engine.failures import Failed, as_error
from topology.engine.identity import Identities, joined
from topology.engine.inbox import Inbox
from topology.engine.quarantine import Quarantine
from topology.engine.record import TaskRecord
from topology.engine.returns import return_check
from topology.engine.table import Edges, Ints, Parcel, Table, ints, lineage_of


def joint_tag[Tags: (int, Ints)](index: Tags) -> Tags:
    """The tag of a tuple that is anchored to all of `Outcome.joints[index]`, and the other way round."""
    return -2 - index


def listed(anchors: Iterable[Tuple]) -> list[Tuple]:
    return [anchors] if isinstance(anchors, Tuple) else list(anchors)


@dataclass(slots=True)
class Outcome:
    roots: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    edges: Edges = field(default_factory=lambda: np.empty(0, np.uint64))
    """The shares of trees that this turn is done with. Each is passed on to its children, or settled."""
    identities: Identities | None = None
    """Of the tuples that held those shares."""
    inputs: Sequence[Parcel] = ()
    emits: list[Emitted] = field(default_factory=list)
    """Each row's tag is an index into `edges`, or UNANCHORED, or a `joint_tag`."""
    joints: list[Ints] = field(default_factory=list)
    failures: list[Failed] = field(default_factory=list)
    executed: int = 0
    acked: int = 0
    outage: Exception | None = None
    """The executor keeps the tuples that met it, to try them again."""


@dataclass(frozen=True, slots=True)
class Workbench:
    """The parts of a task that its executor uses."""

    name: str
    inbox: Inbox
    buffer: EmitBuffer
    record: TaskRecord
    quarantine: Quarantine
    clock: Callable[[], float]
    wake: Callable[[], None]
    may_retry: Callable[[Exception], bool]
    at_most_once: bool
    message_timeout: float | None
    is_keeper: bool
    has_state: bool
    screen: Callable[[Sequence[Parcel]], list[Parcel]] | None


class Executor:
    """Calls a bolt per tuple and acks on return. The bolt's `emit`, `ack` and `fail` come here."""

    def __init__(self, bolt: Bolt, bench: Workbench) -> None:
        self.calls = calls_for(bolt, bench.clock, bench.is_keeper, return_check(bolt, bench.buffer.unused))
        self.undo: Callable[[int | None], bool] = lambda row: True
        """Undoes what a call did to the bolt's state. See `State.undo`."""
        self._rows_to_redo = 0
        self._bolt = bolt
        self._bench = bench
        self._add = bench.buffer.add
        self._tuples: Sequence[Tuple] = ()
        self._refusals: Errors = {}
        self._joints: list[Any] = []

    # What the bolt calls.

    def emit(
        self,
        values: Any,
        stream: str = DEFAULT_STREAM,
        anchors: Iterable[Tuple] | None = None,
        task: int | None = None,
    ) -> None:
        """Runs once per tuple, and the default of a keyword-only argument would cost each call a lookup."""
        tag = self.calls.current
        if tag is None:
            self._refuse_stray_emit()
        if anchors is not None:
            anchors = anchors if type(anchors) is list else listed(anchors)
            tag = self._row_of(anchors[0]) if len(anchors) == 1 else self._tag_for(anchors)
        self._add(values, stream, task, tag)

    def ack(self, tup: Tuple) -> None:
        self._row_of(tup)

    def fail(self, tup: Tuple, reason: str | Exception | None) -> None:
        self._refusals.setdefault(self._row_of(tup), as_error(reason))

    def reset_timeout(self, tup: Tuple) -> None:
        self._row_of(tup)

    # What the task calls.

    @property
    def is_holding(self) -> bool:
        """Whether it has taken tuples that it has yet to execute."""
        return False

    @property
    def held(self) -> int:
        """How many tuples it has taken and not finished, between turns. Any thread may read it."""
        return 0

    def rounds(self, executed: int) -> int:
        """How many calls came one after another, in a turn that executed so many tuples."""
        return -(-executed // self.calls.least_rows)

    def due(self, flushing: bool) -> float:
        return -inf if self._bench.inbox.rows else inf

    def turn(self, limit: int, flushing: bool) -> Outcome:
        parcel, execute = self._take(min(self._rows_to_redo or limit, limit), self._bolt.execute)
        self._tuples = parcel.table.rows().tuples
        untouched = parcel.keep()
        executed, errors = self.calls.each(
            execute, self._tuples, self._refusals if self._bench.is_keeper else None
        )
        self._rows_to_redo = 0
        if errors or self._refusals:
            parcel = untouched()
            if not self.undo(executed - 1):
                # The whole turn is undone. The next does the good part, and then the failed tuple goes first.
                self._bench.buffer.drain()
                self._refusals, self._rows_to_redo = {}, executed - 1
                self._bench.inbox.put_back(parcel)
                return Outcome()
        return self._conclude([self._first(executed, parcel)], self._bench.buffer.drain(), errors)

    def give_back(self) -> None:
        """Returns to the queue the tuples that it has taken and would execute next."""

    def drain(self) -> Outcome:
        """What the bolt did in a call with no tuple: `prepare` or `tick`."""
        return self._conclude([], self._bench.buffer.drain(), {})

    def collect(self, stalled_seconds: float) -> Outcome | None:
        """What the bolt did between turns."""
        return None

    def close(self) -> None:
        self.calls.once(self._bolt.cleanup)
        self._bench.buffer.require_no_stray()
        if self._bench.buffer.count:
            raise EmitError(
                f"{self._bench.name!r} emitted in cleanup, when the topology had stopped. "
                "Set tick_seconds and emit in tick, which is called once more when the input ends."
            )

    def _refuse_stray_emit(self) -> NoReturn:
        self._bench.buffer.refuse_stray(
            "outside execute and tick, when its tuple had been acked. "
            "Wait for that work in execute. Or set auto_ack = False, emit with anchors=[tup], and then ack."
        )

    def _row_of(self, tup: Tuple) -> int:
        row = self.calls.current
        if row is None or row < 0 or self._tuples[row] is not tup:
            raise self._already_acked()
        return row

    def _already_acked(self) -> EmitError:
        return EmitError(
            f"{self._bench.name!r} used a tuple that was acked when its call returned. "
            "To ack, fail or anchor to a tuple later, use a Bolt with auto_ack = False."
        )

    def _tag_for(self, anchors: Iterable[Tuple]) -> int:
        rows = set(map(self._row_of, anchors))
        if len(rows) < 2:
            return rows.pop() if rows else UNANCHORED
        self._joints.append(sorted(rows))
        return joint_tag(len(self._joints) - 1)

    def _take(self, limit: int, method: Callable[..., Any]) -> tuple[Parcel, Callable[..., Any]]:
        parcel = self._bench.inbox.take(max(limit, self.calls.least_rows))
        count, method = self._bench.quarantine.enter([parcel], method)
        return self._first(count, parcel), method

    def _first(self, count: int, parcel: Parcel) -> Parcel:
        if count < len(parcel):
            parcel, rest = parcel.split(count)
            self._bench.inbox.put_back(rest)
        return parcel

    def _conclude(self, inputs: Sequence[Parcel], emits: list[Emitted], errors: Errors) -> Outcome:
        """Acks the inputs, except those that failed, whose emits are withdrawn."""
        errors, self._refusals, self._tuples = errors | self._refusals, {}, ()
        if inputs:
            outcome = Outcome(*lineage_of(inputs), joined([it.table.identities for it in inputs]), inputs)
        else:
            outcome = Outcome()
        outcome.emits = [
            _in_input_order(table, ints(tags), self.calls.least_rows > 1) for table, tags in emits
        ]
        outcome.joints, self._joints = list(map(ints, self._joints)), []
        outcome.executed = len(outcome.roots)
        outcome.acked = outcome.executed - len(errors)
        if errors:
            _withdraw(outcome, inputs, errors)
        if self._bench.record.debug:
            tuples = (tup for parcel in inputs for tup in parcel.table.rows())
            self._bench.record.trace("ack", (tup for row, tup in enumerate(tuples) if row not in errors))
        return outcome


def _in_input_order(table: Table, tags: Ints, concurrent: bool) -> Emitted:
    if not concurrent:
        return Emitted(table, tags)
    if table.order is not None:  # Across streams too. One turn's places differ too little to outweigh a tag.
        table = replace(table, order=(tags << 32) + table.order)
    order = np.argsort(tags, kind="stable")
    return Emitted(table.take(order), tags[order])


def _withdraw(outcome: Outcome, inputs: Sequence[Parcel], errors: Errors) -> None:
    starts = np.cumsum([0, *map(len, inputs)])
    for row, error in sorted(errors.items()):
        part = int(np.searchsorted(starts, row, "right")) - 1
        parcel, at = inputs[part], row - starts[part]
        share = int(outcome.roots[row]), int(outcome.edges[row])
        outcome.failures.append(Failed(parcel.table.tuple_at(at), *share, error, parcel.identity_at(at)))
    kept = np.ones(len(outcome.roots), np.bool_)
    kept[list(errors)] = False
    new_rows = np.cumsum(kept) - 1
    joints = [new_rows[rows[kept[rows]]] for rows in outcome.joints]
    # Indexed by tag: rows from the front, and joints and UNANCHORED from the back.
    joint_tags = [joint_tag(index) for index in reversed(range(len(joints)))]
    new_tags = np.concatenate([new_rows, ints([*joint_tags, UNANCHORED])])
    stays = np.concatenate([kept, [len(rows) > 0 for rows in reversed(joints)], [True]]).astype(np.bool_)
    outcome.emits = [
        Emitted(table.take(np.flatnonzero(stays[tags])), new_tags[tags[stays[tags]]])
        for table, tags in outcome.emits
        if stays[tags].any()
    ]
    outcome.roots, outcome.edges, outcome.joints = outcome.roots[kept], outcome.edges[kept], joints
    if outcome.identities is not None:
        outcome.identities = outcome.identities[:, kept]
