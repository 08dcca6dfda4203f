"""The stopwatch of both AMQP contestants. It writes its figures when it has counted all it should."""

import json
import os
import time
from pathlib import Path

AMQP, QUEUE = os.environ["AMQP"], os.environ["QUEUE"]


class Watch:
    def start(self):
        self.left = int(os.environ["EXPECTED"])
        self.began = time.perf_counter(), time.process_time()

    def count(self, messages):
        self.left -= messages
        if self.left <= 0:
            seconds, cpu = time.perf_counter() - self.began[0], time.process_time() - self.began[1]
            draft = Path(os.environ["RESULT"] + ".draft")
            draft.write_text(json.dumps({"seconds": seconds, "cpu": cpu}))
            draft.replace(os.environ["RESULT"])
