"""Puts an error into words: one message, after the part of the traceback that is the user's own."""

import os
import re
import sysconfig
import traceback
from pathlib import Path
from types import TracebackType

from cluster.cli.text import printable
from topology.api.errors import GraphError, TopologyError
from topology.api.secrets import redact

_NOT_THE_USERS = (
    "<frozen",
    *(f"{Path(__file__).parents[2] / name}{os.sep}" for name in ("topology", "cluster", "spouts", "bolts")),
    str(Path(__file__).parents[2] / "local_cluster.py"),
    *(sysconfig.get_path(name) + os.sep for name in ("stdlib", "purelib", "platlib", "scripts")),
)
# A traceback quotes source lines, also one that failed before any connector could see its password.
_PASSWORD_IN_URL = re.compile(r"(\w://[^\s:/]*:)(?!\$\{\w+\}@)[^\s\"']+@")


def explain(error: Exception) -> str:
    return printable(_PASSWORD_IN_URL.sub(r"\1***@", redact(_words(error)))).rstrip()


def _words(error: Exception) -> str:
    frames, cause = _users_frames(error), error.__cause__
    if isinstance(error, GraphError):
        return "".join([*traceback.format_tb(frames, limit=1), f"Error: {error}"])
    if isinstance(error, TopologyError):
        is_bug = cause and not isinstance(cause, TopologyError) and _users_frames(cause)
        return f"{_words(cause) if is_bug and isinstance(cause, Exception) else ''}Error: {error}"
    if isinstance(error, OSError) and not frames:
        return f"Error: {error}"
    if not frames and not isinstance(error, SyntaxError):
        frames = error.__traceback__
    return "".join(traceback.format_exception(type(error), error, frames))


def _users_frames(error: BaseException) -> TracebackType | None:
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename.startswith(_NOT_THE_USERS):
        frames = frames.tb_next
    return frames
