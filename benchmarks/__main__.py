"""python -m benchmarks [NAME ...]"""

import sys
from importlib import import_module

NAMES = [
    "throughput",
    "recovery",
    "state",
    "sql",
    "sql_kafka",
    "mqtt",
    "amqp",
    "cassandra",
    "rules",
    "windows",
    "metrics",
]

if __name__ == "__main__":
    for name in sys.argv[1:] or NAMES:
        import_module(f"benchmarks.{name}").main()
