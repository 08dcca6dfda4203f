"""Offers a machine's slots to a pool: reports what runs in them, and takes the coordinator's orders.

The host, not the worker, says that a worker lives, so a bolt that blocks cannot make it look dead.
While the coordinator is away, the workers go on as they were last told.
"""

import logging
import socket
import threading
import time
from collections.abc import Callable
from contextlib import closing
from itertools import count
from math import inf
from pathlib import Path

import msgspec

from cluster.client import Client, Refused
from cluster.pool.slots.child import StartChild
from cluster.pool.slots.rack import Rack
from cluster.wire.control import DRAIN_SECONDS, HostReport, Orders
from topology.api.errors import Unavailable
from topology.connect.url import is_loopback
from topology.store import jobs
from topology.store.opening import is_shared, open_database
from topology.store.schema import require_known_format

_REPORT_SECONDS = 0.5
_CALL_SECONDS = 3.0
_ORDERS_SECONDS = 2.0
_STORE_SECONDS = 2.0
_LEAVING_SECONDS = DRAIN_SECONDS + 5
_TOO_LARGE = 413

log = logging.getLogger("topology.host")


class Host:
    def __init__(
        self,
        client: Client,
        id: str,
        folder: Path,
        slots: int,
        start_child: StartChild,
        state_url: str | None = None,
        predecessor: str | None = None,
    ) -> None:
        """`id` is new for each process. `state_url` stands in for the pool's own."""
        self.slots = slots
        self._client = client
        self._id = id
        self._own_state_url = state_url
        self._state_url = self._orders_tag = ""
        self._predecessor = predecessor
        self._changed = threading.Event()
        self._rack = Rack(client, folder, start_child, self._changed.set)
        self._report_numbers = count()
        self._unsent_logs: list[tuple[str, str]] = []
        self._heard_at = time.monotonic()
        self._is_connected = False
        # A host that could not reach the store would stall each topology that was placed on it.
        self._reaches_store = is_loopback(client.host)
        self._last_notice = ""
        self._leaving_since = inf
        self._failure: Exception | None = None

    def leave(self) -> None:
        """The coordinator drains what runs here, and then `run` returns. Safe in a signal handler."""
        self._leaving_since = min(self._leaving_since, time.monotonic())

    def leave_or_hurry(self) -> None:
        """As `leave`, but a second call ends the drain."""
        self._leaving_since = -inf if self._is_leaving else time.monotonic()

    def run(self, patience: float = inf) -> None:
        """It also returns once it has no workers, and has had no coordinator for `patience` seconds."""
        for step in (self._take_orders, self._consult_store):
            threading.Thread(target=self._repeat, args=[step], daemon=True).start()
        while True:
            self._changed.clear()
            self._report()
            now = time.monotonic()
            cannot_drain = not self._is_connected or now - self._leaving_since > _LEAVING_SECONDS
            self._rack.tend(stop_all=bool(self._failure) or (self._is_leaving and cannot_drain))
            if self._rack.is_idle and (self._is_leaving or self._failure or now - self._heard_at > patience):
                break
            self._changed.wait(_REPORT_SECONDS)
        if self._failure:
            raise self._failure
        self._report()

    @property
    def _is_leaving(self) -> bool:
        return self._leaving_since < inf

    def _report(self) -> None:
        sightings = self._rack.sightings()  # First, so that a worker's end does not overtake its last lines.
        self._unsent_logs = self._unsent_logs or self._rack.transcript.take()
        report = HostReport(
            id=self._id,
            number=next(self._report_numbers),
            predecessor=self._predecessor,
            name=socket.gethostname(),
            slots=self.slots if self._reaches_store else 0,
            is_beside_pool=is_loopback(self._client.host),
            leaving=self._is_leaving,
            sightings=sightings,
            logs=self._unsent_logs if self._is_connected else [],
            samples=self._rack.take_samples(),
        )
        try:
            self._client.post("hosts", body=report, timeout=_CALL_SECONDS)
        except Refused as refusal:
            if refusal.status != _TOO_LARGE:  # Those were huge samples, and the next report has none.
                self._failure = refusal
        except Unavailable as error:
            if self._is_connected or not self._last_notice:
                self._tell(str(error))
            self._is_connected = False
        else:
            if report.slots:
                self._tell(f"joined the pool at {self._client.host} with {report.slots} slots")
            self._heard_at, self._is_connected = time.monotonic(), True
            self._unsent_logs = self._unsent_logs[len(report.logs) :]
            self._rack.forget(report.sightings)

    def _repeat(self, step: Callable[[], None]) -> None:
        try:
            while True:
                step()
        except Exception as error:
            self._failure = error

    def _take_orders(self) -> None:
        query = {"unless": self._orders_tag, "wait": _ORDERS_SECONDS}
        path = ("hosts", self._id, "orders")
        try:
            answer = self._client.request("GET", path, query, None, _ORDERS_SECONDS + _CALL_SECONDS)
            if orders := msgspec.json.decode(answer, type=Orders | None):
                self._state_url = orders.state_url = self._own_state_url or orders.state_url
                self._rack.obey(orders, may_start=not self._is_leaving and not self._failure)
                self._orders_tag = orders.tag
        except Unavailable, Refused:
            time.sleep(0.1)  # `_report` meets the same trouble, and deals with it.

    def _consult_store(self) -> None:
        """Before it offers slots, and whenever no coordinator can say which workers were replaced."""
        time.sleep(_STORE_SECONDS if self._reaches_store else 0.2)
        if not is_shared(self._state_url) or (self._reaches_store and self._is_connected):
            return
        lives = {sighting.life for sighting in self._rack.sightings()}
        try:
            with closing(open_database(self._state_url)) as database:
                require_known_format(database)
                with database.transaction(writes=False) as sql:
                    self._rack.dismiss(lives - jobs.all_lives(sql))
            self._reaches_store = True
        except Unavailable as error:
            if not self._reaches_store:
                remedy = "If it has another address from here, give that with --state."
                self._tell(f"This host offers no slots yet, since {error}. {remedy}")
                time.sleep(_STORE_SECONDS)

    def _tell(self, notice: str) -> None:
        if notice != self._last_notice:
            self._last_notice = notice
            log.info("%s", notice)
