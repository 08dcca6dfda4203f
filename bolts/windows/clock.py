"""Processing time: the wall clock, made to never go back."""

from collections.abc import Callable

from bolts.windows.core import NEVER, SECOND

_PACE = 0.9


class ProcessingTime:
    """After the wall clock steps back, it goes on a little slow until that has caught up.

    So no window opens twice, and none waits for the length of the step.
    """

    def __init__(self, time: Callable[[], float], clock: Callable[[], float], saved: int | None) -> None:
        self._time, self._clock = time, clock
        self.latest = NEVER if saved is None else saved
        self._anchor = self.latest, clock()

    @property
    def lead(self) -> float:
        """By how many seconds it is ahead of the wall clock."""
        return self.latest / SECOND - self._time()

    def now(self) -> int:
        wall, clock = round(self._time() * SECOND), self._clock()
        paced = self._anchor[0] + int((clock - self._anchor[1]) * _PACE * SECOND)
        if wall >= paced:
            self._anchor = wall, clock
        self.latest = max(wall, paced, self.latest)
        return self.latest
