"""What a task did between two of its reports, and the sum of that for a component."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct

from topology.api.measures import BOUNDS, Measures
from topology.api.reports import TaskReport


class TaskRates(Struct, kw_only=True):
    """Counts are per second, and times are shares of the time that passed."""

    task: int
    throughput: float = 0.0
    """A spout's emits, or a bolt's executes."""
    emitted: float = 0.0
    failed: float = 0.0
    timed_out: float = 0.0
    busy: float = 0.0
    at_limit: float = 0.0
    held_up: dict[str, float] = {}
    sent: dict[str, float] = {}
    counted: dict[str, float] = {}
    latencies: dict[int, float] = {}
    queued: int = 0
    held: int = 0
    shared_thread: int | None = None
    outage: str | None = None
    is_stuck: bool = False
    is_silent: bool = False
    """No newer report has come, so its rates are not known."""

    @property
    def back_pressure(self) -> float:
        return max([self.at_limit, *self.held_up.values()])


class Reading(Struct, kw_only=True):
    """One component, over the last few seconds."""

    throughput: float
    emitted: float
    failed: float
    timed_out: float
    capacity: float
    """The share of its time for which the busiest task worked."""
    back_pressure: float
    """The share of its time for which the most hindered task had to wait for those below."""
    p50: float | None
    p95: float | None
    p99: float | None
    lag: float | None
    sent: dict[str, float]
    held_up: dict[str, float]
    counted: dict[str, float]
    counted_totals: dict[str, float]
    tasks: list[TaskRates]


def rates_between(old: TaskReport, new: TaskReport) -> TaskRates:
    """Both are of one life of the task. If no time lies between them, all rates are 0."""
    before, after = old.measures, new.measures
    per_second = 1 / (after.age - before.age) if after.age > before.age else 0.0

    def rate(first: float, last: float) -> float:
        return max(last - first, 0) * per_second

    def rates[K](first: Mapping[K, float], last: Mapping[K, float]) -> dict[K, float]:
        return {key: rate(first.get(key, 0), total) for key, total in last.items()}

    emitted = rate(old.counters.emitted, new.counters.emitted)
    return TaskRates(
        task=new.task,
        throughput=emitted if new.is_spout else rate(old.counters.executed, new.counters.executed),
        emitted=emitted,
        failed=rate(old.counters.failed, new.counters.failed),
        timed_out=rate(old.counters.timed_out, new.counters.timed_out),
        busy=rate(before.busy, after.busy),
        at_limit=rate(before.at_limit, after.at_limit),
        held_up=rates(before.held_up, after.held_up),
        sent=rates(before.sent, after.sent),
        counted=rates(before.counted, after.counted),
        latencies={at: count for at, count in rates(_buckets(before), _buckets(after)).items() if count},
        queued=new.queued,
        held=new.held,
        shared_thread=new.shared_thread,
        outage=new.outage,
        is_stuck=bool(new.stuck),
        is_silent=not per_second,
    )


def reading_of(tasks: Sequence[TaskRates], reports: Sequence[TaskReport]) -> Reading:
    latencies = _add(it.latencies for it in tasks)
    return Reading(
        throughput=sum(it.throughput for it in tasks),
        emitted=sum(it.emitted for it in tasks),
        failed=sum(it.failed for it in tasks),
        timed_out=sum(it.timed_out for it in tasks),
        capacity=max(it.busy for it in tasks),
        back_pressure=max(it.back_pressure for it in tasks),
        p50=percentile(latencies, 0.5),
        p95=percentile(latencies, 0.95),
        p99=percentile(latencies, 0.99),
        lag=_add(it.gauges for it in reports).get("lag"),
        sent=_add(it.sent for it in tasks),
        held_up={
            name: max(it.held_up.get(name, 0) for it in tasks) for each in tasks for name in each.held_up
        },
        counted=_add(it.counted for it in tasks),
        counted_totals=_add(it.measures.counted for it in reports),
        tasks=list(tasks),
    )


def percentile(counts: Mapping[int, float], share: float) -> float | None:
    """The middle of the bucket that holds it, so within about 13%."""
    left = share * sum(counts.values())
    for bucket in sorted(counts):
        if (left := left - counts[bucket]) <= 0:
            return (BOUNDS[max(bucket - 1, 0)] + BOUNDS[min(bucket, len(BOUNDS) - 1)]) / 2
    return None


def _buckets(measures: Measures) -> Mapping[int, float]:
    return measures.latency.counts if measures.latency else {}


def _add[K](parts: Iterable[Mapping[K, float]]) -> dict[K, float]:
    totals: Counter[K] = Counter()
    for part in parts:
        totals.update(part)
    return dict(totals)
