"""Each built-in part and each awkward input, locally and on two workers, beside a hand-written loop."""

import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from functools import cache, partial
from itertools import groupby, islice
from multiprocessing import get_context

from benchmarks.cases import GROUPS, cases_in
from benchmarks.cases.case import begin, running
from benchmarks.harness import JOBS, is_chosen, round_count, show, sized, spread
from benchmarks.race import Contestant, Course, Figures, measure, run_locally, stage, submitted, tallied

ROUNDS = round_count(3)
JOB = "wide_topology.py"
CASES = {name: case for group in GROUPS for name, case in cases_in(group).items()}
GROUP_OF = {name: group for group in GROUPS for name in cases_in(group)}


def count_and_total(values):
    count = total = 0
    while chunk := list(islice(values, 1000)):
        count, total = count + len(chunk), total + sum(chunk)
    return count, total


def prepare(case, records):
    if case.prepare:
        case.prepare(case.rows(records))


def time_loop(name, records):
    """Returns its figures, and the count and total of its output."""
    case = CASES[name]
    rows = case.rows(records)
    begin()
    count, total = count_and_total(case.loop(rows))
    began, cpu = running.began
    figures = Figures(records / (time.perf_counter() - began), (time.process_time() - cpu) / records * 1e6, 0)
    return figures, records if case.counts_keys else count, total


def run_loop(case, records):
    with stage():
        prepare(case, records)
        if not case.server:
            return time_loop(case.name, records)
        # Some servers are threads of this process, and would take the loop's time.
        with ProcessPoolExecutor(1, get_context("spawn")) as apart:
            return apart.submit(time_loop, case.name, records).result()


@cache
def expected(name, records):
    return run_loop(CASES[name], records)[1:]


def course_for(case, records):
    count, total = expected(case.name, records)
    prepare(case, records)
    outcome = (lambda: count_and_total(case.stored())) if case.stored else tallied
    settings = {"CASES": GROUP_OF[case.name], "CASE": case.name, "PYTHONPATH": str(JOBS.parents[1])}
    return Course(count, total, settings, outcome=outcome)


def time_case(case, start, times=1):
    return measure(Contestant(case.name, start, case.records * times), partial(course_for, case))


def one_round(case):
    loop, *_ = run_loop(case, sized(case.records))
    return loop, time_case(case, partial(run_locally, JOB)), time_case(case, partial(submitted, JOB, 2))


def rows_of_chosen(row):
    """Cases that follow one another on one server share it."""
    chosen = [case for case in CASES.values() if is_chosen(case.name)]
    for server, cases in groupby(chosen, lambda case: case.server or nullcontext):
        with server():
            yield from map(row, cases)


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
        list(rows_of_chosen(row)),
    )
