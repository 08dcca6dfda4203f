"""A clock that stands still while the process is paused, so that a pause times nothing out."""

import re
import sys
from time import monotonic

from topology.runtime.stacks import stacks

_LONGEST_GAP = 0.5
# Where pdb and its kin, and the debuggers of PyCharm and VS Code, keep a thread that they have stopped.
_DEBUGGER_LOOPS = {"pdb": "interaction", "pudb": "interaction", "pydevd": "do_wait_suspend"}
_DEBUGGER_FILE = re.compile(r"pdb|pudb|pydevd|debugger")


class RunningClock:
    """It runs only as long as some thread keeps calling `wind`."""

    def __init__(self) -> None:
        now = monotonic()
        # One tuple, so that another thread never reads half of an update.
        self._state = (now + _LONGEST_GAP, now)

    def now(self) -> float:
        runs_until, offset = self._state
        now = monotonic()
        return (now if now < runs_until else runs_until) - offset

    def wind(self) -> None:
        if not _is_in_debugger():
            runs_until, offset = self._state
            now = monotonic()
            self._state = (now + _LONGEST_GAP, offset + max(now - runs_until, 0))


def _is_in_debugger() -> bool:
    loops = [function for module, function in _DEBUGGER_LOOPS.items() if module in sys.modules]
    return bool(loops) and any(
        frame.f_code.co_name in loops and _DEBUGGER_FILE.search(frame.f_code.co_filename)
        for stack in stacks().values()
        for frame, _ in stack
    )
