"""From a spout's emit, through two bolts on two workers, to its ack. A phase ends when all is acked."""

import os
from functools import partial

from benchmarks.harness import is_chosen, options, round_count, show, spread
from benchmarks.peers import STORM, storm
from benchmarks.race import await_result, stage, submitted

ROUNDS = round_count(5)
SECONDS = 3
LOADS = ["1,000/s", "half of its peak", "its peak"]
# Each with the seconds for which it warms up.
CONTESTANTS = {
    "Topology, submit": (partial(submitted, "latency_topology.py", 2), 1),
    STORM: (partial(storm, "Latency"), 10),
}


def one_run(start, warm_up):
    with stage():
        os.environ.update(WARM_UP=str(warm_up * options.size), SECONDS=str(SECONDS * options.size))
        with start():
            return await_result()


def cells(phases):
    latencies = (spread([it[share] * 1000 for it in phases], ".2f") for share in ("p50", "p99"))
    return spread([it["rate"] for it in phases], ",.0f"), *latencies


def main():
    names = list(filter(is_chosen, CONTESTANTS))
    rounds = [{name: one_run(*CONTESTANTS[name]) for name in names} for _ in range(ROUNDS)]
    show(
        f"Spout to ack over two workers. Median (range) of {ROUNDS} interleaved rounds.",
        ["load", "", "tuples/s", "p50 ms", "p99 ms"],
        [
            [load, name, *cells([each[name][at] for each in rounds])]
            for at, load in enumerate(LOADS)
            for name in names
        ],
    )
