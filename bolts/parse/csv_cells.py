"""Gives CSV cells their declared types. A column goes through JSON's bulk forms, as an array of strings."""

import re
import reprlib
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from functools import partial
from typing import Any

import msgspec

from bolts.parse.json_values import NOT_IN_BULK, read_array
from bolts.parse.schema import Kind
from topology.api.columns import Errors, apply_each

EITHER_MARK = "either"
"""For text with semicolons, which is often from where a point marks thousands."""

_NUMBERS = (int, float, Decimal)
_POINT_IN_DOUBT = re.compile(r"\s*[-+\u2212]?[1-9]\d{0,2}\.\d{3}\s*")
_THREE_DECIMALS = re.compile(r"[.,]\d{3}(?!\d)")
_THOUSANDS = {".": ",", ",": "."}
_GROUPED = {
    mark: re.compile(rf"\s*[-+\u2212]?[1-9]\d{{0,2}}([{group}]\d{{3}})+([{mark}]\d*)?\s*")
    for mark, group in _THOUSANDS.items()
}


def read_cells(kind: Kind, cells: Sequence[str], mark: str | None) -> tuple[list[Any], Errors]:
    """`mark` is the decimal mark, if known. Each error is worded to follow the field's name."""
    if kind.base is str:
        return [cell or None for cell in cells] if kind.optional else list(cells), {}
    with suppress(*NOT_IN_BULK):
        return read_array(kind, _as_array(kind, cells, mark)), {}
    return apply_each(partial(read_cell, kind, mark), cells)


def read_cell(kind: Kind, mark: str | None, cell: str) -> Any:
    if kind.base is not str and not kind.optional and not cell.strip():
        raise ValueError("is empty, but is not declared with `| None`")
    try:
        return kind.from_text(_with_point(cell, mark) if mark and kind.base in _NUMBERS else cell)
    except ValueError as error:
        is_unmarked = kind.base in _NUMBERS and "ambiguous" in str(error)
        advice = '. Give ParseCsv decimal="," or decimal="."' if is_unmarked else ""
        raise ValueError(f"holds {reprlib.repr(cell)}, which {error}{advice}") from None


def _as_array(kind: Kind, cells: Sequence[str], mark: str | None) -> bytes:
    if kind.base is datetime and all(map(str.isdigit, cells)):
        return f"[{','.join(cells)}]".encode()
    if mark and kind.base in _NUMBERS:
        joined = " ".join(cells)
        if _THOUSANDS[mark] in joined if mark in _THOUSANDS else _THREE_DECIMALS.search(joined):
            raise ValueError("a mark may be for thousands")
        if "," in joined:
            cells = [cell.replace(",", ".") for cell in cells]
    return msgspec.json.encode([cell or None for cell in cells] if kind.optional else cells)


def _with_point(cell: str, mark: str) -> str:
    if mark == EITHER_MARK:
        if _POINT_IN_DOUBT.fullmatch(cell):
            raise ValueError("is ambiguous: between semicolons, the point may mark thousands or decimals")
        return cell
    if _THOUSANDS[mark] in cell and not _GROUPED[mark].fullmatch(cell):
        raise ValueError(f"is not a number with the decimal mark {mark!r}")
    return cell.replace(_THOUSANDS[mark], "").replace(mark, ".")
