"""Moves messages from a broker to the journal, on a thread of its own that never waits for the topology."""

import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from typing import TYPE_CHECKING

from spouts.mqtt.backlog import Backlog, Row
from spouts.mqtt.repeats import Repeats
from spouts.mqtt.rows import oversized_letter, rows_of
from spouts.mqtt.session import Session
from topology.api.config import Guarantee
from topology.api.context import Context
from topology.api.errors import Unavailable
from topology.connect.mqtt import packets
from topology.engine.codec import MAX_VALUE_BYTES

if TYPE_CHECKING:
    from topology.connect.mqtt.connection import Connection

_NAP_SECONDS = 0.05
_LONGEST_RETRY_SECONDS = 1.0
_QUIET_SECONDS = 1.0


class _Stopped(Exception):
    pass


class Receiver:
    def __init__(self, context: Context, session: Session, backlog: Backlog, repeats: Repeats) -> None:
        self.session = session
        self.backlog = backlog
        self.trouble: Exception | None = None
        """`Unavailable` while it waits for something. Anything else has ended it."""
        self.has_tried = threading.Event()
        """Set once it is subscribed and has the retained messages, or is in trouble."""
        self.may_prune = self.has_heard = False
        self.oversized = 0
        self._repeats = repeats
        self._context = context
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
                    self._receive(connection)
                self.session.remove()
                self._report(None)
                return
            except _Stopped:
                return
            except Exception as error:
                self._report(error)
                if not isinstance(error, Unavailable):
                    return
                self._stopping.wait(self._retry_seconds)
                self._retry_seconds = min(self._retry_seconds * 2, _LONGEST_RETRY_SECONDS)

    def _receive(self, connection: Connection) -> None:
        """Returns only when a retiring session has no more to give."""
        self._unconfirmed.clear()
        self._repeats.expect()
        self._accept(connection, self.session.log_in(connection))
        self._read_until_none(connection, lambda delivery: packets.is_retained(delivery[2]))
        self.session.note_greeted()
        self._report(None)
        while not self.session.is_retiring or self.session.note.filters:
            self._read(connection)
        # Unsubscribed, it still has what was dealt to it. Some brokers are slow to hand that over.
        self._read_until_none(connection, bool, _QUIET_SECONDS)

    def _read_until_none(
        self, connection: Connection, is_awaited: Callable[[packets.Delivery], bool], quiet: float = 0
    ) -> None:
        """Until the broker, having seen our acks, answers a ping with no such message ahead of the answer."""
        ping, deadline = connection.ping(), time.monotonic() + quiet
        while connection.pongs < ping or time.monotonic() < deadline or not self.session.is_settled:
            if any(map(is_awaited, self._read(connection))):
                ping, deadline = connection.ping(), time.monotonic() + quiet

    def _read(self, connection: Connection) -> Sequence[packets.Delivery]:
        while self.backlog.is_full:
            full = Unavailable(
                f"its journal is full, at {self.backlog.limit:,} bytes, until the bolts catch up. "
                "The broker drops what its own queue cannot hold."
            )
            self._pause(connection, full)
        if self._stopping.is_set():
            self._finish_confirming(connection)
            raise _Stopped
        self._accept(connection, deliveries := connection.exchange(_NAP_SECONDS).deliveries)
        self.session.follow(connection, self.may_prune)
        if self.session.is_settled:
            self.trouble, self._retry_seconds = None, _NAP_SECONDS
        return deliveries

    def _accept(self, connection: Connection, deliveries: Sequence[packets.Delivery]) -> None:
        """At least once, the journal has a message before the broker is told to forget it.

        At most once, the broker has forgotten it before the journal has it, so it can never come again.
        """
        self.has_heard |= bool(deliveries)
        rows = rows_of(filter(self.session.is_news, self._repeats.without(deliveries)))
        rows = self._bury_oversized(connection, rows)
        if not self._acks_first:
            self._store(connection, rows)
        connection.send(packets.acks([id for *_, id in deliveries if id]))
        if self._acks_first and rows:
            self._unconfirmed.append((connection.ping(), rows))
        self._store_confirmed(connection)

    def _bury_oversized(self, connection: Connection, rows: list[Row]) -> list[Row]:
        """Returns the others. No tuple can hold such a payload, and unacked it would come first for ever."""
        if not (large := [row for row in rows if len(row[0]) > MAX_VALUE_BYTES]):
            return rows
        letters = [oversized_letter(row, self._context, MAX_VALUE_BYTES) for row in large]
        self._persist(connection, lambda: self._context.bury(letters))
        for letter in letters:
            self._context.log.error("A dead letter: %s", letter.reason)
        self.oversized += len(letters)
        return [row for row in rows if len(row[0]) <= MAX_VALUE_BYTES]

    def _store_confirmed(self, connection: Connection) -> None:
        while self._unconfirmed and self._unconfirmed[0][0] <= connection.pongs:
            self._store(connection, self._unconfirmed.popleft()[1])

    def _finish_confirming(self, connection: Connection) -> None:
        deadline = time.monotonic() + _QUIET_SECONDS
        while self._unconfirmed and time.monotonic() < deadline:
            connection.exchange(_NAP_SECONDS)  # What comes now is not acked, so it comes again.
            self._store_confirmed(connection)

    def _store(self, connection: Connection, rows: list[Row]) -> None:
        if rows:
            self._persist(connection, lambda: self.backlog.add(rows))
            self._context.wake()
            self._repeats.note(rows)

    def _persist(self, connection: Connection, write: Callable[[], None]) -> None:
        """In an outage of the store the connection stays open, since its window holds messages too."""
        while True:
            try:
                return write()
            except Unavailable as outage:
                self._pause(connection, outage)

    def _pause(self, connection: Connection, reason: Unavailable) -> None:
        self._report(reason)
        with suppress(Unavailable):  # The next read will meet it too.
            connection.keep_alive()
        if self._stopping.wait(_NAP_SECONDS):
            raise _Stopped

    def _report(self, trouble: Exception | None) -> None:
        self.trouble = trouble
        self.has_tried.set()
