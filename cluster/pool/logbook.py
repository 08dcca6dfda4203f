"""Each topology's log, gathered from all its workers into one file of bounded size."""

import threading
from collections.abc import Iterable
from contextlib import suppress
from itertools import groupby
from pathlib import Path

_MAX_BYTES = 32 << 20
_PAGE_BYTES = 4 << 20


class Logbook:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock = threading.Lock()

    def write(self, entries: Iterable[tuple[str, str]]) -> None:
        """Takes a topology's name and a line, for each."""
        for topology, group in groupby(entries, lambda entry: entry[0]):
            path = self._folder / f"{topology}.log"
            # A full disk must not make a host look dead.
            with self._lock, suppress(OSError):
                if path.exists() and path.stat().st_size > _MAX_BYTES:
                    path.replace(path.with_suffix(".log.1"))
                with path.open("a", encoding="utf-8") as file:
                    file.writelines(f"{line}\n" for _, line in group)

    def read(self, topology: str, cursor: int | None) -> tuple[list[str], int]:
        """The lines after an earlier cursor, or else the last ones, and the cursor after them."""
        path = self._folder / f"{topology}.log"
        if not path.exists():
            return [], 0
        with self._lock, path.open("rb") as file:
            size = path.stat().st_size
            if cursor is not None:
                file.seek(cursor if 0 <= cursor <= size else 0)
            elif size > _PAGE_BYTES:
                file.seek(size - _PAGE_BYTES)
                file.readline()
            lines = file.readlines(_PAGE_BYTES)
            return [line.decode(errors="replace").rstrip("\n") for line in lines], file.tell()
