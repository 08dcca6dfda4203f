"""One topology over time: its latest rates, and its last hour."""

from array import array
from collections import defaultdict, deque
from collections.abc import Sequence
from math import inf, isnan, nan
from typing import Any

from msgspec import Struct

from cluster.web.metrics.bottleneck import Bottleneck, find_bottleneck
from cluster.web.metrics.rates import Reading, TaskRates, rates_between, reading_of
from topology.api.reports import TaskReport

WINDOW_SAMPLES = 6
HISTORY_SECONDS = 3600
POINT_SECONDS = 2
_SERIES = (
    "throughput",
    "emitted",
    "failed",
    "timed_out",
    "p50",
    "p95",
    "p99",
    "capacity",
    "back_pressure",
    "lag",
)


class Live(Struct):
    graph: dict[str, Any]
    components: dict[str, Reading]
    bottleneck: Bottleneck | None


class Watch:
    """One thread samples. Any may read."""

    def __init__(self) -> None:
        self.live = Live({}, {}, None)
        self._windows: dict[int, deque[TaskReport]] = {}
        self._points: dict[str, deque[tuple[int, array[float]]]] = {}
        self._point_at = -inf

    def sample(self, graph: dict[str, Any], reports: Sequence[TaskReport], now: float) -> None:
        """Call it about once a second. `now` is in seconds since the epoch."""
        self._windows = {report.task: self._window_with(report) for report in reports}
        rates: defaultdict[str, list[TaskRates]] = defaultdict(list)
        latest: defaultdict[str, list[TaskReport]] = defaultdict(list)
        for _, window in sorted(self._windows.items()):
            rates[window[-1].component].append(rates_between(window[0], window[-1]))
            latest[window[-1].component].append(window[-1])
        readings = {name: reading_of(rates[name], latest[name]) for name in rates}
        sources = {it["name"]: [each["source"] for each in it["inputs"]] for it in graph["components"]}
        self.live = Live(graph, readings, find_bottleneck(sources, readings))
        if not 0 <= now - self._point_at < POINT_SECONDS:
            self._point_at = now
            self._points = {name: self._history_with(name, readings.get(name), int(now)) for name in sources}

    def history(self, component: str, since: float) -> dict[str, list[float | None]]:
        """A list for each series, and one of times."""
        points = [point for point in self._points.get(component, deque()).copy() if point[0] > since]
        series = {name: [_shown(row[at]) for _, row in points] for at, name in enumerate(_SERIES)}
        return {"time": [time for time, _ in points], **series}

    def _window_with(self, report: TaskReport) -> deque[TaskReport]:
        window = self._windows.get(report.task)
        if not window or window[-1].measures.born != report.measures.born:
            window = deque(maxlen=WINDOW_SAMPLES)
        window.append(report)
        return window

    def _history_with(
        self, component: str, reading: Reading | None, now: int
    ) -> deque[tuple[int, array[float]]]:
        points = self._points.get(component, deque(maxlen=HISTORY_SECONDS // POINT_SECONDS))
        while points and points[-1][0] >= now:  # The wall clock was set back.
            points.pop()
        while points and points[0][0] < now - HISTORY_SECONDS:
            points.popleft()
        is_known = reading and not all(task.is_silent for task in reading.tasks)
        values = (getattr(reading, name) if is_known else None for name in _SERIES)
        points.append((now, array("f", [nan if it is None else it for it in values])))
        return points


def _shown(value: float) -> float | None:
    return None if isnan(value) else float(f"{value:.6g}")
