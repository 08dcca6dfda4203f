"""Word count from a file with the built-in aggregate, in one worker."""

import os
from functools import partial
from pathlib import Path

from benchmarks.courses import word_counts
from benchmarks.jobs.samples import sentences
from benchmarks.peers import PATHWAY, pathway
from benchmarks.race import Contestant, run_locally
from benchmarks.standings import race

CONTESTANTS = [
    Contestant("Topology, run", partial(run_locally, "aggregate_topology.py"), 3_000_000),
    Contestant(PATHWAY, partial(pathway, "aggregate_pathway.py"), 2_000_000),
]


def course_for(words):
    Path(os.environ["FOLDER"], "sentences").write_text("\n".join(sentences(words)) + "\n")
    return word_counts(words)


def main():
    race("aggregate", "Word count, built-in aggregate", CONTESTANTS, course_for, "words")
