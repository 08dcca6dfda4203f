"""How a source's numbered records are dealt among tasks, and what is saved about them.

Of `n` stripes, stripe `i` has the records whose number leaves `i` when divided by `n`. Its bookmark says that
all of those below a number are done. There is a stripe for each task. Bookmarks from runs with another `n`
stay true, so a change of parallelism neither repeats nor skips what they cover.

State knows a record by its stripe and its number. So once a source's records have been located, it keeps its
stripes, and tasks take those in turn.
"""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from topology.connect.progress import Offsets, Progress

START_AFRESH = "To start from the beginning, run with --reset (reset=True in a LocalCluster)."


class Witness(NamedTuple):
    """Shows whether a source is still the same: how far it was read, and a checksum taken there."""

    extent: int
    checksum: int


class Bookmark(msgspec.Struct):
    source: str
    stripe: int
    stripes: int
    done_below: int = 0
    witness: Witness = Witness(0, 0)
    is_located: bool = False
    early: list[Witness] = []
    """Witnesses from near the start, which show a change soon."""

    @property
    def key(self) -> str:
        """Also the name of its lane."""
        return f"{self.stripe}/{self.stripes} {self.source}"


def witnesses_in(bookmarks: Sequence[Bookmark]) -> list[Witness]:
    return sorted({witness for each in bookmarks for witness in (*each.early, each.witness)})


class Share:
    """One task's part of one source."""

    def __init__(self, index: int, source: str, task: int, tasks: int, earlier: Sequence[Bookmark]) -> None:
        self.index = index
        self.source = source
        self.stripes = next((each.stripes for each in earlier if each.is_located), tasks)
        kept = {each.stripe: each for each in earlier if each.stripes == self.stripes}
        self.bookmarks = [
            kept.get(stripe, Bookmark(source, stripe, self.stripes))
            for stripe in range(task, self.stripes, tasks)
        ]
        self.progress = Progress(0)
        self.witnesses = witnesses_in(earlier)
        """What earlier runs saw. The spout must check them, since it skips records on their word."""
        self._tasks = tasks
        self._own = np.arange(self.stripes) % tasks == task
        self._earlier = [(each.stripe, each.stripes, each.done_below) for each in earlier]

    @property
    def lanes(self) -> list[str]:
        return [bookmark.key for bookmark in self.bookmarks]

    def lanes_of(self, numbers: Offsets) -> Offsets:
        """For each record, which of `lanes` it is in."""
        return numbers % self.stripes // self._tasks

    def owed(self, numbers: Offsets) -> NDArray[np.bool_]:
        """Which of these increasing numbers are this task's, and were not done in an earlier run."""
        owed: NDArray[np.bool_] = (
            np.ones(len(numbers), np.bool_) if self._tasks == 1 else self._own[numbers % self.stripes]
        )
        for stripe, stripes, done_below in self._earlier:
            if numbers[0] < done_below:
                owed &= (numbers >= done_below) | (numbers % stripes != stripe)
        return owed

    def saw(self, witness: Witness) -> None:
        for bookmark in self.bookmarks:
            bookmark.witness = max(bookmark.witness, witness)

    def saw_early(self, witness: Witness) -> None:
        for bookmark in self.bookmarks:
            bookmark.early = sorted({*bookmark.early, witness})

    def finished(self, numbers: Offsets) -> None:
        self.progress.finished(numbers)
        for bookmark in self.bookmarks:
            bookmark.done_below = max(bookmark.done_below, self.progress.position)
