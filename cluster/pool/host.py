"""Offers a machine's slots to a pool, and runs the workers that the coordinator puts there.

The host, not the worker, says that a worker lives, so a bolt that blocks cannot make it look dead.
While the coordinator is away, the workers go on as they were last told.
"""

import logging
import socket
import threading
import time
from collections import deque
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TypeVar

import msgspec

from cluster.client import Client, Refused
from cluster.pool.slots.process import ProcessSlot
from cluster.project import archive
from cluster.wire.control import DRAIN_SECONDS, Assignment, HostReport, Launch, Orders, Sample
from cluster.wire.keys import derive_key
from topology.api.errors import Unavailable
from topology.connect.url import is_loopback

T = TypeVar("T")

_REPORT_SECONDS = 0.5
_CALL_SECONDS = 3.0
_ORDERS_SECONDS = 2.0
_KEPT_LINES = 50_000

log = logging.getLogger("topology.host")


class Host:
    def __init__(
        self, client: Client, id: str, folder: Path, slots: int, state_url: str | None = None
    ) -> None:
        self._client = client
        self._id = id
        self._folder = folder
        self._slot_count = slots
        self._state_url = state_url
        self._slots: dict[int, ProcessSlot] = {}
        self._slots_lock = threading.Lock()
        self._assigned: set[int] = set()
        self._dealt: set[str] = set()
        self._lines: deque[tuple[str, str]] = deque(maxlen=_KEPT_LINES)
        self._samples: deque[Sample] = deque(maxlen=1000)
        self._changed = threading.Event()
        self._heard_at = time.monotonic()
        self._is_connected: bool | None = None
        self._leaving_since: float | None = None
        self._refusal: Refused | None = None

    def leave(self) -> None:
        """The coordinator drains what runs here, and then `run` returns. Safe in a signal handler."""
        self._leaving_since = self._leaving_since or time.monotonic()

    def run(self, patience: float | None = None) -> None:
        """With `patience`, it also returns after that long with neither workers nor a coordinator."""
        threading.Thread(target=self._take_orders, daemon=True).start()
        while True:
            self._changed.clear()
            self._report()
            silence = time.monotonic() - self._heard_at
            must_stop = self._refusal or (
                self._leaving_since
                and (not self._is_connected or time.monotonic() - self._leaving_since > DRAIN_SECONDS + 5)
            )
            with self._slots_lock:
                for life, slot in self._slots.items():
                    slot.tend()
                    if must_stop or life not in self._assigned:
                        slot.stop()
                is_idle = all(slot.sighting.exit_code is not None for slot in self._slots.values())
            if is_idle and (self._leaving_since or self._refusal or (patience and silence > patience)):
                break
            self._changed.wait(_REPORT_SECONDS)
        if self._refusal:
            raise self._refusal
        self._report()

    def _report(self) -> None:
        with self._slots_lock:
            sightings = [msgspec.structs.replace(slot.sighting) for slot in self._slots.values()]
        report = HostReport(
            id=self._id,
            name=socket.gethostname(),
            slots=self._slot_count,
            is_beside_pool=is_loopback(self._client.host),
            leaving=bool(self._leaving_since),
            sightings=sightings,
            logs=_take(self._lines) if self._is_connected else [],
            samples=_take(self._samples),
        )
        try:
            self._client.post("hosts", body=report, timeout=_CALL_SECONDS)
        except Refused as refusal:
            self._refusal = refusal
        except Unavailable as error:
            if self._is_connected is not False:
                log.warning("%s", error)
            self._is_connected = False
            self._lines.extendleft(reversed(report.logs))
        else:
            if not self._is_connected:
                log.info("joined the pool at %s with %d slots", self._client.host, self._slot_count)
            self._heard_at, self._is_connected = time.monotonic(), True
            with self._slots_lock:
                for sighting in sightings:
                    if sighting.exit_code is not None and sighting.life not in self._assigned:
                        del self._slots[sighting.life]

    def _take_orders(self) -> None:
        tag = ""
        while True:
            try:
                query = {"unless": tag, "wait": _ORDERS_SECONDS}
                path = ("hosts", self._id, "orders")
                answer = self._client.request("GET", path, query, None, _ORDERS_SECONDS + _CALL_SECONDS)
                if orders := msgspec.json.decode(answer, type=Orders | None):
                    self._obey(orders)
                    tag = orders.tag
            except (Unavailable, Refused):
                time.sleep(0.1)  # `_report` meets the same trouble, and deals with it.
            except OSError as error:
                log.error("cannot start a worker: %s", error)
                time.sleep(1)

    def _obey(self, orders: Orders) -> None:
        self._assigned = {assignment.life for assignment in orders.assignments}
        for assignment in orders.assignments:
            if assignment.life not in self._slots and not self._leaving_since:
                self._start(assignment, orders)
            if slot := self._slots.get(assignment.life):
                slot.assign(assignment)
        for blow in orders.disturbances:
            if blow.id not in self._dealt and (slot := self._slots.get(blow.life)):
                slot.kill() if blow.pause is None else slot.pause(blow.pause)
        self._dealt = {blow.id for blow in orders.disturbances}
        self._changed.set()

    def _start(self, assignment: Assignment, orders: Orders) -> None:
        version, folder = assignment.version, self._folder / assignment.topology
        project, scratch = folder / version.project[:16], folder / f"worker-{assignment.index}"
        scratch.mkdir(parents=True, exist_ok=True)
        if not project.exists():
            packed = self._client.request("GET", ("projects", version.project), {}, None, 60)
            archive.unpack(packed, version.recipe.file, project)
        launch = Launch(
            assignment=assignment,
            project_directory=str(project),
            scratch_directory=str(scratch),
            state_url=self._state_url or orders.state_url,
            listen=orders.listen if is_loopback(self._client.host) else self._client.own_address,
            pool_host=self._client.host,
            secret_key=derive_key(self._client.token, f"run {assignment.run}"),
        )
        slot = ProcessSlot(
            launch, self._changed.set, partial(self._keep_line, assignment), self._samples.extend
        )
        with self._slots_lock:
            self._slots[assignment.life] = slot

    def _keep_line(self, assignment: Assignment, line: str) -> None:
        now = datetime.now().isoformat(" ", "milliseconds")
        self._lines.append((assignment.topology, f"{now} worker {assignment.index} | {line}"))


def _take(queue: deque[T]) -> list[T]:
    return [queue.popleft() for _ in range(min(len(queue), 10_000))]
