"""A source that reads files, one message per line or CSV record."""

import glob
import os
import zlib
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Callable, Iterator, Sequence
from itertools import compress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from spouts.file_records import Records, csv_header, split_csv, split_lines
from spouts.numbered import NumberedSpout
from spouts.shares import START_AFRESH, Share, Witness
from topology.api.components import Contents
from topology.api.context import Context
from topology.api.errors import BadSetting, GraphError
from topology.api.tuples import Column
from topology.connect.progress import Offsets
from topology.connect.settings import expand

MAX_LINE_BYTES = 16 << 20

_BLOCK_BYTES = 256 << 10
_LINE_ENDS = (b"\n", b"\r")
_ON_A_POOL = (
    " Workers run in a copy of the project. Put the file in the project, so that `submit` ships it, or give "
    "an absolute path that every worker can read."
)


class FileSpout(NumberedSpout):
    """Emits each line that is not blank, from a file or from those that match a glob, in name order.

    With `csv`, which is on for a path that ends in .csv or .tsv, a quoted cell may span lines, and each
    record has the start of its file in a further field, `header`. So any task can parse any record.
    """

    outputs = ["value", "path", "line"]

    def __init__(self, path: str | os.PathLike[str], *, csv: bool | None = None) -> None:
        if not isinstance(path, str | os.PathLike) or not path:
            raise GraphError(f'FileSpout takes one path or a glob, such as "logs/*.jsonl", not {path!r}.')
        if not isinstance(csv, bool | None):
            raise GraphError(f"FileSpout: csv is True or False, not {csv!r}.")
        self.path = os.fspath(path)
        self._is_csv = self.path.lower().endswith((".csv", ".tsv")) if csv is None else csv
        if self._is_csv:
            self.outputs = [*self.outputs, "header"]

    def open(self, context: Context) -> None:
        super().open(context)
        for path in _find_files(os.path.expanduser(expand(self.path)), bool(context.shipped_directory)):
            # A position is saved under the path, so that must be the same on every host.
            is_shipped = context.shipped_directory and Path(path).is_relative_to(context.shipped_directory)
            self._share(os.path.relpath(path) if is_shipped else path, context.task_count)

    def position(self, id: Any) -> str:
        path, line = self._place_of(id)
        return f"{path}:{line}"

    def _read(self) -> Iterator[None]:
        for share in self._shares:
            path = share.source
            try:
                with open(path, "rb") as file:
                    _require_text(file)
                    _require_unchanged(file, share.witnesses)
                    yield from self._read_file(file, share)
            except OSError as error:
                raise BadSetting(f"cannot read {path}: {error.strerror}.") from error
            self._note_unread(share, False)

    def _read_file(self, file: BinaryIO, share: Share) -> Iterator[None]:
        file.seek(0)
        header = csv_header(file.read(_BLOCK_BYTES).removeprefix(BOM_UTF8)) if self._is_csv else None
        for numbers, lines, witness in _read_records(file, split_csv if self._is_csv else split_lines):
            share.saw(witness)
            owed = share.owed(numbers)
            if not all(map(bytes.strip, lines)):
                owed &= np.fromiter(map(bool, map(bytes.strip, lines)), bool, len(lines))
            if not owed.all():
                numbers, lines = numbers[owed], list(compress(lines, owed.tobytes()))
            columns: list[Column] = [lines, [share.source] * len(lines), numbers.tolist()]
            if self._is_csv:
                columns.append([header] * len(lines))
            yield from self._deal(share, numbers, columns, Contents.SCALARS)


def _find_files(pattern: str, is_on_pool: bool) -> list[str]:
    # A file's own name may hold "[" or "*".
    matches = [pattern] if os.path.exists(pattern) else glob.glob(pattern, recursive=True)
    if files := sorted(set(filter(os.path.isfile, matches))):
        return files
    if os.path.isdir(pattern):
        raise BadSetting(f"{pattern} is a folder. To read its files, give {os.path.join(pattern, '*')!r}.")
    remedy = _ON_A_POOL if is_on_pool and not os.path.isabs(pattern) else ""
    raise BadSetting(f"no regular file matches {os.path.abspath(pattern)}.{remedy}")


def _require_text(file: BinaryIO) -> None:
    """Refuses the two common kinds of file whose bytes cannot be split at newlines."""
    start = file.read(2)
    if start == b"\x1f\x8b":
        raise BadSetting(f"{file.name} is compressed with gzip. Unpack it first.")
    if start in (BOM_UTF16_LE, BOM_UTF16_BE) or b"\0" in start:
        raise BadSetting(f"{file.name} is UTF-16, UTF-32 or not text. Save it as UTF-8.")


def _require_unchanged(file: BinaryIO, witnesses: Sequence[Witness]) -> None:
    """Lines may have been appended since an earlier run, but all that it read must be as it was."""
    file.seek(0)
    checksum, block = 0, b""
    for witness in witnesses:
        while file.tell() < witness.extent:
            if not (block := file.read(min(_BLOCK_BYTES, witness.extent - file.tell()))):
                break
            checksum = zlib.crc32(block, checksum)
        same = Witness(file.tell(), checksum) == witness
        last_line_grew = not block.endswith(_LINE_ENDS) and file.read(1) not in (b"", *_LINE_ENDS)
        if not same or last_line_grew:
            raise BadSetting(
                f"{file.name} has changed since an earlier run stopped in it, so it cannot be resumed. "
                f"{START_AFRESH}"
            )
        file.seek(witness.extent)


def _read_records(
    file: BinaryIO, split: Callable[[bytes, bool], Records]
) -> Iterator[tuple[Offsets, list[bytes], Witness]]:
    """Runs of whole records, with their first lines' numbers and a witness of the file up to their end."""
    file.seek(0)
    first, seen, rest = 1, Witness(0, 0), b""
    while data := rest + (block := file.read(_BLOCK_BYTES)):
        start = len(BOM_UTF8) if not seen.extent and data.startswith(BOM_UTF8) else 0
        # A CR at the very end may be half of a CRLF.
        end = max(data.rfind(b"\n"), data.rfind(b"\r", 0, -1)) + 1 if block else len(data)
        records, starts, size = split(data[start:end], not block)
        whole, rest = (data[: start + size], data[start + size :]) if records else (b"", data)
        # Only a run's first record can be longer than a block.
        if len(records[0] if records else rest.removesuffix(b"\r")) > MAX_LINE_BYTES:
            raise BadSetting(f"{file.name}:{first} is longer than the limit of {MAX_LINE_BYTES >> 20} MiB.")
        if records:
            seen = Witness(seen.extent + len(whole), zlib.crc32(whole, seen.checksum))
            yield first + starts[:-1], records, seen
            first += int(starts[-1])
        elif not block:
            return
