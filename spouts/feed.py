"""Runs an iterator in a thread of its own, so that rows and acks never wait for it to wake up."""

import threading
from collections import deque
from collections.abc import Callable, Iterable
from itertools import repeat, starmap
from typing import Any

from spouts.rows import as_it_is_now
from topology.engine.codec import SCALARS

# Long enough that a quick iterator never looks idle, which keeps runs on a fake clock repeatable.
_PATIENCE_SECONDS = 0.005


class Feed:
    """Reads ahead by no more rows than were last asked for."""

    def __init__(self, make_rows: Callable[[], Iterable[Any]], wake: Callable[[], None], room: int) -> None:
        self._wake = wake
        self._room = room
        self._rows: deque[Any] = deque()
        self._changed = threading.Condition()
        self._awaited = self._was_empty = self._ended = self._stopped = False
        self.error: BaseException | None = None
        """What the iterator raised, if that is why it ended."""
        threading.Thread(target=self._run, args=[make_rows], name="feed", daemon=True).start()

    def take(self, room: int) -> list[Any] | None:
        """The rows that have come, or None after the last."""
        with self._changed:
            # Set before looking, so that a row which comes just too late is still announced.
            self._awaited = True
            if not self._was_empty:
                self._changed.wait_for(lambda: self._rows or self._ended, _PATIENCE_SECONDS)
            rows = list(starmap(self._rows.popleft, repeat((), len(self._rows))))
            self._was_empty, self._room = not rows, room
            self._changed.notify()
            return None if self._ended and not rows else rows

    def stop(self) -> None:
        """Does not wait: the thread ends when the iterator next returns."""
        with self._changed:
            self._stopped, self._room = True, 0
            self._changed.notify()

    def _run(self, make_rows: Callable[[], Iterable[Any]]) -> None:
        rows = self._rows
        try:
            for row in make_rows():
                rows.append(row if type(row) in SCALARS else as_it_is_now(row))
                if self._awaited:
                    self._announce()
                if len(rows) >= self._room and not self._wait_for_room():
                    return
        except BaseException as error:
            self.error = error
        self._announce(ended=True)

    def _announce(self, *, ended: bool = False) -> None:
        with self._changed:
            self._awaited, self._ended = not self._rows, ended
            self._changed.notify()
        self._wake()

    def _wait_for_room(self) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: self._stopped or len(self._rows) < self._room)
            return not self._stopped
