"""Each topology's log, gathered from all its workers, with the oldest part dropped to bound its size.

A cursor counts bytes since the log began, and each file is named for the cursor at its start.
"""

import threading
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

_FILE_BYTES = 32 << 20
_KEPT_FILES = 2
_PAGE_BYTES = 4 << 20


class Page(NamedTuple):
    lines: list[str]
    cursor: int
    has_more: bool


class Logbook:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock = threading.Lock()

    def write(self, entries: Iterable[tuple[str, str]]) -> None:
        """Takes a topology's name and a line, for each."""
        for topology, group in groupby(entries, lambda entry: entry[0]):
            # A full disk must not make a host look dead.
            with self._lock, suppress(OSError), self._file_with_room(topology).open("ab") as file:
                file.writelines(f"{line}\n".encode(errors="backslashreplace") for _, line in group)

    def read(self, topology: str, cursor: int) -> Page:
        """Some of the lines that are kept from `cursor` on."""
        with self._lock:
            files = self._files(topology)
            for start, path in files:
                with path.open("rb") as file:
                    file.seek(max(cursor - start, 0))
                    if raw := file.readlines(_PAGE_BYTES):
                        lines = [line.decode(errors="replace").removesuffix("\n") for line in raw]
                        return Page(lines, start + file.tell(), bool(file.peek()) or start < files[-1][0])
        return Page([], cursor, False)

    def tail(self, topology: str, count: int) -> Page:
        last: deque[str] = deque(maxlen=count)
        page = Page([], 0, True)
        while page.has_more:
            page = self.read(topology, page.cursor)
            last.extend(page.lines)
        return page._replace(lines=list(last))

    def _files(self, topology: str) -> list[tuple[int, Path]]:
        return sorted((int(path.stem), path) for path in (self._folder / topology).glob("[0-9]*.log"))

    def _file_with_room(self, topology: str) -> Path:
        if not (files := self._files(topology)):
            (self._folder / topology).mkdir(exist_ok=True)
            return self._folder / topology / "0.log"
        start, newest = files[-1]
        if (size := newest.stat().st_size) < _FILE_BYTES:
            return newest
        for _, path in files[: 1 - _KEPT_FILES]:
            path.unlink()
        return newest.with_stem(str(start + size))
