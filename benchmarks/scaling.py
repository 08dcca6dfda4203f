"""The cases of `wide` at ten times the input, where time should be linear and memory flat."""

from functools import partial

from benchmarks.harness import round_count, show, spread
from benchmarks.race import run_locally
from benchmarks.wide import JOB, rows_of_chosen, time_case

ROUNDS = round_count(1)


def row(case):
    rounds = [[time_case(case, partial(run_locally, JOB), times) for times in (1, 10)] for _ in range(ROUNDS)]
    return [
        case.name,
        spread([10 * small.rate / large.rate for small, large in rounds], ".1f"),
        spread([10 * large.cpu / small.cpu for small, large in rounds], ".1f"),
        spread([large.megabytes / small.megabytes for small, large in rounds], ".2f"),
        spread([large.megabytes for _, large in rounds], ".0f"),
    ]


def main():
    show(
        f"Ten times the input, locally, as multiples of the first run. Median (range) of {ROUNDS} rounds.",
        ["", "time", "CPU", "peak memory", "peak MB"],
        list(rows_of_chosen(row)),
    )
