"""One action at work: its backlog, the messages that it is sending, and what has come of them."""

import threading
from collections.abc import Iterable, Sequence
from math import inf
from typing import Any, NamedTuple

from bolts.rules.actions.action import Action, Row
from bolts.rules.actions.backlog import Backlog, Entry
from bolts.rules.actions.letters import letter_for
from bolts.sinks.publishing import Message, Stage
from topology.api.context import Context
from topology.api.errors import BadRecord
from topology.engine.failures import reason_for

_MOST_IN_A_LOAD = 2048
_FEWEST_IN_A_RETRY = 8
"""Only other messages can show whether a server's error is one message's fault."""
_USUAL_ENTRY_BYTES = 128
_SLOW_LOAD_SECONDS = 0.25
_RETRY_SECONDS = (0.1, 5.0)


class _Parcel(NamedTuple):
    message: Message
    entries: Sequence[Entry]


class Outlet:
    def __init__(self, context: Context, key: str, backlog: Backlog) -> None:
        self.key = key
        self.backlog = backlog
        self.action: Action | None = None
        self.removed_at = inf
        self.expects_more = True
        """Whether its rule runs, so that a part batch may yet fill."""
        self.in_use = threading.Lock()
        """Held by the courier that sends for it, since a changed action may move to another line."""
        self.trouble: str | None = None
        self.retry_at = 0.0
        self.received = self.sent = self.failures = 0
        self._context = context
        self._waiting: list[Entry] = []
        self._parcels: list[_Parcel] = []
        self._loaded_for: Action | None = None
        self._load_size = 1
        self._linger_until = self._troubled_since = inf
        self._last_error = ("", 0)
        self._last_sent = 0
        self._latency = 0.0
        self._is_refused = False

    def entries_of(self, results: Sequence[list[Row]]) -> Sequence[list[Row]]:
        """An entry is the least that one message may hold."""
        if self.action and self.action.omit_if_empty:
            results = [rows for rows in results if any(rows)]
        if self.action and (self.action.send_single or self.action.gathers):
            return [[row] for rows in results for row in rows]
        return results

    def due(self) -> float:
        """When it next has something to send."""
        action, count = self.action, self.backlog.untaken + len(self._waiting)
        is_gathering = action and action.gathers and self.expects_more and count < (action.batch_size or inf)
        if self._parcels or (count and not is_gathering):
            return self.retry_at
        if count and action and action.linger_seconds:
            self._linger_until = min(self._linger_until, self._context.clock() + action.linger_seconds)
            return max(self._linger_until, self.retry_at)
        return inf

    def load(self, action: Action) -> list[Message]:
        """The messages to send now: those that are still open, and the next ones."""
        if action is not self._loaded_for:
            self._unload()
            self._loaded_for = action
        size = max(self._load_size, _FEWEST_IN_A_RETRY * self.is_sending)
        if (room := size - len(self._parcels)) > 0:
            wanted = _MOST_IN_A_LOAD if action.gathers else room
            while self.backlog.untaken and len(self._waiting) < (action.batch_size or 1):
                self._waiting += self.backlog.take(_USUAL_ENTRY_BYTES * wanted)
            groups = self._groups(action)[:room]
            self._parcels += [_Parcel(_message(action, _rows(group)), group) for group in groups]
            del self._waiting[: sum(map(len, groups))]
            if groups and not self.backlog.untaken and len(self._waiting) < (action.batch_size or 1):
                self._linger_until = inf
        return [message for message, _ in self._parcels if message.is_open]

    def settle(self, seconds: float = 0.0) -> None:
        """Finishes what was confirmed, and makes dead letters of what was refused."""
        self.bury([(_rows(entries), it.error) for it, entries in self._parcels if it.error])
        done = [parcel for parcel in self._parcels if not parcel.message.is_open]
        self.backlog.finish(entry for _, entries in done for entry in entries)
        if confirmed := sum(message.stage is Stage.CONFIRMED for message, _ in done):
            self.sent += confirmed
            self._is_refused = False
            self._last_sent, self._latency = self._milliseconds(), seconds / confirmed
        # A load stays short in time, so that little is repeated after a crash and others get their turn.
        is_quick = len(done) == len(self._parcels) and seconds < _SLOW_LOAD_SECONDS
        if not is_quick:
            self._load_size = max(self._load_size // 2, 1)
        elif len(done) == self._load_size:
            self._load_size = min(self._load_size * 4, _MOST_IN_A_LOAD)
        self._parcels = [parcel for parcel in self._parcels if parcel.message.is_open]

    @property
    def is_sending(self) -> bool:
        return bool(self._parcels)

    def abandon(self) -> None:
        """Makes dead letters of the next part of the backlog."""
        self._unload()
        self._waiting = self._waiting or self.backlog.take(_USUAL_ENTRY_BYTES * _MOST_IN_A_LOAD)
        error = BadRecord("its action was deleted before this was sent.")
        self.bury([(entry.rows, error) for entry in self._waiting])
        self.backlog.finish(self._waiting)
        self._waiting = []

    def bury(self, refused: Sequence[tuple[list[Row], Exception]]) -> None:
        if not refused:
            return
        place = {"component": self._context.component, "source": self._context.inputs[0].source}
        self._context.bury([letter_for(self.key, rows, error, **place) for rows, error in refused])
        self.failures += len(refused)
        self._is_refused = True
        self._last_error = reason_for(refused[-1][1]), self._milliseconds()

    def note(self, error: Exception | None) -> None:
        """Takes the outcome of an attempt. The longer a trouble has lasted, the later the next one comes."""
        now, reason = self._context.clock(), error and reason_for(error)
        if bool(reason) != bool(self.trouble):
            self._context.log.warning("%s %s", self.key, f"waits: {reason}" if reason else "works again")
        self.trouble = reason or None
        if not reason:
            self.retry_at, self._troubled_since = 0.0, inf
            return
        self._troubled_since = min(self._troubled_since, now)
        self.retry_at = now + min(max((now - self._troubled_since) / 4, _RETRY_SECONDS[0]), _RETRY_SECONDS[1])
        self.failures += 1
        self._last_error = reason, self._milliseconds()

    def details(self) -> dict[str, Any]:
        return {
            "received": self.received,
            "emitted": self.sent,
            "is_refused": self._is_refused,
            "failed": self.failures,
            "backlog": self.backlog.unfinished,
            "trouble": self.trouble,
            "last_error": self._last_error[0],
            "last_error_time": self._last_error[1],
            "last_time": self._last_sent,
            "latency": self._latency,
        }

    def _unload(self) -> None:
        self.settle()
        self._waiting[:0] = [entry for _, entries in self._parcels for entry in entries]
        self._parcels = []

    def _groups(self, action: Action) -> list[list[Entry]]:
        waiting = self._waiting
        size = 1 if action.send_single or not action.gathers else action.batch_size or len(waiting) or 1
        may_wait = self.expects_more and self._context.clock() < self._linger_until
        count = len(waiting) // size * size if may_wait else len(waiting)
        return [waiting[at : at + size] for at in range(0, count, size)]

    def _milliseconds(self) -> int:
        return round(self._context.time() * 1000)


def _rows(entries: Iterable[Entry]) -> list[Row]:
    return [row for entry in entries for row in entry.rows]


def _message(action: Action, rows: list[Row]) -> Message:
    """A result that was queued whole, before its action was changed to `sendSingle`, still goes whole."""
    try:
        return action.message(rows[0] if action.send_single and len(rows) == 1 else rows)
    except BadRecord as error:
        return Message(b"", "", error=error)
