"""The stacks of a worker in which one call keeps the GIL, so that it can report nothing itself.

A timer that needs no GIL writes them to a file, where the host finds them.
"""

import faulthandler
import re
from collections.abc import Mapping
from pathlib import Path

_FILE = "stacks"
_THREAD = re.compile(r"^Thread (0x[0-9a-f]+).*\n((?:  .*\n)+)", re.MULTILINE)


class Watchdog:
    def __init__(self, folder: Path, seconds: float) -> None:
        self._file = (folder / _FILE).open("ab")
        self._seconds = seconds

    def reset(self) -> None:
        faulthandler.dump_traceback_later(self._seconds, file=self._file)
        self._file.truncate(0)


def of_busy_tasks(folder: Path, task_by_thread: Mapping[int, int]) -> dict[int, str]:
    """Empty unless the watchdog has gone off. The innermost call comes last, as in a traceback."""
    return {
        task_by_thread[thread]: "".join(reversed(frames.splitlines(keepends=True)))
        for ident, frames in _THREAD.findall((folder / _FILE).read_text())
        if (thread := int(ident, 16)) in task_by_thread and " in turn\n" in frames
    }
