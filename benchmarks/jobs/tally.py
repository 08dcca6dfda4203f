"""The counting sink that every contestant uses. It writes its figures when it has seen all it should."""

import json
import os
import time
from pathlib import Path

KAFKA, TOPIC, GROUP = (os.environ[name] for name in ("KAFKA", "TOPIC", "GROUP"))
CLIENT = {"fetch.queue.backoff.ms": 10, "enable.metrics.push": False}


def is_humid(reading):
    return reading.Humidity > 60


class Tally:
    def __init__(self):
        self.expected = int(os.environ["EXPECTED"])
        self.count, self.total, self.began = 0, 0.0, None

    def add(self, humidities):
        self.began = self.began or (time.perf_counter(), time.process_time())
        self.count += len(humidities)
        self.total += sum(humidities)
        if self.count >= self.expected:
            peak = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
            figures = {
                "count": self.count,
                "total": self.total,
                "seconds": time.perf_counter() - self.began[0],
                "cpu": time.process_time() - self.began[1],
                "megabytes": int(peak) * 1024 / 1e6,
            }
            (draft := Path(os.environ["RESULT"] + ".draft")).write_text(json.dumps(figures))
            draft.replace(os.environ["RESULT"])
