"""Event time: how far all the lanes have come."""

from collections.abc import Callable, Mapping, Sequence
from math import inf
from typing import Any

import numpy as np

from bolts.windows.core import END, NEVER, SECOND
from bolts.windows.groups import Integers
from bolts.windows.silence import PRESENT, Silence

_LEAP = 86400 * SECOND


class Watermark:
    """The lowest of the lanes' highest times, less the lateness. It never goes back.

    `live` says whether it goes on with the clock while every lane is quiet. None: if its data is current.
    `saved` is what `saved()` gave in each task whose keys this one may have taken over.
    """

    def __init__(
        self,
        time: Callable[[], float],
        clock: Callable[[], float],
        *,
        lateness: float = 0.0,
        idle_seconds: float = 10.0,
        live: bool | None = None,
        saved: Sequence[Any] = (),
    ) -> None:
        self._time, self._clock = time, clock
        self._lateness, self._idle = round(lateness * SECOND), idle_seconds
        self.value: int = min((it["value"] for it in saved), default=NEVER)
        self._highs: dict[int, int] = _lowest([it["highs"] for it in saved])
        self._lasts: dict[int, int] = _lowest([it["lasts"] for it in saved])
        self._silence = Silence(self._wall, live, [it["silence"] for it in saved])
        self._lanes: set[int] = set()
        """Empty until the sources have reported."""
        self._idle_lanes: set[int] = set()
        self._heard = self._woken = -inf
        """When the last rows came, and the first after a silence."""

    def saved(self) -> Any:
        lanes = {"highs": dict(self._highs), "lasts": dict(self._lasts)}
        return {"value": self.value, "silence": self._silence.saved(), **lanes}

    def rewind(self, saved: Any) -> None:
        """Forgets the times observed since `saved()`, but not that their lane has woken."""
        self.value, self._highs, self._lasts = saved["value"], saved["highs"], saved["lasts"]

    def observe(self, lane: int, times: Integers) -> Integers:
        """Takes a lane's next times. Returns the watermark that each would have met had it come alone."""
        if not len(times):
            return times
        self._note_arrival()
        highs = np.maximum.accumulate(np.r_[self._highs.get(lane, NEVER), self._believed(lane, times)])
        self._highs[lane], self._lasts[lane] = int(highs[-1]), int(times[-1])
        self._idle_lanes.discard(lane)
        others = self._reached(self._lanes - {lane}, END) if self._lanes else NEVER
        marks: Integers = np.maximum(np.minimum(highs, others) - self._lateness, self.value)
        self.value = int(marks[-1])
        self._silence.hear(int(np.maximum(times, marks[:-1]).min()), int(highs[-1]))
        return marks[:-1]

    def advance(self, quiet: Mapping[int, float] | None) -> None:
        self._lanes = set(quiet or ())
        if not quiet:
            return
        for lane in self._highs.keys() - quiet.keys():
            del self._highs[lane], self._lasts[lane]
        silence = min(quiet.values())
        self._idle_lanes = {lane for lane in quiet if self._is_idle(lane, quiet[lane], silence)}
        reached = self._reached(self._lanes, NEVER)
        if silence >= self._idle:
            reached = max(reached, self._silence.time_after(silence - self._idle))
        self.value = max(self.value, reached - self._lateness)

    def _reached(self, lanes: set[int], default: int) -> int:
        return min((self._highs.get(lane, NEVER) for lane in lanes - self._idle_lanes), default=default)

    def _note_arrival(self) -> None:
        now = self._clock()
        if now - self._heard >= self._idle:
            self._woken, self._idle_lanes = now, set()
        self._heard = now

    def _believed(self, lane: int, times: Integers) -> Integers:
        """A time in the future, or a day past the lane's others, may be a slip. The next must confirm it."""
        wall, high, last = self._wall(), self._highs.get(lane, NEVER), self._lasts.get(lane, NEVER)
        steps = np.diff(times, prepend=times[0] if last == NEVER else last)
        if times.max() <= wall + PRESENT and steps.max() <= _LEAP:
            return times
        believed = []
        for time in times.tolist():
            trusted = time
            if time > wall + PRESENT:
                # A device with a fast clock confirms itself, so beside sound ones it counts as the present.
                # But a whole lane may be ahead, as local times east of Greenwich are.
                trusted = min(time, last, wall if NEVER < high <= wall + PRESENT else END)
            elif last != NEVER and time > max(last, high) + _LEAP:
                trusted = last
            believed.append(trusted)
            high, last = max(high, trusted), time
        return np.array(believed, np.int64)

    def _is_idle(self, lane: int, quiet: float, silence: float) -> bool:
        """Only a lane that the others went on without is idle, so lanes that pause together lose nothing."""
        alone = quiet - silence if lane in self._highs else quiet
        return min(alone, self._clock() - self._woken) >= self._idle

    def _wall(self) -> int:
        return round(self._time() * SECOND)


def _lowest(notes: Sequence[Mapping[int, int]]) -> dict[int, int]:
    lanes = set[int]().union(*notes)
    return {lane: min(note.get(lane, NEVER) for note in notes) for lane in lanes}
