"""Word count with a call for each tuple, grouped by word, on two workers."""

from functools import partial

from benchmarks.courses import word_counts
from benchmarks.peers import BYTEWAX, bytewax
from benchmarks.race import Contestant, submitted
from benchmarks.standings import race

CONTESTANTS = [
    Contestant("Topology, submit", partial(submitted, "words_topology.py", 2), 2_000_000),
    Contestant(f"{BYTEWAX}, fold_final", partial(bytewax, "words_bytewax:fold_final()", 2), 1_000_000),
    Contestant(f"{BYTEWAX}, count_final", partial(bytewax, "words_bytewax:count_final()", 2), 2_000_000),
]


def main():
    race("words", "Word count, a tuple at a time, two workers", CONTESTANTS, word_counts, "words")
