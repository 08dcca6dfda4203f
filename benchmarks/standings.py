"""Interleaved rounds of a race, as tables and as a file for the chart."""

import json
from itertools import product

from benchmarks.harness import CACHE, is_chosen, round_count, show, sized, spread
from benchmarks.race import measure

ROUNDS = round_count(5)
RESULTS = CACHE / "results"


def race(name, title, contestants, course_for, unit="records"):
    contestants = [it for it in contestants if is_chosen(it.name)]
    runs = {it.name: [] for it in contestants}
    for _, it in product(range(ROUNDS), contestants):
        runs[it.name].append(measure(it, course_for))
    show(
        f"{title}. Median (range) of {ROUNDS} interleaved rounds.",
        ["", unit, f"{unit}/s", "CPU seconds a million", "peak MB"],
        [[it.name, sized(it.records), *_cells(runs[it.name], [",.0f", ".2f", ".0f"])] for it in contestants],
    )
    ours = [it.name for it in contestants if it.is_ours]
    pairs = product(ours, [it.name for it in contestants if not it.is_ours])
    show(
        "Ours as a multiple of each other's, round by round.",
        ["", "beside", "rate", "CPU", "memory"],
        [
            [one, other, *_cells(map(_ratios, runs[one], runs[other], strict=True), [".2f"] * 3)]
            for one, other in pairs
        ],
    )
    RESULTS.mkdir(exist_ok=True)
    rates = {who: [it.rate for it in figures] for who, figures in runs.items()}
    result = {"title": title, "unit": unit, "ours": ours, "rates": rates}
    (RESULTS / f"{name}.json").write_text(json.dumps(result, indent=1))


def _ratios(ours, theirs):
    return [one / other for one, other in zip(ours, theirs, strict=True)]


def _cells(rounds, forms):
    return map(spread, zip(*rounds, strict=True), forms, strict=True)
