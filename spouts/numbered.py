"""What spouts over numbered records share: emitting, locating and resuming."""

from collections.abc import Generator, Iterator, Sequence
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from spouts.shares import Bookmark, Share
from topology.api.components import Contents, Places, Spout
from topology.api.context import Context
from topology.api.errors import BadSetting, EmitError
from topology.api.tuples import Column
from topology.connect.progress import Offsets

# An id is the index of its source, then this many bits for the record's number.
_NUMBER_BITS = 40
_NUMBER_MASK = (1 << _NUMBER_BITS) - 1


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
        self._unvouched: set[Share] = set()
        self._unread: dict[str, bool] = {}
        self._steps = self._run()

    def next_tuple(self) -> None:
        next(self._steps, None)

    def ack_many(self, ids: Sequence[Any]) -> None:
        acked = np.asarray(ids, np.int64)
        for share, where in self._by_share(acked):
            share.finished(acked[where] & _NUMBER_MASK)
            self._unsaved.add(share)

    def locate_many(self, ids: Sequence[Any]) -> Places:
        emitted = np.asarray(ids, np.int64)
        lanes: list[str] = []
        indexes, numbers = np.empty_like(emitted), emitted & _NUMBER_MASK
        for share, where in self._by_share(emitted):
            indexes[where] = share.lanes_of(numbers[where]) + len(lanes)
            lanes += share.lanes
        self._vouch()
        return Places(lanes, indexes, numbers)

    def backlogs(self) -> dict[str, bool] | None:
        return dict(self._unread)

    def commit(self) -> None:
        if self._unsaved:
            bookmarks = {each.key: each for share in self._unsaved for each in share.bookmarks}
            self._context.positions.save(msgspec.to_builtins(bookmarks))
            self._unsaved.clear()

    def close(self) -> None:
        self._steps.close()

    def _run(self) -> Generator[None]:
        yield from self._read()
        self._unread = dict.fromkeys(self._unread, False)
        self.finish()

    def _read(self) -> Iterator[None]:
        """Emits through `_deal`, and yields wherever `next_tuple` should return."""
        raise NotImplementedError

    def _share(self, source: str, tasks: int) -> Share:
        earlier = self._earlier.get(source, ())
        self._shares.append(
            share := Share(len(self._shares), source, self._context.task_index, tasks, earlier)
        )
        self._note_unread(share, True)
        return share

    def _note_unread(self, share: Share, has_more: bool) -> None:
        self._unread.update(dict.fromkeys(share.lanes, has_more))

    def _by_share(self, ids: Offsets) -> Iterator[tuple[Share, NDArray[np.bool_] | slice]]:
        if len(self._shares) == 1:
            yield self._shares[0], slice(None)
            return
        sources = ids >> _NUMBER_BITS
        for index in np.flatnonzero(np.bincount(sources)):
            yield self._shares[index], sources == index

    def _vouch(self) -> None:
        """Saves witnesses before state can see their records, or a changed source would pass for a replay."""
        if self._unvouched and not self._context.dry_run:
            for share in self._unvouched:
                for bookmark in share.bookmarks:
                    bookmark.is_located = True
            self._unsaved |= self._unvouched
            self.commit()
            self._unvouched.clear()

    def _deal(
        self, share: Share, numbers: Offsets, columns: Sequence[Column], contents: Contents
    ) -> Iterator[None]:
        """Emits the records, as many a step as there is room for."""
        if len(numbers):
            self._unvouched.add(share)
        else:
            self._context.wake()  # Nothing was emitted, but the spout is not idle.
            yield
        start = 0
        while start < len(numbers):
            part = slice(start, start + self.wanted)
            share.progress.emitted(numbers[part], int(numbers[part][-1]) + 1)
            ids: Any = numbers[part] | (share.index << _NUMBER_BITS)
            lot = columns if len(ids) == len(numbers) else [column[part] for column in columns]
            try:
                self.emit_columns(lot, ids, contents=contents)
            except EmitError as error:
                raise BadSetting(str(error)) from error  # A restart would only meet the same record.
            start = part.stop
            yield

    def _place_of(self, id: int) -> tuple[str, int]:
        return self._shares[id >> _NUMBER_BITS].source, int(id & _NUMBER_MASK)
