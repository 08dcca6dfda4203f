"""What spouts over numbered records share: dealing them among tasks, and resuming.

Of `n` tasks, task `i` takes the records whose number leaves `i` when divided by `n`. It saves a bookmark:
all of its records below this number are done. Bookmarks from runs with another `n` stay true, so a
change of parallelism neither repeats nor skips what they cover.
"""

from __future__ import annotations

from collections.abc import Generator, Iterator, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from topology.api.components import Contents, Spout
from topology.api.context import Context
from topology.api.errors import BadSetting, EmitError
from topology.api.tuples import Column
from topology.connect.progress import Offsets, Progress

# An id is the index of its source, then this many bits for the record's number.
_NUMBER_BITS = 40
_NUMBER_MASK = (1 << _NUMBER_BITS) - 1

START_AFRESH = "To start from the beginning, run with --reset (reset=True in a LocalCluster)."


class Witness(NamedTuple):
    """Shows whether a source is still the same: how far it was read, and a checksum taken there."""

    extent: int
    checksum: int


class Bookmark(msgspec.Struct):
    source: str
    task: int
    tasks: int
    done_below: int = 0
    witness: Witness = Witness(0, 0)

    @property
    def key(self) -> str:
        return f"{self.task}/{self.tasks} {self.source}"


class Share:
    """One task's part of one source."""

    def __init__(self, index: int, fresh: Bookmark, earlier: Sequence[Bookmark]) -> None:
        self.index = index
        self.bookmark = next((each for each in earlier if each.key == fresh.key), fresh)
        self.progress = Progress(0)
        self.witnesses = sorted({each.witness for each in earlier})
        """What earlier runs saw. The spout must check them, since it skips records on their word."""
        self._earlier = [(each.task, each.tasks, each.done_below) for each in earlier]

    def owed(self, numbers: Offsets) -> NDArray[np.bool_]:
        """Which of these increasing numbers are this task's, and were not done in an earlier run."""
        owed: NDArray[np.bool_] = numbers % self.bookmark.tasks == self.bookmark.task
        for task, tasks, done_below in self._earlier:
            if numbers[0] < done_below:
                owed &= (numbers >= done_below) | (numbers % tasks != task)
        return owed

    def saw(self, witness: Witness) -> None:
        self.bookmark.witness = max(self.bookmark.witness, witness)

    def finished(self, numbers: Offsets) -> None:
        self.progress.finished(numbers)
        self.bookmark.done_below = max(self.bookmark.done_below, self.progress.position)


class NumberedSpout(Spout):
    """Subclasses write `_read`."""

    thread_bound = False

    def open(self, context: Context) -> None:
        self._context = context
        self._earlier: dict[str, list[Bookmark]] = {}
        for bookmark in msgspec.convert(list(context.positions.load().values()), list[Bookmark]):
            self._earlier.setdefault(bookmark.source, []).append(bookmark)
        self._shares: list[Share] = []
        self._unsaved: set[Share] = set()
        self._steps = self._run()

    def next_tuple(self) -> None:
        next(self._steps, None)

    def ack_many(self, ids: Sequence[Any]) -> None:
        acked = np.asarray(ids, np.int64)
        sources = acked >> _NUMBER_BITS
        for index in np.flatnonzero(np.bincount(sources)):
            self._shares[index].finished(acked[sources == index] & _NUMBER_MASK)
            self._unsaved.add(self._shares[index])

    def commit(self) -> None:
        if self._unsaved:
            bookmarks = {share.bookmark.key: share.bookmark for share in self._unsaved}
            self._context.positions.save(msgspec.to_builtins(bookmarks))
            self._unsaved.clear()

    def close(self) -> None:
        self._steps.close()

    def _run(self) -> Generator[None, None, None]:
        yield from self._read()
        self.finish()

    def _read(self) -> Iterator[None]:
        """Emits through `_deal`, and yields wherever `next_tuple` should return."""
        raise NotImplementedError

    def _share(self, source: str, tasks: int) -> Share:
        fresh = Bookmark(source, self._context.task_index, tasks)
        self._shares.append(Share(len(self._shares), fresh, self._earlier.get(source, ())))
        return self._shares[-1]

    def _deal(
        self, share: Share, numbers: Offsets, columns: Sequence[Column], contents: Contents
    ) -> Iterator[None]:
        """Emits the records, as many a step as there is room for."""
        if not len(numbers):
            self._context.wake()  # Nothing was emitted, but the spout is not idle.
            yield
        start = 0
        while start < len(numbers):
            part = slice(start, start + self.wanted)
            share.progress.emitted(numbers[part], int(numbers[part][-1]) + 1)
            ids: Any = numbers[part] | (share.index << _NUMBER_BITS)
            try:
                self.emit_columns([column[part] for column in columns], ids, contents=contents)
            except EmitError as error:
                raise BadSetting(str(error)) from error  # A restart would only meet the same record.
            start = part.stop
            yield

    def _locate(self, id: int) -> tuple[str, int]:
        return self._shares[id >> _NUMBER_BITS].bookmark.source, int(id & _NUMBER_MASK)
