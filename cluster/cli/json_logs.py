"""Logs as one JSON object a line, for a collector."""

import json
import logging
import re
from datetime import UTC, datetime
from typing import Annotated, TextIO

import typer

from topology.api.secrets import redact

JsonLogs = Annotated[
    bool, typer.Option("--json-logs", envvar="TOPOLOGY_JSON_LOGS", help="Log one JSON object a line.")
]

_LOGBOOK_LINE = re.compile(
    r"(?:(?P<time>[\d-]+ [\d:.]+) (?P<author>[^|]+) \| )?"
    r"(?:(?P<level>DEBUG|INFO|WARNING|ERROR|CRITICAL) (?P<logger>\S+): )?(?P<message>.*)",
    re.DOTALL,
)


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "message": redact(super().format(record)),
        }
        return json.dumps(entry)


def log_as_json(stream: TextIO) -> None:
    handler = logging.StreamHandler(stream)
    handler.setFormatter(_Formatter())
    logging.basicConfig(level=logging.INFO, handlers=[handler], force=True)


def logbook_line_as_json(topology: str, line: str) -> str:
    """A line that was printed, and not logged, has no level and no logger."""
    parts = _LOGBOOK_LINE.fullmatch(line)
    assert parts
    return json.dumps({"topology": topology} | parts.groupdict())
