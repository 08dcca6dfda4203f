"""Samples every topology once a second, whether or not anyone is looking, so that there is a history."""

import logging
import threading
import time
from collections.abc import Callable
from typing import Any, NamedTuple, Self

from cluster.pool.job import Phase
from cluster.pool.lifecycle import task_reports
from cluster.pool.operations import Operations
from cluster.pool.refusals import NotFound
from cluster.pool.views import TopologyView
from cluster.web.metrics.watch import Watch
from topology.api.reports import TaskReport

_SAMPLE_SECONDS = 1.0

log = logging.getLogger("topology.monitor")


class Observed(NamedTuple):
    view: TopologyView
    graph: dict[str, Any]
    reports: list[TaskReport]


def observe_pool(pool: Operations) -> list[Observed]:
    sightings = pool.coordinator.sightings
    return [
        Observed(pool.glance(job), job.version.graph, task_reports(job, sightings))
        for job in pool.coordinator.jobs.values()
        if job.phase is not Phase.KILLED
    ]


class Monitor:
    def __init__(self, observe: Callable[[], list[Observed]]) -> None:
        self.observe = observe
        self.watches: dict[str, Watch] = {}
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._keep_sampling, name="monitor", daemon=True)

    def __enter__(self) -> Self:
        self._sample()
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join()

    def watch(self, name: str) -> Watch:
        if not (watch := self.watches.get(name)):
            raise NotFound(f"There are no measurements of a topology {name!r}.")
        return watch

    def _keep_sampling(self) -> None:
        while not self._stopping.wait(_SAMPLE_SECONDS):
            try:
                self._sample()
            except Exception:
                log.exception("The topologies could not be measured.")

    def _sample(self) -> None:
        watches = {}
        for view, graph, reports in self.observe():
            watches[view.name] = watch = self.watches.get(view.name) or Watch()
            watch.sample(graph, reports, time.time())
        self.watches = watches
