"""The tasks' totals as Prometheus metrics. Each task has its own series, since each restarts by itself."""

from collections.abc import Iterator
from math import inf

import msgspec
from prometheus_client import Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from cluster.web.metrics.monitor import Monitor, Observed
from topology.api.measures import BOUNDS, Histogram
from topology.api.reports import TaskReport

_FAMILIES = {
    "healthy": ("gauge", "1 unless the topology's status is unhealthy."),
    "state": ("gauge", "1, for the state that the topology is in."),
    "bottleneck": ("gauge", "1, for the component that limits the flow."),
    "worker_restarts": ("counter", "Restarts of a worker in this run."),
    "executed": ("counter", "Tuples that a bolt was called with."),
    "emitted": ("counter", "Tuples emitted."),
    "acked": ("counter", "Tuples that a bolt finished, or messages of a spout whose tree is finished."),
    "failed": ("counter", "Failures, without timeouts."),
    "timed_out": ("counter", "Tuples that were neither acked nor failed in time."),
    "replayed": ("counter", "Messages that the engine sent again."),
    "dead_lettered": ("counter", "Dead letters, at the task that began their tree."),
    "sent": ("counter", "Tuples sent to a subscriber."),
    "busy_seconds": ("counter", "Time spent working."),
    "held_up_seconds": ("counter", "Time for which a subscriber had no room."),
    "at_limit_seconds": ("counter", "Time spent at the limit of unfinished messages."),
    "pending": ("gauge", "Unfinished trees that this task began."),
    "queued": ("gauge", "Tuples in a bolt's queue."),
    "held": ("gauge", "Tuples in an open batch, or awaiting a manual ack."),
    "outage": ("gauge", "1 while the task waits out an outage."),
    "stuck": ("gauge", "1 while the task is in a call that has not returned for a long time."),
    "lag": ("gauge", "Messages at the source that are not finished."),
    "call_seconds": ("histogram", "How long the bolt's call took, for each tuple."),
    "tree_seconds": ("histogram", "From a spout's emit until the whole tree was finished."),
    "counter": ("counter", "What components count with context.count."),
    "gauge": ("gauge", "What components set in context.gauges."),
}
# Every series costs Prometheus memory, so it gets three buckets in a decade where we keep ten.
_SHOWN_BOUNDS = [float(f"{step}e{power}") for power in range(-6, 3) for step in (1, 2.5, 5)]

_Labels = dict[str, str]
_Sample = tuple[str, _Labels, float | Histogram]


class TopologyCollector(Collector):
    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor

    def collect(self) -> list[Metric]:
        families = {name: Metric(f"topology_{name}", text, kind) for name, (kind, text) in _FAMILIES.items()}
        for observed in self._monitor.observe():
            for name, labels, value in self._samples(observed):
                _add(families[name], {"topology": observed.view.name} | labels, value)
        return list(families.values())

    def _samples(self, observed: Observed) -> Iterator[_Sample]:
        view, first_tasks = observed.view, dict[str, int]()
        yield "healthy", {}, view.healthy
        yield "state", {"state": view.state}, 1
        if (watch := self._monitor.watches.get(view.name)) and (found := watch.live.bottleneck):
            yield "bottleneck", {"component": found.component, "cause": found.cause.value}, 1
        for worker in view.workers:
            yield "worker_restarts", {"worker": str(worker.index)}, worker.restarts
        for report in sorted(observed.reports, key=lambda it: it.task):
            index = report.task - first_tasks.setdefault(report.component, report.task)
            for name, labels, value in _task_samples(report):
                yield name, {"component": report.component, "task": str(index)} | labels, value


def _task_samples(report: TaskReport) -> Iterator[_Sample]:
    measures, gauges = report.measures, dict(report.gauges)
    plain = msgspec.structs.asdict(report.counters) | {
        "busy_seconds": measures.busy,
        "at_limit_seconds": measures.at_limit,
        "pending": report.pending,
        "queued": report.queued,
        "held": report.held,
        "outage": bool(report.outage),
        "stuck": bool(report.stuck),
        "lag": gauges.pop("lag", None),
        "tree_seconds" if report.is_spout else "call_seconds": measures.latency,
    }
    yield from ((name, {}, value) for name, value in plain.items() if value is not None)
    for name, label, values in (
        ("sent", "subscriber", measures.sent),
        ("held_up_seconds", "subscriber", measures.held_up),
        ("counter", "name", measures.counted),
        ("gauge", "name", gauges),
    ):
        yield from ((name, {label: key}, value) for key, value in values.items())


def _add(family: Metric, labels: _Labels, value: float | Histogram) -> None:
    if not isinstance(value, Histogram):
        family.add_sample(family.name + "_total" * (family.type == "counter"), labels, float(value))
        return
    uppers = (*BOUNDS, inf)
    for bound in (*_SHOWN_BOUNDS, inf):
        count = sum(count for bucket, count in value.counts.items() if uppers[bucket] <= bound)
        family.add_sample(f"{family.name}_bucket", labels | {"le": floatToGoString(bound)}, count)  # type: ignore[no-untyped-call]
    family.add_sample(f"{family.name}_count", labels, count)
    family.add_sample(f"{family.name}_sum", labels, value.seconds)
