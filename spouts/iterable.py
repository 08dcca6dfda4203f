"""A source that emits the rows of a list, a range, a generator or any other iterable."""

import inspect
import reprlib
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import closing
from itertools import chain, compress, takewhile
from typing import Any, Self

import numpy as np

from spouts.checksums import combined, extended
from spouts.feed import Feed
from spouts.numbered import NumberedSpout
from spouts.rows import columns_of
from spouts.shares import START_AFRESH, Bookmark, Share, Witness, witnesses_in
from topology.api.checks import streams_of
from topology.api.components import Contents
from topology.api.config import Guarantee
from topology.api.errors import BadSetting, GraphError
from topology.api.tuples import Column
from topology.engine.codec import are_plain

Source = Iterable[Any] | Callable[[], Iterable[Any]]

_CHUNK_ROWS = 16_384
_SHARED = (list, tuple, range)
_TEXT = (str, bytes, bytearray, memoryview)
_EARLY_EXTENTS = [1 << power for power in range(14)]
_SAY_WHICH = "Give IterableSpout live=True if each start has new readings, or live=False if it has the same."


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
    `live` says whether each start gives new rows. With None, a generator's rows are compared.
    """

    def __init__(
        self, rows: Source, outputs: Sequence[str] = ("value",), *, live: bool | None = None
    ) -> None:
        if isinstance(outputs, Mapping) or not streams_of("IterableSpout", outputs):
            raise GraphError('IterableSpout has one stream. List its fields, as in outputs=["id", "name"].')
        if slip := _slip_in(rows):
            raise GraphError(f"IterableSpout cannot read {reprlib.repr(rows)}. {slip}")
        if not isinstance(live, bool | None):
            raise GraphError(f"IterableSpout: live is True or False, not {live!r}.")
        self.outputs = self._fields = tuple(outputs)
        self._rows = _Uncopied(rows)
        self._live = False if live is None and isinstance(rows, Collection) else live
        self._is_shared = isinstance(rows, _SHARED) and not live
        self._may_hold_rows = self._is_emptying = False

    def deactivate(self) -> None:
        """Emits the rows that were read ahead, since a live source will not give them again."""
        self._is_emptying = True
        while self._live is not False and self._may_hold_rows:
            self.next_tuple()
        self._is_emptying = False

    def position(self, id: Any) -> str:
        return f"row {self._place_of(id)[1]}"

    def backlogs(self) -> dict[str, bool] | None:
        """An iterator cannot be asked whether it has more, and a lane is named after its first row."""
        return super().backlogs() if self._shares and self._is_shared else None

    def _read(self) -> Iterator[None]:
        source = self._rows.source
        if self._is_shared and isinstance(source, _SHARED):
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
            while (rows := feed.take(room := 0 if self._is_emptying else self.wanted)) is not None:
                self._may_hold_rows = bool(rows or room)
                yield rows
                if 0 < len(rows) < room:
                    yield []  # Ends the turn, so that these rows leave before any wait for more.
        finally:
            self._may_hold_rows = False
            feed.stop()
        if feed.error:
            raise BadSetting(f"its rows ended with {feed.error!r}.") from feed.error

    def _read_chunks(self, chunks: Iterator[list[Any]], tasks: int) -> Iterator[None]:
        held: list[Any] = []
        yield from _fill(held, chunks, 1)
        if not held:
            return
        share = self._share((yield from self._name(held, chunks)), tasks)
        first, sums = 1, [0] * len(self._fields)
        for rows in chain([held], chunks):
            if not rows:
                yield
                continue
            # Bare values, the commonest rows, need only this one look.
            is_plain = len(self._fields) == 1 and are_plain(rows)
            columns: list[Column] = [rows] if is_plain else columns_of(rows, self._fields, first)
            _require_unchanged(share, sums, columns, first)
            for extent in _EARLY_EXTENTS if self._live is None else ():
                if first <= extent < first + len(rows):
                    share.saw_early(Witness(extent, combined(extended(sums, columns, extent + 1 - first))))
            numbers = np.arange(first, first + len(rows))
            first += len(rows)
            sums = extended(sums, columns, len(rows))
            share.saw(Witness(first - 1, combined(sums)))
            if not (owed := share.owed(numbers)).all():
                numbers, columns = numbers[owed], [list(compress(each, owed.tobytes())) for each in columns]
            yield from self._deal(share, numbers, columns, Contents.SCALARS if is_plain else Contents.ANY)
        if share.witnesses and share.witnesses[-1].extent >= first:
            raise BadSetting(f"it has fewer rows than the stopped run that it resumes. {START_AFRESH}")

    def _name(self, held: list[Any], chunks: Iterator[list[Any]]) -> Generator[None, None, str]:
        """Under a new name no row is skipped, and state takes none for a replay."""
        prefix = f"rows that begin with {self._checksum(held[:1]):08x}, reading "
        last = sum(name.startswith(prefix) for name in self._earlier)
        resumes = bool(last) and not self._live
        if resumes and self._live is None:
            resumes = yield from self._repeats(self._earlier[f"{prefix}{last}"], held, chunks)
        return f"{prefix}{last if resumes else last + 1}"

    def _repeats(
        self, earlier: Sequence[Bookmark], held: list[Any], chunks: Iterator[list[Any]]
    ) -> Generator[None, None, bool]:
        """Whether the rows are those of the last run. They are held meanwhile, in case they are new."""
        extent = 0
        for extent, checksum in takewhile(lambda it: it.extent <= _EARLY_EXTENTS[-1], witnesses_in(earlier)):
            yield from _fill(held, chunks, extent)
            if len(held) < extent or self._checksum(held[:extent]) != checksum:
                self._context.log.info("its rows differ from the last run's, so all are new.")
                return False
        # A switch or a heartbeat reads the same every day. Where a repeat is allowed, it beats a loss.
        is_telling = len(set(map(repr, held[:extent]))) == extent > 2
        is_counted = any(each.is_located for each in earlier)
        resumes = is_telling or is_counted or self._context.config.guarantee is not Guarantee.AT_LEAST_ONCE
        verdict = "so the finished ones are skipped" if resumes else "but may be new, so all are emitted"
        say = self._context.log.info if is_telling else self._context.log.warning
        say("its rows begin as in the last run, %s. %s", verdict, _SAY_WHICH)
        return resumes

    def _checksum(self, rows: list[Any]) -> int:
        return combined(extended([0] * len(self._fields), columns_of(rows, self._fields, 1), len(rows)))


def _fill(held: list[Any], chunks: Iterator[list[Any]], count: int) -> Iterator[None]:
    """Reads until there are so many rows, or no more. It yields while it has to wait."""
    while len(held) < count and (rows := next(chunks, None)) is not None:
        held += rows
        if not rows:
            yield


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


def _require_unchanged(share: Share, sums: Sequence[int], columns: Sequence[Column], first: int) -> None:
    for extent, checksum in share.witnesses:
        count = extent + 1 - first
        if 0 < count <= len(columns[0]) and combined(extended(sums, columns, count)) != checksum:
            raise BadSetting(
                f"its first {extent:,} rows are not what they were in the run that it resumes. {START_AFRESH}"
            )
