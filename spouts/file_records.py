"""Cuts a file's bytes into records: lines, or CSV records whose quoted cells may hold line breaks.

The delimiter is the parser's affair, so here a cell may start after any of the usual ones.
"""

import re
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from topology.connect.progress import Offsets

MAX_QUOTED_BYTES = 4 << 20
"""A quote that is not closed within this many bytes was never meant to span lines."""

_SEARCHED_RECORDS = 30
_RECORDS_IN_DOUBT = 10
_CELLS_WITHIN_LINES = re.compile(
    rb'(?:(?: *+"(?:[^"\r\n]++|"")*+"|(?! *+"))[^,;\t|\r\n]*+(?:[,;\t|\r\n]|\Z))*+'
)
_QUOTED = re.compile(rb' *+"(?:[^"]++|"")*+(?P<closed>" *+(?![^,;\t|\r\n]))?')
_REST_OF_LINE = re.compile(rb"[^\r\n]*+")
_NUMERIC_CELL = re.compile(rb'(?:^|[,;\t|])[ "]*[-+.]?\d')
_TWO_CELLS = re.compile(rb'[^,;\t| "][ "]*[,;\t|][ "]*[^,;\t| "]')
_BREAKS_TO_SPACES = bytes.maketrans(b"\r\n", b"  ")


class Records(NamedTuple):
    records: list[bytes]
    starts: Offsets
    """How many lines come before each, and last how many they take in all."""
    size: int
    """The bytes that they take. The others are the start of a record that goes on."""


def split_lines(data: bytes, is_last: bool) -> Records:
    lines = data.splitlines()
    return Records(lines, np.arange(len(lines) + 1), len(data))


def split_csv(data: bytes, is_last: bool) -> Records:
    """`data` is whole lines. A line whose quote is not properly closed is a record by itself."""
    spans, unclosed = _cells_across_lines(data, is_last) if b'"' in data else ([], None)
    if not spans and unclosed is None:
        return split_lines(data, is_last)
    masked = bytearray(data[:unclosed])
    for start, end in spans:
        masked[start:end] = masked[start:end].translate(_BREAKS_TO_SPACES)
    if unclosed is not None:
        del masked[max(masked.rfind(b"\n"), masked.rfind(b"\r")) + 1 :]
    edges = accumulate(map(len, masked.splitlines(keepends=True)), initial=0)
    records = [data[start:end] for start, end in pairwise(edges)]
    starts = np.cumsum([0, *(len(record.splitlines()) for record in records)])
    return Records([record.rstrip(b"\r\n") for record in records], starts, len(masked))


def _cells_across_lines(data: bytes, is_last: bool) -> tuple[list[tuple[int, int]], int | None]:
    """Their spans, and the start of one that may be closed in data still to come."""
    spans = []
    at = 0
    while cell := _QUOTED.match(data, _end_of(_CELLS_WITHIN_LINES, data, at)):
        is_short = cell.end() - cell.start() <= MAX_QUOTED_BYTES
        if is_short and cell["closed"]:
            spans.append(cell.span())
            at = cell.end()
        elif is_short and cell.end() == len(data) and not is_last:
            return spans, cell.start()
        else:
            at = _end_of(_REST_OF_LINE, data, cell.start())
    return spans, None


def _end_of(pattern: re.Pattern[bytes], data: bytes, at: int) -> int:
    match = pattern.match(data, at)
    return match.end() if match else at


def csv_header(start: bytes) -> bytes:
    """The first lines of a file, as far as its header may be. The parser finds it there by its names.

    Every record carries them, so they end at the last row of words, if rows with numbers come after that.
    """
    records, starts, _ = split_csv(start, True)
    filled = [at for at, record in enumerate(records) if record.strip(b',;\t| "')][:_SEARCHED_RECORDS]
    if not filled:
        return b""
    wordy = [at for at in filled if not _NUMERIC_CELL.search(records[at])]
    is_clear = 0 < len(wordy) <= _RECORDS_IN_DOUBT and _may_head(records[wordy[-1]], records[filled[-1]])
    last = wordy[-1] if is_clear else filled[:_RECORDS_IN_DOUBT][-1]
    return b"".join(start.splitlines(keepends=True)[: starts[last + 1]]).rstrip(b"\r\n")


def _may_head(words: bytes, row: bytes) -> bool:
    """If not, the words are a title, and the header is among the rows with numbers."""
    return bool(_TWO_CELLS.search(words)) and any(0 < words.count(it) == row.count(it) for it in b",;\t|")
