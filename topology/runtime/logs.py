"""Makes a run's log visible in a program that has not set up logging."""

import logging
import sys


class _ToStderr(logging.Handler):
    """Looks `sys.stderr` up each time, since live displays and test runners replace it."""

    def emit(self, record: logging.LogRecord) -> None:
        if not logging.getLogger().handlers:
            name = record.name.removeprefix("topology.")
            sys.stderr.write(self.format(logging.makeLogRecord(vars(record) | {"name": name})) + "\n")


def show_logs() -> None:
    logger = logging.getLogger("topology")
    if not logger.handlers:
        handler = _ToStderr()
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
        logger.addHandler(handler)
    if logger.level == logging.NOTSET:
        logger.setLevel(logging.INFO)
