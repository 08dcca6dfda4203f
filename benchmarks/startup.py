"""From starting `submit` to the first tuple's arrival, on a pool that is ready. Then the worker idles."""

import time

import psutil

from benchmarks.harness import JOBS, options, round_count, running_pool, show, spread
from benchmarks.race import await_result, stage
from tests.support.pool import cli

ROUNDS = round_count(5)
SETTLING_SECONDS, IDLE_SECONDS = 1, 5


def one_round():
    with stage(), running_pool(1):
        time.sleep(SETTLING_SECONDS)
        began = time.time()
        cli("submit", JOBS / "startup_topology.py")
        arrived, pid = await_result()
        time.sleep(SETTLING_SECONDS)
        worker = psutil.Process(pid)
        return (
            arrived - began,
            worker.cpu_percent(IDLE_SECONDS * options.size),
            worker.memory_info().rss / 1e6,
        )


def main():
    figures = zip(*(one_round() for _ in range(ROUNDS)), strict=True)
    show(
        f"Starting and idling. Median (range) of {ROUNDS} rounds.",
        ["submit to first tuple, seconds", "an idle worker's % of a core", "its MB"],
        [list(map(spread, figures, [".2f", ".1f", ".0f"], strict=True))],
    )
