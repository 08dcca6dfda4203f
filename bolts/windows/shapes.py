"""The kinds of window, as users declare them. Lengths are seconds or a `timedelta`."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from bolts.windows.aggregates import Aggregate
from bolts.windows.core import NEVER, SECOND, Core
from bolts.windows.counts import Counts
from bolts.windows.hops import Hops
from bolts.windows.sessions import Sessions
from bolts.windows.shelf import Shelf
from bolts.windows.slides import Slides
from topology.api.errors import GraphError

Seconds = float | timedelta

_MAX_SECONDS = 100 * 366 * 86400
_MAX_HOPS = 100_000


def microseconds(name: str, seconds: Any, *, least: int = 1) -> int:
    if isinstance(seconds, timedelta):
        seconds = seconds.total_seconds()
    if isinstance(seconds, bool) or not isinstance(seconds, int | float):
        raise GraphError(f"{name} is a number of seconds or a timedelta, not {seconds!r}.")
    if not least / SECOND <= seconds <= _MAX_SECONDS:
        lowest = "a microsecond" if least else "0"
        raise GraphError(f"{name} is in seconds, from {lowest} to 100 years, so it cannot be {seconds!r}.")
    return round(seconds * SECOND)


class Shape:
    merges = True
    """Whether a window is put together from parts, for which an aggregate needs `merge`."""

    def open(
        self, shelf: Shelf, aggregates: Sequence[Aggregate], *, since: int | None, event_time: bool
    ) -> Core:
        """`since` is the watermark up to which an earlier run has fired."""
        raise NotImplementedError


class Hopping(Shape):
    """Windows of `size` that overlap: one ends at each multiple of `hop`. Storm calls these sliding."""

    def __init__(self, size: Seconds, hop: Seconds, *, empty: bool = False) -> None:
        self.size = microseconds("A window's size", size)
        self.hop = microseconds("A window's hop", hop)
        self.empty = empty
        self.merges = self.hop != self.size
        if self.hop > self.size:
            raise GraphError(f"Hopping({size}, {hop}) would skip tuples. The size comes first, then the hop.")
        if self.size > self.hop * _MAX_HOPS:
            raise GraphError(f"Hopping({size}, {hop}) would put each tuple in over {_MAX_HOPS:,} windows.")

    def __repr__(self) -> str:
        size, hop = self.size / SECOND, self.hop / SECOND
        return f"Hopping({size}, {hop})" if self.merges else f"Tumbling({size})"

    def open(
        self, shelf: Shelf, aggregates: Sequence[Aggregate], *, since: int | None, event_time: bool
    ) -> Core:
        return Hops(shelf, aggregates, self.size, self.hop, NEVER if since is None else since, self.empty)


class Tumbling(Hopping):
    """Windows of `size`, each starting where the last one ended. With `empty`, all of them fire."""

    def __init__(self, size: Seconds, *, empty: bool = False) -> None:
        super().__init__(size, size, empty=empty)


class Sliding(Shape):
    """A window for each tuple, from `size` before it to `delay` after it, both included."""

    def __init__(self, size: Seconds, *slide: Seconds, delay: Seconds = 0) -> None:
        if slide:
            raise GraphError(
                f"Sliding fires for each tuple. To slide by time, use Hopping({size}, {slide[0]})."
            )
        self.size = microseconds("A window's size", size)
        self.delay = microseconds("A window's delay", delay, least=0)

    def __repr__(self) -> str:
        return f"Sliding({self.size / SECOND}, delay={self.delay / SECOND})"

    def open(
        self, shelf: Shelf, aggregates: Sequence[Aggregate], *, since: int | None, event_time: bool
    ) -> Core:
        return Slides(shelf, aggregates, self.size, self.delay, event_time)


class Session(Shape):
    """A window that ends `gap` after its last tuple, or at a multiple of `longest` once it is that old."""

    def __init__(self, gap: Seconds, *, longest: Seconds | None = None) -> None:
        self.gap = microseconds("A session's gap", gap)
        self.longest = None if longest is None else microseconds("A session's longest", longest)

    def __repr__(self) -> str:
        return f"Session({self.gap / SECOND}, longest={self.longest and self.longest / SECOND})"

    def open(
        self, shelf: Shelf, aggregates: Sequence[Aggregate], *, since: int | None, event_time: bool
    ) -> Core:
        return Sessions(shelf, aggregates, self.gap, self.longest)


class CountWindow(Shape):
    """A key's last `size` tuples, after `every` new ones. Without `partial`, only full windows fire."""

    def __init__(self, size: int, every: int | None = None, *, partial: bool = True) -> None:
        self.size = size
        self.every = size if every is None else every
        self.partial = partial
        if not all(type(number) is int and 0 < number < 10**15 for number in (self.size, self.every)):
            raise GraphError(f"{self} needs whole numbers of tuples, from 1.")
        if self.every > self.size:
            raise GraphError(f"{self} would skip tuples. The size comes first, then how often it fires.")

    def __repr__(self) -> str:
        return f"CountWindow({self.size!r}, {self.every!r})"

    def open(
        self, shelf: Shelf, aggregates: Sequence[Aggregate], *, since: int | None, event_time: bool
    ) -> Core:
        return Counts(shelf, aggregates, self.size, self.every, self.partial, event_time)
