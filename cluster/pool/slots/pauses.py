"""A stopped process keeps its locks and its tuples. It cannot report that, so another looks."""

import time
from math import inf
from pathlib import Path

LONGEST_PAUSE = 5.0


class PauseWatch:
    def __init__(self) -> None:
        self._paused_since = inf

    def is_overdue(self, is_paused: bool) -> bool:
        """Call it often. True once the process has been found stopped for `LONGEST_PAUSE` on end."""
        now = time.monotonic()
        self._paused_since = min(self._paused_since, now) if is_paused else inf
        return now - self._paused_since > LONGEST_PAUSE


def is_stopped(pid: int) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "T"
    except OSError:
        return False
