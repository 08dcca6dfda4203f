"""Looks at what other threads are doing."""

import sys
import traceback
from types import FrameType


def stacks() -> dict[int, list[tuple[FrameType, int]]]:
    """Each thread's frames with their line numbers, innermost first."""
    return {thread: list(traceback.walk_stack(top)) for thread, top in sys._current_frames().items()}
