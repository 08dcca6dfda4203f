"""Where the readings are. With no topic, they are in memory."""

import os

KAFKA, TOPIC, GROUP = map(os.environ.get, ["KAFKA", "TOPIC", "GROUP"])
CLIENT = {"fetch.queue.backoff.ms": "10", "fetch.wait.max.ms": "10", "enable.metrics.push": "false"}
