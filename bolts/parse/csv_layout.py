"""Works out how CSV text is laid out: its delimiter, its header if it has one, and where each field is."""

import csv
import reprlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from bolts.parse.csv_cells import EITHER_MARK, read_cell
from bolts.parse.schema import Kind, fold
from topology.api.errors import BadRecord

DELIMITERS = ",;\t|"

_SEARCHED_ROWS = 100
_REMEMBERED_HEADERS = 64

Row = list[str]


class Layout(NamedTuple):
    delimiter: str
    decimal_mark: str | None
    width: int
    places: tuple[int | None, ...]
    """Each field's cell. None is for an optional field that has no column."""
    header: tuple[str, ...] = ()
    header_lines: int = 0
    """How many lines the header and the titles above it take."""
    is_spaced: bool = False
    """Whether a space follows each delimiter."""

    def reader(self, lines: Sequence[str]) -> Any:
        return csv.reader(lines, delimiter=self.delimiter, skipinitialspace=self.is_spaced, strict=True)

    def fits(self, row: Row) -> bool:
        """Empty cells may trail. Others beyond the width would mean that some have slipped."""
        return len(row) >= self.width and not "".join(row[self.width :]).strip()


class LayoutFinder:
    def __init__(
        self,
        schema: Mapping[str, Kind],
        columns: Sequence[str] | None,
        delimiter: str | None,
        mark: str | None,
    ) -> None:
        self.delimiters = delimiter or DELIMITERS
        self.is_all_text = all(kind.base is str for kind in schema.values())
        """If so, no failed conversion tells a header from data."""
        self._schema = schema
        self._columns = columns
        self._mark = mark
        self._folded = set(map(fold, schema))
        order = list(columns or schema)
        self._width = len(order)
        self._places = tuple(order.index(name) if name in order else None for name in schema)
        self._first_line_headers: dict[str, Layout] = {}

    def positional(self, delimiter: str) -> Layout:
        return Layout(delimiter, self._mark_with(delimiter), self._width, self._places)

    def names_a_field(self, cells: Sequence[str]) -> bool:
        return not self._folded.isdisjoint(map(fold, cells))

    def of_message(self, lines: Sequence[str]) -> Layout:
        if layout := self._first_line_headers.get(lines[0]):
            return layout
        if len(lines) == 1 and not self.is_all_text:
            layout = self._by_position(lines)
            if self._values(_first_row(lines, layout.delimiter), layout):
                return layout
        layout = self._by_header(lines, stop_at_data=True) or self._by_position(lines)
        # A line that names only some of the fields may be a title in the next message.
        is_sure = layout.header_lines == 1 < len(lines) and None not in layout.places
        if is_sure and len(self._first_line_headers) < _REMEMBERED_HEADERS:
            self._first_line_headers[lines[0]] = layout
        return layout

    def of_file(self, lines: Sequence[str]) -> Layout:
        """A file is read by position only if it surely has no header, or `columns` says how."""
        if layout := self._by_header(lines, stop_at_data=False):
            return layout
        layout = self._by_position(lines)
        first = _first_row(lines, layout.delimiter)
        if not self._columns and not self.is_data(first, layout.delimiter):
            raise BadRecord(
                f"the file has no header with the columns {list(self._schema)}: it starts {_show(first)}. "
                "Name the fields as the header does, or give ParseCsv the order in columns=."
            )
        return layout

    def is_data(self, row: Row, delimiter: str) -> bool:
        """Whether it reads by position, and has a value that no title or header could be taken for."""
        values = self._values(row, self.positional(delimiter))
        return values is not None and not all(isinstance(value, str | None) for value in values)

    def _by_header(self, lines: Sequence[str], stop_at_data: bool) -> Layout | None:
        candidates: list[tuple[int, int, int, str, Row]] = []
        for delimiter in self._delimiters_in(lines):
            for line, row in _rows(lines, delimiter):
                named = len(self._folded.intersection(map(fold, row)))
                if named < len(self._folded) and (named or stop_at_data) and self.is_data(row, delimiter):
                    if stop_at_data:
                        break
                elif named:
                    candidates.append((named, -line, len(row), delimiter, row))
        if not candidates:
            return None
        named, line, _, delimiter, row = max(candidates, key=lambda candidate: candidate[:3])
        if self._columns and named < len(self._folded) and any(self._lacks(row)):
            return None
        return self._layout_under(row, delimiter, lines[:-line])

    def _layout_under(self, row: Row, delimiter: str, lines: Sequence[str]) -> Layout:
        if missing := next(self._lacks(row), None):
            raise BadRecord(f"the header has no column for the field {missing!r}. It reads {_show(row)}.")
        names = [cell.strip() for cell in row]
        while not names[-1]:
            names.pop()
        places = tuple(self._place_of(field, names) for field in self._schema)
        is_spaced = 0 < len(names) - 1 <= lines[-1].count(f"{delimiter} ")
        mark = self._mark_with(delimiter)
        return Layout(delimiter, mark, len(names), places, tuple(names), len(lines), is_spaced)

    def _lacks(self, row: Row) -> Iterator[str]:
        present = set(map(fold, row))
        return (
            name for name, kind in self._schema.items() if not kind.optional and fold(name) not in present
        )

    def _place_of(self, field: str, names: Row) -> int | None:
        """The exact spelling wins, as with JSON's keys."""
        alike = [at for at, name in enumerate(names) if fold(name) == fold(field)]
        exact = [at for at in alike if names[at] == field]
        found = exact or [at for at in alike if names[at] not in self._schema]
        has_rival = sum(fold(other) == fold(field) for other in self._schema) > 1
        if len(found) > 1 or (has_rival and not exact and (found or not self._schema[field].optional)):
            raise BadRecord(
                f"the field {field!r} is ambiguous: the header has {[names[at] for at in alike]}."
            )
        return found[0] if found else None

    def _by_position(self, lines: Sequence[str]) -> Layout:
        firsts = {
            self.positional(delimiter): _first_row(lines, delimiter)
            for delimiter in self._delimiters_in(lines)
        }
        fitting = [layout for layout, row in firsts.items() if layout.fits(row)]
        if len(fitting) > 1:
            # A number that only needs its decimal mark named still counts for its delimiter.
            readable = [
                layout
                for layout in fitting
                if any(self._values(firsts[layout], layout._replace(decimal_mark=mark)) for mark in ".,")
            ]
            if len(readable) > 1:
                raise BadRecord(
                    f"the message is ambiguous: its delimiter may be {readable[0].delimiter!r} or "
                    f"{readable[1].delimiter!r}. Give ParseCsv delimiter=."
                )
            fitting = readable or fitting[::-1]
        return fitting[0] if fitting else max(firsts, key=lambda layout: len(firsts[layout]))

    def _values(self, row: Row, layout: Layout) -> list[Any] | None:
        if layout.fits(row):
            with suppress(ValueError):
                cells = zip(self._schema.values(), layout.places, strict=True)
                return [read_cell(kind, layout.decimal_mark, row[at]) for kind, at in cells if at is not None]
        return None

    def _delimiters_in(self, lines: Sequence[str]) -> list[str]:
        first, *others = list(self.delimiters)
        text = "".join(lines[:_SEARCHED_ROWS])
        return [first, *filter(text.__contains__, others)]

    def _mark_with(self, delimiter: str) -> str | None:
        return self._mark or (EITHER_MARK if delimiter == ";" else None)


def is_blank(row: Row) -> bool:
    return not "".join(row).strip()


def _rows(lines: Sequence[str], delimiter: str) -> Iterator[tuple[int, Row]]:
    """The first that are not blank, each with its last line's number. The delimiter may be the wrong one."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    with suppress(csv.Error):
        yield from ((reader.line_num, row) for row in islice(reader, _SEARCHED_ROWS) if not is_blank(row))


def _first_row(lines: Sequence[str], delimiter: str) -> Row:
    return next((row for _, row in _rows(lines, delimiter)), [])


def _show(row: Row) -> str:
    return f"[{', '.join(map(reprlib.repr, row[:30]))}]"
