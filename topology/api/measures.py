"""Where a task's time goes. Everything here is a total since the task began, so readers take differences."""

from bisect import bisect_left
from collections.abc import Mapping
from contextlib import suppress
from itertools import islice
from math import inf, isfinite

from msgspec import Struct

from topology.api.secrets import redact

_STEPS = (1, 1.25, 1.6, 2, 2.5, 3.15, 4, 5, 6.3, 8)
BOUNDS = tuple(float(f"{step}e{power}") for power in range(-8, 4) for step in _STEPS)
"""The upper bounds of a histogram's buckets, in seconds. Each is about a quarter above the last."""

MAX_COUNTERS = 200
OTHER_COUNTERS = "(other)"
_LONGEST_NAME = 200
# A password such as "a" must not rename the gauge "lag", which the pool looks up.
_SHORTEST_SECRET = 6


class Histogram(Struct):
    counts: dict[int, int] = {}
    """By index into BOUNDS. The index past its end is for all that took longer."""
    seconds: float = 0.0

    def add(self, seconds: float, count: int) -> None:
        bucket = bisect_left(BOUNDS, seconds)
        self.counts[bucket] = self.counts.get(bucket, 0) + count
        self.seconds += seconds * count


class Measures(Struct, kw_only=True):
    born: float = 0.0
    """Seconds since the epoch. It tells one life of a task from the next, whose totals start again."""
    age: float = 0.0
    busy: float = 0.0
    held_up: dict[str, float] = {}
    """By subscriber, the seconds for which its queue had no room."""
    at_limit: float = 0.0
    """The seconds for which this task had as many unfinished trees as it may."""
    sent: dict[str, int] = {}
    """Tuples, by subscriber."""
    latency: Histogram | None = None
    """A bolt's calls, or a spout's whole trees, counted per tuple."""
    counted: dict[str, float] = {}
    """What the component has told `context.count`."""


class Tallies:
    """A component's own counters."""

    def __init__(self) -> None:
        self._totals: dict[str, float] = {}

    def add(self, name: str, amount: float = 1) -> None:
        if not 0 <= amount < inf:
            raise ValueError(f"A counter only goes up, and {name!r} got {amount}. Use context.gauges.")
        if name not in self._totals:
            # A name made from the data must not fill the memory, nor fail the tuple.
            name = name if len(self._totals) < MAX_COUNTERS else OTHER_COUNTERS
            self._totals.setdefault(name, 0)
        self._totals[name] += amount

    def read(self) -> dict[str, float]:
        """Any thread may call it."""
        shown: dict[str, float] = {}
        for name, total in self._totals.copy().items():
            label = _label(redact(str(name)))
            shown[label] = shown.get(label, 0.0) + float(total)
        return shown


def read_gauges(gauges: Mapping[str, float]) -> dict[str, float]:
    """What can be reported of them. A component may have put anything there."""
    shown = {}
    for name, value in islice(gauges.items(), MAX_COUNTERS):
        with suppress(TypeError, ValueError, OverflowError):
            if isfinite(value):
                shown[_label(redact(str(name), _SHORTEST_SECRET))] = float(value)
    return shown


def _label(name: str) -> str:
    return name[:_LONGEST_NAME].encode(errors="backslashreplace").decode()
