"""Runs a bolt with `auto_ack = False`, which holds tuples until it acks or fails them, from any thread."""

import random
import threading
from collections.abc import Iterable
from math import inf
from typing import Any

import numpy as np

from topology.api.components import Bolt
from topology.api.errors import STOPS, EmitError
from topology.api.self_use import calls_ack
from topology.api.tuples import DEFAULT_STREAM, Tuple
from topology.engine.emits import Emitted
from topology.engine.executors.base import Executor, Outcome, Workbench, joint_tag, listed
from topology.engine.executors.calls import UNANCHORED
from topology.engine.executors.holds import Hold, Holds
from topology.engine.failures import Failed, TimedOut, as_error
from topology.engine.table import ints

_MODULUS = 1 << 64
_NO_ACK = (
    "It has auto_ack = False, but none of its methods calls self.ack(tup). "
    "Add that call or drop auto_ack = False, or every tuple will time out."
)


class ManualExecutor(Executor):
    def __init__(self, bolt: Bolt, bench: Workbench, seed: int) -> None:
        super().__init__(bolt, bench)
        self._random_bits = random.Random(seed).getrandbits
        self._lock = threading.Lock()
        self._holds = Holds(bench.message_timeout)
        self._roots: list[int] = []
        self._edges: list[int] = []
        self._identities: dict[int, Any] = {}
        """Of the shares that emitted tuples will hold, by index."""
        self._outcome = Outcome()
        self._outcome_number = 0
        # Timeouts run on a clock that stands still while the task is held up by others.
        self._stalled_seconds = 0.0
        self._awake = False
        if not calls_ack(bolt):  # Not refused, since code outside the class may ack.
            bench.record.log.warning(_NO_ACK)

    # What the bolt calls.

    def emit(
        self,
        values: Any,
        stream: str = DEFAULT_STREAM,
        anchors: Iterable[Tuple] | None = None,
        task: int | None = None,
    ) -> None:
        if anchors is None:
            row = self.calls.current if self.calls.is_calling_thread() else None
            anchors = [self._tuples[row]] if row is not None and row >= 0 else []
        elif type(anchors) is not list:
            anchors = listed(anchors)
        with self._lock:
            live = []
            for tup in anchors:
                # An ack that has not left yet can still be made to wait for one more child.
                if (hold := self._hold_of(tup)).is_held or hold.ended_in == self._outcome_number:
                    live.append(hold)
                elif hold.ended_in is not None:
                    raise EmitError(
                        f"{self._bench.name!r} emitted with an anchor that it had already acked or failed. "
                        "Emit first and then ack, or pass anchors=[]."
                    )
            first = len(self._roots)
            if len(live) == 1:
                self._add(values, stream, task, first)
                self._share(hold := live[0])
                if hold.lot.identities is not None:
                    # Its children come in several turns, so they are told apart here.
                    self._identities[first] = hold.lot.identities[:, hold.row] ^ (0, 0, hold.children << 32)
                    hold.children += 1
            elif live:
                self._add(values, stream, task, joint_tag(len(self._joints)))
                self._joints.append([self._share(hold) for hold in live])
            else:
                self._add(values, stream, task, UNANCHORED)
        if not self._awake:
            self._alert()

    def ack(self, tup: Tuple) -> None:
        hold = self._hold_of(tup)
        with self._lock:
            if self._holds.finish(hold, self._outcome_number):
                self._settle(hold)
                self._outcome.acked += 1
                if self._bench.record.debug:
                    self._bench.record.trace("ack", [tup])
        if not self._awake:
            self._alert()

    def fail(self, tup: Tuple, reason: str | Exception | None) -> None:
        hold = self._hold_of(tup)
        with self._lock:
            if self._holds.finish(hold, self._outcome_number):
                self._report(hold, tup, as_error(reason))
        if not self._awake:
            self._alert()

    def reset_timeout(self, tup: Tuple) -> None:
        with self._lock:
            self._holds.renew(self._hold_of(tup), self._now())

    # What the task calls.

    @property
    def held(self) -> int:
        return len(self._holds.tuples)

    def due(self, flushing: bool) -> float:
        with self._lock:
            return -inf if self._may_take() else self._holds.next_timeout() + self._stalled_seconds

    def turn(self, limit: int, flushing: bool) -> Outcome:
        if self._may_take():
            self._execute(limit)
        return self._drain(expire=True)

    def drain(self) -> Outcome:
        return self._drain(expire=False)

    def collect(self, stalled_seconds: float) -> Outcome | None:
        self._stalled_seconds = stalled_seconds
        return self.drain() if self._awake else None

    def _may_take(self) -> bool:
        return bool(self._bench.inbox.rows) and not self._holds.is_full

    def _execute(self, limit: int) -> None:
        parcel, execute = self._take(limit, self._bolt.execute)
        with self._lock:
            lot, tuples = self._holds.take(parcel)
        self._tuples, self._awake = tuples, True
        executed, errors = self.calls.each(execute, tuples)
        self._first(executed, parcel)
        lot.since = self._now()
        with self._lock:
            for tup in tuples[executed:]:
                self._holds.drop(tup._ticket)
            self._outcome.executed += executed
        for row, error in errors.items():
            if tuples[row]._ticket.is_held:
                self.fail(tuples[row], error)
            elif isinstance(error, STOPS):
                raise error
            else:
                self._bench.record.erred("execute, after its ack or fail,", error)

    def _drain(self, expire: bool) -> Outcome:
        with self._lock:
            self._awake = False
            self._holds.note_progress(now := self._now())
            while expire and self._holds.next_timeout() <= now:
                self._time_out(*next(iter(self._holds.tuples.items())))
            outcome, self._outcome = self._outcome, Outcome()
            outcome.roots, outcome.edges = ints(self._roots), np.array(self._edges, np.uint64)
            outcome.emits = [Emitted(table, ints(tags)) for table, tags in self._bench.buffer.drain()]
            outcome.joints = list(map(ints, self._joints))
            if self._identities:
                outcome.identities = np.zeros((3, len(self._roots)), np.int64)
                outcome.identities[:, list(self._identities)] = np.transpose(list(self._identities.values()))
            self._roots, self._edges, self._joints, self._identities = [], [], [], {}
            self._outcome_number += 1
        return outcome

    def _share(self, hold: Hold) -> int:
        """Sets part of the tuple's edge aside for a child, and returns that part's index."""
        index = len(self._roots)
        self._roots.append(hold.root)
        self._edges.append(share := self._random_bits(64))
        hold.edge -= share
        if hold.ended_in is not None:
            self._settle(hold)
        return index

    def _settle(self, hold: Hold) -> None:
        self._roots.append(hold.root)
        self._edges.append(hold.edge % _MODULUS)
        hold.edge = 0

    def _report(self, hold: Hold, tup: Tuple, error: Exception) -> None:
        if hold.lot.untouched:
            tup = hold.lot.untouched().table.tuple_at(hold.row)
        identity = None if hold.lot.identities is None else hold.lot.identities[:, hold.row : hold.row + 1]
        self._outcome.failures.append(Failed(tup, hold.root, hold.edge % _MODULUS, error, identity))
        hold.edge = 0

    def _time_out(self, hold: Hold, tup: Tuple) -> None:
        self._holds.drop(hold)
        reason = (
            f"timeout: bolt {self._bench.name!r} held a tuple for {self._bench.message_timeout:g} s "
            "and neither acked nor failed it. With auto_ack = False, each tuple needs self.ack(tup)."
        )
        self._report(hold, tup, TimedOut(reason))

    def _hold_of(self, tup: Tuple) -> Hold:
        hold = getattr(tup, "_ticket", None)
        if not isinstance(hold, Hold):
            raise EmitError(
                f"{self._bench.name!r} must ack, fail and anchor to the tuples that it got, not {tup!r}."
            )
        return hold

    def _now(self) -> float:
        return self._bench.clock() - self._stalled_seconds

    def _alert(self) -> None:
        self._awake = True
        self._bench.wake()
