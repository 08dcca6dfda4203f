"""How a job's sinks tell the benchmark how far they are. It runs in the peers' environments too.

Each process appends "count,total" to a file of its own whenever they have changed. The first line starts
the clock.
"""

import atexit
import os
import threading
import time
from pathlib import Path

RECORDS = int(os.environ["RECORDS"])
FOLDER = Path(os.environ["FOLDER"])

_tallies = []
_lock = threading.Lock()
_published = (0, 0)


class Tally:
    """For one thread."""

    def __init__(self):
        self.count, self.total, self._counts = 0, 0, {}
        _tallies.append(self)

    def add(self, value):
        self.total += value
        self.count += 1

    def add_many(self, values):
        self.total += sum(values)
        self.count += len(values)

    def set_counts(self, pairs):
        """The total is of squares, which shows a key whose count is split between tasks."""
        for key, count in pairs:
            before, self._counts[key] = self._counts.get(key, 0), count
            self.total += count**2 - before**2
            self.count += count - before


def start_clock():
    """For a job whose first results come late."""
    publish(always=True)


@atexit.register
def publish(always=False):
    global _published
    with _lock:
        figures = sum(it.count for it in _tallies), sum(it.total for it in _tallies)
        if always or figures != _published:
            with Path(os.environ["TALLIES"], str(os.getpid())).open("a") as file:
                file.write("{},{}\n".format(*figures))
            _published = figures


def _keep_publishing():
    while True:
        time.sleep(0.02)
        publish()


threading.Thread(target=_keep_publishing, daemon=True).start()
