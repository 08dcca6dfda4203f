"""Looks at what other threads are doing."""

import gc
import sys
import threading
import traceback
from types import FrameType

_looking = threading.Lock()


def stacks() -> dict[int, list[tuple[FrameType, int]]]:
    """Each thread's frames with their line numbers, innermost first.

    In CPython 3.11, making a frame object may start a collection, whose finalizers let the other thread
    run and free that frame. The process then hangs or crashes, so the collector waits meanwhile.
    """
    with _looking:
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return {thread: list(traceback.walk_stack(top)) for thread, top in sys._current_frames().items()}
        finally:
            if was_collecting:
                gc.enable()
