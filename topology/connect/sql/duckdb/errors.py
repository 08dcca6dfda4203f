"""Sorts DuckDB's errors into our kinds. Only a cause that is known to pass is an outage.

A failed commit has one class whatever its cause, and so has failed I/O. Only the words tell them apart.
"""

import errno
import os
import re
from pathlib import Path

import duckdb

from topology.api.errors import BadSetting, Unavailable
from topology.connect.sql.database import Refused, TooMuch

_BAD_DATA = (duckdb.IntegrityError, duckdb.DataError, duckdb.InvalidInputException)
_COMMIT = "TransactionContext Error: Failed to commit: "
_PASSING = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EMFILE, errno.ENFILE, errno.EIO, errno.ESTALE)
_FULL_ON_WINDOWS = "There is not enough space on the disk"
# With the file's name, since a refused value may be a line of a log that tells of a full disk.
_OF_THE_DISK = re.compile(
    f'(file|directory) "[^"]*"[^"]*: ({"|".join([*map(os.strerror, _PASSING), _FULL_ON_WINDOWS])})'
)
# DuckDB has words of its own for just one of the ways in which a file system says that it has no locks.
_NO_LOCKS = ("locks are not supported", os.strerror(errno.ENOLCK), os.strerror(errno.ENOSYS))
_OF_ANOTHER_CONNECTION = re.compile(
    "TransactionContext Error: (Failed to commit: )?"
    "(Transaction conflict|Conflict on|Catalog write-write conflict|Attempting to modify table)"
)
_MEMORY_IN_A_COMMIT = re.compile(
    f"{_COMMIT}((could not|failed to) (allocate|re-allocate|pin|reserve|offload)|Allocation failure)", re.I
)
_FILE_IN_A_COMMIT = re.compile(rf'{_COMMIT}(corrupt|[\w ]+ file ")', re.I)


class FailedCommit(BadSetting):
    """For no known cause. It stops the job, unless the table is one that can refuse a row so late."""

    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(*_unusable(path, cause).args)
        self.cause = cause


def translate(error: duckdb.Error, path: Path, *, committing: bool) -> Exception:
    text = message(error)
    if text.startswith("Invalid Input Error: Time zone '"):  # This host lacks it, whatever the row.
        return _unusable(path, text)
    if isinstance(error, _BAD_DATA) or text.startswith(f"{_COMMIT}PRIMARY KEY or UNIQUE"):
        return refusal(text)
    about = f"DuckDB file {path}: {text}"
    if is_out_of_memory(error):
        alone = BadSetting(f"{about}. That was for one row, so it needs more memory or disk.")
        return TooMuch(about, alone=alone)
    # Opening the file again mends these two. The second is from a task that closed it after the first.
    is_closed = isinstance(error, duckdb.FatalException | duckdb.ConnectionException)
    if is_closed or is_of_the_disk(error) or _OF_ANOTHER_CONNECTION.match(text):
        return Unavailable(about, nothing_written=not committing)
    if text.startswith(_COMMIT) and not _FILE_IN_A_COMMIT.match(text):
        return FailedCommit(path, text)
    return _unusable(path, text)


def translate_opening(error: duckdb.Error, path: Path, config: object) -> Exception:
    text = message(error)
    is_locked = "Could not set lock" in text and not lacks_locks(error)
    if is_locked or "used by another process" in text:
        return Unavailable(
            f"DuckDB file {path} is open in another process, and only one may have it. Close it "
            f"there, or use Config(workers=1) if that is another worker of this topology. {text}",
            nothing_written=True,
        )
    if is_of_the_disk(error):
        return Unavailable(f"DuckDB file {path}: {text}", nothing_written=True)
    if isinstance(error, duckdb.ConnectionException):
        text = f"this process has it open with other settings. Use duckdb.connect(path, config={config})."
    return _unusable(path, text)


def is_durable(error: duckdb.Error) -> bool:
    """Only the checkpoint after a commit failed, which the next statement will report."""
    return str(error).partition(" Error: ")[2].startswith("Transaction COMMIT succeeded")


def is_of_the_disk(error: duckdb.Error) -> bool:
    return bool(_OF_THE_DISK.search(message(error)))


def lacks_locks(error: duckdb.Error) -> bool:
    return any(it in message(error) for it in _NO_LOCKS)


def is_out_of_memory(error: duckdb.Error) -> bool:
    return isinstance(error, duckdb.OutOfMemoryException) or bool(_MEMORY_IN_A_COMMIT.match(str(error)))


def refusal(cause: str) -> Refused:
    return Refused(f"DuckDB refused the row: {cause}")


def message(error: duckdb.Error) -> str:
    return str(error).partition("\n\n")[0]


def _unusable(path: Path, cause: str) -> BadSetting:
    return BadSetting(f"the DuckDB file {path} cannot be used: {cause}")
