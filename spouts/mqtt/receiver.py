"""Moves messages from a broker to the journal, on a thread of its own that never waits for the topology."""

import threading
import time
from collections import deque
from collections.abc import Sequence
from contextlib import closing, suppress
from typing import TYPE_CHECKING

from spouts.mqtt.backlog import Backlog, Row
from spouts.mqtt.rows import rows_of
from spouts.mqtt.session import Session
from topology.api.config import Guarantee
from topology.api.context import Context
from topology.api.errors import Unavailable
from topology.connect.mqtt import packets

if TYPE_CHECKING:
    from topology.connect.mqtt.connection import Connection

_NAP_SECONDS = 0.05
_LONGEST_RETRY_SECONDS = 1.0
_QUIET_SECONDS = 1.0


class Receiver:
    def __init__(self, context: Context, session: Session, backlog: Backlog) -> None:
        self.session = session
        self.backlog = backlog
        self.trouble: Exception | None = None
        """`Unavailable` while it waits for something. Anything else has ended it."""
        self.has_tried = threading.Event()
        """Set once it is subscribed, or in trouble."""
        self.may_prune = False
        self._wake = context.wake
        self._acks_first = context.config.guarantee is Guarantee.AT_MOST_ONCE
        self._unconfirmed: deque[tuple[int, list[Row]]] = deque()
        self._retry_seconds = _NAP_SECONDS
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name=f"{context.component} mqtt", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()

    def _run(self) -> None:
        while not self._stopping.is_set():
            try:
                with closing(self.session.dial()) as connection:
                    is_drained = self._receive(connection)
                if is_drained:
                    self.session.remove()
                    return
            except Exception as error:
                self._report(error)
                if not isinstance(error, Unavailable):
                    return
                self._stopping.wait(self._retry_seconds)
                self._retry_seconds = min(self._retry_seconds * 2, _LONGEST_RETRY_SECONDS)

    def _receive(self, connection: "Connection") -> bool:
        """Runs until it is stopped, or says that a retiring session has no more to give."""
        session = self.session
        self._unconfirmed.clear()
        self._accept(connection, session.log_in(connection))
        busy_at, last_ping = time.monotonic(), 0
        while self._await_room(connection):
            self._accept(connection, deliveries := connection.exchange(_NAP_SECONDS).deliveries)
            session.follow(connection, self.may_prune)
            if session.is_settled and (self.trouble or not self.has_tried.is_set()):
                self._report(None)
                self._retry_seconds = _NAP_SECONDS
            if not session.is_retiring:
                continue
            if deliveries or session.note.filters:
                busy_at, last_ping = time.monotonic(), 0
            elif time.monotonic() - busy_at > _QUIET_SECONDS:
                last_ping = last_ping or connection.ping()
                if connection.pongs >= last_ping:
                    return True
        self._finish_confirming(connection)
        return False

    def _accept(self, connection: "Connection", deliveries: Sequence[packets.Delivery]) -> None:
        """At least once, the journal has a message before the broker is told to forget it.

        At most once, the broker has forgotten it before the journal has it, so it can never come again.
        """
        rows = rows_of(deliveries, self.session.plan.retained)
        if not self._acks_first and not self._store(connection, rows):
            return
        connection.send(packets.acks([id for *_, id in deliveries if id]))
        if self._acks_first and rows:
            self._unconfirmed.append((connection.ping(), rows))
        self._store_confirmed(connection)

    def _store_confirmed(self, connection: "Connection") -> None:
        while self._unconfirmed and self._unconfirmed[0][0] <= connection.pongs:
            self._store(connection, self._unconfirmed.popleft()[1])

    def _finish_confirming(self, connection: "Connection") -> None:
        deadline = time.monotonic() + _QUIET_SECONDS
        while self._unconfirmed and time.monotonic() < deadline:
            connection.exchange(_NAP_SECONDS)  # What comes now is not acked, so it comes again.
            self._store_confirmed(connection)

    def _store(self, connection: "Connection", rows: list[Row]) -> bool:
        """Gives up only if it is stopped. The connection stays open, since its window holds messages too."""
        while rows:
            try:
                self.backlog.add(rows)
            except Unavailable as outage:
                if not self._pause(connection, outage):
                    return False
            else:
                self._wake()
                break
        return True

    def _await_room(self, connection: "Connection") -> bool:
        """Says whether to go on."""
        while self.backlog.is_full:
            full = Unavailable(
                f"its journal is full, at {self.backlog.limit:,} bytes, until the bolts catch up. "
                "The broker drops what its own queue cannot hold."
            )
            if not self._pause(connection, full):
                return False
        return not self._stopping.is_set()

    def _pause(self, connection: "Connection", reason: Unavailable) -> bool:
        self._report(reason)
        with suppress(Unavailable):  # The next read will meet it too.
            connection.keep_alive()
        return not self._stopping.wait(_NAP_SECONDS)

    def _report(self, trouble: Exception | None) -> None:
        self.trouble = trouble
        self.has_tried.set()
