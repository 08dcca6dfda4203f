"""The files in which a worker's tasks say what they are doing, for its host and its next life to read.

Each is named RUN.TASK.note, and begins with one byte of `Doing`.
"""

from enum import IntEnum
from pathlib import Path


class Doing(IntEnum):
    NOTHING = 0
    A_CALL = 1
    A_CALL_WITH_SUSPECTS = 2


def left_in(folder: Path) -> dict[Path, bytes]:
    """The notes of tasks that were executing tuples when their process ended."""
    notes = {path: path.read_bytes() for path in folder.glob("*.note")}
    return {path: note for path, note in notes.items() if note and note[0] != Doing.NOTHING}


def discard(folder: Path) -> None:
    for path in folder.glob("*.note"):
        path.unlink(missing_ok=True)
