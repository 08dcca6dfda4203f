"""Real Kafka to parse to filter to a counting sink, in one worker."""

import sys
from functools import partial

from benchmarks.courses import humidities, topics_of_readings
from benchmarks.peers import BYTEWAX, PATHWAY, QUIX, STORM, bytewax, pathway, quix, storm
from benchmarks.race import Contestant, Course, processes, run_locally, submitted
from benchmarks.standings import race

CONTESTANTS = [
    Contestant("Bare loop", partial(processes, [sys.executable, "humid_loop.py"]), 3_000_000),
    Contestant("Topology, run", partial(run_locally, "humid_topology.py"), 3_000_000),
    Contestant("Topology, submit", partial(submitted, "humid_topology.py"), 3_000_000),
    Contestant(BYTEWAX, partial(bytewax, "humid_bytewax"), 600_000),
    Contestant(QUIX, partial(quix, "humid_quix.py"), 300_000),
    Contestant(PATHWAY, partial(pathway, "humid_pathway.py"), 1_000_000),
    Contestant(STORM, partial(storm, "Humid"), 3_000_000, warm_up=0.5),
]


def main():
    with topics_of_readings() as topic:
        title = "Kafka, parse, filter, count"
        race("throughput", title, CONTESTANTS, lambda records: Course(*humidities(records), topic(records)))
