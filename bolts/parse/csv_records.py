"""Reads CSV into a schema's columns: payloads of one regular row all at once, and the rest one by one."""

import csv
import io
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import compress, repeat
from operator import itemgetter

import numpy as np

from bolts.flatten import flatten
from bolts.parse.csv_cells import read_cells
from bolts.parse.csv_layout import Layout, LayoutFinder, Row, is_blank
from bolts.parse.parser import EMPTY, merge
from bolts.parse.schema import Kind
from topology.api.columns import Transformed, apply_each
from topology.api.errors import BadRecord

Table = tuple[Layout, list[Row]]


class CsvReader:
    def __init__(self, schema: Mapping[str, Kind], finder: LayoutFinder) -> None:
        self._schema = schema
        self._finder = finder

    def read_messages(self, texts: Sequence[str]) -> Transformed:
        """Each is whole in itself, with or without a header."""
        layout, bodies = self._under_one_header(texts) or self._under_no_header(texts)
        rows = _one_row_each(layout, bodies)
        if self._finder.is_all_text:
            rows = [[] if self._finder.names_a_field(row) else row for row in rows]
        return self._read(layout, rows, lambda at: self._message(texts[at]))

    def read_file(self, header: str, texts: Sequence[str], lines: Sequence[int]) -> Transformed:
        """Records of a file that starts with `header`, each with its line's number."""
        try:
            layout = self._finder.of_file(_lines(header))
        except BadRecord as error:
            return Transformed([[] for _ in self._schema], [], dict.fromkeys(range(len(texts)), error))
        rows = _one_row_each(layout, texts)
        if min(lines) <= layout.header_lines:
            rows = [row if line > layout.header_lines else [] for row, line in zip(rows, lines, strict=True)]
        if self._finder.is_all_text:
            rows = [[] if _is_header(layout, row) else row for row in rows]
        return self._read(layout, rows, lambda at: self._record(layout, texts[at], lines[at]))

    def _under_one_header(self, texts: Sequence[str]) -> tuple[Layout, Sequence[str]] | None:
        """If the first starts with a header, what follows the same in each. The others are left blank."""
        lines = _lines(texts[0])
        with suppress(BadRecord):
            if lines and (layout := self._finder.of_message(lines)).header_lines == 1 < len(lines):
                header = lines[0]
                return layout, [text[len(header) :] if text.startswith(header) else "" for text in texts]
        return None

    def _under_no_header(self, texts: Sequence[str]) -> tuple[Layout, Sequence[str]]:
        """The likeliest layout. Texts that another delimiter might also cut are left blank."""
        layout = self._finder.positional(max(self._finder.delimiters, key="".join(texts[:8]).count))
        joined = "".join(texts)
        for rival in self._finder.delimiters:
            if rival != layout.delimiter and rival in joined:
                texts = [text if text.count(rival) < max(layout.width - 1, 1) else "" for text in texts]
        return layout, texts

    def _read(self, layout: Layout, rows: list[Row], thoroughly: Callable[[int], Table]) -> Transformed:
        regular = np.fromiter(map(len, rows), np.intp, len(rows)) == layout.width
        if not all(map(any, rows)):
            regular &= np.fromiter(map(any, rows), bool, len(rows))
        quick = self._convert(layout, rows if regular.all() else list(compress(rows, regular.tobytes())))
        if regular.all() and not quick.errors:
            return quick
        kept = np.ones(int(regular.sum()), bool)
        kept[list(quick.errors)] = False
        columns = [list(compress(column, kept.tobytes())) for column in quick.columns or ()]
        read = np.flatnonzero(regular)[kept]
        others = np.delete(np.arange(len(rows)), read)
        tables, errors = apply_each(thoroughly, others.tolist(), (layout, []))
        by_layout: dict[Layout, list[int]] = {}
        for at, (found, _) in enumerate(tables):
            by_layout.setdefault(found, []).append(at)
        parts = [
            (self._convert_tables(found, [tables[at][1] for at in group]), others[group])
            for found, group in by_layout.items()
        ]
        merged = merge((Transformed(columns), read), *parts)
        merged.errors |= {int(others[at]): error for at, error in errors.items()}
        return merged

    def _message(self, text: str) -> Table:
        if not text.strip(self._finder.delimiters + " \t\r\n"):
            raise BadRecord(EMPTY)
        layout = self._finder.of_message(lines := _lines(text))
        rows = _body(layout, lines[layout.header_lines :])
        if not rows and layout.places != self._finder.positional(layout.delimiter).places:
            raise BadRecord(
                "the message is a header alone, and its order is not that in which messages with no header "
                "are read. Give ParseCsv that order in columns=."
            )
        return layout, rows

    def _record(self, layout: Layout, text: str, line: int) -> Table:
        if line > layout.header_lines:
            return layout, _body(layout, _lines(text))
        (row,) = _one_row_each(layout, [text])
        if line < layout.header_lines and self._finder.is_data(row, layout.delimiter):
            raise BadRecord(
                f"the row reads like data, but is above the header on line {layout.header_lines}."
            )
        return layout, []

    def _convert_tables(self, layout: Layout, tables: Sequence[list[Row]]) -> Transformed:
        rows, parents = flatten(tables)
        result = self._convert(layout, rows, partial(_ordinal, parents))
        errors = {int(parents[at]): error for at, error in sorted(result.errors.items(), reverse=True)}
        return Transformed(result.columns, parents, errors)

    def _convert(
        self, layout: Layout, rows: Sequence[Row], ordinal: Callable[[int], str] = lambda at: ""
    ) -> Transformed:
        result = Transformed(columns := [])
        for (name, kind), place in zip(self._schema.items(), layout.places, strict=True):
            cells = list(repeat("", len(rows)) if place is None else map(itemgetter(place), rows))
            column, faults = read_cells(kind, cells, layout.decimal_mark)
            columns.append(column)
            for at, fault in faults.items():
                result.errors.setdefault(at, BadRecord(f"the field {name!r}{ordinal(at)} {fault}."))
        return result


