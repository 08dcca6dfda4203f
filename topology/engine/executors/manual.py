"""Runs a bolt with `auto_ack = False`, which holds tuples until it acks or fails them, from any thread."""

import random
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np

from topology.api.components import Bolt
from topology.api.errors import STOPS, EmitError
from topology.api.tuples import DEFAULT_STREAM, Tuple
from topology.engine.emits import Emitted
from topology.engine.executors.base import Executor, Outcome, Workbench, joint_tag
from topology.engine.executors.calls import UNANCHORED
from topology.engine.failures import Failed, TimedOut, as_error
from topology.engine.table import ints

_MODULUS = 1 << 64


@dataclass(slots=True, eq=False)
class _Hold:
    root: int
    edge: int
    """What is left of the tuple's edge, after its children's shares."""
    since: float = inf
    timed_out: bool = False


class ManualExecutor(Executor):
    def __init__(self, bolt: Bolt, bench: Workbench, seed: int) -> None:
        super().__init__(bolt, bench)
        self._random_bits = random.Random(seed).getrandbits
        self._lock = threading.Lock()
        self._held: OrderedDict[_Hold, Tuple] = OrderedDict()
        self._roots: list[int] = []
        self._edges: list[int] = []
        self._outcome = Outcome()
        # Timeouts run on a clock that stands still while the task is held up by others.
        self._stalled_seconds = 0.0
        self._line_moved = False
        self._line_moved_at = -inf
        self._awake = False

    # What the bolt calls.

    def emit(
        self,
        values: Any,
        stream: str = DEFAULT_STREAM,
        *,
        anchors: Iterable[Tuple] | None = None,
        task: int | None = None,
    ) -> None:
        if anchors is None:
            row = self.calls.current if self.calls.is_calling_thread() else None
            anchors = (self._tuples[row],) if row is not None and row >= 0 else ()
        holds = [self._hold_of(tup) for tup in ([anchors] if isinstance(anchors, Tuple) else anchors)]
        with self._lock:
            live = [hold for hold in holds if hold in self._held]
            if len(live) < len(holds) and not all(hold.timed_out for hold in holds if hold not in live):
                raise EmitError(
                    f"{self._bench.name!r} emitted with an anchor that it had already acked or failed. "
                    "Emit first and then ack, or pass anchors=[]."
                )
            first = len(self._roots)
            tag = joint_tag(len(self._joints)) if len(live) > 1 else first if live else UNANCHORED
            self._add(values, stream, task, tag)
            if len(live) > 1:
                self._joints.append(range(first, first + len(live)))
            for hold in live:
                self._roots.append(hold.root)
                self._edges.append(share := self._random_bits(64))
                hold.edge -= share
        self._alert()

    def ack(self, tup: Tuple) -> None:
        hold = self._hold_of(tup)
        with self._lock:
            if self._release(hold):
                self._roots.append(hold.root)
                self._edges.append(hold.edge % _MODULUS)
                self._outcome.acked += 1
                if self._bench.record.debug:
                    self._bench.record.trace("ack", [tup])
        self._alert()

    def fail(self, tup: Tuple, reason: str | Exception | None) -> None:
        hold = self._hold_of(tup)
        with self._lock:
            if self._release(hold):
                self._outcome.failures.append(Failed(tup, hold.root, hold.edge % _MODULUS, as_error(reason)))
        self._alert()

    def reset_timeout(self, tup: Tuple) -> None:
        hold = self._hold_of(tup)
        with self._lock:
            if hold in self._held:
                hold.since = self._now()
                self._held.move_to_end(hold)

    # What the task calls.

    def due(self, flushing: bool) -> float:
        with self._lock:
            return min(super().due(flushing), self._next_timeout() + self._stalled_seconds)

    def turn(self, limit: int, flushing: bool) -> Outcome:
        if self._bench.inbox.rows:
            self._execute(limit)
        return self._drain(expire=True)

    def call(self, method: Callable[..., Any], *arguments: Any) -> Outcome:
        self.calls.once(method, *arguments)
        return self._drain(expire=False)

    def collect(self, stalled_seconds: float) -> Outcome | None:
        self._stalled_seconds = stalled_seconds
        return self._drain(expire=False) if self._awake else None

    def _execute(self, limit: int) -> None:
        parcel, execute = self._take(limit, self._bolt.execute)
        holds = list(map(_Hold, parcel.roots.tolist(), parcel.edges.tolist()))
        self._tuples = tuples = parcel.table.rows(holds).tuples
        with self._lock:
            self._held.update(zip(holds, tuples, strict=True))
        self._awake = True
        executed, errors = self.calls.each(execute, tuples)
        self._first(executed, parcel)
        now = self._now()
        with self._lock:
            for hold in holds[executed:]:
                del self._held[hold]
            for hold in holds:
                hold.since = now
            self._outcome.executed += executed
        for row, error in errors.items():
            if holds[row] in self._held:
                self.fail(tuples[row], error)
            elif isinstance(error, STOPS):
                raise error
            else:
                self._bench.record.erred("execute, after its ack or fail,", error)

    def _drain(self, expire: bool) -> Outcome:
        with self._lock:
            self._awake = False
            if self._line_moved:
                self._line_moved, self._line_moved_at = False, self._now()
            while expire and self._next_timeout() <= self._now():
                self._time_out(*self._held.popitem(last=False))
            outcome, self._outcome = self._outcome, Outcome()
            outcome.roots, outcome.edges = ints(self._roots), np.array(self._edges, np.uint64)
            outcome.emits = [Emitted(table, ints(tags)) for table, tags in self._bench.buffer.drain()]
            outcome.joints = list(map(ints, self._joints))
            self._roots, self._edges, self._joints = [], [], []
        return outcome

    def _next_timeout(self) -> float:
        """A tuple's time starts anew when an older one is finished, since until then it was in a queue."""
        if not self._held or self._bench.message_timeout is None:
            return inf
        return max(next(iter(self._held)).since, self._line_moved_at) + self._bench.message_timeout

    def _time_out(self, hold: _Hold, tup: Tuple) -> None:
        hold.timed_out = True
        error = TimedOut(
            f"timeout: bolt {self._bench.name!r} held a tuple for {self._bench.message_timeout:g} s "
            "and neither acked nor failed it. With auto_ack = False, each tuple needs self.ack(tup)."
        )
        self._outcome.failures.append(Failed(tup, hold.root, hold.edge % _MODULUS, error))

    def _release(self, hold: _Hold) -> bool:
        if hold not in self._held:
            return False
        self._line_moved |= next(iter(self._held)) is hold
        del self._held[hold]
        return True

    def _hold_of(self, tup: Tuple) -> _Hold:
        hold = getattr(tup, "_ticket", None)
        if not isinstance(hold, _Hold):
            raise EmitError(
                f"{self._bench.name!r} must ack, fail and anchor to the tuples that it got, not {tup!r}."
            )
        return hold

    def _now(self) -> float:
        return self._bench.clock() - self._stalled_seconds

    def _alert(self) -> None:
        if not self._awake:
            self._awake = True
            self._bench.wake()
