"""Threads that give lines their turns. One serves hundreds, and more start only while far sides hold it."""

import logging
import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from math import inf

from bolts.rules.actions.line import Line

_PATIENCE_SECONDS = 0.05
_IDLE_SECONDS = 10.0
_BUSY_SHARE = 0.5
"""If the process uses more of a core than this, it is not waiting that holds lines up."""

log = logging.getLogger("topology.actions")


class Couriers:
    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._changed = threading.Condition()
        self._ready: OrderedDict[Line, float] = OrderedDict()
        """With the time since which each has waited."""
        self._later: dict[Line, float] = {}
        self._busy: dict[Line, bool] = {}
        """With whether each was woken during its turn."""
        self._threads = 0
        self._taken_at = self._tended_at = clock()
        self._cpu_seconds = time.process_time()
        self._is_closed = False

    def wake(self, line: Line) -> None:
        with self._changed:
            if line in self._busy:
                self._busy[line] = True
                return
            self._later.pop(line, None)
            self._ready.setdefault(line, self._clock())
            self._changed.notify()
            if not self._threads:
                self._hire(1)

    def tend(self) -> None:
        """Call it about every `_PATIENCE_SECONDS`."""
        now, cpu_seconds = self._clock(), time.process_time()
        is_busy = cpu_seconds - self._cpu_seconds > _BUSY_SHARE * (now - self._tended_at)
        self._tended_at, self._cpu_seconds = now, cpu_seconds
        with self._changed:
            for line in [it for it, due in self._later.items() if due <= now]:
                self.wake(line)
            since = next(iter(self._ready.values()), inf)
            is_stalled = now - self._taken_at > _PATIENCE_SECONDS
            is_short = len(self._busy) == self._threads and now - since > _PATIENCE_SECONDS
            if is_short and (is_stalled or not is_busy):
                self._hire(min(self._threads, len(self._ready)))

    def close(self, patience: float) -> set[Line]:
        """Returns the lines whose turn had not ended by then."""
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
            self._changed.wait_for(lambda: not self._busy, patience)
            return set(self._busy)

    def _hire(self, count: int) -> None:
        for _ in range(count):
            threading.Thread(target=self._serve, name="courier", daemon=True).start()
            self._threads += 1

    def _serve(self) -> None:
        while line := self._next():
            due = self._clock() + 1
            try:
                due = line.turn()
            except Exception:
                log.exception("an action's turn failed, and is tried again")
            self._put_back(line, due)

    def _next(self) -> Line | None:
        with self._changed:
            self._changed.wait_for(lambda: self._ready or self._is_closed, _IDLE_SECONDS)
            if self._is_closed or not self._ready:
                self._threads -= 1
                return None
            line, _ = self._ready.popitem(last=False)
            self._busy[line], self._taken_at = False, self._clock()
            return line

    def _put_back(self, line: Line, due: float) -> None:
        with self._changed:
            if self._busy.pop(line) or due <= self._clock():
                self._ready[line] = self._clock()
            elif due < inf:
                self._later[line] = due
            if self._is_closed:
                self._changed.notify_all()
