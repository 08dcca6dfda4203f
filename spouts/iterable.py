"""A source that emits the rows of a list, a range, a generator or any other iterable."""

import inspect
import reprlib
import zlib
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import closing
from itertools import compress
from typing import Any, Self

import numpy as np

from spouts.feed import Feed
from spouts.numbered import NumberedSpout
from spouts.rows import columns_of
from spouts.shares import START_AFRESH, Share, Witness
from topology.api.checks import streams_of
from topology.api.components import Contents
from topology.api.errors import BadSetting, GraphError
from topology.api.tuples import Column
from topology.engine.codec import are_plain

Source = Iterable[Any] | Callable[[], Iterable[Any]]

_CHUNK_ROWS = 16_384
_SHARED = (list, tuple, range)
_TEXT = (str, bytes, bytearray, memoryview)

# Unlike repr, it sorts sets, whose order differs from one process to the next.
_STABLE = reprlib.Repr()
_STABLE.maxstring = _STABLE.maxother = _STABLE.maxlong = _STABLE.maxlist = _STABLE.maxdict = 1000


class _Uncopied:
    """Every task's copy of the spout holds the same rows: a list may be huge, and a generator has no copy."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.started = False

    def __deepcopy__(self, memo: object) -> Self:
        return self


class IterableSpout(NumberedSpout):
    """Emits `rows`, or what calling it returns. A row is a list, a tuple, a dict or the one field's value.

    Tasks share a list, a tuple or a range. Anything else can be walked only once, so the first task does.
    """

    def __init__(self, rows: Source, outputs: Sequence[str] = ("value",)) -> None:
        if isinstance(outputs, Mapping) or not streams_of("IterableSpout", outputs):
            raise GraphError('IterableSpout has one stream. List its fields, as in outputs=["id", "name"].')
        if slip := _slip_in(rows):
            raise GraphError(f"IterableSpout cannot read {reprlib.repr(rows)}. {slip}")
        self.outputs = self._fields = tuple(outputs)
        self._rows = _Uncopied(rows)

    def position(self, id: Any) -> str:
        return f"row {self._place_of(id)[1]}"

    def backlogs(self) -> dict[str, bool] | None:
        """An iterator cannot be asked whether it has more, and a lane is named after its first row."""
        return super().backlogs() if self._shares and isinstance(self._rows.source, _SHARED) else None

    def _read(self) -> Iterator[None]:
        source = self._rows.source
        if isinstance(source, _SHARED):
            yield from self._read_chunks(_slices(source), self._context.task_count)
        elif self._context.task_index == 0:
            with closing(self._fed_chunks(source)) as chunks:
                yield from self._read_chunks(chunks, 1)

    def _fed_chunks(self, source: Source) -> Generator[list[Any]]:
        if isinstance(source, Iterator) and self._rows.started:
            raise BadSetting(
                "its iterator was already started in this process, and cannot be wound back. "
                "Give IterableSpout a function that returns the rows."
            )
        self._rows.started = True
        feed = Feed(lambda: _rows_of(source), self._context.wake, self.wanted)
        try:
            while (rows := feed.take(room := self.wanted)) is not None:
                yield rows
                if 0 < len(rows) < room:
                    yield []  # Ends the turn, so that these rows leave before any wait for more.
        finally:
            feed.stop()
        if feed.error:
            raise BadSetting(f"its rows ended with {feed.error!r}.") from feed.error

    def _read_chunks(self, chunks: Iterable[list[Any]], tasks: int) -> Iterator[None]:
        share, first = None, 1
        for rows in chunks:
            if not rows:
                yield
                continue
            # Bare values, the commonest rows, need only this one look.
            is_plain = len(self._fields) == 1 and are_plain(rows)
            columns: list[Column] = [rows] if is_plain else columns_of(rows, self._fields, first)
            # Rows that begin otherwise, such as live readings, are a new source with no bookmarks.
            share = share or self._share(f"rows that begin with {_checksum(columns, 0):08x}", tasks)
            _require_unchanged(share, columns, first)
            numbers = np.arange(first, first + len(rows))
            first += len(rows)
            share.saw(Witness(first - 1, _checksum(columns, -1)))
            if not (owed := share.owed(numbers)).all():
                numbers, columns = numbers[owed], [list(compress(each, owed.tobytes())) for each in columns]
            yield from self._deal(share, numbers, columns, Contents.SCALARS if is_plain else Contents.ANY)
        if share and share.witnesses and share.witnesses[-1].extent >= first:
            raise BadSetting(f"it has fewer rows than the stopped run that it resumes. {START_AFRESH}")


def _slip_in(rows: object) -> str | None:
    if isinstance(rows, _TEXT):
        return "Text would be split into characters: put it in a list, or read a file with FileSpout."
    if isinstance(rows, Set):
        return "A set has no order to resume in: use sorted(rows)."
    if hasattr(rows, "keys"):
        return "That would give only its keys or column names: pass a list of rows."
    if inspect.isasyncgen(rows) or inspect.isasyncgenfunction(rows) or inspect.iscoroutinefunction(rows):
        return "It cannot await: use a plain generator, which may block."
    if not isinstance(rows, Iterable) and not callable(rows):
        return "Give an iterable of rows, or a function that returns one."
    return None


def _rows_of(source: Source) -> Iterable[Any]:
    rows = source if isinstance(source, Iterable) else source()
    if slip := _slip_in(rows):
        raise TypeError(f"the function returned {reprlib.repr(rows)}. {slip}")
    return rows


def _slices(rows: Sequence[Any]) -> Iterator[list[Any]]:
    start = 0
    while chunk := rows[start : start + _CHUNK_ROWS]:
        yield chunk if type(chunk) is list else list(chunk)
        start += len(chunk)


def _checksum(columns: Sequence[Column], at: int) -> int:
    return zlib.crc32(_STABLE.repr([column[at] for column in columns]).encode())


def _require_unchanged(share: Share, columns: Sequence[Column], first: int) -> None:
    for number, checksum in share.witnesses:
        if 0 <= number - first < len(columns[0]) and _checksum(columns, number - first) != checksum:
            raise BadSetting(f"row {number} is not what it was in the run that it resumes. {START_AFRESH}")
