"""The bolt that parses CSV payloads and files."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any

import numpy as np

from bolts.parse.csv_layout import LayoutFinder
from bolts.parse.csv_records import CsvReader
from bolts.parse.parser import Parser, merge, payload_bytes
from bolts.parse.schema import Kind, read_schema
from topology.api.columns import Errors, Transformed, apply_each
from topology.api.components import Outputs
from topology.api.errors import BadRecord, GraphError, suggest
from topology.api.tuples import Rows, Stream

_BOM = "\ufeff"


class ParseCsv(Parser):
    """Parses the field `value` into the fields of `schema`, which the input fields in `keep` follow.

    A header, in the message or at the start of its file, places the fields by name. With none, the cells are
    in the order of `columns`, or else of the schema. What does not fit becomes a dead letter.
    """

    def __init__(
        self,
        schema: Mapping[str, Any],
        keep: Sequence[str] = (),
        *,
        columns: Sequence[str] | None = None,
        delimiter: str | None = None,
        decimal: str | None = None,
    ) -> None:
        kinds = read_schema(schema)
        super().__init__(kinds, keep)
        for name, kind in kinds.items():
            if not kind.is_scalar:
                raise GraphError(f"ParseCsv: a cell holds a single value, so declare {name!r} as str.")
        if columns is not None:
            _check_columns(columns, kinds)
        if delimiter not in (None, *",;\t|: "):
            raise GraphError(f"ParseCsv: delimiter is one of , ; | : a tab or a space, not {delimiter!r}.")
        if decimal not in (None, ".", ","):
            raise GraphError(f'ParseCsv: decimal is "." or ",", not {decimal!r}.')
        self._reader = CsvReader(kinds, LayoutFinder(kinds, columns, delimiter, decimal))

    def declare_outputs(self, inputs: Sequence[Stream]) -> Outputs:
        for stream in inputs:
            if {"path", "line"} <= set(stream.fields) and not _is_from_file(stream):
                raise GraphError(
                    f"{stream.source!r} emits a file's lines without its header, which names the columns. "
                    "Use FileSpout(path, csv=True), and pass its field 'header' along."
                )
        return super().declare_outputs(inputs)

    def parse(self, rows: Rows) -> Transformed:
        texts, refused = _texts(rows.column("value"))
        parsed = (
            self._read_files(rows, texts) if _is_from_file(rows.stream) else self._reader.read_messages(texts)
        )
        parsed.errors |= refused
        return parsed

    def _read_files(self, rows: Rows, texts: Sequence[str]) -> Transformed:
        parts = []
        end = 0
        for header, run in groupby(rows.column("header")):
            start, end = end, end + len(list(run))
            # A title or a column that is not wanted may be in another encoding.
            text = payload_bytes(header, "CSV").decode(errors="replace")
            part = self._reader.read_file(text, texts[start:end], rows.column("line")[start:end])
            parts.append((part, np.arange(start, end)))
        return parts[0][0] if len(parts) == 1 else merge(*parts)


def _is_from_file(stream: Stream) -> bool:
    return {"header", "line"} <= set(stream.fields)


def _texts(payloads: Sequence[Any]) -> tuple[Sequence[str], Errors]:
    with suppress(TypeError, UnicodeDecodeError):
        texts = list(map(bytes.decode, payloads))
        if _BOM not in (joined := "".join(texts)) and "\0" not in joined:
            return texts, {}
    return apply_each(_text, payloads, "")


def _text(payload: object) -> str:
    try:
        # Firmware written in C often sends a string's closing NUL too.
        return payload_bytes(payload, "CSV").decode().removeprefix(_BOM).rstrip("\0")
    except UnicodeDecodeError as error:
        raise BadRecord(f"the message is not UTF-8 at byte {error.start}.") from None


def _check_columns(columns: Sequence[str], schema: Mapping[str, Kind]) -> None:
    if not isinstance(columns, list | tuple) or not columns or not all(isinstance(it, str) for it in columns):
        raise GraphError(
            f'ParseCsv: columns names the cells in order, as in ["id", "level"], not {columns!r}.'
        )
    for name, kind in schema.items():
        if columns.count(name) > 1:
            raise GraphError(f"ParseCsv: columns has {name!r} twice.")
        if name not in columns and not kind.optional:
            raise GraphError(f"ParseCsv: columns lacks the field {name!r}. {suggest(name, columns)}")
