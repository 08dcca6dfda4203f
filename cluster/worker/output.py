"""Keeps secrets out of whatever a worker's code prints or logs."""

import faulthandler
import io
import logging
import sys

from topology.api.secrets import redact


class _Redacting(io.TextIOWrapper):
    def write(self, text: str) -> int:
        super().write(redact(text))
        return len(text)


class BriefFormatter(logging.Formatter):
    """The host adds the time and the worker to each line."""

    def format(self, record: logging.LogRecord) -> str:
        return f"{record.levelname} {record.name.removeprefix('topology.')}: {super().format(record)}"


def redact_output() -> None:
    pipe = io.BufferedWriter(io.FileIO(1, "w", closefd=False))
    sys.stdout = sys.stderr = _Redacting(pipe, "utf-8", errors="backslashreplace", line_buffering=True)
    faulthandler.enable()
    handler = logging.StreamHandler()
    handler.setFormatter(BriefFormatter())
    logging.basicConfig(level=logging.INFO, handlers=[handler])
