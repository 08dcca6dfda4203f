"""A list of payloads to parse to filter to a counting sink: the engines' own cost."""

import sys
from functools import partial

from benchmarks.courses import humidities
from benchmarks.peers import BYTEWAX, bytewax
from benchmarks.race import Contestant, Course, processes, run_locally
from benchmarks.standings import race

CONTESTANTS = [
    Contestant("Bare loop", partial(processes, [sys.executable, "humid_loop.py"]), 3_000_000),
    Contestant("Topology, run", partial(run_locally, "humid_topology.py"), 3_000_000),
    Contestant(BYTEWAX, partial(bytewax, "humid_bytewax"), 3_000_000),
]


def main():
    race(
        "memory", "In memory, parse, filter, count", CONTESTANTS, lambda records: Course(*humidities(records))
    )
