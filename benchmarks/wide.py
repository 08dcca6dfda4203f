"""Each built-in part and each awkward input, locally and on two workers, beside a hand-written loop."""

import time
from functools import partial
from itertools import islice

from benchmarks.cases import CASES
from benchmarks.harness import JOBS, is_chosen, round_count, show, sized, spread
from benchmarks.race import Contestant, Course, Figures, measure, run_locally, stage, submitted, tallied

ROUNDS = round_count(3)
JOB = "wide_topology.py"


def count_and_total(values):
    count = total = 0
    while chunk := list(islice(values, 1000)):
        count, total = count + len(chunk), total + sum(chunk)
    return count, total


def run_loop(case, records):
    """Returns its figures, and the count and total of its output."""
    if case.prepare:
        case.prepare(case.rows(records))
    rows = case.rows(records)
    began, cpu = time.perf_counter(), time.process_time()
    count, total = count_and_total(case.loop(rows))
    figures = Figures(records / (time.perf_counter() - began), (time.process_time() - cpu) / records * 1e6, 0)
    return figures, records if case.counts_keys else count, total


def course_for(case, records):
    _, count, total = run_loop(case, records)
    outcome = (lambda: count_and_total(case.stored())) if case.stored else tallied
    return Course(count, total, {"CASE": case.name, "PYTHONPATH": str(JOBS.parents[1])}, outcome=outcome)


def time_case(case, start, times=1):
    return measure(Contestant(case.name, start, case.records * times), partial(course_for, case))


def one_round(case):
    with stage():
        loop, *_ = run_loop(case, sized(case.records))
    return loop, time_case(case, partial(run_locally, JOB)), time_case(case, partial(submitted, JOB, 2))


def row(case):
    loops, local, pool = zip(*(one_round(case) for _ in range(ROUNDS)), strict=True)
    cells = [case.name, spread([it.rate for it in loops], ",.0f")]
    for runs in (local, pool):
        cells += [
            spread([run.rate / loop.rate for run, loop in zip(runs, loops, strict=True)], ".3f"),
            spread([run.cpu / loop.cpu for run, loop in zip(runs, loops, strict=True)], ".1f"),
            spread([run.megabytes for run in runs], ".0f"),
        ]
    return cells


def main():
    show(
        f"Rates and CPU as multiples of a hand-written loop's. Median (range) of {ROUNDS} rounds.",
        ["", "the loop's records/s", "local", "CPU", "peak MB", "two workers", "CPU", "peak MB"],
        [row(case) for name, case in CASES.items() if is_chosen(name)],
    )
