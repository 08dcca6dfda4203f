"""What a task says of its work: counters, its last error, warnings, and the debug trace."""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from math import inf
from typing import Any

from topology.api.reports import Counters, DeadLetter
from topology.api.secrets import redact
from topology.api.tuples import Tuple
from topology.engine.failures import reason_for, traceback_of
from topology.engine.meter import Meter
from topology.engine.table import Table

_QUIET_SECONDS = 5.0
_RECENT = 1000


class _Redactor(logging.Filter):
    def filter(self, record: logging.LogRecord) -> bool:
        record.msg, record.args = redact(record.getMessage()), None
        if record.exc_info:
            record.exc_text = redact(logging.Formatter().formatException(record.exc_info))
            record.exc_info = None
        return True


_REDACTOR = _Redactor()


@dataclass(slots=True)
class Lately:
    """About the last thousand that were done, and how many of those went badly."""

    done: float = 0.0
    bad: float = 0.0

    def add(self, done: int = 0, bad: int = 0) -> None:
        self.done += done
        self.bad += bad
        if self.done > _RECENT:
            self.bad *= _RECENT / self.done
            self.done = _RECENT


class TaskRecord:
    def __init__(self, name: str, debug: bool, clock: Callable[[], float], born: float) -> None:
        self.log = logging.getLogger(name)
        self.log.addFilter(_REDACTOR)
        self.log.setLevel(logging.DEBUG if debug else logging.NOTSET)
        self.debug = debug
        self.counters = Counters()
        self.meter = Meter(clock, born)
        self.last_error: str | None = None
        self.last_traceback: str | None = None
        self.exceptions = 0
        self.trees = Lately()
        self.tuples = Lately()
        self._clock = clock
        self._quiet_until: dict[str, float] = {}

    def emitted(self, table: Table, ids: Sequence[Any] | None = None) -> None:
        self.counters.emitted += len(table)
        if self.debug:
            for row, tup in enumerate(table.rows()):
                suffix = "" if ids is None or ids[row] is None else f" id={ids[row]}"
                self.log.debug("emit %s %r%s", table.stream.name, tup, suffix)

    def trace(self, verb: str, tuples: Iterable[Tuple], note: str = "") -> None:
        for tup in tuples:
            self.log.debug("%s %r from %s%s", verb, tup, tup._source, note)

    def failed(self, letter: DeadLetter) -> None:
        self.last_error, self.last_traceback = letter.reason, letter.traceback
        self.exceptions += bool(letter.traceback)
        if self.debug:
            self.log.debug("fail %r from %s: %s", letter.values, letter.source, letter.reason)
        self._warn("fail", f"failed a tuple: {letter.reason}\n{letter.traceback or ''}".rstrip())

    def erred(self, where: str, error: Exception) -> None:
        """For an exception that fails no tuple."""
        self.last_error, self.last_traceback = reason_for(error), traceback_of(error)
        self._warn("error", f"{where} raised {self.last_error}\n{self.last_traceback}".rstrip())

    def buried(self, letters: Sequence[DeadLetter], trees: int | None = None) -> None:
        """`trees` is how many they came from, if some may share one."""
        self.counters.dead_lettered += len(letters)
        self.trees.add(bad=min(len(letters), trees or len(letters)))
        last = letters[-1]
        place = f" at {last.position}" if last.position else ""
        self._warn("bury", f"dead letter{place}, from {last.component!r}: {last.reason}")

    def _warn(self, topic: str, text: str) -> None:
        # A stream of bad messages must not become a stream of log lines. The counters have them all.
        if (now := self._clock()) >= self._quiet_until.get(topic, -inf):
            self._quiet_until[topic] = now + _QUIET_SECONDS
            self.log.warning("%s", text)
