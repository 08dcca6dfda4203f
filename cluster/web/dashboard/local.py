"""The dashboard of `run --ui`: the pool's routes, as far as they make sense for one job in this process."""

import logging
import os
import secrets
import socket
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

import msgspec
from fastapi import APIRouter, Depends, Response

from cluster.client import DEFAULT_PORT
from cluster.pool.logbook import Page
from cluster.pool.refusals import NotFound
from cluster.pool.slots.transcript import stamped
from cluster.pool.taps import Taps
from cluster.pool.views import TopologyView, WorkerView
from cluster.web.app import make_base_app
from cluster.web.dashboard.logins import Logins
from cluster.web.gate import Gate
from cluster.web.listeners import LOOPBACK, serving
from cluster.web.metrics.monitor import Monitor, Observed
from cluster.web.routes import Count, LetterLimit, Seconds, json_reply, letters_reply
from cluster.wire.control import DRAIN_SECONDS
from cluster.wire.display import displayable
from cluster.wire.keys import find_token
from cluster.worker.output import BriefFormatter
from cluster.worker.tap import Tap
from local_cluster import LocalJob
from topology.api.errors import TopologyFailed
from topology.api.secrets import redact
from topology.runtime.logs import show_logs

_KEPT_LINES = 2000
_LONGEST_LINE = 4000

log = logging.getLogger("topology")


@contextmanager
def local_dashboard(submit: Callable[[], LocalJob]) -> Iterator[LocalJob]:
    token = find_token() if os.environ.get("TOPOLOGY_TOKEN") else secrets.token_urlsafe(32)
    logins, recent = Logins(token), _RecentLog()
    show_logs()
    log.addHandler(recent)
    run = _Run(submit())
    with ExitStack() as stack:
        stack.callback(log.removeHandler, recent)
        app = make_base_app(stack.enter_context(Monitor(run.observe)), logins, is_local=True)
        app.include_router(_routes(run, recent))
        url = stack.enter_context(serving(Gate(app, logins), LOOPBACK, None, token, DEFAULT_PORT + 1))
        log.info("Dashboard: %s%s", url, logins.new_link())
        yield run.job


class _RecentLog(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.setFormatter(BriefFormatter())
        self._lines: deque[tuple[int, str]] = deque([(0, "")], maxlen=_KEPT_LINES)

    def emit(self, record: logging.LogRecord) -> None:
        for line in displayable(self.format(record)).splitlines():
            self._lines.append((self._lines[-1][0] + 1, stamped("worker 0", line[:_LONGEST_LINE])))

    def read(self, cursor: int, tail: int) -> Page:
        lines = self._lines.copy()
        return Page([line for number, line in lines if number > cursor][-tail:], lines[-1][0], False)


class _Run:
    def __init__(self, job: LocalJob) -> None:
        self.job = job
        self.taps = Taps()
        self._graph = job.topology.describe()
        self._tap = Tap(job.name)
        job.observe(self._tap.observe)

    def observe(self) -> list[Observed]:
        self.tend_taps()
        return [Observed(self.view(), self._graph, self.job.reports())]

    def tend_taps(self) -> None:
        with suppress(IndexError):  # Another thread has just taken them.
            self.taps.add(self._tap.drain())
        self._tap.components = self.taps.components(self.job.name)

    def view(self) -> TopologyView:
        status, topology = self.job.status(), self.job.topology
        tasks = [f"{name}[{index}]" for name, ids in topology.task_ids.items() for index in range(len(ids))]
        worker = WorkerView(
            index=0, pid=os.getpid(), host=socket.gethostname(), tasks=tasks, restarts=0, last_fault=None
        )
        return TopologyView(
            name=topology.name,
            state=self.job.mode.value,
            fault=None,
            guarantee=topology.config.guarantee.value,
            workers=[worker],
            **msgspec.structs.asdict(status),
        )


def _routes(run: _Run, recent: _RecentLog) -> APIRouter:
    job = run.job

    def require_ours(name: str) -> None:
        if name != job.name:
            raise NotFound(redact(f"This run is of {job.name!r}, not of {name!r}."))

    router = APIRouter(prefix="/api/topologies/{name}", dependencies=[Depends(require_ours)])

    @router.get("")
    def status() -> Response:
        return json_reply(msgspec.structs.replace(run.view(), dead_letters=job.letters.count()))

    @router.post("/activate")
    def activate() -> Response:
        job.activate()
        return json_reply({"state": job.mode})

    @router.post("/deactivate")
    def deactivate() -> Response:
        job.deactivate()
        return json_reply({"state": job.mode})

    @router.post("/kill")
    def kill(wait: Seconds = DRAIN_SECONDS) -> Response:
        def drain() -> None:
            with suppress(TopologyFailed):  # The thread that waits for the run reports it.
                job.kill(wait)

        threading.Thread(target=drain, daemon=True).start()
        return json_reply({"state": "draining"})

    @router.get("/logs")
    def logs(cursor: Count = 0, tail: Count = 0) -> Response:
        return json_reply(recent.read(cursor, tail)._asdict())

    @router.get("/tap")
    def tap(component: str, cursor: int | None = None) -> Response:
        samples, cursor = run.taps.read(job.name, component, cursor)
        run.tend_taps()
        return json_reply({"samples": samples, "cursor": cursor, "state": job.mode})

    @router.get("/dead-letters")
    def dead_letters(skip: Count = 0, limit: LetterLimit = 1000) -> Response:
        return letters_reply(job.letters.read(skip=skip, limit=limit))

    @router.post("/dead-letters/replay")
    def replay() -> Response:
        count = job.letters.count()
        job.replay_dead_letters()
        return json_reply({"count": count, "state": job.mode})

    @router.post("/dead-letters/purge")
    def purge() -> Response:
        return json_reply({"count": job.letters.purge()})

    return router