def _one_row_each(layout: Layout, texts: Sequence[str]) -> list[Row]:
    """An empty row stands for a text that is not exactly one."""
    with suppress(csv.Error):
        # Had an open quote run on into the next text, there would be fewer rows.
        if len(rows := list(layout.reader(texts))) == len(texts):
            return rows
    return apply_each(next, list(map(layout.reader, zip(texts))), [])[0]


def _body(layout: Layout, lines: Sequence[str]) -> list[Row]:
    try:
        rows = [row for row in layout.reader(lines) if not is_blank(row) and not _is_header(layout, row)]
    except csv.Error as error:
        cause = "it is cut short within quotes" if "end of data" in str(error) else error
        raise BadRecord(f"the message is not CSV: {cause}.") from None
    for number, row in enumerate(rows, 1):
        if not layout.fits(row):
            which = f"row {number}" if len(rows) > 1 else "the row"
            expected = f"the header has {layout.width}."
            if not layout.header:
                expected = f"{layout.width} are expected. With no header, list all the columns in columns=."
            raise BadRecord(f"{which} has {len(row)} cell(s), but {expected}")
    return rows


def _is_header(layout: Layout, row: Row) -> bool:
    """It comes again where exports were joined."""
    return bool(layout.header) and tuple(map(str.strip, row[: layout.width])) == layout.header


def _lines(text: str) -> list[str]:
    """Unlike `splitlines`, it leaves form feeds and Unicode's separators in their cells."""
    return io.StringIO(text, newline="").readlines()


def _ordinal(parents: np.ndarray, at: int) -> str:
    first, end = parents.searchsorted([parents[at], parents[at] + 1])
    return f" of row {at - first + 1}" if end - first > 1 else ""
