"""What a host's workers have printed, until the coordinator has it."""

import threading
from collections import Counter
from datetime import datetime

_KEPT_CHARACTERS = 4 << 20


class Transcript:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._entries: list[tuple[str, str]] = []
        self._size = 0
        self._dropped: Counter[str] = Counter()

    def add(self, topology: str, worker: int, line: str) -> None:
        line = stamped(f"worker {worker}", line)
        with self._lock:
            if self._size < _KEPT_CHARACTERS:
                self._size += len(line)
                self._entries.append((topology, line))
            else:
                self._dropped[topology] += 1

    def take(self) -> list[tuple[str, str]]:
        """Each a topology's name and a line."""
        with self._lock:
            entries, dropped = self._entries, self._dropped
            self._entries, self._size, self._dropped = [], 0, Counter()
        return entries + [
            (topology, stamped("host", f"WARNING {count:,} lines were dropped: the pool did not keep up"))
            for topology, count in dropped.items()
        ]


def stamped(author: str, line: str) -> str:
    return f"{datetime.now().isoformat(' ', 'milliseconds')} {author} | {line}"
